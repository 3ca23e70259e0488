//! What a sandbox sees, as bubblewrap's options.

use std::ffi::OsStr;
use std::io::{self, PipeReader, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::{fs, process};

use command_fds::{CommandFdExt, FdMapping};
use rustix::fs::{MemfdFlags, memfd_create};

use super::toolchains::find_on_path;
use super::{Launch, Sandbox};
use crate::folders::copy_beneath;

pub(super) const TREE: &str = "/sandbox/tree";
const HOME: &str = "/sandbox/home";
const OPTIONS_FD: i32 = 3;
const STATUS_FD: i32 = 4;

pub(super) const SYSTEM_FOLDERS: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

/// The rest of `/etc` is where operators keep keys.
const ETC_PATHS: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "debian_version",
    "fonts",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "perl",
    "pki/ca-trust",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
];
const ETC_PREFIXES: &[&str] = &["java", "python", "php"];

const PASSWD: &str = "root:x:0:0::/root:/bin/sh\nsandbox:x:1000:1000::/sandbox/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n";
const GROUP: &str = "root:x:0:\nsandbox:x:1000:\nnogroup:x:65534:\n";
const HOSTS: &str = "127.0.0.1 localhost sandbox\n::1 localhost\n";

pub(super) struct Bubblewrap {
    program: PathBuf,
    overlays: bool,
    etc: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Bubblewrap {
    pub(super) fn find(overlays: bool, hidden: &[PathBuf]) -> Result<Self, String> {
        let program = find_on_path("bwrap").ok_or("`bwrap` is not on PATH")?;
        let versioned = fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
            ETC_PREFIXES.iter().any(|prefix| entry.file_name().as_bytes().starts_with(prefix.as_bytes()))
        });
        let etc = ETC_PATHS
            .iter()
            .map(|path| Path::new("/etc").join(path))
            .chain(versioned.map(|entry| entry.path()));
        Ok(Self {
            program,
            overlays,
            etc: etc.filter(|path| path.exists()).collect(),
            hidden: hidden.to_vec(),
        })
    }

    pub(super) fn has_overlays(&self) -> bool {
        self.overlays
    }

    pub(super) fn forgo_overlays(&mut self) {
        self.overlays = false;
    }

    /// The process to start, and the pipe on which it reports the sandbox's first process and exit code.
    pub(super) fn command(
        &self,
        sandbox: &Sandbox,
        launch: &Launch<'_>,
    ) -> io::Result<(process::Command, PipeReader)> {
        // In a file and not in arguments, where other users could read registry passwords.
        let mut options = fs::File::from(memfd_create("sandbox-options", MemfdFlags::CLOEXEC)?);
        options.write_all(&self.options(sandbox, launch)?.0)?;
        options.rewind()?;
        let (status, status_writer) = io::pipe()?;

        // The kernel's own limits stop what grows faster than the supervisor looks. Shells differ on `-u` and `-p`.
        let (blocks, processes) =
            (sandbox.limits.disk.as_u64() / 512 + 1, sandbox.limits.processes.saturating_mul(2));
        let script = format!(
            "{{ ulimit -c 0; ulimit -f {blocks}; ulimit -u {processes} || ulimit -p {processes}; }} 2>/dev/null; \
             exec /bin/sh -ec \"$1\""
        );
        let mut process = process::Command::new(&self.program);
        process.env_clear().process_group(0);
        process.args(["--args", &OPTIONS_FD.to_string(), "--json-status-fd", &STATUS_FD.to_string()]);
        process.args(["--", "/bin/sh", "-c", &script, "sh", &launch.command.run]);
        let mappings = vec![
            FdMapping { parent_fd: options.into(), child_fd: OPTIONS_FD },
            FdMapping { parent_fd: status_writer.into(), child_fd: STATUS_FD },
        ];
        process.fd_mappings(mappings).map_err(io::Error::other)?;
        Ok((process, status))
    }

    fn options(&self, sandbox: &Sandbox, launch: &Launch<'_>) -> io::Result<Options> {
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
        self.add_host(&mut options, sandbox, launch)?;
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
        options.mount("--symlink", "/tmp", "/var/tmp")?;
        let hosts = (!launch.network).then_some(("hosts", HOSTS));
        for (name, content) in [("passwd", PASSWD), ("group", GROUP)].into_iter().chain(hosts) {
            fs::write(root.join(name), content)?;
            options.mount("--ro-bind", root.join(name), Path::new("/etc").join(name))?;
        }
        Ok(())
    }

    fn add_host(&self, options: &mut Options, sandbox: &Sandbox, launch: &Launch<'_>) -> io::Result<()> {
        let mut visible: Vec<&Path> = Vec::new();
        for folder in SYSTEM_FOLDERS.iter().map(Path::new) {
            match fs::read_link(folder) {
                Ok(target) => options.mount("--symlink", target, folder)?,
                Err(_) => visible.push(folder),
            }
        }
        visible.extend(self.etc.iter().chain(&sandbox.toolchains.folders).map(PathBuf::as_path));
        if launch.network {
            visible.extend(sandbox.registries.paths.iter().map(PathBuf::as_path));
            for (file, shown_at) in &sandbox.registries.home_files {
                options.mount("--ro-bind-try", file, Path::new(HOME).join(shown_at))?;
            }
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
