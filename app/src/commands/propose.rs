//! `mergegate propose`: a model's draft of a policy change, with what plain code can say of it.

use std::collections::BTreeSet;
use std::fs;

use console::style;
use mergegate_advisory::{CONFIG_FILE, Config, JudgeKind, NoProposal, Proposal};
use mergegate_core::words::count;
use mergegate_core::{folders_of, one_line, plain_text};
use mergegate_git::unified_diff;
use mergegate_oracles::Replayed;
use mergegate_policy::reader::decode;
use mergegate_policy::{Account, POLICY_FILE};
use serde_json::json;

use crate::exit::{self, Failure, OrFail};
use crate::local::{Local, LocalArgs, working_files};
use crate::render::replay;
use crate::settings::JudgeSettings;
use crate::telemetry::Telemetry;
use crate::terminal::show;

const MAX_SENTENCES_BYTES: usize = 8 << 10;

#[derive(clap::Args)]
pub struct Args {
    /// What the policy should say
    #[arg(value_name = "SENTENCES", required = true)]
    sentences: Vec<String>,
    /// The model [default: the first in .mergegate/advisory.toml]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Write the draft to the working copy. It counts once a person has committed and landed it
    #[arg(long)]
    write: bool,
    /// How many of the base's last changes to replay it on
    #[arg(long, value_name = "N", default_value = "30")]
    last: u16,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    judges: JudgeSettings,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let sentences = args.sentences.join(" ");
    if sentences.trim().is_empty() || sentences.len() > MAX_SENTENCES_BYTES {
        return Err(Failure::usage("say what the policy should do, in at most 8 KiB"));
    }
    let local = Local::open(&args.local)?;
    let (_telemetry, path) = (Telemetry::for_local(&local.data_dir), local.repo.root().join(POLICY_FILE));
    if !path.exists() {
        return Err(Failure::usage(format!("there is no {POLICY_FILE}. To write one, run: mergegate init")));
    }
    let saved = working_files::read(&local.repo.root(), POLICY_FILE).map_err(Failure::usage)?;
    let current = decode(POLICY_FILE, &saved).map_err(Failure::usage)?;
    let (panel, model) = (args.judges.local_panel(true, &local.data_dir), model(&args, &local));
    let (panel, model) = match (panel, model) {
        (Err(first), Err(second)) => return Err(Failure::usage(format!("{first}.\nAlso, {second}"))),
        (panel, model) => (panel?, model?),
    };

    let paths = outline(&local)?;
    let asking = async {
        panel.propose(&model, &sentences, &current, &paths).await.map_err(|error| match error {
            NoProposal::InvalidPolicy(_) => Failure::usage(error),
            _ => Failure::error(format!("{error}\nNothing was written.")),
        })
    };
    let proposal = exit::unless_interrupted(asking).await?;
    let has_changes = !proposal.effects.is_empty();
    let history =
        if has_changes { replay(&local, args.last, [&current, &proposal.policy])? } else { Vec::new() };

    let saved = String::from_utf8(saved).map_err(Failure::usage)?;
    let draft = if has_changes { saved_like(&saved, &proposal.policy) } else { saved.clone() };
    let diff = unified_diff(POLICY_FILE, &saved, &draft)?;
    let is_written = args.write && has_changes;
    if is_written {
        // The model may have taken minutes.
        if fs::read(&path).ok().as_deref() != Some(saved.as_bytes()) {
            return Err(Failure::error(format!(
                "{POLICY_FILE} has changed meanwhile, so nothing was written"
            )));
        }
        fs::write(&path, draft).or_error(format_args!("cannot write {POLICY_FILE}"))?;
    }
    let Proposal { effects, unexpressed, .. } = &proposal;
    show(match args.json {
        true => json!({ "diff": diff, "effects": effects, "unexpressed": unexpressed, "runs": history, "written": is_written }).to_string(),
        false => render(&proposal, &diff, &history, is_written),
    });
    Ok(())
}

fn model(args: &Args, local: &Local) -> Result<String, Failure> {
    let root = local.repo.root();
    if args.model.is_none() && root.join(CONFIG_FILE).exists() {
        let config = working_files::read(&root, CONFIG_FILE).and_then(|bytes| Config::parse(&bytes));
        for judge in config.map_err(Failure::usage)?.judges {
            if let JudgeKind::Model(model) = judge.kind {
                return Ok(model);
            }
        }
    }
    args.model.clone().ok_or_else(|| {
        Failure::usage(format!("name a model with --model NAME, or as a judge in {CONFIG_FILE}"))
    })
}

/// The folders and the top-level files, those nearest the root first.
fn outline(local: &Local) -> Result<Vec<String>, Failure> {
    let files = local.repo.files()?;
    let folders: BTreeSet<&str> = files.iter().flat_map(|file| folders_of(file)).collect();
    let top_level = files.iter().filter(|file| !file.contains('/')).map(ToString::to_string);
    let mut paths = Vec::from_iter(folders.into_iter().map(|folder| format!("{folder}/")).chain(top_level));
    paths.sort_by_key(|path| path.trim_end_matches('/').matches('/').count());
    Ok(paths)
}

fn replay(local: &Local, last: u16, policies: [&str; 2]) -> Result<Vec<Replayed>, Failure> {
    // A new repository has no history.
    let Ok(tip) = local.base().and_then(|base| local.repo.resolve(&base)) else { return Ok(Vec::new()) };
    let replay = |(head, parent)| {
        let mut request = local.request(head, &format!("{parent}"), &format!("{parent}"), &[])?;
        request.context.author = Some(Account::named(&local.repo.author_login(head).unwrap_or_default()));
        let title = local.repo.subject(head).unwrap_or_default();
        Ok(Replayed::of_landed(&local.repo.source(), &request, &title, policies.map(str::as_bytes)))
    };
    local.repo.last_commits(tip, last.into())?.into_iter().map(replay).collect()
}

/// With the byte order mark and the line ends of `saved`.
fn saved_like(saved: &str, text: &str) -> String {
    let mark = if saved.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    format!("{mark}{}", text.replace('\n', if saved.contains("\r\n") { "\r\n" } else { "\n" }))
}

fn render(proposal: &Proposal, diff: &str, history: &[Replayed], is_written: bool) -> String {
    let (mut parts, heading) = (Vec::new(), |text: &str| style(text.to_owned()).bold());
    if !proposal.effects.is_empty() {
        let effects = proposal.effects.iter().map(|effect| {
            let mark =
                if effect.loosens { style("LOOSENS ").red().bold().to_string() } else { String::new() };
            format!("\n  {mark}{}: {}", one_line(&effect.key), one_line(&effect.text))
        });
        parts.push(plain_text(diff).trim_end().to_owned());
        parts.push(format!("{}{}", heading("What it does"), effects.collect::<String>()));
    }
    if !history.is_empty() {
        let title = format!("On the last {}, with no oracle run", count(history.len(), "change"));
        parts.push(format!("{}\n{}", heading(&title), replay::render(history)));
    }
    for it in &proposal.unexpressed {
        parts.push(format!(
            "{} “{}”\n  {}\n  A judge can advise on it. For that, add this line to .mergegate/rubrics/default.md:\n  - {}",
            heading("No rule can say"),
            it.sentence,
            it.why,
            it.rubric
        ));
    }
    parts.push(match (is_written, proposal.effects.iter().filter(|effect| effect.loosens).count()) {
        _ if proposal.effects.is_empty() => "The policy stays as it is.".into(),
        (true, 0) => format!("Wrote {POLICY_FILE}. A model drafted it: read it, then commit it."),
        (true, loose) => format!(
            "Wrote {POLICY_FILE}, with {} that can loosen it. Read it before you commit it.",
            count(loose, "change")
        ),
        (false, _) => "Nothing was written. Add --write, or give this diff to `git apply`.".into(),
    });
    parts.join("\n\n")
}
