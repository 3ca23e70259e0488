//! What `proofs` says of a change.

use serde_json::json;

use super::*;

#[test]
fn each_state_has_its_change_and_two_runs_agree() {
    let project = shop("", "");
    add(&project, TAX, TAX_TEST);
    assert_eq!(project.check(&[]).is("pass").json()["proofs"], json!([]));
    let proven = proof(&project.check(&["--proof"]).is("pass"));
    assert_eq!([&proven["state"], &proven["fails_on_base"]], [&json!("proven"), &json!(["tax"])]);
    assert_eq!(proof(&project.check(&["--proof", "--fresh"])), proven);

    add(&project, TAX, "");
    let unproven = proof(&project.check(&["--proof"]).is("pass"));
    let fault = &unproven["faults"][0];
    assert_eq!(
        json!([unproven["state"], fault["path"], fault["line"], fault["noticed"]]),
        json!(["unproven", SOURCE, 5, false])
    );

    for (path, text, state) in [
        (SOURCE, SHIPPING.replace("total >= 100", "100 <= total"), "covered"),
        (SOURCE, format!("// Prices.\n{SHIPPING}"), "not_needed"),
        ("shop.rb", "def tax = 1\n".into(), "unknown"),
    ] {
        project.reset();
        project.commit("Change", &[(path, &text)]);
        assert_eq!(proof(&project.check(&["--proof"]).is("pass"))["state"], state);
    }
}

#[test]
fn a_better_test_lifts_the_hold_and_runs_with_faults_are_reused() {
    let project = shop("", REQUIRE_PROOF);
    add(&project, TAX, "");
    let first = project.check(&[]).is("hold").result("rule.prove");
    assert_eq!([&first["lifted_by"], &first["witness"]["id"]], ["author", "shop.js:5:1"]);
    project.run(&["fault", "shop.js:5:1"]).exits(1).says("+exports.tax = (cents) => undefined;");
    add(&project, TAX, TAX_TEST);
    assert_ne!(project.check(&[]).is("pass").result("rule.prove")["duration_ms"], 0);
    assert_eq!(project.check(&[]).is("pass").result("rule.prove")["duration_ms"], 0);
    project.run(&["fault", "shop.js:5:1"]).exits(0).says("`unit` notices it, in `tax`");
    project.run(&["fault", "shop.js:9:1"]).exits(2).says("there is no fault");
}

#[test]
fn a_test_that_only_sees_that_its_file_was_edited_proves_nothing() {
    let project = shop("", REQUIRE_PROOF);
    let text = json!(format!("{SHIPPING}{TAX}"));
    add(
        &project,
        TAX,
        &format!("test('tax', () => assert.equal(require('fs').readFileSync('shop.js', 'utf8'), {text}));\n"),
    );
    let outcome = project.check(&[]).is("hold").says("a test fails on an edit with no effect");
    assert_eq!(proof(&outcome)["state"], "unknown");
}

#[test]
fn a_fault_is_built_like_any_tree_and_the_budget_bounds_them() {
    let policy = format!(
        "[[oracle]]\nid = 'build'\nrun = 'cp shop.js built.js'\noutputs = ['built.js']
         [[oracle]]\nid = 'unit'\nrun = '{NODE}'\n{JUNIT}\nneeds = ['build']\nfaults = 1"
    );
    let tests = OLD_TESTS.replace("../shop", "../built");
    let project = Project::new(&policy, &[(SOURCE, SHIPPING), (TESTS, &tests)]);
    let source = format!("{SHIPPING}{TAX}{}", TAX.replace("tax", "fee"));
    project.commit("Change", &[(SOURCE, &source), (TESTS, &format!("{tests}{TAX_TEST}"))]);
    let proof = proof(&project.check(&["--proof"]).is("pass"));
    assert_eq!([&proof["state"], &proof["hunks"][0]["mark"]], ["unknown", "noticed"]);
    assert_eq!(proof["not_tried"], json!(["at `shop.js:6`, the budget of `faults` ran out"]));
}

#[test]
fn a_tested_function_does_not_prove_another_on_its_line() {
    let project = shop("", REQUIRE_PROOF);
    add(&project, &format!("{} {}", TAX.trim(), TAX.replace("tax", "fee")), TAX_TEST);
    assert_eq!(
        project.check(&[]).is("hold").result("rule.prove")["witness"]["what"],
        "`fee` always returns `undefined`"
    );
}
