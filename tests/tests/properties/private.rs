//! Parsers that their crates keep private, compiled again from their sources. The fuzz targets share this file.
//!
//! The crate's root must import `git`, `github` and `report`, which those sources name.

#![allow(dead_code, unused_imports)]

use mergegate_policy::Patterns;
use tempfile::TempDir;

pub(crate) use self::oracles::report;

#[path = "../../../gate/src/command.rs"]
pub(crate) mod command;

#[path = "../../../oracles/src"]
mod oracles {
    pub(crate) mod report;
}

pub(crate) mod github {
    pub(crate) fn is_commit_id(text: &str) -> bool {
        text.len() == 40 && text.chars().all(|digit| "0123456789abcdef".contains(digit))
    }
}

pub(crate) mod git {
    /// The paths of a tree.
    pub(crate) struct Listing(pub(crate) &'static [&'static str]);

    impl Listing {
        pub(crate) fn named(&self) -> impl Iterator<Item = (String, ())> {
            self.0.iter().map(|path| ((*path).to_owned(), ()))
        }
    }
}

pub(crate) fn read_junit(xml: &[u8]) -> Result<report::Tests, String> {
    thread_local! {
        static FILES: Patterns = serde_json::from_str(r#"["report.xml"]"#).unwrap();
    }
    let tree = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
    std::fs::write(tree.path().join("report.xml"), xml).unwrap();
    FILES.with(|files| report::read_junit(tree.path(), files))
}
