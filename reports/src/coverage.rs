//! Which lines a run never reached, from Cobertura, LCOV or Go's profile.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use regex::regex;
use serde::{Deserialize, Serialize};

/// For each file as the report names it, stretches of lines and whether each ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Coverage(BTreeMap<String, Vec<(u32, u32, bool)>>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CoverageError {
    #[error("is not Cobertura, LCOV or a profile of Go")]
    Format,
    #[error("is cut short")]
    CutShort,
}

impl Coverage {
    pub fn read(text: &str) -> Result<Self, CoverageError> {
        let (pattern, is_whole) = if text.starts_with("mode: ") {
            let block = regex!(
                r"(?m)^(?<file>.+):(?<first>[0-9]+)\.[0-9]+,(?<last>[0-9]+)\.[0-9]+ [0-9]+ (?<hits>[0-9]+)\r?$"
            );
            (block, text.ends_with('\n'))
        } else if text.contains("<coverage") {
            let tag = regex!(
                r#"<class\s[^>]*\bfilename="(?<file>[^"]*)"|<line\s[^>]*?(?:\bnumber="(?<first>[0-9]+)"[^>]*\bhits="(?<hits>[0-9]+)|\bhits="(?<hits_first>[0-9]+)"[^>]*\bnumber="(?<last>[0-9]+))"#
            );
            (tag, text.trim_end().ends_with("</coverage>"))
        } else if regex!(r"(?m)^SF:").is_match(text) {
            let line = regex!(r"(?m)^SF:(?<file>[^\r\n]+)|^DA:(?<first>[0-9]+),(?<hits>[0-9]+)");
            (line, text.trim_end().ends_with("end_of_record"))
        } else {
            return Err(CoverageError::Format);
        };
        let (mut coverage, mut file) = (Self::default(), "");
        for found in pattern.captures_iter(text).filter(|_| is_whole) {
            file = found.name("file").map_or(file, |it| it.as_str());
            let number = |name| found.name(name)?.as_str().parse::<u32>().ok();
            let hits = found.name("hits").or(found.name("hits_first"));
            if let (Some(first), Some(hits)) = (number("first").or(number("last")), hits) {
                let stretch = (first, number("last").unwrap_or(first), hits.as_str() != "0");
                coverage.0.entry(file.to_owned()).or_default().push(stretch);
            }
        }
        is_whole.then_some(coverage).ok_or(CoverageError::CutShort)
    }

    /// Only if the report has some of those lines. Reports name a file from any folder, so each that may be it must agree.
    pub fn never_ran(&self, path: &str, lines: &RangeInclusive<u32>) -> bool {
        let ends = |long: &str, short: &str| {
            long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
        };
        let files = self.0.iter().filter(|(name, _)| ends(name, path) || ends(path, name));
        let stretches = files.flat_map(|(_, stretches)| stretches);
        let mut within =
            stretches.filter(|(first, last, _)| first <= lines.end() && last >= lines.start()).peekable();
        within.peek().is_some() && within.all(|(_, _, ran)| !ran)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_tells_the_lines_that_never_ran_unless_it_is_cut_short() {
        for text in [
            r#"<?xml version="1.0"?><coverage><class name="a" filename="a.x"><lines><line number="1" hits="3"/><line hits="0" number="5"/></lines></class></coverage>"#,
            "TN:\r\nSF:/work/tree/src/a.x\r\nDA:1,3\r\nDA:5,0\r\nend_of_record\r\n",
            "mode: set\nexample.org/m/src/a.x:1.2,2.3 1 1\nexample.org/m/src/a.x:4.2,5.3 1 0\n",
        ] {
            let coverage = Coverage::read(text).unwrap();
            let never_ran = [5..=6, 1..=5, 8..=9].map(|lines| coverage.never_ran("src/a.x", &lines));
            assert_eq!(never_ran, [true, false, false], "{text}");
            assert!(!coverage.never_ran("src/data.x", &(5..=5)));
            assert_eq!(Coverage::read(&text[..text.len() - 8]).unwrap_err(), CoverageError::CutShort);
        }
        assert_eq!(Coverage::read("{}").unwrap_err(), CoverageError::Format);
    }
}
