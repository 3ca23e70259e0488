//! JUnit XML, as far as all runners agree on it. Each runner's module reads its own habits into the cases.

use std::rc::Rc;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::case::{Case, Suite, short_name};
use crate::counts::Counts;
use crate::results::{Outcome, Tests};
use crate::runners::profiles;

const MAX_DEPTH: usize = 100;
const FAILURES: &[&str] = &["failure", "error", "rerunFailure", "rerunError"];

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
    let mut document = Document { reader, depth: 0, cases: Vec::new(), shown: Counts::default() };
    let mut root = Some(document.next_child(None)?.ok_or(JunitError::CutOff)?);
    while let Some(element) = root {
        match name_of(&element) {
            "testsuites" | "testsuite" => document.suite(&element, Rc::default())?,
            other => return Err(JunitError::OtherRoot(other.to_owned())),
        }
        root = document.next_child(None)?;
    }
    document.cases.into_iter().for_each(|case| tests.add(&case.id, case.test));
    Ok(())
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let Event::Decl(declaration) = Reader::from_reader(bytes).read_event().ok()? else { return None };
    // What could be read so far is not UTF-16, whatever it says.
    Some(Encoding::for_label(declaration.encoding()?.ok()?.as_bytes())?.output_encoding())
}

struct Document<'a> {
    reader: Reader<&'a [u8]>,
    depth: usize,
    cases: Vec<Case>,
    /// What the cases of the open suite have shown so far, in the terms in which suites count.
    shown: Counts,
}

impl<'a> Document<'a> {
    /// Enters the open element's next child, or leaves that element at its end. `text` gets what is on the way.
    fn next_child(&mut self, mut text: Option<&mut String>) -> Result<Option<BytesStart<'a>>, JunitError> {
        loop {
            match (self.reader.read_event()?, &mut text) {
                (Event::Start(_), _) if self.depth == MAX_DEPTH => return Err(JunitError::TooDeep),
                (Event::Start(child), _) => {
                    self.depth += 1;
                    self.shown.add_element(name_of(&child));
                    return Ok(Some(child));
                }
                (Event::Eof, _) if self.depth > 0 => return Err(JunitError::CutOff),
                (Event::End(_) | Event::Eof, _) => {
                    self.depth = self.depth.saturating_sub(1);
                    return Ok(None);
                }
                (Event::Text(part), Some(text)) => text.push_str(&part),
                (Event::CData(part), Some(text)) => text.push_str(&part),
                (Event::GeneralRef(name), Some(text)) => {
                    text.push_str(&unescape(&format!("&{};", &*name)).unwrap_or_default())
                }
                _ => {}
            }
        }
    }

    /// `outer` is as in [`Case::suites`].
    fn suite(&mut self, element: &BytesStart<'_>, outer: Rc<str>) -> Result<(), JunitError> {
        let name = (name_of(element) == "testsuite").then(|| short_name(&attribute(element, "name")));
        let suites =
            name.as_ref().map_or(outer.clone(), |name| short_name(&format!("{outer}{name}::")).into());
        let (first, before) = (self.cases.len(), std::mem::take(&mut self.shown));
        let has_suites = self.inside_suite(&suites)?;
        let stated = Counts::stated(|count| attribute(element, count));
        if let Some(why) = stated.contradiction(self.shown) {
            self.shown = self.shown.at_least(stated);
            self.add_suite_failure(&suites, why);
        } else {
            let mut suite =
                Suite { name: name.as_deref(), stated, has_suites, cases: &mut self.cases, first };
            profiles().for_each(|profile| (profile.read_suite)(&mut suite));
        }
        self.shown.add(before);
        Ok(())
    }

    /// Reads to the end of an element that is in no case. Returns whether one of its children is a suite.
    fn inside_suite(&mut self, suites: &Rc<str>) -> Result<bool, JunitError> {
        let mut has_suites = false;
        while let Some(child) = self.next_child(None)? {
            match name_of(&child) {
                "testsuite" | "testsuites" => {
                    has_suites = true;
                    self.suite(&child, suites.clone())?;
                }
                "testcase" => self.case(&child, suites.clone())?,
                other => {
                    if matches!(other, "failure" | "error") {
                        self.add_suite_failure(suites, attribute(&child, "message"));
                    }
                    self.inside_suite(suites)?;
                }
            }
        }
        Ok(has_suites)
    }

    fn add_suite_failure(&mut self, suites: &str, message: String) {
        self.cases.push(Case::stand_in(&format!("{suites}(suite)"), Outcome::Failed, message));
    }

    fn case(&mut self, element: &BytesStart<'_>, suites: Rc<str>) -> Result<(), JunitError> {
        let mut case = Case::new(&attribute(element, "classname"), &attribute(element, "name"), suites);
        let file = attribute(element, "file");
        case.test.origin = if file.is_empty() { case.class.clone() } else { short_name(&file) };
        case.took_no_time = attribute(element, "time") == "0";
        case.take_status(&attribute(element, "status"));
        case.take_status(&attribute(element, "result"));
        self.shown.add_case(case.test.outcome);
        self.inside_case("testcase", &mut case)?;
        profiles().for_each(|profile| (profile.read_case)(&mut case));
        self.cases.push(case);
        Ok(())
    }

    /// Reads to the end of `parent`, which is the case itself or an element in it.
    fn inside_case(&mut self, parent: &str, case: &mut Case) -> Result<(), JunitError> {
        while let Some(child) =
            self.next_child(FAILURES.contains(&parent).then_some(&mut case.test.message))?
        {
            let get = |name| attribute(&child, name);
            match name_of(&child) {
                "testcase" => return Err(JunitError::NestedCase),
                name if FAILURES.contains(&name) => {
                    case.test.outcome = Outcome::Failed;
                    case.test.message += &format!("{}\n", get("message"));
                }
                "flakyFailure" | "flakyError" => case.test.flaky = true,
                "property" => case.properties.push((get("name"), get("value"))),
                "skipped" => {
                    case.skips.push((get("type"), get("message")));
                    case.skip();
                }
                "system-out" | "system-err" | "properties" | "attachments" | "warning" => {}
                _ if parent == "testcase" => case.skip(),
                _ => {}
            }
            self.inside_case(name_of(&child), case)?;
        }
        Ok(())
    }
}

fn name_of<'a>(element: &'a BytesStart<'_>) -> &'a str {
    element.local_name().into_inner()
}

fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    let mut attributes = element.attributes();
    let found = attributes.with_checks(false).flatten().find(|found| found.key.into_inner() == name);
    let Some(found) = found else { return String::new() };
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
