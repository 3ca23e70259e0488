//! What a sandbox sees, as bubblewrap's options.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, process};

use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::etc::Etc;
use crate::launch::Launch;
use crate::limits::Limits;
use crate::loopback::Helper;
use crate::probe::ProbeCache;
use crate::programs::Listed;
use crate::recent::Recent;
use crate::toolchains::{SYSTEM_FOLDERS, Toolchains, find_on_path};
use crate::workspace::Workspace;
use crate::{services, shell};

pub(crate) const TREE: &str = "/sandbox/tree";
pub(crate) const HOME: &str = "/sandbox/home";
pub(crate) const CERTIFICATES: &str = "/sandbox/certificates.pem";
const ETC: &str = "/etc";
/// `lscpu` and thread pools read it. The rest of `/sys` tells of the host's devices and networks.
const PROCESSORS: &str = "/sys/devices/system/cpu";
/// Each mount slows a start. From a folder with more to show, the rest is masked instead.
const MOST_SHOWN_SINGLY: usize = 100;
const OPTIONS_FD: i32 = 3;
const STATUS_FD: i32 = 4;

pub(crate) struct Bubblewrap {
    program: PathBuf,
    overlays: bool,
    hidden: Vec<PathBuf>,
    data_dir: PathBuf,
    etc: Recent<Etc>,
    toolchains: Recent<Vec<Listed>>,
    pub(crate) probe_cache: ProbeCache,
}

/// All that one sandbox is to show and to run.
pub(crate) struct View<'a> {
    pub(crate) launch: &'a Launch<'a>,
    pub(crate) env: BTreeMap<OsString, OsString>,
    pub(crate) toolchains: &'a Toolchains,
    pub(crate) limits: &'a Limits,
    pub(crate) has_proxy: bool,
}

/// A sandbox that is ready to start.
pub(crate) struct Start {
    pub(crate) process: process::Command,
    /// Where it reports the sandbox's first process and exit code.
    pub(crate) status: Option<PipeReader>,
    /// Where it reports each service that is ready.
    pub(crate) ready: Option<PipeReader>,
    pub(crate) mounts_overlays: bool,
    pub(crate) _in_use: Option<Arc<Etc>>,
}

impl Bubblewrap {
    pub(crate) fn find(data_dir: &Path, hidden: Vec<PathBuf>) -> Option<Self> {
        let program = find_on_path("bwrap")?;
        let probe_cache = ProbeCache::new(data_dir, &program);
        let (etc, toolchains) = Default::default();
        Some(Self {
            program,
            overlays: true,
            hidden,
            data_dir: data_dir.into(),
            etc,
            toolchains,
            probe_cache,
        })
    }

    pub(crate) fn hide_also(&mut self, paths: &[PathBuf]) {
        self.hidden.extend(paths.iter().flat_map(fs::canonicalize));
    }

    pub(crate) fn has_overlays(&self) -> bool {
        self.overlays
    }

    pub(crate) fn use_overlays(&mut self, overlays: bool) {
        self.overlays = overlays;
    }

    pub(crate) fn command(&self, view: &View<'_>, helper: Option<Helper>) -> io::Result<Start> {
        let launch = view.launch;
        let etc =
            self.etc.since(launch.asked_at, || Etc::of(Path::new(ETC), &self.hidden, &self.data_dir))?;
        // In a file and not in arguments, where other users could read the environment.
        let mut options = fs::File::from(memfd_create("sandbox-options", MemfdFlags::CLOEXEC)?);
        options.write_all(&self.options(view, &etc)?.0)?;
        options.rewind()?;
        let (status, status_writer) = io::pipe()?;

        let mut process = process::Command::new(&self.program);
        process.env_clear().process_group(0);
        process.args(["--args", &OPTIONS_FD.to_string(), "--json-status-fd", &STATUS_FD.to_string()]);
        process.arg("--").args(helper.iter().flat_map(|helper| &helper.arguments));
        let prelude = view.limits.prelude() + &services::start(&launch.services);
        process.args(shell::command_line(&prelude, launch.run, launch.shell, launch.dir));
        let mut mappings = vec![
            FdMapping { parent_fd: options.into(), child_fd: OPTIONS_FD },
            FdMapping { parent_fd: status_writer.into(), child_fd: STATUS_FD },
        ];
        mappings.extend(helper.into_iter().flat_map(|helper| helper.files));
        let (ready, ready_writer) = (!launch.services.is_empty()).then(io::pipe).transpose()?.unzip();
        mappings
            .extend(ready_writer.map(|it| FdMapping { parent_fd: it.into(), child_fd: services::READY_FD }));
        process.fd_mappings(mappings).map_err(io::Error::other)?;
        let mounts_overlays =
            self.overlays && ["tree", "home"].iter().any(|name| !launch.beneath(name).is_empty());
        Ok(Start { process, status: Some(status), ready, mounts_overlays, _in_use: Some(etc) })
    }

    fn options(&self, view: &View<'_>, etc: &Etc) -> io::Result<Options> {
        let mut options = Options::default();
        options.add([
            "--unshare-user",
            "--unshare-pid",
            "--unshare-net",
            "--unshare-ipc",
            "--unshare-uts",
            "--unshare-cgroup-try",
        ])?;
        options.add(["--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--cap-drop", "ALL"])?;
        options.add(["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"])?;
        // It counts towards the limit on memory. `--size` would need bubblewrap 0.7.
        options.add(["--tmpfs", "/dev/shm"])?;
        options.mount("--ro-bind-try", PROCESSORS, PROCESSORS)?;
        if view.has_proxy {
            options.mount("--ro-bind", view.launch.workspace.certificates(), CERTIFICATES)?;
        }
        self.add_workspace(&mut options, view.launch)?;
        self.add_host(&mut options, view, etc)?;
        for (name, value) in &view.env {
            options.add([OsStr::new("--setenv"), name, value])?;
        }
        // Both are in memory, where no disk limit would count what is written.
        options.add(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", TREE])?;
        Ok(options)
    }

    /// Whatever the command writes lands in the workspace, with or without an overlay.
    fn add_workspace(&self, options: &mut Options, launch: &Launch<'_>) -> io::Result<()> {
        let root = launch.workspace.root();
        for (name, shown_at) in [("tree", TREE), ("home", HOME)] {
            let (own, beneath) = (root.join(name), launch.beneath(name));
            if self.overlays && !beneath.is_empty() {
                let work = root.join(format!("{name}.work"));
                fs::create_dir(&work)?;
                beneath
                    .iter()
                    .rev()
                    .try_for_each(|folder| options.add([Path::new("--overlay-src"), folder]))?;
                options.add([Path::new("--overlay"), &own, &work, Path::new(shown_at)])?;
            } else {
                launch.copy_up(name)?;
                options.mount("--bind", &own, shown_at)?;
            }
        }
        launch.git.map_or(Ok(()), |git| {
            options.mount("--ro-bind", git.join(".git"), Path::new(TREE).join(".git"))
        })?;
        launch
            .prefixes
            .iter()
            .try_for_each(|prefix| options.mount("--ro-bind", prefix.files(), &prefix.at))?;
        for mount in &launch.mounts {
            options.mount(if mount.is_writable { "--bind" } else { "--ro-bind" }, &mount.from, &mount.at)?;
        }
        if !launch.services.is_empty() {
            fs::create_dir(launch.workspace.services())?;
            options.mount("--bind", launch.workspace.services(), services::FOLDER)?;
        }
        options.mount("--bind", launch.workspace.tmp(), "/tmp")?;
        options.mount("--symlink", "/tmp", "/var/tmp")
    }

    fn add_host(&self, options: &mut Options, view: &View<'_>, etc: &Etc) -> io::Result<()> {
        let mut visible: Vec<&Path> = Vec::new();
        for folder in SYSTEM_FOLDERS.iter().map(Path::new) {
            match fs::read_link(folder) {
                Ok(target) => options.mount("--symlink", target, folder)?,
                Err(_) => visible.push(folder),
            }
        }
        visible.extend(view.toolchains.folders.iter().map(PathBuf::as_path));
        // A read-only folder has no room for further mounts.
        if visible.iter().any(|path| path.starts_with(ETC)) {
            for part in etc.parts() {
                let shown_at = Path::new(ETC).join(part);
                options.mount("--ro-bind-try", etc.path().join(part), &shown_at)?;
                visible.retain(|path| !path.starts_with(&shown_at));
            }
        } else {
            options.mount("--ro-bind", etc.path(), ETC)?;
        }
        // Sorted, a folder comes just before all that it already shows.
        visible.sort();
        visible.dedup_by(|inner, outer| inner.starts_with(outer));
        for path in &visible {
            options.mount("--ro-bind-try", path, path)?;
        }
        let list = || Ok::<_, io::Error>(view.toolchains.list());
        let toolchains = self.toolchains.since(view.launch.asked_at, list)?;
        let rebuilt = Self::withhold(options, view, &toolchains)?;
        self.hide(options, &visible, view.launch.workspace)?;
        rebuilt.iter().try_for_each(|folder| options.add([Path::new("--remount-ro"), folder]))
    }

    /// Leaves only programs, and what they need, in the toolchains' folders. Returns the folders that it has made
    /// anew, which are still writable.
    fn withhold<'a>(
        options: &mut Options,
        view: &View<'_>,
        toolchains: &'a [Listed],
    ) -> io::Result<Vec<&'a Path>> {
        let mut rebuilt: Vec<&Path> = Vec::new();
        let is_withheld =
            |path: &Path| toolchains.iter().flat_map(|it| &it.withheld).any(|outer| path.starts_with(outer));
        for Listed { folder, shown, withheld } in toolchains {
            if !withheld.is_empty() && shown.len() <= MOST_SHOWN_SINGLY.max(withheld.len()) {
                options.add([Path::new("--tmpfs"), folder])?;
                rebuilt.push(folder);
                for path in shown {
                    match fs::read_link(path) {
                        Ok(target) => options.mount("--symlink", target, path)?,
                        Err(_) => options.mount("--ro-bind-try", path, path)?,
                    }
                }
                continue;
            }
            if is_withheld(folder) {
                options.mount("--ro-bind-try", folder, folder)?;
            }
            for path in withheld {
                if path.is_dir() {
                    options.add([Path::new("--tmpfs"), path])?;
                    rebuilt.push(path);
                } else if path.exists() {
                    options.mount("--ro-bind", view.launch.workspace.empty_file()?, path)?;
                }
            }
        }
        // Such as rustup's, which can lie within another.
        let whole = view
            .toolchains
            .folders
            .iter()
            .filter(|it| !toolchains.iter().any(|listed| listed.folder == **it));
        whole
            .filter(|folder| is_withheld(folder))
            .try_for_each(|folder| options.mount("--ro-bind-try", folder, folder))?;
        Ok(rebuilt)
    }

    fn hide(&self, options: &mut Options, visible: &[&Path], workspace: &Workspace) -> io::Result<()> {
        let is_outermost = |path: &&PathBuf| {
            !self.hidden.iter().any(|other| {
                other != *path
                    && path.starts_with(other)
                    && !visible.iter().any(|shown| shown.starts_with(other))
            })
        };
        for shown in visible {
            let Ok(real) = fs::canonicalize(shown) else { continue };
            for hidden in self.hidden.iter().filter(is_outermost) {
                let Ok(inside) = hidden.strip_prefix(&real) else { continue };
                let path: PathBuf = shown.join(inside).components().collect();
                if hidden.is_dir() {
                    options.add([Path::new("--tmpfs"), &path, Path::new("--remount-ro"), &path])?;
                } else if hidden.exists() {
                    options.mount("--ro-bind", workspace.empty_file()?, path)?;
                }
            }
        }
        Ok(())
    }
}

/// Options separated by NUL, as `bwrap --args` reads them.
#[derive(Default)]
struct Options(Vec<u8>);

impl Options {
    fn add<T: AsRef<OsStr>>(&mut self, words: impl IntoIterator<Item = T>) -> io::Result<()> {
        for word in words {
            let word = word.as_ref().as_bytes();
            if word.contains(&0) {
                return Err(io::Error::other("a NUL character cannot be passed to the sandbox"));
            }
            self.0.extend(word.iter().chain(&[0]));
        }
        Ok(())
    }

    fn mount(&mut self, how: &str, from: impl AsRef<OsStr>, to: impl AsRef<OsStr>) -> io::Result<()> {
        self.add([OsStr::new(how), from.as_ref(), to.as_ref()])
    }
}
