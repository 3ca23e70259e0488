//! Finds the plugins that `setup` has installed for pytest, which loads them unasked.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use mergegate_reports::pytest;
use walkdir::{DirEntry, WalkDir};

/// Deep enough for `home/.cache/pypoetry/virtualenvs/NAME/lib/python3/site-packages/NAME.dist-info/FILE`.
const MAX_DEPTH: usize = 12;
const MAX_FILE_BYTES: u64 = 1 << 20;
/// Large, and no place for a Python environment.
const ELSEWHERE: &[&str] =
    &["node_modules", ".cargo", ".npm", ".m2", ".gradle", "go-build", "target", "archive-v0"];

/// The packages' names, without their versions. No link is followed. `own` has the gate's plugin.
pub(super) fn installed_in(layer: &Path, own: &Path) -> BTreeSet<String> {
    let is_on_the_way = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        match entry.path().parent().is_some_and(|parent| parent.ends_with("site-packages")) {
            _ if entry.path() == own => false,
            true => name.ends_with(".dist-info") || name.ends_with(".egg-info"),
            false => {
                entry.depth() == 0 || !(ELSEWHERE.contains(&&*name) || entry.path().ends_with("pkg/mod"))
            }
        }
    };
    let files = WalkDir::new(layer).max_depth(MAX_DEPTH).into_iter().filter_entry(is_on_the_way).flatten();
    let entry_points =
        files.filter(|entry| entry.file_name() == "entry_points.txt" && entry.file_type().is_file());
    let package_of = |entry: DirEntry| {
        let mut text = String::new();
        File::open(entry.path()).ok()?.take(MAX_FILE_BYTES).read_to_string(&mut text).ok()?;
        let folder = entry.path().parent()?.file_stem()?.to_string_lossy().to_lowercase();
        pytest::is_plugin(&text).then(|| folder.split('-').next().unwrap_or_default().replace('_', "-"))
    };
    entry_points.filter_map(package_of).collect()
}
