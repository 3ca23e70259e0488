//! JUnit XML, as far as all runners agree on it. Each runner's module reads its own habits into the cases.

use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::case::{Case, Suite, short_name};
use crate::counts::Counts;
use crate::results::{Outcome, Tests};
use crate::runners::profiles;

const MAX_DEPTH: usize = 100;

/// Each completes "the report …".
#[derive(Debug, thiserror::Error)]
pub enum JunitError {
    #[error("is cut off or is not XML: {0}")]
    NotXml(#[from] quick_xml::Error),
    #[error("is empty or cut off")]
    CutOff,
    #[error("is not JUnit XML: it starts with <{0:.40}>")]
    OtherRoot(String),
    #[error("is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("has a test case inside another")]
    NestedCase,
}

/// Adds the tests of one file.
pub fn read_junit(bytes: &[u8], tests: &mut Tests) -> Result<(), JunitError> {
    // A byte order mark overrules the declaration.
    let (xml, ..) = declared_encoding(bytes).unwrap_or(UTF_8).decode(bytes);
    let mut reader = Reader::from_str(&xml);
    reader.config_mut().expand_empty_elements = true;
    let mut document = Document::default();
    loop {
        match reader.read_event()? {
            Event::Start(element) => document.start(&element)?,
            Event::End(_) => document.end(),
            Event::Text(text) => document.text(&text),
            Event::CData(text) => document.text(&text),
            Event::GeneralRef(name) => {
                document.text(&quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default())
            }
            Event::Eof if document.has_root && document.open.is_empty() => break,
            Event::Eof => return Err(JunitError::CutOff),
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

#[derive(Default)]
struct Document {
    cases: Vec<Case>,
    /// What the cases have shown so far, in the terms in which suites count.
    marks: Counts,
    open: Vec<Element>,
    case: Option<Case>,
    has_root: bool,
}

enum Element {
    Suite(OpenSuite),
    Case,
    Failure,
    Other,
}

struct OpenSuite {
    name: Option<String>,
    /// As in [`Case::suites`], with its own name.
    path: Rc<str>,
    stated: Counts,
    first_case: usize,
    marks_before: Counts,
    has_suites: bool,
}

impl Document {
    fn start(&mut self, element: &BytesStart<'_>) -> Result<(), JunitError> {
        let name = element.local_name().into_inner();
        if self.open.is_empty() && !matches!(name, "testsuites" | "testsuite") {
            return Err(JunitError::OtherRoot(name.to_owned()));
        } else if self.open.len() >= MAX_DEPTH {
            return Err(JunitError::TooDeep);
        }
        self.has_root = true;
        self.marks.add_element(name);
        let is_in_case = matches!(self.open.last(), Some(Element::Case));
        let opened = match (name, &mut self.case) {
            ("testsuite" | "testsuites", None) => self.start_suite(element, name == "testsuite"),
            ("testcase", None) => self.start_case(element),
            ("testcase", Some(_)) => return Err(JunitError::NestedCase),
            ("failure" | "error" | "rerunFailure" | "rerunError", Some(case)) => {
                case.test.outcome = Outcome::Failed;
                case.test.message.push_str(&format!("{}\n", attribute(element, "message")));
                Element::Failure
            }
            ("failure" | "error", None) => {
                self.add_suite_failure(&self.suites(), attribute(element, "message"));
                Element::Other
            }
            (_, Some(case)) => {
                match name {
                    "flakyFailure" | "flakyError" => case.test.flaky = true,
                    "property" => {
                        case.properties.push((attribute(element, "name"), attribute(element, "value")))
                    }
                    "skipped" => {
                        case.skips.push((attribute(element, "type"), attribute(element, "message")));
                        case.skip();
                    }
                    "system-out" | "system-err" | "properties" | "attachments" | "warning" => {}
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

    fn start_suite(&mut self, element: &BytesStart<'_>, is_named: bool) -> Element {
        if let Some(Element::Suite(outer)) = self.open.last_mut() {
            outer.has_suites = true;
        }
        let name = is_named.then(|| short_name(&attribute(element, "name")));
        let path = name
            .as_ref()
            .map_or(self.suites(), |name| short_name(&format!("{}{name}::", self.suites())).into());
        Element::Suite(OpenSuite {
            name,
            path,
            stated: Counts::stated(|count| attribute(element, count)),
            first_case: self.cases.len(),
            marks_before: self.marks,
            has_suites: false,
        })
    }

    fn start_case(&mut self, element: &BytesStart<'_>) -> Element {
        let mut case =
            Case::new(&attribute(element, "classname"), &attribute(element, "name"), self.suites());
        case.took_no_time = attribute(element, "time") == "0";
        case.take_status(&attribute(element, "status"));
        case.take_status(&attribute(element, "result"));
        self.marks.add_case(case.test.outcome);
        self.case = Some(case);
        Element::Case
    }

    fn suites(&self) -> Rc<str> {
        let path =
            |open: &Element| if let Element::Suite(suite) = open { Some(suite.path.clone()) } else { None };
        self.open.iter().rev().find_map(path).unwrap_or_default()
    }

    fn add_suite_failure(&mut self, suites: &str, message: String) {
        self.cases.push(Case::stand_in(&format!("{suites}(suite)"), Outcome::Failed, message));
    }

    fn text(&mut self, text: &str) {
        if let (Some(Element::Failure), Some(case)) = (self.open.last(), &mut self.case) {
            case.test.message.push_str(text);
        }
    }

    fn end(&mut self) {
        match self.open.pop() {
            Some(Element::Suite(suite)) => self.end_suite(&suite),
            Some(Element::Case) => {
                let Some(mut case) = self.case.take() else { return };
                profiles().for_each(|profile| (profile.read_case)(&mut case));
                self.cases.push(case);
            }
            _ => {}
        }
    }

    fn end_suite(&mut self, open: &OpenSuite) {
        let OpenSuite { stated, has_suites, first_case: first, .. } = *open;
        let shown = self.marks.since(open.marks_before);
        if let Some(why) = stated.contradiction(shown) {
            self.marks = self.marks.with_shortfall(stated, shown);
            return self.add_suite_failure(&open.path, why);
        }
        let mut suite =
            Suite { name: open.name.as_deref(), stated, has_suites, cases: &mut self.cases, first };
        profiles().for_each(|profile| (profile.read_suite)(&mut suite));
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::results::outcomes;

    fn read_all(xml: &str) -> Result<Vec<String>, JunitError> {
        let mut tests = Tests::default();
        read_junit(xml.as_bytes(), &mut tests).map(|()| outcomes(&tests))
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
