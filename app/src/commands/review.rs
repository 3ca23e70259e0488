//! `mergegate review`: the server's advice, on a local change.

use std::collections::BTreeSet;

use console::{Style, style};
use mergegate_advisory::{Advice, CONFIG_FILE, Config, Finding, Judge, Place, Severity, Subject, sarif};
use mergegate_core::words::count;
use mergegate_core::{CommitId, one_line, plain_text};

use crate::exit::{self, Failure};
use crate::git_change::{GitChange, failure};
use crate::local::{Local, LocalArgs};
use crate::settings::JudgeSettings;
use crate::telemetry::Telemetry;
use crate::terminal::{show, warn};

const EXAMPLE: &str = "version = 1\n\n[[judge]]\nid = \"reviewer\"\nmodel = \"some-model\"";

#[derive(clap::Args)]
pub struct Args {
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
    judges: JudgeSettings,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let local = Local::open(&args.local)?;
    let _telemetry = Telemetry::for_local(&local.data_dir);
    let base = local.base()?;
    let trusted = args.trusted.as_ref().unwrap_or(&base);
    let reviewed = local.head(args.head.as_deref())?;
    let (source, head) = (reviewed.source.clone(), reviewed.commit);
    let record = local.runs().into_iter().map(|run| run.record).find(|record| record.head == head);
    let request = local.request(head, &base, trusted, &args.tasks)?;
    let mut change =
        GitChange { source, request, record, toolbox: Err(Failure::error("no judge is a tool")) };
    let config = read_config(&local, &change.clone().into_subject(), trusted).await?;

    let panel = args.judges.local_panel(config.judges.iter().any(Judge::is_a_model), &local.data_dir)?;
    if !config.judges.iter().all(Judge::is_a_model) {
        change.toolbox = local.executor().map(|executor| executor.toolbox(config.judges.len()));
    }
    let subject = change.into_subject();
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
        show(render(&advice, head));
    }
    Ok(())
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

fn render(advice: &Advice, head: CommitId) -> String {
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
        head.short(),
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
    let suggested = suggested.map(|line| style(format!("+ {}", plain_text(line))).green().to_string());
    let details = Some(one_line(&finding.body)).filter(|body| !body.is_empty()).into_iter().chain(suggested);
    details.fold(heading(finding), |text, line| format!("{text}\n          {line}"))
}
