//! Finds the toolchains on the gate's `PATH`, and the least of the host that makes them work.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use mergegate_core::Digest;

use crate::folders::entries_of;
use crate::programs::{Listed, Role};

pub(crate) const SYSTEM_FOLDERS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
/// Often links into an installation that is not on `PATH` itself.
const TOOLS: &[&str] =
    &["cargo", "rustc", "python3", "python", "uv", "node", "npm", "go", "java", "mvn", "ruby", "cc"];
/// Managers that keep `shims` and `versions` side by side, by the prefix of their variables.
const SHIM_MANAGERS: &[&str] = &["PYENV", "RBENV", "NODENV", "GOENV"];
/// Package managers' settings within an installation, which can hold a token.
const SETTINGS_FILES: &[&str] = &["etc/npmrc", "pip.conf"];
const PACKAGE_LISTS: &[&str] =
    &["/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/var/lib/pacman/local", "/lib/apk/db/installed"];

#[derive(Default)]
pub(crate) struct Toolchains {
    /// Shown read-only, each at its own path.
    pub(crate) folders: BTreeSet<PathBuf>,
    /// Those of which only a part is shown.
    roles: BTreeMap<PathBuf, Role>,
    pub(crate) env: Vec<(OsString, OsString)>,
    /// Files that change when a toolchain does.
    markers: Vec<PathBuf>,
    path: Vec<PathBuf>,
}

impl Toolchains {
    pub(crate) fn find(hidden: &[PathBuf]) -> Self {
        let home = env::home_dir().and_then(|home| fs::canonicalize(home).ok()).unwrap_or_else(|| "/".into());
        let mut found = Self::default();
        let mut path: Vec<PathBuf> = Vec::new();
        for folder in path_folders().filter(|folder| is_toolchain(folder, &home, hidden)) {
            found.add_programs(&folder, &home);
            if !path.contains(&folder) {
                path.push(folder);
            }
        }
        let find =
            |tool: &&str| path.iter().map(|folder| folder.join(tool)).find(|program| program.is_file());
        for program in TOOLS.iter().filter_map(find) {
            let real = fs::canonicalize(&program).ok();
            if let Some(folder) =
                real.as_deref().and_then(Path::parent).filter(|folder| is_toolchain(folder, &home, hidden))
            {
                found.add_programs(folder, &home);
            }
            found.markers.push(program);
        }
        if path.iter().any(|folder| folder.join("rustup").exists()) {
            found.add_rustup(&home);
        }
        found.env.push(("PATH".into(), env::join_paths(&path).unwrap_or_default()));
        Self { path, ..found }
    }

    /// Shows a folder of programs, with the installation around it where it has one.
    fn add_programs(&mut self, folder: &Path, home: &Path) {
        if is_unpackaged(folder) {
            self.roles.insert(folder.to_owned(), Role::Programs);
        }
        if SYSTEM_FOLDERS.iter().any(|system| folder.starts_with(system)) {
            return;
        }
        let around = folder.parent().filter(|parent| !is_personal(parent, home));
        let shown = match around {
            Some(root) if folder.ends_with("shims") && root.join("versions").is_dir() => {
                self.add_shim_manager(root);
                root
            }
            Some(prefix) if folder.ends_with("bin") && is_installation(prefix) => prefix,
            _ => folder,
        };
        self.folders.insert(shown.to_owned());
        self.roles.entry(shown.to_owned()).or_insert(Role::Installation);
    }

    pub(crate) fn path(&self) -> &OsStr {
        self.env.iter().find(|(name, _)| name == "PATH").map_or(OsStr::new(""), |(_, path)| path)
    }

    /// What the folders of programs and their installations hold now. A folder comes before those within it.
    pub(crate) fn list(&self) -> Vec<Listed> {
        self.roles.iter().map(|(folder, role)| Listed::of(folder, *role)).collect()
    }

    pub(crate) fn settings_files(&self) -> impl Iterator<Item = PathBuf> {
        let prefixes = self.prefixes().chain(["/usr".into()]);
        prefixes.flat_map(|prefix| SETTINGS_FILES.iter().map(move |file| prefix.join(file)))
    }

    fn prefixes(&self) -> impl Iterator<Item = PathBuf> {
        let with_versions =
            |folder: &PathBuf| children(&folder.join("versions")).into_iter().chain([folder.clone()]);
        self.folders.iter().flat_map(with_versions).chain(["/usr/local".into()])
    }

    fn add_shim_manager(&mut self, root: &Path) {
        let name = root.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        for manager in SHIM_MANAGERS.iter().filter(|manager| name.contains(**manager)) {
            let version = format!("{manager}_VERSION");
            self.env.push((format!("{manager}_ROOT").into(), root.into()));
            self.env.extend(env::var_os(&version).map(|chosen| (version.into(), chosen)));
        }
        self.markers.extend([root.join("version"), root.join("versions")]);
    }

    /// `~/.cargo` stays out, but for `bin`: it holds registry tokens.
    fn add_rustup(&mut self, home: &Path) {
        let rustup = env::var_os("RUSTUP_HOME").map_or_else(|| home.join(".rustup"), PathBuf::from);
        if rustup.join("toolchains").is_dir() {
            self.env.push(("RUSTUP_HOME".into(), rustup.clone().into()));
            self.env.push(("RUSTUP_AUTO_INSTALL".into(), "0".into()));
            self.markers
                .extend(["settings.toml", "toolchains", "update-hashes"].map(|name| rustup.join(name)));
            self.folders.insert(rustup);
        }
    }

    /// Changes with a compiler or an interpreter, and so with what `setup` and a build would give.
    pub(crate) fn fingerprint(&self) -> Digest {
        let versions: Vec<_> = self.env.iter().filter(|(name, _)| name != "PATH").collect();
        // An update replaces files inside a toolchain's folder, and leaves the folder above it as it was.
        let toolchains = self.folders.iter().flat_map(|folder| children(&folder.join("toolchains")));
        let rust = toolchains.flat_map(|toolchain| children(&toolchain.join("bin")));
        Digest::of(&format!("{} {versions:?}", state_of(self.markers.iter().cloned().chain(rust))))
    }

    /// Also changes with any program on `PATH`, and with any package of the system, of Python or of Node.
    pub(crate) fn exact_fingerprint(&self) -> Digest {
        // The system's own programs change only with its list of packages, or with their folder.
        let programs =
            self.path.iter().filter(|folder| is_unpackaged(folder)).flat_map(|folder| children(folder));
        let libraries = self.prefixes().flat_map(|prefix| children(&prefix.join("lib")));
        let packages = libraries
            .flat_map(|library| [library.join("site-packages"), library.join("dist-packages"), library]);
        let lists = PACKAGE_LISTS.iter().map(PathBuf::from);
        let markers = self.path.iter().cloned().chain(programs).chain(packages).chain(lists);
        Digest::of(&(self.fingerprint(), state_of(markers)))
    }
}

fn is_unpackaged(folder: &Path) -> bool {
    !SYSTEM_FOLDERS.iter().any(|system| folder.starts_with(system)) || folder.starts_with("/usr/local")
}

fn children(folder: &Path) -> BTreeSet<PathBuf> {
    entries_of(folder).map(|entry| entry.path()).collect()
}

fn state_of(markers: impl Iterator<Item = PathBuf>) -> String {
    let state =
        |marker: PathBuf| fs::metadata(&marker).ok().map(|file| (marker, file.len(), file.modified().ok()));
    format!("{:?}", markers.filter_map(state).collect::<Vec<_>>())
}

pub(crate) fn find_on_path(program: &str) -> Option<PathBuf> {
    path_folders().map(|folder| folder.join(program)).find(|program| program.is_file())
}

fn path_folders() -> impl Iterator<Item = PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = env::split_paths(&path).chain(["/usr/bin".into(), "/bin".into()]).collect();
    folders.into_iter().filter(|folder| folder.is_absolute()).flat_map(fs::canonicalize)
}

/// A project's own environment is no toolchain: it would bring the working copy's code into the run.
fn is_toolchain(folder: &Path, home: &Path, hidden: &[PathBuf]) -> bool {
    let is_project_environment =
        folder.with_file_name("pyvenv.cfg").exists() || folder.ends_with("node_modules/.bin");
    let is_hidden = hidden.iter().any(|hidden| folder.starts_with(hidden) && !home.starts_with(hidden));
    !is_project_environment && !is_hidden && !is_personal(folder, home)
}

/// Folders that hold far more than one toolchain.
fn is_personal(folder: &Path, home: &Path) -> bool {
    home.starts_with(folder)
        || folder.ends_with(".local")
        || ["/tmp", "/opt", "/etc", "/var"].iter().any(|wide| folder == Path::new(wide))
}

fn is_installation(prefix: &Path) -> bool {
    ["lib", "libexec", "pkg/tool"].iter().any(|part| prefix.join(part).is_dir())
        && !prefix.join(".git").exists()
}
