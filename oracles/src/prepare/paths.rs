//! Facts that come from comparing trees.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use mergegate_core::{CommitId, EntryKind, RepoPath, Revision};
use mergegate_git::{Entry, GitError, Listing, Mode, Repository};
use mergegate_policy::{ChangedPath, Contents, Links};

const MAX_LINK_BYTES: usize = 4095;

pub(super) struct Sides<'a> {
    pub(super) repo: &'a Repository,
    pub(super) head: Listing,
    /// Never empty. The first is the base that is run.
    pub(super) bases: Vec<Listing>,
    pub(super) trusted: Listing,
    /// How many more bytes may be read, for protected keys and for the tests inside source files.
    key_budget: Cell<usize>,
    source_budget: Cell<usize>,
}

impl<'a> Sides<'a> {
    pub(super) fn read(
        repo: &'a Repository,
        tested: Revision,
        bases: &[CommitId],
        trusted: Listing,
    ) -> Result<Self, GitError> {
        let bases = bases.iter().map(|base| Listing::of(repo, *base)).collect::<Result<_, _>>()?;
        Ok(Self {
            repo,
            head: Listing::of(repo, tested)?,
            bases,
            trusted,
            key_budget: Cell::new(16 << 20),
            source_budget: Cell::new(512 << 20),
        })
    }

    pub(super) fn differs_from_trusted(&self) -> BTreeSet<RepoPath> {
        self.differences_from(&self.trusted).map(|path| RepoPath::from_git(&path)).collect()
    }

    /// A folder that becomes a submodule has changed, though its files may not have.
    fn differences_from(&self, other: &Listing) -> impl Iterator<Item = Vec<u8>> {
        self.head.differences(other).into_iter().chain(&self.head.grafted - &other.grafted)
    }

    /// Compares with every merge base, since the merge could take a path's difference from any of them.
    pub(super) fn changed_paths(
        &self,
        left_out: &BTreeMap<RepoPath, EntryKind>,
        links: &Links,
    ) -> Vec<ChangedPath> {
        let paths: BTreeSet<Vec<u8>> =
            self.bases.iter().flat_map(|base| self.differences_from(base)).collect();
        let describe = |bytes: &[u8]| {
            let path = RepoPath::from_git(bytes);
            let kind = self.head.get(bytes).map(|entry| match entry.mode {
                Mode::Link => EntryKind::Link,
                _ => left_out.get(&path).copied().unwrap_or(EntryKind::File),
            });
            // To the guards it is a link: it stands for files that live elsewhere.
            let is_grafted = self.head.grafted.contains(bytes);
            let fingerprint = |side: &Listing| side.get(bytes).map(Entry::fingerprint);
            ChangedPath {
                kind: kind.or(is_grafted.then_some(EntryKind::Link)),
                before: fingerprint(&self.bases[0]),
                after: fingerprint(&self.head).or(is_grafted.then(|| "Submodule".into())),
                on_trusted: self.trusted.get(bytes).is_some(),
                gone_on_target: false,
                aliases: links.aliases(&path),
                inner_tests: None,
                contents: None,
                narrowed: None,
                path,
            }
        };
        paths.iter().map(Vec::as_slice).map(describe).collect()
    }

    /// `None` where there is too much to read, or the bases disagree about the file.
    pub(super) fn contents(&self, path: &str) -> Result<Option<Contents>, GitError> {
        let on = |side: &Listing| side.get(path.as_bytes());
        let (head, base) = (on(&self.head), on(&self.bases[0]));
        let is_recoded = head.zip(base).is_some_and(|(head, base)| !head.has_same_encoding_as(base));
        if head.or(base).is_none() || is_recoded || self.bases.iter().any(|other| on(other) != base) {
            return Ok(None);
        }
        let sides = [&self.bases[0], &self.head, &self.trusted];
        if !self.may_read(&self.key_budget, &sides, path)? {
            return Ok(None);
        }
        let [base, head, trusted] = sides.map(|side| side.file(self.repo, path.as_bytes()));
        Ok(Some(Contents { base: base?, head: head?, trusted: trusted? }))
    }

    /// A small commit can name one large blob under a million paths.
    fn may_read(&self, budget: &Cell<usize>, sides: &[&Listing], path: &str) -> Result<bool, GitError> {
        let size_on = |side: &&Listing| {
            side.get(path.as_bytes())
                .filter(|entry| entry.mode != Mode::Submodule)
                .map_or(Ok(0), |entry| side.size_of(self.repo, entry))
        };
        let size = sides.iter().map(size_on).sum::<Result<usize, _>>()?;
        Ok(budget.get().checked_sub(size).inspect(|left| budget.set(*left)).is_some())
    }

    /// Whether the base has a file there, of a size that people write by hand.
    pub(super) fn is_small(&self, path: &str) -> Result<bool, GitError> {
        let sides = [&self.bases[0], &self.head];
        Ok(sides[0].has(path.as_bytes()) && self.may_read(&Cell::new(8 << 20), &sides, path)?)
    }

    /// The content at `path`, or nothing. What is read counts against the limit on source files.
    pub(super) fn source(&self, side: &Listing, path: &str) -> Result<Vec<u8>, GitError> {
        if !self.may_read(&self.source_budget, &[side], path)? {
            return Err(GitError::BadTree("it changes more than 512 MiB of source and documentation".into()));
        }
        Ok(side.file(self.repo, path.as_bytes())?.unwrap_or_default())
    }

    /// A link of the base counts too, so that removing it hides nothing.
    pub(super) fn links(&self) -> Result<Links, GitError> {
        let text = |path: &[u8]| RepoPath::from_git(path).to_string();
        let mut all = Links::default();
        for side in [&self.bases[0], &self.head] {
            let mut links = BTreeMap::new();
            for (path, entry) in side.iter().filter(|(_, entry)| entry.mode == Mode::Link) {
                if side.size_of(self.repo, entry)? <= MAX_LINK_BYTES {
                    let target = side.file(self.repo, &path)?.unwrap_or_default();
                    links.insert(text(&path), text(&target));
                }
            }
            all.add_tree(&links);
        }
        Ok(all)
    }
}
