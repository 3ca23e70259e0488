//! `mergegate review`: the server's advice, on a local change.

use std::collections::BTreeSet;
use std::process::ExitCode;

use console::{Style, style};
use mergegate_advisory::{
    Advice, CONFIG_FILE, Config, Finding, Panel, Place, Severity, Store, Subject, sarif,
};
use mergegate_core::words::{count, short};
use mergegate_oracles::Request;
use mergegate_policy::{Claim, Context};

use super::subject::{GitChange, failure};
use super::{LOCAL_DATABASE, Settings};
use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::telemetry::Telemetry;
use crate::terminal::{clean, one_line, show, warn};

const EXAMPLE: &str = "version = 1\n\n[[judge]]\nid = \"reviewer\"\nmodel = \"some-model\"";

#[derive(clap::Args)]
pub struct ReviewArgs {
    /// The commit to review [default: the working copy, with its uncommitted changes]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// Where judges, rubrics and tasks come from [default: the base]
    #[arg(long, value_name = "REF")]
    trusted: Option<String>,
    /// Claim a task, besides those that commit messages claim
    #[arg(long = "task", value_name = "ID")]
    tasks: Vec<String>,
    /// Review the working copy, as it does without --head
    #[arg(long, conflicts_with = "head")]
    worktree: bool,
    /// Print the findings as SARIF 2.1
    #[arg(long)]
    sarif: bool,
    /// Print the advice as JSON
    #[arg(long, conflicts_with = "sarif")]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    judges: Settings,
}

pub async fn review(args: ReviewArgs) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let _telemetry = Telemetry::for_local(&local.data_dir);
    let base = local.base()?;
    let trusted = args.trusted.as_ref().unwrap_or(&base);
    let snapshot = args.head.is_none().then(|| local.repo.snapshot(&local.data_dir)).transpose()?;
    let (source, head) = match &snapshot {
        Some(snapshot) => (snapshot.source.clone(), snapshot.commit.clone()),
        None => (local.repo.source(), local.repo.resolve(args.head.as_deref().unwrap_or("HEAD"))?),
    };
    let record = local.runs().into_iter().map(|run| run.record).find(|record| record.head == head);
    let request = Request {
        claims: args.tasks.iter().cloned().map(Claim::Id).collect(),
        repository: local.repo.origin_name(),
        ..Request::new(
            &head,
            &local.repo.resolve(&base)?,
            &local.repo.resolve(trusted)?,
            Context::of_branch(),
        )
    };
    let change = GitChange { source, request, record, toolbox: Err("no judge is a tool".into()) };
    let config = read_config(&local, &change.clone().into_subject(), trusted).await?;

    let settings = args.judges.checked(config.judges.iter().any(|judge| judge.is_a_model()))?;
    let change = match config.judges.iter().all(|judge| judge.is_a_model()) {
        true => change,
        false => GitChange {
            toolbox: local.executor().map(|executor| executor.toolbox(config.judges.len())),
            ..change
        },
    };
    let (panel, subject) =
        (Panel::new(settings, Store::at(local.data_dir.join(LOCAL_DATABASE))), change.into_subject());
    let nothing_posted = BTreeSet::new();
    let advising = async { panel.advise(&subject, &config, &nothing_posted).await.map_err(failure) };
    let advice = exit::unless_interrupted(advising).await?;
    for judge in &advice.judges {
        judge.detail.iter().for_each(|detail| warn(format_args!("`{}`: {detail}", judge.id)));
    }
    if args.sarif {
        show(format_args!("{:#}", sarif(&advice)));
    } else if args.json {
        show(serde_json::to_string(&advice).map_err(Failure::error)?);
    } else {
        show(render(&advice, &head));
    }
    Ok(ExitCode::SUCCESS)
}

async fn read_config(local: &Local, subject: &Subject, trusted: &str) -> Result<Config, Failure> {
    match subject.read_config().await.map_err(failure)? {
        Some(Ok(config)) if !config.judges.is_empty() => Ok(config),
        Some(Err(problems)) => {
            Err(Failure::usage(format!("{CONFIG_FILE} on {trusted} is not valid:\n{problems}")))
        }
        None if local.repo.root().join(CONFIG_FILE).exists() => Err(Failure::usage(format!(
            "{CONFIG_FILE} is not on {trusted} yet, and a change is reviewed by the judges of its base.\n\
             To try your own, commit the file and run: mergegate review --trusted HEAD"
        ))),
        _ => Err(Failure::usage(format!(
            "no judge is configured on {trusted}. Name one in {CONFIG_FILE}:\n\n{EXAMPLE}"
        ))),
    }
}

fn render(advice: &Advice, head: &str) -> String {
    let (brief, full): (Vec<&Finding>, Vec<_>) =
        advice.findings.iter().partition(|one| one.place == Place::Summary);
    let mut sections: Vec<String> = full.into_iter().map(in_full).collect();
    sections.push(brief.into_iter().map(heading).collect::<Vec<_>>().join("\n"));
    let remarks =
        advice.remarks().into_iter().map(|remark| format!("{} {}", style("note:").cyan(), one_line(&remark)));
    sections.push(remarks.collect::<Vec<_>>().join("\n"));
    let answered = advice.judges.iter().filter(|judge| judge.answered).count();
    sections.push(format!(
        "{}  {} on {}; {answered} of {} answered. Advice decides nothing.",
        style("ADVISORY").bold(),
        count(advice.findings.len(), "finding"),
        short(head),
        count(advice.judges.len(), "judge"),
    ));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn heading(finding: &Finding) -> String {
    let colour = if finding.severity >= Severity::Major { Style::new().yellow() } else { Style::new().dim() };
    format!(
        "{}  {}  {}  {}",
        colour.apply_to(format!("{:8}", finding.severity.to_string())),
        style(one_line(&finding.location())).bold(),
        one_line(&finding.title),
        style(one_line(&format!("({})", finding.source()))).dim(),
    )
}

fn in_full(finding: &Finding) -> String {
    let suggested = finding.suggestion.iter().flat_map(|code| code.lines());
    let suggested = suggested.map(|line| style(format!("+ {}", clean(line))).green().to_string());
    let details = Some(one_line(&finding.body)).filter(|body| !body.is_empty()).into_iter().chain(suggested);
    details.fold(heading(finding), |text, line| format!("{text}\n          {line}"))
}
