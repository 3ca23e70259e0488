//! Facts that come from comparing trees.

use std::collections::{BTreeMap, BTreeSet};

use git2::{Oid, Repository};
use mergegate_policy::{ChangedPath, Contents, EntryKind, RustTests};

use crate::git::{GitError, Listing, Mode};
use crate::rust_tests::{RustFile, possible_parents};

pub(super) struct Sides<'a> {
    repo: &'a Repository,
    pub(super) head: Listing,
    /// Never empty. The first is the base that is run.
    bases: Vec<Listing>,
    pub(super) trusted: Listing,
}

impl<'a> Sides<'a> {
    pub(super) fn read(
        repo: &'a Repository,
        head: Oid,
        bases: &[Oid],
        trusted: Oid,
    ) -> Result<Self, GitError> {
        let bases = bases.iter().map(|base| Listing::of_commit(repo, *base)).collect::<Result<_, _>>()?;
        Ok(Self {
            repo,
            head: Listing::of_commit(repo, head)?,
            bases,
            trusted: Listing::of_commit(repo, trusted)?,
        })
    }

    pub(super) fn differs_from_trusted(&self) -> BTreeSet<String> {
        self.head.differences(&self.trusted).map(|path| String::from_utf8_lossy(path).into_owned()).collect()
    }

    /// Compares with every merge base, since the merge could take a path's difference from any of them.
    pub(super) fn changed_paths(
        &self,
        left_out: &BTreeMap<String, EntryKind>,
    ) -> Result<Vec<ChangedPath>, GitError> {
        let paths: BTreeSet<&[u8]> = self.bases.iter().flat_map(|base| self.head.differences(base)).collect();
        let mut declared = BTreeMap::new();
        let describe = |bytes: &[u8]| {
            let path = String::from_utf8_lossy(bytes).into_owned();
            let kind = self.head.get(bytes).map(|entry| match entry.mode {
                Mode::Link => EntryKind::Link,
                _ => left_out.get(&path).copied().unwrap_or(EntryKind::File),
            });
            Ok(ChangedPath {
                kind,
                before: self.bases[0].get(bytes).map(|entry| entry.fingerprint()),
                after: self.head.get(bytes).map(|entry| entry.fingerprint()),
                on_trusted: self.trusted.get(bytes).is_some(),
                rust_tests: if path.ends_with(".rs") { self.rust_tests(&path, &mut declared)? } else { None },
                contents: None,
                path,
            })
        };
        paths.into_iter().map(describe).collect()
    }

    /// `None` where the bases disagree about the file, so that it has no one earlier content.
    pub(super) fn contents(&self, path: &str) -> Result<Option<Contents>, GitError> {
        let on = |side: &Listing| side.get(path.as_bytes());
        if on(&self.head).or(on(&self.bases[0])).is_none()
            || self.bases.iter().any(|base| on(base) != on(&self.bases[0]))
        {
            return Ok(None);
        }
        let read = |side: &Listing| side.file(self.repo, path.as_bytes());
        Ok(Some(Contents {
            base: read(&self.bases[0])?,
            head: read(&self.head)?,
            trusted: read(&self.trusted)?,
        }))
    }

    /// `declared` remembers, for a file and a module's name, whether it is declared there for tests.
    fn rust_tests(
        &self,
        path: &str,
        declared: &mut BTreeMap<(String, String), bool>,
    ) -> Result<Option<RustTests>, GitError> {
        let both_sides = |path: &str| -> Result<[Vec<u8>; 2], GitError> {
            let read = |side: &Listing| side.file(self.repo, path.as_bytes()).map(Option::unwrap_or_default);
            Ok([read(&self.bases[0])?, read(&self.head)?])
        };
        for (parent, name) in possible_parents(path) {
            let key = (parent, name.to_owned());
            if !declared.contains_key(&key) {
                let declares =
                    |text: &Vec<u8>| RustFile::scan(text).is_some_and(|file| file.declares_test_module(name));
                declared.insert(key.clone(), both_sides(&key.0)?.iter().any(declares));
            }
            if declared[&key] {
                return Ok(Some(RustTests::WholeFile));
            }
        }
        let [base, head] = both_sides(path)?;
        let (base, head) = (RustFile::scan(&base).unwrap_or_default(), RustFile::scan(&head));
        // A file that had tests, and can no longer be split, is replaced whole: it might hide anything.
        Ok(match head {
            Some(head) => (base.tests() != head.tests()).then_some(RustTests::Inline),
            None => (!base.tests().is_empty()).then_some(RustTests::WholeFile),
        })
    }
}
