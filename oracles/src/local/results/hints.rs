//! Asks a runner for what its report would not say. Each way is one that other programs ignore.

use std::path::Path;
use std::{fs, io};

use mergegate_policy::{Command, Report, go_test_calls};

use crate::report::{EXPECTED_FAILURE, STATUS_PROPERTY};

/// Below the home.
const FOLDER: &str = ".mergegate";
const PYTEST_PLUGIN: &str = include_str!("pytest_plugin.py");

/// Writes their files below `home`, which the command sees at `home_as_seen`.
pub(super) fn with_hints(command: &Command, home: &Path, home_as_seen: &Path) -> io::Result<Command> {
    let mut command = command.clone();
    match command.report {
        Some(Report::GoTest { .. }) => {
            go_test_calls(&command.run).into_iter().rev().for_each(|at| command.run.insert_str(at, " -json"));
        }
        Some(Report::Junit(_)) => {
            let (folder, seen) = (home.join(FOLDER), home_as_seen.join(FOLDER).display().to_string());
            fs::create_dir_all(&folder)?;
            ask_jest_for_statuses(&mut command, &folder, &seen)?;
            if !command.quarantine.is_empty() {
                make_pytest_expect_quarantine(&mut command, &folder, &seen)?;
            }
        }
        Some(Report::Libtest) | None => {}
    }
    Ok(command)
}

/// jest-junit writes a `todo` like a pass.
fn ask_jest_for_statuses(command: &mut Command, folder: &Path, seen: &str) -> io::Result<()> {
    const FILE: &str = "jest-status.cjs";
    fs::write(
        folder.join(FILE),
        format!("module.exports = (test) => ({{ '{STATUS_PROPERTY}': test.status }});\n"),
    )?;
    command.env.insert("JEST_JUNIT_TEST_CASE_PROPERTIES_DIR".into(), seen.into());
    command.env.insert("JEST_JUNIT_TEST_CASE_PROPERTIES_JSON_FILE".into(), FILE.into());
    Ok(())
}

/// As an installed package, so that a command that sets its own `PYTHONPATH` only goes without it.
fn make_pytest_expect_quarantine(command: &mut Command, folder: &Path, seen: &str) -> io::Result<()> {
    let metadata = folder.join("mergegate_pytest-1.dist-info");
    fs::create_dir_all(&metadata)?;
    fs::write(metadata.join("METADATA"), "Metadata-Version: 2.1\nName: mergegate-pytest\nVersion: 1\n")?;
    fs::write(metadata.join("entry_points.txt"), "[pytest11]\nmergegate = mergegate_pytest\n")?;
    fs::write(folder.join("mergegate_pytest.py"), PYTEST_PLUGIN)?;
    let settings = serde_json::json!({ "quarantine": command.quarantine, "mark": EXPECTED_FAILURE });
    fs::write(folder.join("settings.json"), settings.to_string())?;
    let path = command.env.entry("PYTHONPATH".into()).or_default();
    path.extend([if path.is_empty() { "" } else { ":" }, seen]);
    Ok(())
}
