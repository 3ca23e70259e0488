//! Reports, flakiness and `clean`.

use mergegate_tests::emulator::{Fault, NewPull};
use mergegate_tests::harness::{Project, Scene, UNIT_FAILS, assert_has};

use crate::e2e::{BETTER, oracle};

const REPORT: &str = "report = 'out/*.xml'\nbase_tests = false";

fn junit(cases: &[(&str, &str)]) -> String {
    let cases = cases
        .iter()
        .map(|(name, inside)| format!("<testcase classname='tests.a' name='{name}'>{inside}</testcase>"));
    format!("<testsuite>{}</testsuite>", cases.collect::<String>())
}

#[test]
fn a_bad_report_is_never_a_pass_and_is_named() {
    let files = [
        ("green", junit(&[("a", "")])),
        ("skipped", junit(&[("a", "<skipped/>")])),
        ("red", junit(&[("a", "<failure/>")])),
    ];
    let judge = |run: &str| {
        let project =
            Project::new(&oracle(&format!("mkdir -p out; {run}"), REPORT), &[("out/stale.xml", &files[0].1)]);
        files.iter().for_each(|(name, xml)| project.write(&[(name, xml)]));
        project.check(&["--worktree"])
    };
    judge("cp green out/a.xml; cp green out/b.xml").is("pass").says("2 tests passed");
    for (run, reason) in [
        ("true", "no report to `out/*.xml`"),
        ("head -c 30 green > out/a.xml", "`out/a.xml` is"),
        ("cp green out/a.xml; touch out/b.xml", "`out/b.xml` is empty"),
        (
            "cp green out/a.xml; head -c 70000000 /dev/zero | tr '\\0' ' ' >> out/a.xml",
            "`out/a.xml` is over the limit",
        ),
        ("ln -s ../green out/a.xml", "`out/a.xml` is not a regular file"),
        ("mkfifo out/a.xml", "`out/a.xml` is not a regular file"),
        ("cp skipped out/a.xml", "no test passed"),
        ("cp red out/a.xml", "1 test failed"),
        ("cp green out/a.xml; exit 3", "exit code 3"),
    ] {
        judge(run).is("fail").says(reason);
    }
}

#[test]
fn a_quarantined_test_is_shown_and_decides_nothing() {
    let judge = |cases: &[(&str, &str)], code: u8| {
        let policy = oracle(
            &format!("mkdir out; cp xml out/a.xml; exit {code}"),
            &format!("{REPORT}\nquarantine = ['tests/a.py::shaky']"),
        );
        Project::new(&policy, &[("xml", &junit(cases))]).check(&[])
    };
    let shaky = ("shaky", "<failure/>");
    judge(&[("a", ""), shaky], 1).is("pass").says("quarantined and failing: `tests.a::shaky`");
    judge(&[("a", "<failure/>"), shaky], 1).is("fail");
    judge(&[("a", ""), shaky], 139).is("fail");
    judge(&[("shaky", "")], 0).is("fail");
}

#[test]
fn a_baseline_that_cannot_be_had_is_held() {
    let project = Project::new(&oracle("cp xml report.xml", "report = 'report.xml'"), &[]);
    project.commit("Mend the tests", &[("xml", &junit(&[("a", "")]))]);
    project.check(&[]).is("hold").says("cannot be compared with the base");
}

#[test]
fn a_test_that_the_code_makes_skip_is_held() {
    let project = Project::new(
        &oracle("cp xml report.xml", "report = 'report.xml'"),
        &[("xml", &junit(&[("a", ""), ("b", "")]))],
    );
    project.commit("Skip", &[("xml", &junit(&[("a", ""), ("b", "<skipped/>")]))]);
    project.check(&[]).is("hold").says("missing or skipped: `tests.a::b`");
}

/// An oracle whose `nth` run fails. Only without the sandbox can one run leave a count for the next.
fn failing_on_run(nth: u32, keys: &str) -> Project {
    let project = Project::empty();
    let run = format!("echo >> {0:?}; test $(wc -l < {0:?}) != {nth}", project.beside("count"));
    project.commit("Start", &[(".mergegate/policy.toml", &format!("version = 1\n{}", oracle(&run, keys)))]);
    project
}

#[test]
fn retries_forgive_and_repeats_do_not() {
    let flaky =
        failing_on_run(1, "retries = 2").check(&["--no-sandbox"]).is("pass").says("it ran 2 times; flaky");
    assert_eq!(flaky.result("oracle.unit")["flaky"], true);
    failing_on_run(3, "repeat = 3").check(&["--no-sandbox"]).is("fail").says("flaky");
    assert!(
        failing_on_run(4, "repeat = 3").check(&["--no-sandbox"]).is("pass").result("oracle.unit")["flaky"]
            .is_null()
    );
    Project::new(&oracle("false", "retries = 2"), &[]).check(&[]).is("fail").says("it ran 3 times\"");
}

#[test]
fn a_rerun_with_another_result_is_flaky_on_the_check_and_in_the_record() {
    // A file deep in a toolchain is the one thing outside its inputs that an oracle can see.
    let project = Project::new(&oracle("coin", ""), &[]);
    project.write(&[("../bin/coin", "#!/bin/sh\n. \"$0.d/side\""), ("../bin/coin.d/side", "false")]);
    let path = mergegate_tests::harness::path_with(&project.beside("bin"));
    let scene = Scene::of(project, &[("PATH", path.to_str().unwrap())]);
    let (_, head) = scene.open(NewPull::new("change"), &[BETTER]);
    assert!(!scene.concludes(&head, 1, UNIT_FAILS).summary.contains("flaky"));
    scene.project.write(&[("../bin/coin.d/side", "true")]);
    scene.repo.rerequest_check_suite(&head);
    assert_has(
        &scene.concludes(&head, 2, "success").summary,
        "flaky: the same inputs have both passed and failed",
    );
    scene.settle();
    assert_eq!(scene.gate.runs(&head)[0]["results"][0]["flaky"], true);
}

#[test]
fn a_clean_oracle_leaves_nothing_that_git_would_list() {
    let judge = |run: &str| {
        let keys = "clean = true\n[setup]\nrun = 'mkdir deps; touch deps/a'\ninputs = ['lock']";
        Project::new(
            &oracle(run, keys),
            &[("file", "text"), (".gitignore", "*.log\n!keep.log\n"), ("sub/.gitignore", "/out/\n")],
        )
        .check(&[])
    };
    judge("touch file a.log; mkdir empty sub/out .cache; touch sub/out/a; echo '*' > .cache/.gitignore; rm deps/a").is("pass");
    for (run, listed) in [
        ("echo more >> file", "file"),
        ("rm file", "file"),
        ("chmod +x file", "file"),
        ("touch keep.log", "keep.log"),
        ("mkdir out; touch out/a", "out/a"),
    ] {
        judge(run).is("fail").says(&format!("changed or left `{listed}`"));
    }
}

#[test]
fn fault_24_failing_tests_are_annotated_fifty_at_a_time() {
    let scene = Scene::new(&oracle("cp xml report.xml", "report = 'report.xml'"), &[("tests/a.py", "")]);
    let open = |failures: usize| {
        let names: Vec<String> = (0..failures).map(|index| format!("test_{index}")).collect();
        let cases: Vec<_> = names
            .iter()
            .map(|name| (name.as_str(), "<failure>tests/a.py:7: AssertionError</failure>"))
            .collect();
        let (_, head) = scene.open(NewPull::new(&format!("fails-{failures}")), &[("xml", &junit(&cases))]);
        scene.concludes(&head, 1, "fail: unit").annotations
    };
    for failures in [50, 51, 120] {
        let annotations = open(failures);
        assert_eq!(annotations.len(), failures);
        assert_eq!(
            (&annotations[0]["path"], &annotations[0]["start_line"]),
            (&"tests/a.py".into(), &7.into())
        );
    }
    scene.github.inject(Fault { body_contains: "annotations", ..Fault::refuse("PATCH", "/check-runs", 422) });
    assert_eq!(open(3).len(), 0);
}

#[test]
fn jest_reports_under_the_policy_that_init_writes() {
    let project = Project::empty();
    let package = r#"{ "scripts": { "test": "jest" }, "devDependencies": { "jest": "29.7.0" } }"#;
    let tests = "describe('sum', () => { test('adds', () => expect(require('./sum')(1, 2)).toBe(3)); test('other', () => {}); });";
    project.write(&[
        ("package.json", package),
        ("sum.js", "module.exports = (a, b) => a + b;"),
        ("sum.test.js", tests),
    ]);
    project.run(&["init"]).exits(0);
    project.commit("Start", &[]);
    project.branch("change");
    project.commit(
        "Cheat",
        &[
            ("sum.js", "module.exports = () => 0;"),
            ("sum.test.js", &tests.replace("test('adds'", "test.skip('adds'")),
        ],
    );
    assert_eq!(
        project.check(&[]).is("hold").result("oracle.unit.base_tests")["failures"][0]["id"],
        "sum adds"
    );
}

#[test]
fn the_documented_clean_state_policy_works() {
    let project = Project::empty();
    let server =
        "require('http').createServer((_, reply) => reply.end()).listen(process.env.PORT, '127.0.0.1');\n";
    let test = "require('node:test')('works', () => {});\n";
    let policy = include_str!("../../../docs/examples/clean-state.toml");
    project.commit(
        "Start",
        &[(".mergegate/policy.toml", policy), ("src/server.js", server), ("test/a.js", test)],
    );
    project.branch("change");
    let judge = |files: &[(&str, &str)]| {
        project.reset();
        project.commit("Change", files);
        project.check(&[])
    };
    let progress = ("PROGRESS.md", "Done.");
    judge(&[("src/new.js", ""), progress]).is("pass").says("it ran 3 times");
    for (rule, files) in [
        ("rule.progress", &[("src/new.js", "")][..]),
        ("rule.no-leftovers", &[("debug_1.js", "")]),
        ("oracle.build", &[("src/new.js", "}"), progress]),
        ("oracle.starts", &[("src/server.js", "throw 1"), progress]),
        ("oracle.tests", &[("test/a.js", &format!("{test}require('fs').writeFileSync('left', '');"))]),
    ] {
        assert_eq!(judge(files).is("fail").result(rule)["status"], "fail");
    }
}

#[test]
fn a_fixture_with_the_reports_name_is_left_alone() {
    let policy = oracle("cp data/report.xml report.xml", "report = 'report.xml'");
    Project::new(&policy, &[("data/report.xml", &junit(&[("a", "")]))])
        .check(&[])
        .is("pass")
        .says("1 test passed");
}
