//! How a change touches the tests that live outside test files.

use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::text::decode;
use mergegate_core::{extension, file_name};
use mergegate_git::{GitError, Listing};
use mergegate_policy::{Change, InnerTests};

use super::paths::Sides;
use crate::examples;
use crate::rust_tests::{Leaf, RustFile, possible_parents};

/// Marks the changed paths, and says whether the base's Rust tests are all kept.
pub(super) fn find(sides: &Sides<'_>, change: &mut Change) -> Result<(), GitError> {
    let mut finder =
        Finder { sides, declared: BTreeMap::new(), leaves: Default::default(), is_all_read: true };
    for changed in &mut change.paths {
        let path = changed.path.as_str();
        changed.inner_tests = match extension(path) {
            "rs" => finder.in_rust(path)?,
            "py" => {
                let [base, head] = finder.texts(path)?;
                examples::lost(path, &head, &base).map(|_| InnerTests::Examples)
            }
            "md" | "rst" | "txt" | "doctest" => finder.in_text(path)?,
            _ => None,
        };
    }
    let [base, head] = &finder.leaves;
    // A new helper could stand in for the code that a test names.
    let adds_only_tests = head.difference(base).all(|leaf| matches!(leaf, Leaf::Test(_)));
    change.keeps_rust_tests = finder.is_all_read && base.is_subset(head) && adds_only_tests;
    Ok(())
}

struct Finder<'a> {
    sides: &'a Sides<'a>,
    /// For a file, a module's name and whether it is new: whether it is declared there for tests.
    declared: BTreeMap<(String, String, bool), bool>,
    /// Of the changed files, on the base and on the head.
    leaves: [BTreeSet<Leaf>; 2],
    is_all_read: bool,
}

impl Finder<'_> {
    fn both(&self) -> [&Listing; 2] {
        [&self.sides.bases[0], &self.sides.head]
    }

    fn texts(&self, path: &str) -> Result<[String; 2], GitError> {
        let [base, head] = self.both().map(|side| self.sides.source(side, path));
        Ok([base?, head?].map(|bytes| decode(&bytes).into_owned()))
    }

    fn in_rust(&mut self, path: &str) -> Result<Option<InnerTests>, GitError> {
        let is_declared_for_tests = self.is_in_test_module(path)?;
        let [base_text, head_text] = self.texts(path)?;
        let [base, head] = [&base_text, &head_text].map(|text| RustFile::scan(text.as_bytes()));
        self.is_all_read &= head.is_some();
        let Some(base) = base else {
            self.is_all_read = false;
            let has_tests = base_text.contains("#[test]") || base_text.contains("cfg(test)");
            let kind = if is_declared_for_tests { InnerTests::WholeFile } else { InnerTests::Inseparable };
            return Ok((has_tests || is_declared_for_tests).then_some(kind));
        };
        let head = head.unwrap_or_default();
        for (leaves, (file, text)) in self.leaves.iter_mut().zip([(&base, &base_text), (&head, &head_text)]) {
            leaves.extend(
                file.leaves.iter().cloned().chain(examples::in_rust(text).into_iter().map(Leaf::Test)),
            );
        }
        let kept_macros: BTreeSet<&String> = head.test_macros.iter().collect();
        Ok(if is_declared_for_tests || base.is_all_tests {
            Some(InnerTests::WholeFile)
        } else if !base.test_macros.iter().all(|tokens| kept_macros.contains(tokens)) {
            Some(InnerTests::Inseparable)
        } else if base.tests() != head.tests() {
            Some(InnerTests::Items)
        } else {
            examples::lost(path, &head_text, &base_text).map(|_| InnerTests::Examples)
        })
    }

    fn is_in_test_module(&mut self, path: &str) -> Result<bool, GitError> {
        // A change cannot call a file of the base a test: the base's version would then stand in for its code.
        let is_new = self.sides.bases[0].get(path.as_bytes()).is_none();
        for (parent, name) in possible_parents(path) {
            let key = (parent, name.to_owned(), is_new);
            if !self.declared.contains_key(&key) {
                let text = self.sides.source(self.both()[usize::from(is_new)], &key.0)?;
                let declares = RustFile::scan(&text).is_some_and(|file| file.declares_test_module(name));
                self.declared.insert(key.clone(), declares);
            }
            if self.declared[&key] {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn in_text(&self, path: &str) -> Result<Option<InnerTests>, GitError> {
        if !self.sides.is_small(path)? {
            return Ok(None);
        }
        let [base, head] = self.texts(path)?;
        let blocks = |text: &str| examples::rust_blocks(text.lines()).into_iter().collect::<BTreeSet<_>>();
        let loses_an_example = !examples::sessions(&base).is_subset(&examples::sessions(&head))
            || (!blocks(&base).is_subset(&blocks(&head)) && self.is_included_by_a_crate(path)?);
        Ok(loses_an_example.then_some(InnerTests::WholeFile))
    }

    fn is_included_by_a_crate(&self, path: &str) -> Result<bool, GitError> {
        let name = file_name(path);
        let folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
        for folder in folders {
            let root = self.sides.source(&self.sides.bases[0], &format!("{folder}src/lib.rs"))?;
            if decode(&root).lines().any(|line| line.contains("include_str!") && line.contains(name)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
