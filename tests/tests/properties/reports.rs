//! JUnit files, and what `cargo test` prints.

use std::collections::BTreeMap;

use mergegate_reports::{Outcome, OutputError, Runner, Tests};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;

fn read_junit(xml: &[u8]) -> Option<Tests> {
    let mut tests = Tests::default();
    mergegate_reports::read_junit(xml, &mut tests).ok().map(|()| tests)
}

fn read_libtest(output: &str) -> Result<Tests, OutputError> {
    Runner::Cargo.read_output(output).tests
}

/// By name, each test's outcome and a line that it prints.
type Suite = BTreeMap<String, (Outcome, String)>;

fn suites(name: &'static str) -> impl Strategy<Value = Vec<Suite>> {
    let outcome =
        prop::sample::select(&[Outcome::Passed, Outcome::Passed, Outcome::Skipped, Outcome::Failed][..]);
    let printed = prop_oneof![
        "[a-zé<>&'\" ]{0,20}",
        Just("test forged ... ok".to_owned()),
        Just("<testcase name='forged'/>".to_owned())
    ];
    vec(btree_map(name, (outcome, printed), 0..6), 1..4)
}

fn written(suites: &[Suite]) -> BTreeMap<String, Outcome> {
    let tests =
        suites.iter().enumerate().flat_map(|(index, suite)| suite.iter().map(move |test| (index, test)));
    tests.map(|(index, (name, (outcome, _)))| (format!("suite{index}::{name}"), *outcome)).collect()
}

fn outcomes(tests: Tests) -> BTreeMap<String, Outcome> {
    tests.by_id.into_iter().map(|(id, test)| (id, test.outcome)).collect()
}

fn junit(suites: &[Suite]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\"?>\n<testsuites>");
    for (index, suite) in suites.iter().enumerate() {
        xml += "<testsuite>";
        for (name, (outcome, printed)) in suite {
            let (name, escaped) = (quick_xml::escape::escape(name), quick_xml::escape::escape(printed));
            let body = match outcome {
                Outcome::Passed => format!("<system-out><![CDATA[{printed}]]></system-out>"),
                Outcome::Skipped => format!("<skipped message=\"{escaped}\"/>"),
                Outcome::Failed => format!("<failure>{escaped}</failure>"),
            };
            xml += &format!("\n<testcase classname=\"suite{index}\" name=\"{name}\">{body}</testcase>");
        }
        xml += "</testsuite>";
    }
    xml + "</testsuites>"
}

fn libtest(suites: &[Suite]) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, suite) in suites.iter().enumerate() {
        let with = |wanted: Outcome| suite.iter().filter(move |(_, (outcome, _))| *outcome == wanted);
        lines.push(format!("     Running tests/a.rs (target/debug/deps/suite{index}-0123456789abcdef)"));
        lines.push(format!("running {} tests", suite.len()));
        for (outcome, word) in
            [(Outcome::Skipped, "ignored"), (Outcome::Failed, "FAILED"), (Outcome::Passed, "ok")]
        {
            lines.extend(with(outcome).map(|(name, _)| format!("test {name} ... {word}")));
        }
        let [passed, failed, ignored] =
            [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|outcome| with(outcome).count());
        if failed > 0 {
            lines.push("failures:".into());
            lines.extend(
                with(Outcome::Failed)
                    .map(|(name, (_, printed))| format!("---- {name} stdout ----\n{printed}\n")),
            );
            lines.push("failures:".into());
            lines.extend(with(Outcome::Failed).map(|(name, _)| format!("    {name}")));
        }
        let word = if failed > 0 { "FAILED" } else { "ok" };
        lines.push(format!(
            "test result: {word}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured"
        ));
    }
    lines
}

const ANY_NAME: &str = r#"[a-z][\pL<>&'"\[\] ]{0,12}[a-z\]]"#;
const RUST_NAME: &str = "[a-zé_]{1,8}(::[a-z_0-9]{1,8}){0,2}";

proptest! {
    #![proptest_config(ProptestConfig::with_cases(96))]

    #[test]
    fn a_junit_report_reads_as_written(suites in suites(ANY_NAME)) {
        prop_assert_eq!(read_junit(junit(&suites).as_bytes()).map(outcomes), Some(written(&suites)));
    }

    #[test]
    fn a_junit_report_that_is_cut_off_is_refused(suites in suites(ANY_NAME), end: Index) {
        let xml = junit(&suites).into_bytes();
        prop_assert!(read_junit(&xml[..end.index(xml.len())]).is_none());
    }

    #[test]
    fn libtests_output_reads_as_written(suites in suites(RUST_NAME)) {
        prop_assert_eq!(read_libtest(&libtest(&suites).join("\n")).map(outcomes), Ok(written(&suites)));
    }

    #[test]
    fn no_lost_or_doubled_line_of_libtest_makes_a_pass(suites in suites(RUST_NAME), at: Index, doubles: bool) {
        let mut lines = libtest(&suites);
        let at = at.index(lines.len());
        if doubles { lines.insert(at, lines[at].clone()) } else { drop(lines.remove(at)) }
        let passes = written(&suites).into_values().filter(|outcome| *outcome == Outcome::Passed).count();
        prop_assert!(read_libtest(&lines.join("\n")).unwrap_or_default().with(Outcome::Passed).count() <= passes);
    }
}
