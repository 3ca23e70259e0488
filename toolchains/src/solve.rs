//! Reads the solver's answer.

use mergegate_core::{Digest, PLATFORM, Package, Solution};
use mergegate_sandbox::{Ending, InstallError};
use serde::Deserialize;

use crate::Said;

const LONGEST_CAUSE: usize = 400;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    actions: Actions,
    solver_problems: Vec<String>,
    log_history: Vec<Message>,
}

#[derive(Default, Deserialize)]
struct Actions {
    #[serde(rename = "LINK")]
    link: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    version: String,
    build: String,
    /// Some very old packages have none.
    sha256: Option<String>,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
}

#[derive(Deserialize)]
struct Message {
    level: String,
    message: String,
}

pub(crate) fn read(specs: &[String], said: Said) -> Result<Solution, InstallError> {
    let answer: Answer = serde_json::from_slice(&said.stdout).unwrap_or_default();
    if said.ending == Ending::Exited(0) && !answer.actions.link.is_empty() {
        let packages = answer.actions.link.into_iter().map(package).collect::<Result<_, _>>()?;
        return Ok(Solution { specs: specs.to_vec(), platform: PLATFORM.into(), packages });
    }
    let error = answer.log_history.into_iter().find(|it| ["error", "critical"].contains(&it.level.as_str()));
    let explanation = error.map(|error| error.message).or(Some(answer.solver_problems.join("\n")));
    let explanation = explanation.filter(|text| !text.is_empty());
    let is_unsolvable = matches!(said.ending, Ending::Exited(_))
        && said.refusals.is_empty()
        && !answer.solver_problems.is_empty();
    let mut error = said.failure(explanation.as_deref().map(in_one_line));
    error.log = format!("{}{}\n", error.log.plain, explanation.unwrap_or_default()).as_str().into();
    Err(InstallError { is_unsolvable, ..error })
}

fn package(Record { name, version, build, sha256, subdir, file }: Record) -> Result<Package, InstallError> {
    let Some(sha256) = sha256.and_then(|digits| digits.parse::<Digest>().ok()) else {
        let why = format!("the channel gives no SHA-256 for {name} {version}");
        return Err(InstallError { why, is_unsolvable: true, log: "".into() });
    };
    Ok(Package { name, version, build, sha256, file: format!("{subdir}/{file}") })
}

/// The solver draws a tree of reasons below two lines of heading.
fn in_one_line(explanation: &str) -> String {
    let reasons = explanation.find(['└', '├']).map_or(explanation, |tree| &explanation[tree..]);
    let words = reasons.split(|c: char| c.is_whitespace() || "└├│─".contains(c));
    let words: Vec<&str> = words.filter(|word| !["", "*", "=*"].contains(word)).collect();
    words.join(" ").trim_end_matches('.').chars().take(LONGEST_CAUSE).collect()
}
