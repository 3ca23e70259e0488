//! Reads typed values from TOML and collects every problem, where serde would stop at the first.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::Date;
use mergegate_core::CONFIG_DIR;
use mergegate_core::shell::{self, Shell, is_variable};
use mergegate_core::words::nearest;
use mergegate_reports::Runner;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::patterns::Patterns;
use crate::problem::{Problem, Problems};
use crate::report::Report;

/// The largest policy or task file.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_PROBLEMS: usize = 100;
/// In one file. Each changed path is tried against all of them.
const MAX_PATTERNS: usize = 2000;
const MAX_NAMES: usize = 200;
const MAX_PATTERN_BYTES: usize = 1000;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// Decodes a file as editors save it. The result has no byte order mark, and LF line ends.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, Problem> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Problem::of_file(file, "the file is larger than the limit of 1 MiB"));
    }
    if bytes.starts_with(&[0xFF, 0xFE]) || bytes.starts_with(&[0xFE, 0xFF]) || bytes.contains(&0) {
        return Err(Problem::of_file(file, "the file is UTF-16 or binary; save it as UTF-8"));
    }
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let message = "this is not UTF-8 text; save the file as UTF-8".to_owned();
        Problem::at(file, &String::from_utf8_lossy(bytes), error.valid_up_to(), message)
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Parses `text` and hands its top table to `read`. Any problem makes the whole file invalid.
pub fn read_document<T>(
    file: &str,
    text: &str,
    read: impl FnOnce(&mut Table<'_>) -> Option<T>,
) -> Result<T, Problems> {
    let (document, syntax_errors) = DeTable::parse_recoverable(text);
    let source = Source {
        file,
        text,
        problems: RefCell::default(),
        patterns: Cell::new(0),
        parsed: syntax_errors.is_empty(),
    };
    for error in &syntax_errors {
        let offset = error.span().map_or(0, |span| span.start);
        source.report(
            offset,
            format!("not valid TOML: {}", pasted_text(text, offset).unwrap_or(error.message())),
        );
    }
    let value = Table::read(&source, document.get_ref(), 0, read);
    let mut problems = source.problems.into_inner();
    problems.sort_by_key(|problem| problem.line);
    // What follows a syntax error on its line is only an echo of it.
    problems.dedup_by(|later, first| !source.parsed && later.line == first.line);
    value.filter(|_| problems.is_empty()).ok_or(Problems(problems))
}

/// Names what a web page or a chat leaves in a line, which the parser's own words would not.
fn pasted_text(text: &str, offset: usize) -> Option<&'static str> {
    let line = Problem::at("", text, offset, String::new()).source_line;
    if line.trim_start().starts_with("```") {
        Some("this is a Markdown fence; remove the line")
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{3000}']) {
        Some("the line has an invisible or no-break space; type it again with plain spaces")
    } else {
        line.contains(['“', '”', '‘', '’']).then_some("the line has curly quotes; use straight ones")
    }
}

struct Source<'a> {
    file: &'a str,
    text: &'a str,
    problems: RefCell<Vec<Problem>>,
    patterns: Cell<usize>,
    parsed: bool,
}

impl Source<'_> {
    fn report(&self, offset: usize, message: String) {
        let mut problems = self.problems.borrow_mut();
        if problems.len() < MAX_PROBLEMS {
            // Each cell of a matrix reads its section's values.
            let problem = Problem::at(self.file, self.text, offset, message);
            let is_new = !problems.contains(&problem);
            problems.extend(is_new.then_some(problem));
        }
    }
}

/// A table being read. Keys that nobody asked for are reported when reading ends.
pub struct Table<'a> {
    source: &'a Source<'a>,
    entries: &'a DeTable<'a>,
    known: Vec<&'static str>,
    missing: Vec<(&'static str, &'static str)>,
}

impl<'a> Table<'a> {
    fn read<T>(
        source: &'a Source<'a>,
        entries: &'a DeTable<'a>,
        offset: usize,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let mut table = Self { source, entries, known: Vec::new(), missing: Vec::new() };
        let value = read(&mut table);
        table.report_unknown_keys();
        // After a syntax error the key may be there, unread.
        for (key, example) in table.missing.iter().filter(|_| source.parsed) {
            source.report(offset, format!("`{key}` is missing; expected something like `{example}`"));
        }
        value
    }

    fn report_unknown_keys(&mut self) {
        for (key, _) in self.entries.iter() {
            let name: &str = key.get_ref();
            let message = if self.known.contains(&name) {
                continue;
            } else if let Some(meant) = nearest(name, self.known.iter().copied()) {
                self.missing.retain(|(key, _)| *key != meant);
                format!("unknown key `{name}`; did you mean `{meant}`?")
            } else {
                format!("unknown key `{name}`; expected one of: {}", self.known.join(", "))
            };
            self.source.report(key.span().start, message);
        }
    }

    pub fn get(&mut self, key: &'static str) -> Option<Value<'a>> {
        self.known.push(key);
        self.entries.get(key).map(|value| Value { source: self.source, key, value })
    }

    /// The first of the `choices` is the default.
    pub(crate) fn choice<T: Copy>(&mut self, key: &'static str, choices: &[(&str, T)]) -> T {
        self.get(key).and_then(|value| value.choice(choices)).unwrap_or(choices[0].1)
    }

    pub fn require(&mut self, key: &'static str, example: &'static str) -> Option<Value<'a>> {
        let value = self.get(key);
        if value.is_none() {
            self.missing.push((key, example));
        }
        value
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }
}

/// A value with its place in the file. Each conversion reports why it returned `None`.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    source: &'a Source<'a>,
    key: &'a str,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Value<'a> {
    pub fn report(self, message: impl Into<String>) {
        self.source.report(self.value.span().start, message.into());
    }

    pub fn reject<T>(self, message: impl Into<String>) -> Option<T> {
        self.report(message);
        None
    }

    pub fn expected<T>(self, what: &str) -> Option<T> {
        let found = match self.value.get_ref() {
            DeValue::Array(_) => "a list".to_owned(),
            DeValue::Table(_) => "a table".to_owned(),
            _ => self.source.text.get(self.value.span()).unwrap_or_default().chars().take(60).collect(),
        };
        self.reject(format!("`{}`: expected {what}, found {found}", self.key))
    }

    pub fn key(self) -> &'a str {
        self.key
    }

    fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn string(self) -> Option<String> {
        match self.as_str() {
            Some(text) if text.contains('\0') => self.expected("text without a NUL character"),
            Some(text) => Some(text.to_owned()),
            None => self.expected("text in quotes"),
        }
    }

    /// A string with something in it.
    pub fn text(self) -> Option<String> {
        let text = self.string()?;
        if text.trim().is_empty() { self.expected("text that is not empty") } else { Some(text) }
    }

    /// A text for `sh`, which takes a space from a web page for a part of a word.
    pub fn command(self) -> Option<String> {
        let text = self.text()?;
        match shell::parse(&text).and_then(|script| script.odd_space) {
            Some(space) => self.reject(format!(
                "`{}` has an invisible or no-break space (U+{:04X}); type a plain one, or put it in quotes",
                self.key,
                u32::from(space)
            )),
            None => Some(text),
        }
    }

    pub fn id(self) -> Option<String> {
        let id = self.string()?;
        if is_id(&id) { Some(id) } else { self.expected(ID_FORM) }
    }

    /// One of `names`. `what` completes "no …", as in "oracle has the id".
    pub(crate) fn one_of<'n>(
        self,
        what: &str,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Option<String> {
        let name = self.text()?;
        if names.clone().any(|known| known == name) {
            return Some(name);
        }
        let name: String = name.chars().take(80).collect();
        let hint = nearest(&name, names).map(|meant| format!("; did you mean `{meant}`?"));
        self.reject(format!("`{}`: no {what} `{name}`{}", self.key, hint.unwrap_or_default()))
    }

    /// A plain path from the repository's root. `what` and `example` are for the message.
    pub(crate) fn path(self, what: &str, example: &str) -> Option<String> {
        let text = self.text()?;
        let path = text.strip_prefix("./").unwrap_or(&text).trim_end_matches('/');
        let is_name = |name: &str| {
            !matches!(name, "" | "." | ".." | "~" | ".git" | CONFIG_DIR)
                && !name.contains(['*', '?', '[', '\\'])
        };
        match path.split('/').all(is_name) {
            true => Some(path.to_owned()),
            false => self
                .expected(&format!("{what} inside the repository, with no pattern, such as \"{example}\"")),
        }
    }

    /// Where a command starts. `None` also for the root.
    pub(crate) fn dir(self) -> Option<String> {
        if matches!(self.as_str(), Some("." | "./")) { None } else { self.path("a folder", "web") }
    }

    pub(crate) fn shell(self) -> Option<Shell> {
        self.choice(&[("sh", Shell::Sh), ("bash", Shell::Bash)])
    }

    pub(crate) fn variables(self) -> BTreeMap<String, String> {
        let read_variable = |variable: Self| {
            let name = variable.key();
            if !is_variable(name) {
                return variable
                    .reject(format!("`env`: expected a name of letters, digits and `_`, found {name:?}"));
            }
            Some((name.to_owned(), variable.string()?))
        };
        self.entries("{ NAME = \"value\" }").into_iter().filter_map(read_variable).collect()
    }

    pub(crate) fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub(crate) fn is_empty_list(self) -> bool {
        self.value.get_ref().as_array().is_some_and(|items| items.is_empty())
    }

    /// The names in a list, each once, in their order.
    pub(crate) fn distinct(self, example: &str, read: impl Fn(Self) -> Option<String>) -> Vec<String> {
        let (items, mut names) = (self.items(example), Vec::new());
        if items.len() > MAX_NAMES {
            return self.expected(&format!("up to {MAX_NAMES} names")).unwrap_or_default();
        }
        for name in items.into_iter().filter_map(read) {
            names.extend(Some(name).filter(|name| !names.contains(name)));
        }
        names
    }

    pub fn boolean(self) -> Option<bool> {
        self.value.get_ref().as_bool().or_else(|| self.expected("true or false, without quotes"))
    }

    pub fn integer(self, min: u64, max: u64) -> Option<u64> {
        let number = self.value.get_ref().as_integer();
        let number = number.and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok());
        number.filter(|number| (min..=max).contains(number)).or_else(|| match min == max {
            true => self.expected(&format!("the number {min}")),
            false => self.expected(&format!("a whole number from {min} to {max}")),
        })
    }

    pub fn count(self, min: u32, max: u32) -> Option<u32> {
        self.integer(min.into(), max.into())?.try_into().ok()
    }

    pub fn date(self) -> Option<Date> {
        let bare = self.value.get_ref().as_datetime().map(ToString::to_string);
        let text = bare.as_deref().or(self.as_str()).filter(|text| text.len() == "2027-01-15".len());
        text.and_then(|text| text.parse().ok()).or_else(|| self.expected("a date such as 2027-01-15"))
    }

    pub fn test_report(self) -> Option<Report> {
        if let Some(runner) = self.as_str().and_then(Runner::of_report) {
            return Some(Report::Output { runner, is_implied: false });
        }
        // Matching files are removed before a run, so a plain name must not reach a fixture deeper down.
        let pattern = self.pattern()?;
        let pattern = if pattern.contains(['/', '*', '?', '[']) { pattern } else { format!("/{pattern}") };
        Patterns::try_from(vec![pattern]).ok().map(Report::Junit)
    }

    pub fn timeout(self) -> Option<Duration> {
        let duration = self.as_str().and_then(|text| humantime::parse_duration(text.trim()).ok());
        duration
            .filter(|duration| !duration.is_zero() && *duration <= MAX_TIMEOUT)
            .or_else(|| self.expected("a duration of up to 24 hours, such as \"90s\" or \"10m\""))
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(name, _)| Some(*name) == self.as_str());
        chosen.map(|(_, value)| *value).or_else(|| {
            let names: Vec<String> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
            self.expected(&names.join(" or "))
        })
    }

    /// The items of a list; none if this is not a list.
    pub fn items(self, example: &str) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            None => self.expected(&format!("a list such as {example}")).unwrap_or_default(),
        }
    }

    pub fn pattern(self) -> Option<String> {
        let pattern = self.text()?;
        let before = self.source.patterns.replace(self.source.patterns.get() + 1);
        if before == MAX_PATTERNS {
            return self.reject(format!("the file has more patterns than the limit of {MAX_PATTERNS}"));
        } else if before > MAX_PATTERNS {
            return None;
        } else if pattern.len() > MAX_PATTERN_BYTES {
            return self.expected(&format!("a pattern of up to {MAX_PATTERN_BYTES} bytes"));
        }
        match Patterns::check(&pattern) {
            Ok(()) => Some(pattern),
            Err(why) => self.reject(format!("`{}`: {why}", self.key)),
        }
    }

    pub fn patterns(self) -> Option<Patterns> {
        let lines: Vec<String> = self.items("[\"src/\"]").into_iter().filter_map(Self::pattern).collect();
        Patterns::try_from(lines).map_or_else(|why| self.reject(why.to_string()), Some)
    }

    /// Patterns that select something. An empty list could mean "everything" or "nothing".
    pub fn selecting_patterns(self) -> Option<Patterns> {
        let excludes =
            |item: &Spanned<DeValue<'_>>| item.get_ref().as_str().is_some_and(|p| p.starts_with('!'));
        if self.value.get_ref().as_array().is_some_and(|items| items.iter().all(excludes)) {
            return self.reject(format!("`{}` selects no file; add a pattern, or remove the key", self.key));
        }
        self.patterns()
    }

    pub fn table<T>(self, read: impl FnOnce(&mut Table<'a>) -> Option<T>) -> Option<T> {
        match self.value.get_ref().as_table() {
            Some(entries) => Table::read(self.source, entries, self.value.span().start, read),
            None => self.expected(&format!("a table that starts with [{}]", self.key)),
        }
    }

    /// The sections that each start with `[[key]]`.
    pub fn sections(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) if !items.is_empty() => self.items(""),
            _ => self.expected(&format!("sections that start with [[{}]]", self.key)).unwrap_or_default(),
        }
    }

    /// The values of a table whose keys are the user's own.
    pub fn entries(self, example: &str) -> Vec<Self> {
        match self.value.get_ref().as_table() {
            Some(entries) => {
                entries.iter().map(|(key, value)| Self { key: key.get_ref(), value, ..self }).collect()
            }
            None => self.expected(&format!("a table such as {example}")).unwrap_or_default(),
        }
    }
}

pub(crate) const ID_FORM: &str =
    "an id of up to 80 letters, digits, `-`, `_` and `.` that starts with a letter or digit";

/// Ids become file names and command arguments, so they hold no separator and no leading dot or dash.
pub fn is_id(text: &str) -> bool {
    text.chars().count() <= 80
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'))
}
