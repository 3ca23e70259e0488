//! For which sources a project's build tool is sure to notice an edit.

use std::collections::BTreeSet;
use std::path::Path;

use mergegate_core::text::decode;
use mergegate_core::{extension, file_name};
use mergegate_git::{Entry, GitError, Listing, Mode, Repository};
use mergegate_policy::Command;
use regex::bytes::regex;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// A compiler is given each by name, unless another file includes it.
pub(super) const COMPILED: &[&str] = &["c", "cc", "cpp", "cxx"];
pub(super) const BUILD_SCRIPT: &str = "build.rs";
const PROSE: &[&str] = &["md", "rst"];
const MAKEFILES: &[&str] = &["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build"];
const MAKEFILE_EXTENSIONS: &[&str] = &["mk", "am", "cmake", "ninja"];
/// A larger file is not read, and so could say anything.
const LARGEST_FILE: usize = 16 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Habits {
    /// Cargo reruns one only for the files that it declares, whatever their times.
    pub(super) has_build_script: bool,
    /// Cargo made the folders, and no makefile decides when it runs.
    pub(super) tracks_rust: bool,
    /// The names of the object files, without `.o`. Empty if one source may be a part of another.
    objects: BTreeSet<String>,
}

impl Habits {
    /// `built` has the folders that `command` left.
    pub(super) fn of(
        repo: &Repository,
        files: &Listing,
        command: &Command,
        built: &Path,
        by_cargo: bool,
    ) -> Result<Self, GitError> {
        let mut habits = Self { has_build_script: false, tracks_rust: by_cargo, objects: objects_in(built) };
        if !files.named().any(|(path, _)| habits.compiles_alone(&path)) {
            habits.objects.clear();
        }
        let may_say = |entry: Entry, test: &dyn Fn(&[u8]) -> bool| -> Result<bool, GitError> {
            Ok(files.size_of(repo, entry)? > LARGEST_FILE || test(&files.content(repo, entry)?))
        };
        let has_rust_rules = |text: &[u8]| {
            let names = |folder: &String| decode(text).contains(&format!("{folder}/"));
            regex!(r"(?-u)\.rs\b").is_match(text) || command.cache.iter().any(names)
        };
        let names_a_script =
            |text: &[u8]| regex!(r#"(?m-u)^[ \t]*(package\.)?build[ \t]*=[ \t]*["'\[]"#).is_match(text);
        let is_source = |target: &[u8]| COMPILED.contains(&extension(&decode(target)));
        for (path, entry) in files.named().filter(|(_, entry)| entry.mode != Mode::Submodule) {
            let (name, extension) = (file_name(&path), extension(&path));
            habits.has_build_script |=
                name == BUILD_SCRIPT || (name == "Cargo.toml" && may_say(entry, &names_a_script)?);
            if habits.tracks_rust && (MAKEFILES.contains(&name) || MAKEFILE_EXTENSIONS.contains(&extension)) {
                habits.tracks_rust = !may_say(entry, &has_rust_rules)?;
            }
            let hides_a_source: &dyn Fn(&[u8]) -> bool =
                if entry.mode == Mode::Link { &is_source } else { &may_include_a_source };
            if !habits.objects.is_empty() && !PROSE.contains(&extension) && may_say(entry, hides_a_source)? {
                habits.objects.clear();
            }
        }
        Ok(habits)
    }

    /// Whether `path` is a C or C++ source that goes into its own object file, and into no other.
    pub(super) fn compiles_alone(&self, path: &str) -> bool {
        let (name, extension) = (file_name(path), extension(path));
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        COMPILED.contains(&extension) && [name, stem].iter().any(|name| self.objects.contains(*name))
    }
}

fn objects_in(built: &Path) -> BTreeSet<String> {
    let entries = WalkDir::new(built).into_iter().flatten();
    entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".o")?.to_owned())).collect()
}

/// An operand that is no plain name, such as a macro or a script's variable, could be anything.
fn may_include_a_source(text: &[u8]) -> bool {
    let text = regex!(r"(?-u)\\[ \t]*\r?\n").replace_all(text, b"");
    // Also as a compiler's option, or in assembly.
    let names_a_source =
        regex!(r"(?-u)\b(include|include_next|import|embed|imacros|incbin)\b[^\n]*\.(c|cc|cpp|cxx)\b");
    // A directive in any spelling, with its operand where that is a plain name.
    let include = regex!(
        r#"(?-u)(?:#|%:|\?\?=)(?:[ \t]|/\*(?s:.)*?\*/)*(?:include|include_next|import|embed)\b[ \t]*([<"][\w./+-]+[>"])?"#
    );
    names_a_source.is_match(&text) || include.captures_iter(&text).any(|include| include.get(1).is_none())
}
