//! JUnit XML, in the dialects of pytest, nextest, jest, vitest, node, Surefire, gotestsum, ctest and googletest.

mod counts;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use self::counts::Counts;
use super::{Outcome, Test, Tests};

const MAX_DEPTH: usize = 100;
const MAX_NAME_BYTES: usize = 1000;

/// How the gate's plugin for pytest marks the failure of a quarantined test.
pub(crate) const EXPECTED_FAILURE: &str = "mergegate: quarantined";
/// The property in which jest-junit is asked to state each test's status.
pub(crate) const STATUS_PROPERTY: &str = "mergegate.status";

/// The error completes "the report …".
pub(super) fn read(bytes: &[u8], tests: &mut Tests) -> Result<(), String> {
    // A byte order mark overrules the declaration.
    let (xml, ..) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let mut document = Document {
        cases: Vec::new(),
        marks: Counts::default(),
        open: Vec::new(),
        case: None,
        has_root: false,
    };
    loop {
        match reader.read_event().map_err(|error| format!("is cut off or is not XML: {error}"))? {
            Event::Start(element) => document.start(&element)?,
            Event::End(_) => document.end(),
            Event::Text(text) => document.text(&text),
            Event::CData(text) => document.text(&text),
            Event::GeneralRef(name) => {
                document.text(&quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default())
            }
            Event::Eof if document.has_root && document.open.is_empty() => break,
            Event::Eof => return Err("is empty or cut off".into()),
            _ => {}
        }
    }
    document.cases.into_iter().for_each(|case| tests.add(&case.id, case.test));
    Ok(())
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let Event::Decl(declaration) = Reader::from_reader(bytes).read_event().ok()? else { return None };
    // What could be read so far is not UTF-16, whatever it says.
    Some(Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())?.output_encoding())
}

struct Document {
    cases: Vec<Case>,
    /// What the cases have shown so far, in the terms in which suites count.
    marks: Counts,
    open: Vec<Element>,
    case: Option<Case>,
    has_root: bool,
}

enum Element {
    Suite(Suite),
    Case,
    Failure,
    Other,
}

struct Suite {
    /// `None` for `<testsuites>`.
    name: Option<String>,
    stated: Counts,
    /// How many cases, and what marks, came before it.
    before: (usize, Counts),
    has_suites: bool,
}

struct Case {
    id: String,
    test: Test,
    /// node reports the failure of a test that is expected to fail.
    is_todo: bool,
    /// It states no status and took no time, as a `todo` in jest-junit.
    may_be_todo: bool,
}

impl Case {
    fn new(id: String, test: Test) -> Self {
        Self { id, test, is_todo: false, may_be_todo: false }
    }

    /// A status that is not known is no pass.
    fn take_status(&mut self, status: &str) {
        match status.trim().to_ascii_lowercase().as_str() {
            "" | "run" | "completed" | "pass" | "passed" | "success" | "ok" => {}
            "fail" | "failed" | "failure" | "error" | "errored" => self.test.outcome = Outcome::Failed,
            _ => self.skip(),
        }
    }

    fn skip(&mut self) {
        if self.test.outcome == Outcome::Passed {
            self.test.outcome = Outcome::Skipped;
        }
    }
}

impl Document {
    fn start(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        let name = element.local_name().into_inner();
        if self.open.is_empty() && !matches!(name, "testsuites" | "testsuite") {
            return Err(format!("is not JUnit XML: it starts with <{name:.40}>"));
        } else if self.open.len() >= MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        }
        self.has_root = true;
        self.marks.add_element(name);
        let is_in_case = matches!(self.open.last(), Some(Element::Case));
        let opened = match (name, &mut self.case) {
            ("testsuite" | "testsuites", None) => {
                if let Some(Element::Suite(outer)) = self.open.last_mut() {
                    outer.has_suites = true;
                }
                Element::Suite(Suite {
                    name: (name == "testsuite").then(|| short_name(attribute(element, "name"))),
                    stated: Counts::stated(|count| attribute(element, count)),
                    before: (self.cases.len(), self.marks),
                    has_suites: false,
                })
            }
            ("testcase", None) => {
                let case = self.new_case(element);
                self.marks.add_case(case.test.outcome);
                self.case = Some(case);
                Element::Case
            }
            ("testcase", Some(_)) => return Err("has a test case inside another".into()),
            ("skipped", Some(case)) if attribute(element, "message") == EXPECTED_FAILURE => {
                (case.test.outcome, case.test.was_expected) = (Outcome::Failed, true);
                Element::Other
            }
            ("failure" | "error" | "rerunFailure" | "rerunError", Some(case)) => {
                case.test.outcome = Outcome::Failed;
                case.test.message.push_str(&format!("{}\n", attribute(element, "message")));
                Element::Failure
            }
            ("failure" | "error", None) => {
                self.add_suite_failure(attribute(element, "message"));
                Element::Other
            }
            (_, Some(case)) => {
                match name {
                    "flakyFailure" | "flakyError" => case.test.flaky = true,
                    "property" if attribute(element, "name") == STATUS_PROPERTY => {
                        case.may_be_todo = false;
                        case.take_status(&attribute(element, "value"));
                    }
                    "skipped" => {
                        case.is_todo = attribute(element, "type") == "todo";
                        case.skip();
                    }
                    "system-out" | "system-err" | "properties" | "property" | "attachments" | "warning" => {}
                    _ if is_in_case => case.skip(),
                    _ => {}
                }
                Element::Other
            }
            _ => Element::Other,
        };
        self.open.push(opened);
        Ok(())
    }

    fn add_suite_failure(&mut self, message: String) {
        let failure = Test { is_stand_in: true, message, ..Test::new(Outcome::Failed) };
        self.cases.push(Case::new(self.id_in_suites("(suite)"), failure));
    }

    fn new_case(&self, element: &BytesStart<'_>) -> Case {
        let (class, name) =
            (short_name(attribute(element, "classname")), short_name(attribute(element, "name")));
        let (class, name) = (class.trim_matches(' '), name.trim_matches(' '));
        // node calls every class `test`, and names a file that registered no test by its full path.
        let node_file =
            (class == "test" && name.starts_with('/')).then(|| name.split_once("/tree/")).flatten();
        let id = match (class, node_file) {
            (_, Some((_, file))) => file.to_owned(),
            ("test", _) => self.id_in_suites(name),
            _ if class.is_empty() || class == name => name.to_owned(),
            _ => format!("{class}::{name}"),
        };
        let is_stand_in = node_file.is_some() || name == "TestMain" || class == "Test suite failed to run";
        let mut case = Case::new(id, Test { is_stand_in, ..Test::new(Outcome::Passed) });
        case.may_be_todo = attribute(element, "time") == "0";
        ["status", "result"].into_iter().for_each(|status| case.take_status(&attribute(element, status)));
        case
    }

    fn id_in_suites(&self, name: &str) -> String {
        let suites = self
            .open
            .iter()
            .filter_map(|open| if let Element::Suite(suite) = open { suite.name.as_deref() } else { None });
        // pytest's suite says nothing: there, `test` is a real module.
        let suites = suites.map(|suite| if suite == "pytest" { "test" } else { suite });
        short_name(suites.chain([name]).collect::<Vec<_>>().join("::"))
    }

    fn text(&mut self, text: &str) {
        if let (Some(Element::Failure), Some(case)) = (self.open.last(), &mut self.case) {
            case.test.message.push_str(text);
        }
    }

    fn end(&mut self) {
        if let Some(Element::Suite(suite)) = self.open.last() {
            let (first, shown) = (suite.before.0, self.marks.since(suite.before.1));
            let (stated, is_innermost) = (suite.stated, !suite.has_suites);
            let is_pytests = suite.name.as_deref() == Some("pytest");
            if let Some(why) = stated.contradiction(shown) {
                self.marks = self.marks.with_shortfall(stated, shown);
                self.add_suite_failure(why);
            } else if is_pytests {
                self.add_passed_subtests(first, stated);
            } else if is_innermost {
                self.skip_uncounted(first, stated);
            }
        }
        if let Some(Element::Case) = self.open.pop()
            && let Some(mut case) = self.case.take()
        {
            case.test.is_stand_in |= case.test.message.starts_with("collection failure");
            case.test.outcome = if case.is_todo { Outcome::Skipped } else { case.test.outcome };
            self.cases.push(case);
        }
    }

    /// pytest writes a test with one skipped subtest like a skipped test. Only its counts show those that passed.
    fn add_passed_subtests(&mut self, first: usize, stated: Counts) {
        let cases = &self.cases[first..];
        // Each case's own end may count as a pass, with nothing run.
        if stated.passes() > Some(cases.len())
            && cases.iter().all(|case| case.test.outcome == Outcome::Skipped)
        {
            let subtests = Test { is_stand_in: true, ..Test::new(Outcome::Passed) };
            self.cases.push(Case::new("(subtests)".into(), subtests));
        }
    }

    /// jest-junit writes a `todo` like a pass, and leaves it out of its counts.
    fn skip_uncounted(&mut self, first: usize, stated: Counts) {
        let passed = |case: &&mut Case| case.test.outcome == Outcome::Passed;
        let cases = &mut self.cases[first..];
        let shown = cases.iter_mut().filter(passed).count();
        if stated.passes().is_some_and(|passes| passes < shown) {
            cases.iter_mut().filter(|case| case.may_be_todo).for_each(Case::skip);
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let Some(found) =
        element.attributes().with_checks(false).flatten().find(|found| found.key.into_inner() == name)
    else {
        return String::new();
    };
    found.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| found.value.clone()).into_owned()
}

/// A parameter can make a name of any length. The digest keeps long names apart.
fn short_name(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    format!("{}…{}", &name[..name.floor_char_boundary(200)], &mergegate_policy::digest(&name)[..12])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::report::outcomes;

    fn read_all(xml: &str) -> Result<Vec<String>, String> {
        let mut tests = Tests::default();
        read(xml.as_bytes(), &mut tests).map(|()| outcomes(&tests))
    }

    const PYTEST: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="pytest">
        <testcase classname="tests.test_a" name="test_x[a&lt;b]"/>
        <testcase classname="tests.test_a" name="test_y"><skipped type="pytest.xfail"/></testcase>
        <testcase classname="tests.test_a" name="test_z"><error message="failed on setup">a &amp; b</error></testcase>
        <testcase classname="" name="tests.test_b"><error message="collection failure">ImportError</error></testcase>
        </testsuite></testsuites>"#;

    #[test]
    fn pytest() {
        let expected = [
            "tests.test_a::test_x[a<b]: Passed",
            "tests.test_a::test_y: Skipped",
            "tests.test_a::test_z: Failed",
            "tests.test_b: Failed stand-in",
        ];
        assert_eq!(read_all(PYTEST).unwrap(), expected);
    }

    #[test]
    fn nextest_and_surefire_retry_by_themselves() {
        let cases = r#"<testcase classname="c" name="flaky"><flakyFailure message="once"/></testcase>
            <testcase classname="c" name="broken"><failure/><rerunFailure/><system-out><![CDATA[<ok/>]]></system-out></testcase>"#;
        for xml in [
            format!("<testsuite>{cases}</testsuite>"),
            format!("<testsuites><testsuite>{cases}</testsuite></testsuites>"),
        ] {
            assert_eq!(read_all(&xml).unwrap(), ["c::broken: Failed", "c::flaky: Passed flaky"]);
        }
    }

    #[test]
    fn node() {
        let xml = r#"<testsuites><testcase name="same" classname="test"/><testcase name="same" classname="test"/>
            <testsuite name="group"><testcase name="later" classname="test"><skipped type="todo"/><failure/></testcase></testsuite>
            <testcase name="/sandbox/tree/test/quits.js" classname="test"/><!-- tests 4 --></testsuites>"#;
        assert_eq!(
            read_all(xml).unwrap(),
            ["group::later: Skipped", "same: Passed", "same (2): Passed", "test/quits.js: Passed stand-in"]
        );
    }

    #[test]
    fn jest_and_gotestsum() {
        let xml = r#"<testsuites><testsuite name="slug"><testcase classname=" slug trims" name=" slug trims"/>
            <testcase classname="example.com/m" name="TestA/sub"><skipped/></testcase>
            <testcase classname="" name="TestMain"><failure message="Failed">build failed</failure></testcase></testsuite></testsuites>"#;
        assert_eq!(
            read_all(xml).unwrap(),
            ["TestMain: Failed stand-in", "example.com/m::TestA/sub: Skipped", "slug trims: Passed"]
        );
    }

    #[test]
    fn a_failure_outside_any_case_still_counts() {
        assert_eq!(
            read_all(r#"<testsuite name="s"><error/></testsuite>"#).unwrap(),
            ["s::(suite): Failed stand-in"]
        );
    }

    #[test]
    fn a_state_that_is_not_known_is_no_pass() {
        let xml = r#"<testsuite tests="7" disabled="1" skipped="1" failures="1">
            <testcase name="a" status="run" result="completed"/><testcase name="b" status="notrun" result="suppressed"/>
            <testcase name="c" status="run" result="skipped"/><testcase name="d" status="FAIL"/>
            <testcase name="e" status="novel"/><testcase name="f"><pending/></testcase>
            <testcase name="g"><properties><novel/></properties></testcase></testsuite>"#;
        assert_eq!(
            read_all(xml).unwrap(),
            ["a: Passed", "b: Skipped", "c: Skipped", "d: Failed", "e: Skipped", "f: Skipped", "g: Passed"]
        );
    }

    #[test]
    fn counts_may_not_tell_of_more_than_the_cases_do() {
        for (outer, inner) in [
            ("", "errors='1'"),
            ("failures='1'", ""),
            ("errors='1'", "errors='1'"),
            ("", "tests='1' skipped='1'"),
        ] {
            let xml = format!(
                "<testsuites {outer}><testsuite name='s' {inner}><testcase name='a'/></testsuite></testsuites>"
            );
            let failures =
                read_all(&xml).unwrap().into_iter().filter(|test| test.ends_with("(suite): Failed stand-in"));
            assert_eq!(failures.count(), 1, "{xml}");
        }
        let leaves_skipped_out = "<testsuite tests='2' skipped='1'><testcase name='a'/></testsuite>";
        assert_eq!(read_all(leaves_skipped_out).unwrap(), ["a: Passed"]);
    }

    #[test]
    fn an_uncounted_case_that_took_no_time_is_a_todo() {
        let xml =
            "<testsuite tests='1'><testcase name='a' time='0.002'/><testcase name='b' time='0'/></testsuite>";
        assert_eq!(read_all(xml).unwrap(), ["a: Passed", "b: Skipped"]);
    }

    #[test]
    fn no_part_of_a_report_reads_as_a_whole_one() {
        for end in 0..PYTEST.len() {
            assert!(read_all(&PYTEST[..end]).is_err(), "{end}");
        }
        assert!(read_all("<html/>").is_err() && read_all(&"<testsuite>".repeat(200)).is_err());
    }

    proptest! {
        #[test]
        fn damage_never_panics(at in 0..PYTEST.len(), junk in "[<>&;\"/!\\[\\]a-zé ]{0,9}") {
            let damaged = read_all(&format!("{}{junk}{}", &PYTEST[..at], &PYTEST[at..]));
            prop_assert!(damaged.is_err() || damaged.is_ok_and(|tests| tests.len() <= 6));
        }
    }
}
