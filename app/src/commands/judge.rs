//! `mergegate judge grade`.

use std::path::{Path, PathBuf};

use console::style;
use mergegate_advisory::{CONFIG_FILE, Cases, Config, Grade, Judge, JudgeKind};
use mergegate_core::one_line;
use mergegate_core::words::count;
use mergegate_git::{LocalRepo, Source};
use mergegate_oracles::Request;
use mergegate_policy::{Context, Score};
use mergegate_sandbox::Sandbox;
use mergegate_sandbox::folders::Scratch;
use serde_json::json;

use crate::exit::{self, Failure, OrFail};
use crate::git_change::{GitChange, failure};
use crate::settings::{JudgeSettings, RunSettings, secrets_in_environment};
use crate::terminal::show;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Grade a judge on small diffs, against keys that it is never shown. No score earns authority
    Grade(GradeArgs),
}

#[derive(clap::Args)]
pub struct GradeArgs {
    /// A judge in the working tree's advisory.toml [default: its only judge]
    #[arg(long, value_name = "ID", group = "who")]
    judge: Option<String>,
    /// Grade this model instead
    #[arg(long, value_name = "NAME", group = "who")]
    model: Option<String>,
    /// Grade this command instead, which prints SARIF or rdjson
    #[arg(long, value_name = "COMMAND", group = "who")]
    run: Option<String>,
    /// Your own cases: a TOML file, or a folder of them [default: the built-in ones]
    #[arg(long, value_name = "PATH")]
    cases: Option<PathBuf>,
    /// Print the grades as JSON
    #[arg(long)]
    json: bool,
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    settings: RunSettings,
    #[command(flatten)]
    judges: JudgeSettings,
}

pub async fn run(Command::Grade(args): Command) -> Result<(), Failure> {
    let judge = chosen_judge(&args)?;
    let cases =
        args.cases.as_deref().map_or_else(|| Cases::built_in().map_err(Failure::error), read_cases)?;
    let data_dir = args.settings.data_dir()?;
    let panel = args.judges.local_panel(judge.is_a_model(), &data_dir)?;
    let toolbox = if judge.is_a_model() {
        Err(Failure::error("no judge is a tool"))
    } else {
        let keys = args.cases.iter().filter_map(|cases| cases.canonicalize().ok());
        let hidden: Vec<PathBuf> = keys.chain(crate::settings::file::path()).collect();
        let sandbox = Sandbox::start(&data_dir, &hidden, args.settings.limits(), secrets_in_environment());
        Ok(args.settings.executor(sandbox.map_err(Failure::error)?, &data_dir).toolbox(1))
    };
    let scratch = Scratch::new(&data_dir).map_err(Failure::error)?;
    let source = Source { git_dir: scratch.path().into(), identity: "judge grade".into(), bundles_dir: None };

    let width = cases.cases.iter().map(|case| case.id.chars().count()).max().unwrap_or(0).max("total".len());
    let print = |line: String| (!args.json).then(|| show(line));
    print(style(format!("{:width$}  matched  missed  extra  score  confidence", "case")).bold().to_string());
    let mut grades = Vec::new();
    let grading = async {
        for case in &cases.cases {
            let [base, head] = case.commit(scratch.path()).map_err(Failure::error)?;
            let request = Request::new(head, base, base, Context::of_branch());
            let change =
                GitChange { source: source.clone(), request, record: None, toolbox: toolbox.clone() };
            let grade = panel.grade(&judge, case, &change.into_subject()).await.map_err(failure)?;
            let misquoted =
                (grade.misquoted > 0).then(|| format!("{} misquoted", count(grade.misquoted, "finding")));
            let note =
                grade.note.clone().or(misquoted).map(|note| format!("  {}", style(one_line(&note)).dim()));
            print(row(&grade.case, width, &grade.score) + &note.unwrap_or_default());
            grades.push(grade);
        }
        Ok(())
    };
    exit::unless_interrupted(grading).await?;

    let total = Grade::total(&grades);
    let answered = grades.iter().filter(|grade| grade.note.is_none()).count();
    print(style(row("total", width, &total)).bold().to_string());
    let labels = one_line(&cases.labels.iter().map(String::as_str).collect::<Vec<_>>().join(", "));
    print(format!(
        "\nIt answered {answered} of {}. Keys: {labels}. No score earns authority.",
        count(grades.len(), "case")
    ));
    if args.json {
        show(
            json!({ "judge": judge.id, "labels": cases.labels, "answered": answered, "total": total, "cases": grades }),
        );
    }
    match answered {
        0 => Err(Failure::error("the judge answered no case, so this is no grade of it")),
        _ => Ok(()),
    }
}

fn row(name: &str, width: usize, Score { matched, missed, extra, score, confidence }: &Score) -> String {
    let score = if matched + missed + extra == 0 { "-".to_owned() } else { format!("{score:.2}") };
    let confidence = confidence.map_or("-".to_owned(), |confidence| format!("{confidence:.2}"));
    format!("{name:width$}  {matched:7}  {missed:6}  {extra:5}  {score:>5}  {confidence:>10}")
}

fn chosen_judge(args: &GradeArgs) -> Result<Judge, Failure> {
    if let Some(kind) = args.model.clone().map(JudgeKind::Model).or(args.run.clone().map(JudgeKind::tool)) {
        return Ok(Judge { id: "judge".to_owned(), kind });
    }
    let root = LocalRepo::discover(&args.repo).map_or_else(|_| args.repo.clone(), |repo| repo.root());
    let bytes = std::fs::read(root.join(CONFIG_FILE)).map_err(|error| {
        Failure::usage(format!(
            "cannot read {CONFIG_FILE}: {error}. Name a judge with --model NAME or --run COMMAND"
        ))
    })?;
    let judges = Config::parse(&bytes).map_err(Failure::usage)?.judges;
    let is_chosen = |judge: &&Judge| args.judge.as_ref().map_or(judges.len() == 1, |id| judge.id == *id);
    judges.iter().find(is_chosen).cloned().ok_or_else(|| {
        let ids: Vec<&str> = judges.iter().map(|judge| judge.id.as_str()).collect();
        Failure::usage(match ids[..] {
            [] => format!("{CONFIG_FILE} has no judge. Name one with --model NAME or --run COMMAND"),
            _ => format!("choose a judge with --judge ID; {CONFIG_FILE} has: {}", ids.join(", ")),
        })
    })
}

fn read_cases(path: &Path) -> Result<Cases, Failure> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        let entries = std::fs::read_dir(path).or_usage(unreadable(path))?.flatten();
        files = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|end| end == "toml"));
        files.sort();
    }
    if files.is_empty() {
        return Err(Failure::usage(format!("{} has no .toml file of cases", path.display())));
    }
    let mut cases = Cases::default();
    for file in &files {
        let bytes = std::fs::read(file).or_usage(unreadable(file))?;
        cases.add(&file.to_string_lossy(), &bytes).map_err(Failure::usage)?;
    }
    Ok(cases)
}
