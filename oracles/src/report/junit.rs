//! JUnit XML, in the dialects of pytest, nextest, jest, node, Surefire and gotestsum.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::{Outcome, Test, Tests};

const MAX_DEPTH: usize = 100;
const MAX_NAME_BYTES: usize = 1000;

/// The error completes "the report …".
pub(super) fn read(xml: &str, tests: &mut Tests) -> Result<(), String> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let mut document = Document { tests, open: Vec::new(), case: None, has_root: false };
    loop {
        match reader.read_event().map_err(|error| format!("is cut off or is not XML: {error}"))? {
            Event::Start(element) => document.start(&element)?,
            Event::End(_) => document.end(),
            Event::Text(text) => document.text(&text),
            Event::CData(text) => document.text(&text),
            Event::GeneralRef(name) => {
                document.text(&quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default())
            }
            Event::Eof if document.has_root && document.open.is_empty() => return Ok(()),
            Event::Eof => return Err("is empty or cut off".into()),
            _ => {}
        }
    }
}

struct Document<'a> {
    tests: &'a mut Tests,
    open: Vec<Element>,
    case: Option<Case>,
    has_root: bool,
}

enum Element {
    Suite(String),
    Case,
    Failure,
    Other,
}

struct Case {
    id: String,
    test: Test,
    /// node reports the failure of a test that is expected to fail.
    is_todo: bool,
}

impl Document<'_> {
    fn start(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        let name = element.local_name().into_inner();
        if self.open.is_empty() && !matches!(name, "testsuites" | "testsuite") {
            return Err(format!("is not JUnit XML: it starts with <{name:.40}>"));
        } else if self.open.len() >= MAX_DEPTH {
            return Err(format!("is nested more than {MAX_DEPTH} deep"));
        }
        self.has_root = true;
        let opened = match (name, &mut self.case) {
            ("testsuite", None) => Element::Suite(short_name(attribute(element, "name"))),
            ("testcase", None) => {
                self.case = Some(self.new_case(element));
                Element::Case
            }
            ("testcase", Some(_)) => return Err("has a test case inside another".into()),
            ("failure" | "error", Some(case)) => {
                case.test.outcome = Outcome::Failed;
                case.test.message.push_str(&format!("{}\n", attribute(element, "message")));
                Element::Failure
            }
            ("failure" | "error", None) => {
                let failure = Test {
                    is_stand_in: true,
                    message: attribute(element, "message"),
                    ..Test::new(Outcome::Failed)
                };
                self.tests.add(&self.id_in_suites("(suite)"), failure);
                Element::Other
            }
            ("skipped", Some(case)) => {
                case.is_todo = attribute(element, "type") == "todo";
                if case.test.outcome == Outcome::Passed {
                    case.test.outcome = Outcome::Skipped;
                }
                Element::Other
            }
            ("flakyFailure" | "flakyError", Some(case)) => {
                case.test.flaky = true;
                Element::Other
            }
            _ => Element::Other,
        };
        self.open.push(opened);
        Ok(())
    }

    fn new_case(&self, element: &BytesStart<'_>) -> Case {
        let (class, name) =
            (short_name(attribute(element, "classname")), short_name(attribute(element, "name")));
        let (class, name) = (class.trim(), name.trim());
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
        Case { id, test: Test { is_stand_in, ..Test::new(Outcome::Passed) }, is_todo: false }
    }

    fn id_in_suites(&self, name: &str) -> String {
        let suites = self
            .open
            .iter()
            .filter_map(|open| if let Element::Suite(suite) = open { Some(suite.as_str()) } else { None });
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
        if let Some(Element::Case) = self.open.pop()
            && let Some(Case { id, mut test, is_todo }) = self.case.take()
        {
            test.is_stand_in |= test.message.starts_with("collection failure");
            test.outcome = if is_todo { Outcome::Skipped } else { test.outcome };
            self.tests.add(&id, test);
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
        read(xml, &mut tests).map(|()| outcomes(&tests))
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
