//! Installs exact packages into a prefix, and notes what activating it does.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use mergegate_core::Package;
use mergegate_core::shell::quote;
use mergegate_core::text::decode;
use mergegate_sandbox::{Ending, InstallError, InstallSite, Mount, Workspace, folders};

use crate::{CREATE, Micromamba};

/// Activation scripts take tens of milliseconds, so they run once, here, and a job gets the variables.
const ACTIVATE: &str = r#"env -i PATH=/usr/bin:/bin HOME="$HOME" MAMBA_ROOT_PREFIX="$HOME/mamba" bash -c \
'script=$("$0" shell activate --shell bash "$1") || exit; eval "$script" >&2; env -0' "$MICROMAMBA" "$PREFIX""#;
/// Copying outdates the bytecode of Python's library, and each job would compile it anew in the read-only prefix.
const COMPILE_PYTHON: &str = r#"[ ! -x "$PREFIX/bin/python3" ] || "$PREFIX/bin/python3" -m compileall -qq -j 2 "$PREFIX"/lib/python3* || true"#;
/// Those of the shell itself.
const OWN_VARIABLES: [&str; 6] = ["_", "HOME", "OLDPWD", "PS1", "PWD", "SHLVL"];

pub(crate) fn run(
    micromamba: &Micromamba,
    packages: &[Package],
    into: &Path,
    at: &Path,
    then: &str,
    site: &InstallSite<'_>,
) -> Result<BTreeMap<String, String>, InstallError> {
    let workspace = Workspace::new(site.data_dir)?;
    // Within the workspace, where the limit on disk counts it.
    let own = workspace.root().join("prefix");
    let is_isolated = site.sandbox.isolates();
    let built_at = if is_isolated { at } else { &own }.display().to_string();
    let relocation = match is_isolated {
        true => fs::create_dir_all(own.join("conda-meta")).map(|()| String::new())?,
        false => format!("--relocate-prefix {}", quote(&at.to_string_lossy())),
    };
    let list: String =
        packages.iter().map(|package| format!("{}#{}\n", package.file, package.sha256)).collect();
    fs::write(workspace.tree().join("files"), list)?;
    let verb = if is_isolated { CREATE.replace(" create ", " install ") } else { CREATE.into() };
    let script = format!(
        r#"export PREFIX={}
{{ echo @EXPLICIT; while read -r file; do echo "$CHANNEL/$file"; done <files; }} >explicit.txt
{verb} --prefix "$PREFIX" --always-copy --file explicit.txt {relocation} >&2
{{ {COMPILE_PYTHON}
{then}
}} >&2
{ACTIVATE}"#,
        quote(&built_at)
    );
    let mounts = vec![Mount { from: own.clone(), at: at.into(), is_writable: true }];
    let said = micromamba.run(&script, &workspace, mounts, site)?;
    if said.ending != Ending::Exited(0) {
        let cause = cause_in(&said.log.plain, packages);
        return Err(said.failure(cause));
    }
    let variable = |entry: &str| {
        let (name, value) = entry.split_once('=').filter(|(name, _)| is_for_jobs(name))?;
        Some((name.to_owned(), value.replace(&built_at, &at.to_string_lossy())))
    };
    let mut variables: BTreeMap<String, String> =
        decode(&said.stdout).split('\0').filter_map(variable).collect();
    // Otherwise a job would take the host's programs for its tools.
    if !variables
        .get("PATH")
        .is_some_and(|path| env::split_paths(path).any(|folder| folder == at.join("bin")))
    {
        return Err(said.failure(Some("activating the packages did not put them on PATH".into())));
    }
    use_hosts_compilers(&mut variables, packages);
    folders::open_up(&own);
    fs::rename(own, into)?;
    Ok(variables)
}

/// conda-forge's Go is set to call conda-forge's C compilers, and does not bring them.
fn use_hosts_compilers(variables: &mut BTreeMap<String, String>, packages: &[Package]) {
    let has = |start: &str| packages.iter().any(|package| package.name.starts_with(start));
    if packages.iter().any(|package| package.name == "go") {
        let missing =
            [("gcc_linux-", "CC", "cc"), ("gxx_linux-", "CXX", "c++")].into_iter().filter(|it| !has(it.0));
        variables.extend(missing.map(|(_, name, program)| (name.to_owned(), program.to_owned())));
    }
}

/// With `CONDA_PREFIX`, Poetry, uv and maturin would take the read-only prefix for the project's own environment.
fn is_for_jobs(name: &str) -> bool {
    !OWN_VARIABLES.contains(&name)
        && (name == "CONDA_BUILD_SYSROOT" || !(name.contains("CONDA_") || name.starts_with("MAMBA_")))
}

fn cause_in(log: &str, packages: &[Package]) -> Option<String> {
    let is_forged = |package: &&Package| log.contains(&format!("Expected: {}", package.sha256));
    if let Some(package) = packages.iter().find(is_forged) {
        return Some(format!("`{}` does not have the SHA-256 that was locked for it", package.file));
    }
    let complaint = log.lines().find(|line| line.starts_with("error ") || line.starts_with("critical "))?;
    Some(
        complaint
            .split_once("libmamba ")
            .map_or(complaint, |(_, message)| message)
            .chars()
            .take(400)
            .collect(),
    )
}
