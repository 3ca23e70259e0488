//! Finds what a commit's own `.gitattributes` files make of each of its files in a fresh clone on Linux.
//!
//! The answer becomes part of each entry. So a file whose attributes change is a changed file, for guards,
//! `paths` and kept trees alike, and one that is taken from another commit brings that commit's attributes.

use std::collections::HashMap;
use std::sync::Arc;

use git2::Repository;

use crate::conversion::{Conversion, Encoding, LineEnds};
use crate::error::GitError;
use crate::folder::{Entry, Folder, Node};
use crate::listing::Listing;
use crate::wildmatch;

const FILE: &[u8] = b".gitattributes";
/// Git skips longer ones.
const MAX_LINE_BYTES: usize = 2047;
const MAX_BYTES_IN_ALL: usize = 16 << 20;
const MOST_STEPS: usize = 500_000_000;
/// What looking at one attribute costs, beside comparing one byte.
const STEPS_A_SETTING: usize = 20;
/// Each takes a run of `iconv`.
const MOST_ENCODED_FILES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum State<'a> {
    Set,
    Unset,
    Unspecified,
    Value(&'a [u8]),
}

/// A line's attributes as they are written: `name`, `-name`, `!name` or `name=value`.
type Settings = Vec<Vec<u8>>;

struct Rule {
    pattern: Vec<u8>,
    /// Whether the pattern is for the path from its file's folder, not for the name alone.
    is_anchored: bool,
    settings: Settings,
}

/// One `.gitattributes`.
struct Scope {
    /// The length of its folder's path.
    prefix: usize,
    rules: Vec<Rule>,
    /// The rules that could turn a conversion on. Most files match none, and need no further look.
    converting: Vec<usize>,
}

struct Walk<'a> {
    repo: &'a Repository,
    listing: &'a Listing,
    macros: HashMap<Vec<u8>, Settings>,
    /// Outermost first.
    scopes: Vec<Scope>,
    steps: usize,
    bytes_read: usize,
    encoded_files: usize,
}

impl Listing {
    /// For the files of one repository, before any submodule's are added.
    pub(crate) fn with_attributes(mut self, repo: &Repository) -> Result<Self, GitError> {
        let plain = Arc::clone(&self.root);
        if plain.converted.get().is_none() {
            let mut walk = Walk {
                repo,
                listing: &self,
                macros: HashMap::from([(b"binary".to_vec(), vec![b"-text".to_vec()])]),
                scopes: Vec::new(),
                steps: MOST_STEPS,
                bytes_read: 0,
                encoded_files: 0,
            };
            let converted = walk.folder(&plain, b"")?;
            plain.converted.get_or_init(|| converted);
        }
        if let Some(Some(converted)) = plain.converted.get() {
            self.root = Arc::clone(converted);
            self._unconverted = Some(plain);
        }
        Ok(self)
    }
}

impl Walk<'_> {
    /// `None` where nothing in the folder is converted.
    fn folder(&mut self, folder: &Folder, prefix: &[u8]) -> Result<Option<Arc<Folder>>, GitError> {
        let outer = self.scopes.len();
        if let Some(entry) = folder.get(FILE).and_then(Node::file).filter(|entry| entry.is_file()) {
            self.read(entry, prefix)?;
        }
        let may_convert = self.scopes.iter().any(|scope| !scope.converting.is_empty());
        let mut converted = Vec::new();
        for (name, node) in &folder.children {
            let node = match node {
                Node::Folder(below) if may_convert || below.size().may_leave_out => {
                    self.folder(below, &[prefix, name, b"/"].concat())?.map(Node::Folder)
                }
                Node::File(entry) if may_convert && entry.is_file() => {
                    let entry =
                        Entry { conversion: self.conversion(&[prefix, name].concat(), name)?, ..*entry };
                    entry.is_converted().then_some(Node::File(entry))
                }
                _ => None,
            };
            converted.extend(node.map(|node| (name, node)));
        }
        self.scopes.truncate(outer);
        if converted.is_empty() {
            return Ok(None);
        }
        let mut folder = Arc::new(folder.clone());
        converted.into_iter().for_each(|(name, node)| folder.set(name, Some(node)));
        // With its id known, comparing it with an equal folder costs nothing.
        folder.id()?;
        Ok(Some(folder))
    }

    fn read(&mut self, entry: Entry, prefix: &[u8]) -> Result<(), GitError> {
        let path = [prefix, FILE].concat();
        let file = self.listing.blob(self.repo, &path, entry)?;
        self.bytes_read += file.size;
        if self.bytes_read > MAX_BYTES_IN_ALL {
            return Err(GitError::BadTree("its `.gitattributes` files add up to more than 16 MiB".into()));
        }
        let text = file.content()?;
        let lines = text.split(|byte| *byte == 0).next().unwrap_or_default().split(|byte| *byte == b'\n');
        let mut rules = Vec::new();
        for (pattern, settings) in lines.filter_map(parse_line) {
            match pattern.strip_prefix(b"[attr]").filter(|name| !name.is_empty()) {
                Some(name) if prefix.is_empty() => drop(self.macros.insert(name.to_vec(), settings)),
                None if !pattern.starts_with(b"!") => rules.push(Rule {
                    is_anchored: pattern.contains(&b'/'),
                    pattern: pattern.strip_prefix(b"/").unwrap_or(&pattern).to_vec(),
                    settings,
                }),
                _ => {}
            }
        }
        let converts = |setting: &Vec<u8>| match parse_setting(setting) {
            (b"eol", State::Value(b"crlf")) | (b"ident", State::Set) => true,
            (b"working-tree-encoding", State::Value(_)) => true,
            (name, State::Set) => self.macros.get(name).is_some_and(|settings| settings != &[b"-text"]),
            _ => false,
        };
        let converting =
            (0..rules.len()).filter(|index| rules[*index].settings.iter().any(converts)).collect();
        self.scopes.push(Scope { prefix: prefix.len(), rules, converting });
        Ok(())
    }

    fn conversion(&mut self, path: &[u8], name: &[u8]) -> Result<Conversion, GitError> {
        let Self { scopes, macros, steps, .. } = self;
        let applies = |scope: &Scope, rule: &Rule, steps: &mut usize| {
            let text = if rule.is_anchored { &path[scope.prefix..] } else { name };
            wildmatch::matches(&rule.pattern, text, steps)
        };
        // The innermost file, its last line and that line's last word come first, and the first to speak wins.
        let mut states = HashMap::new();
        let mut converting =
            scopes.iter().flat_map(|scope| scope.converting.iter().map(move |at| (scope, *at)));
        if converting.any(|(scope, at)| applies(scope, &scope.rules[at], steps)) {
            let rules = scopes.iter().flat_map(|scope| scope.rules.iter().map(move |rule| (scope, rule)));
            for (scope, rule) in rules.rev() {
                let mut pending =
                    Vec::from_iter(if applies(scope, rule, steps) { &*rule.settings } else { &[] });
                while let Some((name, state)) = pending.pop().map(|setting| parse_setting(setting)) {
                    *steps = steps.saturating_sub(STEPS_A_SETTING);
                    if !states.contains_key(name) {
                        states.insert(name, state);
                        pending
                            .extend(macros.get(name).filter(|_| state == State::Set).into_iter().flatten());
                    }
                }
            }
        }
        let conversion = conversion_of(|name| states.get(name).copied().unwrap_or(State::Unspecified));
        self.encoded_files += usize::from(conversion.encoding.is_some());
        let why = if self.steps == 0 {
            "its `.gitattributes` patterns are too costly to match; simplify them".into()
        } else if self.encoded_files > MOST_ENCODED_FILES {
            format!("more than {MOST_ENCODED_FILES} files have a `working-tree-encoding`")
        } else {
            return Ok(conversion);
        };
        Err(GitError::BadTree(why))
    }
}

fn conversion_of<'a>(state: impl Fn(&[u8]) -> State<'a>) -> Conversion {
    // `crlf` is the older name of `text`.
    let text = [state(b"text"), state(b"crlf")]
        .into_iter()
        .find(|state| matches!(state, State::Set | State::Unset | State::Value(b"auto" | b"input")));
    Conversion {
        line_ends: match (text, state(b"eol")) {
            (Some(State::Unset), _) => LineEnds::AsStored,
            (Some(State::Value(b"auto")), State::Value(b"crlf")) => LineEnds::CrlfIfText,
            (_, State::Value(b"crlf")) => LineEnds::Crlf,
            _ => LineEnds::AsStored,
        },
        ident: state(b"ident") == State::Set,
        encoding: match state(b"working-tree-encoding") {
            State::Value(name) => Encoding::named(name),
            _ => None,
        },
    }
}

/// The pattern and its settings. `None` for a line that git skips.
fn parse_line(line: &[u8]) -> Option<(Vec<u8>, Settings)> {
    let is_blank = |byte: &u8| b" \t\r".contains(byte);
    let start = line.iter().position(|byte| !is_blank(byte)).filter(|_| line.len() <= MAX_LINE_BYTES)?;
    let line = Some(&line[start..]).filter(|line| !line.starts_with(b"#"))?;
    let (pattern, rest) = unquote(line).unwrap_or_else(|| {
        let (pattern, rest) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
        (pattern.to_vec(), rest)
    });
    let settings: Settings =
        rest.split(is_blank).filter(|word| !word.is_empty()).map(<[u8]>::to_vec).collect();
    let is_valid = |setting: &Vec<u8>| {
        let (name, _) = parse_setting(setting);
        name.first().is_some_and(|first| *first != b'-')
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte))
    };
    settings.iter().all(is_valid).then_some((pattern, settings))
}

fn parse_setting(setting: &[u8]) -> (&[u8], State<'_>) {
    let mut parts = setting.splitn(2, |byte| *byte == b'=');
    match (parts.next().unwrap_or_default(), parts.next()) {
        ([b'-', name @ ..], _) => (name, State::Unset),
        ([b'!', name @ ..], _) => (name, State::Unspecified),
        (name, value) => (name, value.map_or(State::Set, State::Value)),
    }
}

/// A string in C's quotes at the start of `line`, and what follows it.
fn unquote(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let (mut rest, mut text) = (line.strip_prefix(b"\"")?, Vec::new());
    loop {
        let (byte, length) = match rest {
            [b'"', after @ ..] => return Some((text, after)),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'), 4)
            }
            [b'\\', letter, ..] => {
                (b"\x07\x08\t\n\x0b\x0c\r\\\""[b"abtnvfr\\\"".iter().position(|known| known == letter)?], 2)
            }
            _ => (*rest.first()?, 1),
        };
        text.push(byte);
        rest = &rest[length..];
    }
}
