//! Which version of a language a project wants, as an entry of `tools`.

use mergegate_core::file_name;

use super::project::Folder;

#[derive(Clone, PartialEq)]
pub enum Tool {
    /// A conda-forge match spec.
    Spec(String),
    Follows {
        name: &'static str,
        file: String,
    },
}

impl Tool {
    pub fn named(name: &str) -> Self {
        Self::Spec(name.to_owned())
    }
}

/// From the oldest to the newest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// One that conda-forge does not build, such as PyPy or a nightly.
    Unavailable,
    Number(Vec<u32>),
    Newest,
    /// What the file at this path from the root says.
    File(String),
}

#[derive(PartialEq)]
pub struct Language {
    pub title: &'static str,
    /// Its name on conda-forge.
    pub package: &'static str,
    program: &'static str,
    /// Files that name one version.
    pins: &'static [&'static str],
    /// Its names in `.tool-versions`.
    plugins: &'static [&'static str],
    /// A manifest that can state a range of versions.
    manifest: &'static str,
    /// How many numbers name a release. conda-forge skips some patches.
    numbers: usize,
}

pub const PYTHON: Language = Language {
    title: "Python",
    package: "python",
    program: "python3",
    pins: &[".python-version"],
    plugins: &["python"],
    manifest: "pyproject.toml",
    numbers: 2,
};
pub const NODE: Language = Language {
    title: "Node",
    package: "nodejs",
    program: "node",
    pins: &[".nvmrc", ".node-version"],
    plugins: &["nodejs", "node"],
    manifest: "package.json",
    numbers: 1,
};
pub const RUST: Language = Language {
    title: "Rust",
    package: "rust",
    program: "cargo",
    pins: &["rust-toolchain", "rust-toolchain.toml"],
    plugins: &["rust"],
    manifest: "",
    numbers: 2,
};
pub const GO: Language = Language {
    title: "Go",
    package: "go",
    program: "go",
    pins: &[".go-version"],
    plugins: &["golang", "go"],
    manifest: "go.mod",
    numbers: 2,
};
pub const JAVA: Language = Language {
    title: "Java",
    package: "openjdk",
    program: "javac",
    pins: &[".java-version"],
    plugins: &["java"],
    manifest: "",
    numbers: 1,
};

impl Language {
    /// As a setup action or a version file spells it.
    pub fn version(&self, text: &str) -> Version {
        let text = text.trim();
        let is_open = text.starts_with("lts") || text.starts_with('>');
        if is_open || ["stable", "latest", "current", "node", "*", "x", "3.x", "1.x"].contains(&text) {
            return Version::Newest;
        }
        let text = match self.package {
            // Behind a vendor's name, and Java 8 is also 1.8.
            "openjdk" => text.trim_start_matches(|c: char| !c.is_ascii_digit()).trim_start_matches("1."),
            _ => text.trim_start_matches(['v', '^', '~', '=']),
        };
        let parts = text.split('.').take_while(|part| !["x", "*"].contains(part)).take(self.numbers);
        match parts.map(str::parse).collect::<Result<Vec<u32>, _>>() {
            Ok(numbers) if !numbers.is_empty() && !text.ends_with('t') => Version::Number(numbers),
            _ => Version::Unavailable,
        }
    }

    pub fn tool(&self, version: &Version) -> Tool {
        match version {
            Version::Number(_) => Tool::Spec(format!("{}={}", self.package, version.label())),
            Version::File(file) => Tool::Follows { name: self.package, file: file.clone() },
            Version::Newest | Version::Unavailable => Tool::named(self.package),
        }
    }

    /// The nearest file that names one version, and that version.
    pub fn pin(&self, folder: &Folder<'_>) -> Option<(String, Version)> {
        let names = || self.pins.iter().chain(&[".tool-versions"]);
        let mut files = folder.upwards().flat_map(|above| names().map(move |name| above.locate(name)));
        files.find_map(|file| Some((file.clone(), self.pinned_by(&folder.project.top(), &file)?)))
    }

    fn pinned_by(&self, top: &Folder<'_>, file: &str) -> Option<Version> {
        let text = top.has(file).then(|| top.text(file))?;
        let mut lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        let named = match file_name(file) {
            ".tool-versions" => lines.find_map(|line| {
                let mut words = line.split_whitespace();
                self.plugins.contains(&words.next()?).then(|| words.next())?
            })?,
            _ if text.contains("[toolchain]") => {
                lines.find_map(|line| line.strip_prefix("channel"))?.trim_matches([' ', '=', '"', '\''])
            }
            _ => lines.find(|line| !line.is_empty()).unwrap_or_default(),
        };
        let version = self.version(named);
        if version == Version::Unavailable {
            top.notes().leave_out(format!("{file}: conda-forge has no {} {named:.40?}", self.title));
            return None;
        }
        Some(version)
    }

    /// Whether `tools` can follow this file, which a workflow names.
    pub fn can_follow(&self, top: &Folder<'_>, file: &str) -> bool {
        match file_name(file) {
            name if name == self.manifest => self.states_range(top, file),
            name => {
                (self.pins.contains(&name) || name == ".tool-versions") && self.pinned_by(top, file).is_some()
            }
        }
    }

    fn states_range(&self, folder: &Folder<'_>, file: &str) -> bool {
        match self.manifest {
            "pyproject.toml" => folder.data(file)["project"]["requires-python"].is_string(),
            "package.json" => folder.data(file)["engines"]["node"].is_string(),
            "go.mod" => folder.text(file).lines().any(|line| line.starts_with("go ")),
            _ => false,
        }
    }

    /// For a project with no pin and no workflow: its manifest's range, or else this machine's version.
    pub fn fallback(&self, folder: &Folder<'_>) -> Option<Tool> {
        if self.states_range(folder, self.manifest) {
            return Some(self.tool(&Version::File(folder.locate(self.manifest))));
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_here = std::env::split_paths(&path).any(|folder| folder.join(self.program).is_file());
        let taken = if is_here { "the machine's own" } else { "the newest" };
        folder.notes().assume(format!(
            "{taken} {}, since {} names no version to install",
            self.title,
            folder.title()
        ));
        (!is_here).then(|| Tool::named(self.package))
    }

    /// For a language that a project needs beside its own.
    pub fn second_tool(&self, folder: &Folder<'_>) -> Option<Tool> {
        self.pin(folder).map(|(file, _)| self.tool(&Version::File(file))).or_else(|| self.fallback(folder))
    }
}

impl Version {
    /// Such as `3.13`.
    pub fn label(&self) -> String {
        match self {
            Self::Number(numbers) => numbers.iter().map(u32::to_string).collect::<Vec<_>>().join("."),
            _ => "-newest".into(),
        }
    }
}
