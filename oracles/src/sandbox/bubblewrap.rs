//! What a sandbox sees, as bubblewrap's options.

use std::ffi::OsStr;
use std::io::{self, PipeReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, process};

use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{MemfdFlags, memfd_create};

use super::etc::Etc;
use super::lately::Lately;
use super::proof::Proof;
use super::toolchains::find_on_path;
use super::{Launch, Sandbox, shell};
use crate::folders::copy_beneath;

pub(super) const TREE: &str = "/sandbox/tree";
const HOME: &str = "/sandbox/home";
const ETC: &str = "/etc";
const OPTIONS_FD: i32 = 3;
const STATUS_FD: i32 = 4;

pub(super) const SYSTEM_FOLDERS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

pub(super) struct Bubblewrap {
    program: PathBuf,
    overlays: bool,
    hidden: Vec<PathBuf>,
    data_dir: PathBuf,
    etc: Lately<Etc>,
    pub(super) proof: Proof,
}

/// A sandbox that is ready to start.
pub(super) struct Start {
    pub(super) process: process::Command,
    /// Where it reports the sandbox's first process and exit code.
    pub(super) status: Option<PipeReader>,
    pub(super) mounts_overlays: bool,
    pub(super) _in_use: Option<Arc<Etc>>,
}

impl Bubblewrap {
    pub(super) fn find(data_dir: &Path, hidden: Vec<PathBuf>) -> Result<Self, String> {
        let program = find_on_path("bwrap").ok_or("`bwrap` is not on PATH")?;
        let proof = Proof::new(data_dir, &program);
        Ok(Self { program, overlays: true, hidden, data_dir: data_dir.into(), etc: Lately::default(), proof })
    }

    pub(super) fn has_overlays(&self) -> bool {
        self.overlays
    }

    pub(super) fn use_overlays(&mut self, overlays: bool) {
        self.overlays = overlays;
    }

    pub(super) fn command(&self, sandbox: &Sandbox, launch: &Launch<'_>) -> io::Result<Start> {
        let etc =
            self.etc.since(launch.asked_at, || Etc::of(Path::new(ETC), &self.hidden, &self.data_dir))?;
        // In a file and not in arguments, where other users could read registry passwords.
        let mut options = fs::File::from(memfd_create("sandbox-options", MemfdFlags::CLOEXEC)?);
        options.write_all(&self.options(sandbox, launch, &etc)?.0)?;
        options.rewind()?;
        let (status, status_writer) = io::pipe()?;

        let mut process = process::Command::new(&self.program);
        process.env_clear().process_group(0);
        process.args(["--args", &OPTIONS_FD.to_string(), "--json-status-fd", &STATUS_FD.to_string()]);
        process.arg("--").args(shell::command_line(&sandbox.limits.prelude(), &launch.command.run));
        let mappings = vec![
            FdMapping { parent_fd: options.into(), child_fd: OPTIONS_FD },
            FdMapping { parent_fd: status_writer.into(), child_fd: STATUS_FD },
        ];
        process.fd_mappings(mappings).map_err(io::Error::other)?;
        let mounts_overlays = self.overlays && (launch.layer.is_some() || !launch.beneath.is_empty());
        Ok(Start { process, status: Some(status), mounts_overlays, _in_use: Some(etc) })
    }

    fn options(&self, sandbox: &Sandbox, launch: &Launch<'_>, etc: &Etc) -> io::Result<Options> {
        let mut options = Options::default();
        options.add([
            "--unshare-user",
            "--unshare-pid",
            "--unshare-ipc",
            "--unshare-uts",
            "--unshare-cgroup-try",
        ])?;
        options.add(["--uid", "1000", "--gid", "1000", "--hostname", "sandbox", "--cap-drop", "ALL"])?;
        options.add(["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"])?;
        options.add(["--size", &sandbox.limits.memory.as_u64().to_string(), "--tmpfs", "/dev/shm"])?;
        if !launch.network {
            options.add(["--unshare-net"])?;
        }
        self.add_workspace(&mut options, launch)?;
        self.add_host(&mut options, sandbox, launch, etc)?;
        for (name, value) in sandbox.environment(launch, Path::new(HOME)) {
            options.add([OsStr::new("--setenv"), &name, &value])?;
        }
        // Both are in memory, where no disk limit would count what is written.
        options.add(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", TREE])?;
        Ok(options)
    }

    /// Whatever the command writes lands in the workspace, with or without an overlay.
    fn add_workspace(&self, options: &mut Options, launch: &Launch<'_>) -> io::Result<()> {
        let root = launch.workspace.root();
        for (name, shown_at) in [("tree", TREE), ("home", HOME)] {
            let trees = launch.beneath.iter().filter(|_| name == "tree").cloned();
            let (own, beneath): (_, Vec<PathBuf>) =
                (root.join(name), trees.chain(launch.layer.map(|layer| layer.join(name))).collect());
            if self.overlays && !beneath.is_empty() {
                let work = root.join(format!("{name}.work"));
                fs::create_dir(&work)?;
                beneath
                    .iter()
                    .rev()
                    .try_for_each(|folder| options.add([Path::new("--overlay-src"), folder]))?;
                options.add([Path::new("--overlay"), &own, &work, Path::new(shown_at)])?;
            } else {
                let is_stale_report =
                    |path: &Path| name == "tree" && launch.command.reports_to(&path.to_string_lossy());
                beneath.iter().try_for_each(|folder| copy_beneath(folder, &own, is_stale_report))?;
                options.mount("--bind", &own, shown_at)?;
            }
        }
        launch.git.map_or(Ok(()), |git| {
            options.mount("--ro-bind", git.join(".git"), Path::new(TREE).join(".git"))
        })?;
        options.mount("--bind", launch.workspace.tmp(), "/tmp")?;
        options.mount("--symlink", "/tmp", "/var/tmp")
    }

    fn add_host(
        &self,
        options: &mut Options,
        sandbox: &Sandbox,
        launch: &Launch<'_>,
        etc: &Etc,
    ) -> io::Result<()> {
        let mut visible: Vec<&Path> = Vec::new();
        for folder in SYSTEM_FOLDERS.iter().map(Path::new) {
            match fs::read_link(folder) {
                Ok(target) => options.mount("--symlink", target, folder)?,
                Err(_) => visible.push(folder),
            }
        }
        visible.extend(sandbox.toolchains.folders.iter().map(PathBuf::as_path));
        if launch.network {
            visible.extend(sandbox.registries.paths.iter().map(PathBuf::as_path));
            for (file, shown_at) in &sandbox.registries.home_files {
                options.mount("--ro-bind-try", file, Path::new(HOME).join(shown_at))?;
            }
        }
        // A read-only folder has no room for further mounts.
        if visible.iter().any(|path| path.starts_with(ETC)) {
            for part in etc.parts(launch.network) {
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
        self.hide(options, &visible)
    }

    fn hide(&self, options: &mut Options, visible: &[&Path]) -> io::Result<()> {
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
                    options.mount("--ro-bind", "/dev/null", path)?;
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
