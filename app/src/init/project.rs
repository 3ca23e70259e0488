use std::collections::BTreeSet;
use std::path::PathBuf;

use mergegate_core::text::decode;

/// The files of a working tree that git does not ignore.
pub struct Project {
    pub root: PathBuf,
    pub files: BTreeSet<String>,
}

impl Project {
    pub fn has(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// Empty if the file is missing or unreadable.
    pub fn text(&self, file: &str) -> String {
        let bytes =
            self.has(file).then(|| std::fs::read(self.root.join(file)).ok()).flatten().unwrap_or_default();
        decode(&bytes).into_owned()
    }

    /// Whether a file whose name has one of the `endings` holds one of the `marks`.
    pub fn mentions(&self, endings: &[&str], marks: &[&str]) -> bool {
        let files = self.files.iter().filter(|file| endings.iter().any(|ending| file.ends_with(ending)));
        files.map(|file| self.text(file)).any(|text| marks.iter().any(|mark| text.contains(mark)))
    }

    /// Those of the folder names that occur anywhere, as patterns.
    pub fn folders(&self, names: &[&str]) -> Vec<String> {
        let occurs = |name: &&&str| {
            self.files.iter().any(|file| file.rsplit('/').skip(1).any(|folder| folder == **name))
        };
        names.iter().filter(occurs).map(|name| format!("{name}/")).collect()
    }
}
