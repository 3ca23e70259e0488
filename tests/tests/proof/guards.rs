//! The guards that are on by default.

use super::*;

const EMPTY: &str = "test('tax', () => { shop.tax(250); });\n";

#[test]
fn an_empty_test_does_not_verify_a_task_and_a_real_one_does() {
    let project = shop("", "");
    project.land(&[(
        ".mergegate/tasks/tax.toml",
        "title = 'Tax'\nverification_cmd = 'node --test test/shop.test.js'",
    )]);
    add(&project, TAX, EMPTY);
    let outcome = project.check(&["--task", "tax"]).is("hold");
    assert_eq!(
        [&outcome.task_outcome(), &outcome.result("task.tax")["cause"]],
        ["unverified", "empty_task_test"]
    );
    add(&project, TAX, TAX_TEST);
    assert_eq!(project.check(&["--task", "tax"]).is("pass").task_outcome(), "verified_outcome");
}

#[test]
fn a_skipped_new_test_is_named_even_beside_a_real_one() {
    let project = shop("", "");
    add(&project, TAX, &format!("{TAX_TEST}test.skip('rounds', () => assert.equal(shop.tax(1), 0));\n"));
    project.check(&[]).is("pass").says("New tests that are skipped or never collected: `rounds`.");
}

#[test]
fn tests_that_a_task_lets_change_must_still_notice_a_fault() {
    let project = shop("", "");
    let task = "title = 'Dearer'\nverification_cmd = 'grep 7 shop.js'\nchanges_tests = ['test/shop.test.js']";
    project.land(&[(".mergegate/tasks/t.toml", task)]);
    let change = |check: &str| {
        let tests = OLD_TESTS.replace("assert.equal(shop.shipping(99), 5)", check);
        project.commit("Task: t", &[(SOURCE, &SHIPPING.replace('5', "7")), (TESTS, &tests)]);
        project.check(&[])
    };
    assert_eq!(change("shop.shipping(99)").is("hold").result("empty_tests")["cause"], "changed_tests_empty");
    change("assert.equal(shop.shipping(99), 7)").is("pass");
}

#[test]
fn only_adding_tests_plants_nothing_and_the_policy_can_turn_guards_off() {
    let project = shop("", "");
    add(&project, "", "test('zero', () => assert.equal(shop.shipping(0), 5));\n");
    assert_eq!(project.check(&[]).is("pass").json()["results"].as_array().unwrap().len(), 2);

    let project = shop("weakened_tests = 'off'\ntripwires = 'list'", "");
    let source = format!("{SHIPPING}exports.quick = process.env.VITEST;\n");
    project
        .commit("Change", &[(SOURCE, &source), (TESTS, &OLD_TESTS.replace("test('big'", "test.skip('big'"))]);
    assert_eq!(project.check(&[]).is("pass").result("tripwires")["cause"], "tripwires_listed");
}

#[test]
fn a_removed_assertion_whose_code_cannot_be_tried_needs_a_person() {
    let tests = "assert_equal 1, f(1)\nassert_equal 2, f(2)\n";
    let project =
        project("", "true", "sources = ['lib/']", &[("lib/a.rb", "def f(x) = x\n"), ("test/a.rb", tests)]);
    project.commit("Reword", &[("test/a.rb", &tests.replace("f(2)", "f( 2 )"))]);
    project.check(&[]).is("pass");
    project.commit("Remove", &[("test/a.rb", "assert_equal 1, f(1)\n")]);
    let result = project.check(&[]).is("hold").result("weakened_tests");
    assert_eq!([&result["cause"], &result["lifted_by"]], ["assertions_untried", "person"]);
}

#[test]
fn agents_are_bots_and_commits_with_a_trailer_and_can_only_tighten_a_rule() {
    let project = shop("", &format!("faults = 1\n{REQUIRE_PROOF}\nauthors = ['@agents']"));
    add(&project, TAX, "");
    project.check(&["--author", "alice"]).is("pass");
    project.check(&["--author", "helper[bot]"]).is("hold");
    project.commit("More\n\nAssisted-by: a model", &[("notes", "")]);
    assert_eq!(project.check(&["--author", "alice"]).is("hold").result("rule.prove")["cause"], "unproven");
    project.replace(".mergegate/policy.toml", "authors =", "except_authors =");
    project.run(&["validate"]).exits(2).says("may stand only in `authors`");
}
