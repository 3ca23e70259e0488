//! The files of a working tree, and the view of them from one folder.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use mergegate_core::text::decode;
use mergegate_core::words::some_of;
use mergegate_core::{extension, file_name, parent};
use mergegate_git::LocalRepo;
use mergegate_policy::Patterns;
use serde_json::Value;

use super::notes::Notes;

const MAX_FILE_BYTES: u64 = 32 << 20;
/// A manifest below one of these is test data, a sample or another's code, whatever it calls itself.
const NOT_PROJECTS: &[&str] = &[
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "demo",
    "demos",
    "doc",
    "docs",
    "example",
    "examples",
    "fixture",
    "fixtures",
    "fuzz",
    "node_modules",
    "sample",
    "samples",
    "template",
    "templates",
    "test",
    "testdata",
    "testing",
    "tests",
    "third_party",
    "vendor",
];

/// The files that git does not ignore.
pub struct Project {
    root: PathBuf,
    files: BTreeSet<String>,
    parsed: RefCell<BTreeMap<String, Rc<Value>>>,
    pub notes: Notes,
}

impl Project {
    pub fn new(root: PathBuf, files: BTreeSet<String>) -> Self {
        let root = root.canonicalize().unwrap_or(root);
        Self { root, files, parsed: RefCell::default(), notes: Notes::default() }
    }

    pub fn top(&self) -> Folder<'_> {
        self.folder("")
    }

    pub fn folder(&self, path: &str) -> Folder<'_> {
        Folder { project: self, path: path.to_owned() }
    }

    /// The folders that hold one of the `manifests`, each before those below it.
    pub fn folders_with(&self, manifests: &[&str]) -> Vec<Folder<'_>> {
        let files = self.files.iter().filter(|file| manifests.contains(&file_name(file)));
        let paths: BTreeSet<&str> = files.map(|file| parent(file)).collect();
        paths
            .into_iter()
            .filter(|path| !path.split('/').any(is_sample))
            .map(|path| self.folder(path))
            .collect()
    }

    /// Names the folders that have a manifest and tests, and that their names keep from being projects.
    pub fn note_passed_over(&self) {
        const MANIFESTS: [&str; 6] =
            ["package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", "build.gradle"];
        let folders =
            self.files.iter().filter(|file| MANIFESTS.contains(&file_name(file))).map(|file| parent(file));
        let has_tests = |path: &&str| {
            self.folder(path).files().any(|file| file_name(file).to_lowercase().contains("test"))
        };
        let skipped: BTreeSet<&str> =
            folders.filter(|path| path.split('/').any(is_sample)).filter(has_tests).collect();
        if !skipped.is_empty() {
            let names = some_of(&Vec::from_iter(skipped));
            self.notes.assume(format!(
                "that these are samples or test data, and need no oracle of their own: {names}"
            ));
        }
    }

    pub fn latest_tag(&self) -> Option<String> {
        LocalRepo::discover(&self.root).ok()?.latest_tag()
    }

    /// A link is followed only within the repository.
    fn read(&self, file: &str) -> Option<String> {
        let path = self.root.join(self.files.get(file)?).canonicalize().ok()?;
        let is_plain = fs::metadata(&path).is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
        let bytes = (is_plain && path.starts_with(&self.root)).then(|| fs::read(path).ok())??;
        Some(decode(&bytes).replace("\r\n", "\n"))
    }

    fn parse(&self, file: &str) -> Value {
        let Some(text) = self.read(file) else {
            if self.files.contains(file) {
                self.notes
                    .leave_out(format!("{file}: it is missing, too large, or a link out of the repository"));
            }
            return Value::Null;
        };
        let (format, parsed) = match extension(file) {
            "json" => ("JSON", serde_json::from_str(&text).map_err(|error| error.to_string())),
            "toml" => ("TOML", toml::from_str(&text).map_err(|error| error.to_string())),
            _ => {
                let options = serde_saphyr::options! { strict_booleans: true };
                (
                    "YAML",
                    serde_saphyr::from_str_with_options(&text, options).map_err(|error| error.to_string()),
                )
            }
        };
        parsed.unwrap_or_else(|error| {
            let why = error.lines().next().unwrap_or_default().trim_start_matches("error: ");
            self.notes.leave_out(format!("{file}: it is not valid {format} ({why:.200})"));
            Value::Null
        })
    }
}

fn is_sample(name: &str) -> bool {
    name.starts_with(['.', '_']) || NOT_PROJECTS.contains(&name)
}

/// Its methods take and give paths that start at this folder.
#[derive(Clone)]
pub struct Folder<'a> {
    pub project: &'a Project,
    /// From the root, which is empty.
    pub path: String,
}

impl<'a> Folder<'a> {
    pub fn notes(&self) -> &'a Notes {
        &self.project.notes
    }

    /// For a message.
    pub fn title(&self) -> String {
        if self.path.is_empty() { "the repository".into() } else { format!("{}/", self.path) }
    }

    /// `None` for what lies outside the repository.
    pub fn at(&self, path: &str) -> Option<Self> {
        let mut names = Vec::new();
        for name in self.path.split('/').chain(path.split('/')) {
            match name {
                "" | "." => {}
                ".." => _ = names.pop()?,
                name => names.push(name),
            }
        }
        (!path.starts_with(['/', '~'])).then(|| self.project.folder(&names.join("/")))
    }

    /// This one, and then each above it.
    pub fn upwards(&self) -> impl Iterator<Item = Self> + use<'a> {
        std::iter::successors(Some(self.clone()), |folder| folder.at(".."))
    }

    /// Whether `path`, from the root, is this folder or lies below it.
    pub fn contains(&self, path: &str) -> bool {
        self.path.is_empty()
            || path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }

    /// The way from here to `path`, which starts at the root. Empty for this folder.
    pub fn way_to(&self, path: &str) -> String {
        let (ups, shared) = self.upwards().enumerate().find(|(_, folder)| folder.contains(path)).unzip();
        let down = path[shared.map_or(0, |folder| folder.path.len())..].trim_start_matches('/');
        format!("{}{down}", "../".repeat(ups.unwrap_or_default())).trim_end_matches('/').to_owned()
    }

    /// The path from the root.
    pub fn locate(&self, file: &str) -> String {
        self.at(file).map(|found| found.path).unwrap_or_default()
    }

    /// A pattern for this very file or folder.
    pub fn pattern(&self, file: &str) -> String {
        let escaped = |c: char| match c {
            '\\' | '*' | '?' | '[' | ']' | '{' | '}' => format!("\\{c}"),
            '#' | '\n' => "?".to_owned(),
            c => c.to_string(),
        };
        format!("/{}", self.locate(file).chars().map(escaped).collect::<String>())
    }

    /// `pattern`, for this folder alone.
    pub fn anchored(&self, pattern: &str) -> String {
        format!("{}/{pattern}", self.pattern("").trim_end_matches('/'))
    }

    pub fn files(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let start = if self.path.is_empty() { String::new() } else { format!("{}/", self.path) };
        self.project.files.range(start.clone()..).map_while(move |file| file.strip_prefix(&start))
    }

    pub fn has(&self, file: &str) -> bool {
        self.project.files.contains(&self.locate(file))
    }

    /// Empty if the file is missing or unreadable. Lines end with LF.
    pub fn text(&self, file: &str) -> String {
        self.project.read(&self.locate(file)).unwrap_or_default()
    }

    /// A JSON, TOML or YAML file. Null if it is missing, and with a note if it is not valid.
    pub fn data(&self, file: &str) -> Rc<Value> {
        let mut parsed = self.project.parsed.borrow_mut();
        parsed.entry(self.locate(file)).or_insert_with_key(|file| self.project.parse(file).into()).clone()
    }

    /// Whether a file whose name has one of the `endings` holds one of the `marks`.
    pub fn mentions(&self, endings: &[&str], marks: &[&str]) -> bool {
        let files = self.files().filter(|file| endings.iter().any(|ending| file.ends_with(ending)));
        files.map(|file| self.text(file)).any(|text| marks.iter().any(|mark| text.contains(mark)))
    }

    /// Those of the folder names that occur anywhere, as patterns.
    pub fn folders_named(&self, names: &[&str]) -> Vec<String> {
        let occurs =
            |name: &&&str| self.files().any(|file| parent(file).split('/').any(|part| part == **name));
        names.iter().filter(occurs).map(|name| format!("{name}/")).collect()
    }
}

/// Whether a workspace's list of folders, such as `packages/*` and `!packages/old`, names this very one.
pub fn is_listed(globs: &[&str], folder: &str) -> bool {
    let anchored = |glob: &&str| {
        let (not, glob) = glob.strip_prefix('!').map_or(("", *glob), |glob| ("!", glob));
        format!("{not}/{}/.member", glob.trim_start_matches("./").trim_end_matches('/'))
    };
    // Each folder is stood for by a file in it, so that a glob does not reach those further down.
    Patterns::try_from(globs.iter().map(anchored).collect::<Vec<_>>())
        .is_ok_and(|patterns| patterns.matches(&format!("{folder}/.member")))
}

pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
