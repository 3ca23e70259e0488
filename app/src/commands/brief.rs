//! `mergegate brief`: what needs a person, what was verified, and what is only claimed.

use console::style;
use mergegate_core::words::count;
use mergegate_core::{one_line, plain_text};
use mergegate_gate::{Brief, Day, LONGEST_BRIEF_DAYS, Topic};
use reqwest::Method;

use crate::admin::AdminArgs;
use crate::exit::Failure;
use crate::local::{self, Local, LocalArgs};
use crate::terminal::{show, tell};

#[derive(clap::Args)]
pub struct Args {
    /// How many days it covers, today among them
    #[arg(long, value_name = "N", default_value = "7", value_parser = clap::value_parser!(u16).range(1..=LONGEST_BRIEF_DAYS.into()))]
    days: u16,
    /// Cover this machine's runs of `mergegate check`, and not the gate's [default: where no gate is named]
    #[arg(long = "local", conflicts_with = "repository")]
    of_local_runs: bool,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    local: LocalArgs,
    #[command(flatten)]
    admin: AdminArgs,
}

pub async fn run(args: &Args) -> Result<(), Failure> {
    let brief = if args.of_local_runs || !args.admin.is_given() {
        tell("This covers local runs. For the gate's, set MERGEGATE_ADMIN_TOKEN and leave out --local.");
        local::brief(&Local::open(&args.local)?, args.days)?
    } else {
        let query =
            [("repository", args.admin.repository(&args.local.repo)?), ("days", args.days.to_string())];
        let answer = args.admin.call(Method::GET, "brief", |request| request.query(&query)).await?;
        serde_json::from_value(answer).map_err(Failure::error)?
    };
    show(if args.json { serde_json::to_string(&brief).map_err(Failure::error)? } else { render(&brief) });
    Ok(())
}

fn render(brief: &Brief) -> String {
    let total = |of: fn(&Day) -> u32| brief.trend.iter().map(of).sum::<u32>() as usize;
    let mut text = format!(
        "{}, in the last {}: of {}, {} pass, {} fail, {} hold, {} error; {}\n",
        style(one_line(&brief.repository)).bold(),
        count(brief.trend.len(), "day"),
        count(total(|day| day.pass + day.fail + day.hold + day.error), "commit"),
        total(|day| day.pass),
        total(|day| day.fail),
        total(|day| day.hold),
        total(|day| day.error),
        count(total(|day| day.merges + day.bypasses), "merge"),
    );
    for (topic, heading) in Topic::ALL {
        let lines: Vec<_> = brief.lines.iter().filter(|line| line.topic == topic).collect();
        if !lines.is_empty() {
            text += &format!(
                "\n{} ({})\n",
                style(heading).bold(),
                brief.counts.get(&topic).unwrap_or(&lines.len())
            );
        }
        for line in lines {
            let pull = line.pull.map(|number| format!("#{number} ")).unwrap_or_default();
            let rule = style(format!("[{}]", one_line(&line.rule))).dim();
            text += &format!("  {pull}{}  {rule}\n", one_line(&line.text));
        }
    }
    if brief.lines.is_empty() {
        text += "\nNothing needs a person, and no task was claimed.\n";
    }
    for proposal in &brief.proposals {
        let heading = style(format!("A proposal for {}, not applied", one_line(&proposal.rule))).bold();
        text += &format!("\n{heading}\n{}\n\n{}", one_line(&proposal.why), plain_text(&proposal.diff));
    }
    text.trim_end().to_owned()
}
