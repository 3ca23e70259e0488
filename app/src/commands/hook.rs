//! `mergegate hook`: the stop hook of Claude Code, Codex and Gemini CLI, which share one protocol.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::{env, fs};

use jiff::Timestamp;
use mergegate_git::LocalRepo;
use mergegate_oracles::Next;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::exit::{self, Failure, OrFail};
use crate::local::{Local, LocalArgs, Question, Run};
use crate::render::verdict;
use crate::telemetry::Telemetry;
use crate::terminal::show;

const MAX_EVENT_BYTES: u64 = 16 << 20;
/// An agent that has not come back by then was interrupted, and has not answered.
const ANSWER_WITHIN_HOURS: i64 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// How many times in a row an agent is sent back
    #[arg(long, env = "MERGEGATE_STOP_BUDGET", value_name = "N", default_value = "5")]
    budget: u32,
    #[command(flatten)]
    question: Question,
    #[command(flatten)]
    local: LocalArgs,
}

/// What the agent writes to standard input.
#[derive(Default, Deserialize)]
struct StopEvent {
    session_id: Option<String>,
    turn_id: Option<String>,
}

/// What one stop leaves for the next.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    tries: u32,
    /// When the agent was asked whether it means to change what tests expect.
    asked_at: Option<Timestamp>,
    /// The digest of what it has stood by.
    confirmed: Option<String>,
}

enum Answer {
    GoBack(String),
    /// With a message for the person.
    Stop(Option<String>),
}

pub async fn run(mut args: Args) -> Result<(), Failure> {
    console::set_colors_enabled(false);
    args.local.repo = project_folder(args.local.repo);
    let mut telemetry = None;
    let answer = exit::unless_interrupted(async { Ok(judge(&args, &mut telemetry).await) }).await?;
    // With exit code 0, an agent shows its person nothing else of a hook's output.
    match answer
        .unwrap_or_else(|why| Answer::Stop(Some(format!("The merge gate cannot judge this change: {why}"))))
    {
        Answer::GoBack(reason) => show(json!({ "decision": "block", "reason": reason })),
        Answer::Stop(Some(message)) => show(json!({ "systemMessage": message })),
        Answer::Stop(None) => {}
    }
    Ok(())
}

/// A hook starts wherever the agent last was. That may be another working tree of its project, or outside it.
fn project_folder(given: PathBuf) -> PathBuf {
    let identity = |dir: &Path| LocalRepo::discover(dir).ok().map(|repo| repo.source().identity);
    let project = env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from).filter(|_| given == Path::new("."));
    project
        .filter(|project| identity(project).is_some_and(|own| Some(own) != identity(&given)))
        .unwrap_or(given)
}

async fn judge(args: &Args, telemetry: &mut Option<Telemetry>) -> Result<Answer, Failure> {
    let input = io::stdin();
    let event = (!input.is_terminal()).then(|| serde_json::from_reader(input.lock().take(MAX_EVENT_BYTES)));
    let StopEvent { session_id, turn_id } = event.and_then(Result::ok).unwrap_or_default();

    let local = Local::open(&args.local)?;
    *telemetry = Some(Telemetry::for_local(&local.data_dir));
    let run = Run::prepare(&local, &args.question)?;
    turn_id.or(session_id).iter().for_each(|id| run.watch().called_by(id));
    let (record, logs) = run.finish(&|_| {}).await;

    let file = local.repo.own_git_dir().join("mergegate-hook.json");
    let mut memory: Memory =
        fs::read(&file).ok().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
    let answer = memory.answer(record.next(), args.budget, &verdict::render(&record, logs.as_deref()));
    // Without it no budget would ever be spent, so the agent may stop.
    fs::write(&file, json!(memory).to_string()).or_error(format_args!("cannot write {}", file.display()))?;
    Ok(answer)
}

impl Memory {
    fn answer(&mut self, next: Next, budget: u32, report: &str) -> Answer {
        let now = Timestamp::now();
        let has_answered =
            self.asked_at.is_some_and(|at| now.duration_since(at).as_hours() < ANSWER_WITHIN_HOURS);
        let held = if let Next::Confirm(digest) = next { Some(digest.to_string()) } else { None };
        if next == Next::Author && self.tries < budget {
            self.tries += 1;
            return Answer::GoBack(format!(
                "The merge gate blocks this change (try {} of {budget}). Fix what the author can lift:\n\n{report}",
                self.tries
            ));
        } else if held.is_some() && held != self.confirmed && !has_answered && budget > 0 {
            self.asked_at = Some(now);
            return Answer::GoBack(format!(
                "Tests of the base fail on this change, or no longer run.\nFix the code and restore them, \
                 or say that the change is meant and why: a person will then decide.\n\n{report}"
            ));
        }
        *self = Self { confirmed: held, ..Self::default() };
        Answer::Stop(
            (next != Next::Nobody).then(|| format!("The merge gate does not pass this change:\n\n{report}")),
        )
    }
}
