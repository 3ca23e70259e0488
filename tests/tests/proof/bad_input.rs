//! Each costs only its own part, is reported, and is no proof.

use super::*;

#[test]
fn a_file_that_does_not_parse_or_is_huge_leaves_the_rest_to_be_tried() {
    let project = shop("", REQUIRE_PROOF);
    add(&project, TAX, TAX_TEST);
    project.commit("More", &[("broken.js", "function ("), ("generated.js", &"f(1);\n".repeat(1_700_000))]);
    let outcome = project
        .check(&[])
        .is("hold")
        .says("`broken.js` does not parse")
        .says("`generated.js` does not parse");
    assert_eq!([&proof(&outcome)["state"], &proof(&outcome)["hunks"][0]["mark"]], ["unknown", "noticed"]);
    assert_eq!(outcome.result("rule.prove")["lifted_by"], "person");
}

#[test]
fn a_fault_that_loops_for_ever_is_stopped_and_labelled() {
    let project = shop("", "timeout = '6s'\nfaults = 1");
    let waits = "test('waits', () => { while (!shop.isReady()) require('child_process').execSync('sleep 1'); assert.ok(shop); });\n";
    add(&project, "exports.isReady = () => true;\n", waits);
    let proof = proof(&project.check(&["--proof"]));
    assert_eq!([&proof["state"], &proof["faults"][0]["by"]], ["unknown", "limit"]);
}

#[test]
fn a_fault_that_eats_memory_is_stopped_and_labelled() {
    let mut project = shop("", "faults = 1");
    project.set_env("MERGEGATE_MAX_MEMORY", "400MiB");
    let hoards = "test('hoards', () => { const kept = []; while (!shop.isReady()) kept.push(Buffer.alloc(1e6, 1)); assert.ok(shop); });\n";
    add(&project, "exports.isReady = () => true;\n", hoards);
    let proof = proof(&project.check(&["--proof"]).is("pass"));
    assert_eq!([&proof["state"], &proof["faults"][0]["by"]], ["unknown", "limit"]);
}

#[test]
fn coverage_saves_runs_and_a_bad_file_saves_none() {
    let (run, keys) =
        (format!("{NODE}\ncp claimed lcov.info || true"), format!("{JUNIT}\ncoverage = 'lcov.info'"));
    let project = project("", &run, &keys, &[(SOURCE, SHIPPING), (TESTS, OLD_TESTS)]);
    add(&project, TAX, "");
    for (claimed, note, faults) in [
        (None, "is missing", 2),
        (Some("SF:shop.js\nDA:5,0\n"), "is cut short", 2),
        (Some("SF:shop.js\nDA:5,0\nend_of_record\n"), "\"notes\":[]", 1),
    ] {
        claimed.into_iter().for_each(|text| drop(project.commit("Claim", &[("claimed", text)])));
        let proof = proof(&project.check(&["--proof"]).is("pass").says(note));
        assert_eq!(proof["state"], "unproven");
        assert_eq!(proof["faults"].as_array().unwrap().len().min(2), faults);
    }
}
