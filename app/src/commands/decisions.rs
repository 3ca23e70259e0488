//! `mergegate approve`, `waive`, `stop` and `resume`: people's decisions, through the admin API.

use std::path::Path;

use mergegate_core::json::{items, text};
use mergegate_core::plain_text;
use mergegate_core::words::short;
use reqwest::Method;
use serde_json::{Value, json};

use crate::admin::AdminArgs;
use crate::exit::Failure;
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Signature {
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    why: String,
    /// Your GitHub login, for the record
    #[arg(long, env = "MERGEGATE_BY", value_name = "LOGIN")]
    by: Option<String>,
    #[command(flatten)]
    gate: AdminArgs,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The full id of the commit
    #[arg(value_name = "SHA")]
    head: String,
    #[command(flatten)]
    signature: Signature,
}

#[derive(clap::Args)]
pub struct WaiveArgs {
    /// The id of the oracle
    oracle: String,
    #[command(flatten)]
    commit: ApproveArgs,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// Every repository of this gate
    #[arg(long, conflicts_with = "repository")]
    all: bool,
    #[command(flatten)]
    signature: Signature,
}

impl Signature {
    async fn send(&self, route: &str, mut order: Value) -> Result<Value, Failure> {
        if order["all"] != true {
            order["repository"] = self.gate.repository(Path::new("."))?.into();
        }
        // An emergency should not fail for want of a name.
        order["by"] =
            self.by.clone().or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| "admin".into()).into();
        order["why"] = self.why.as_str().into();
        self.gate.call(Method::POST, route, |request| request.json(&order)).await
    }
}

pub async fn approve(args: &ApproveArgs) -> Result<(), Failure> {
    let answer = args.signature.send("approve", json!({ "head": args.head })).await?;
    show(format_args!("Approved {}. You have accepted that:", short(&args.head)));
    for item in items(&answer["accepted"]) {
        show(plain_text(format!("  #{} {}", item["pull"], text(&item["what"]))));
    }
    Ok(())
}

pub async fn waive(WaiveArgs { oracle, commit }: &WaiveArgs) -> Result<(), Failure> {
    commit.signature.send("waive", json!({ "head": commit.head, "oracle": oracle })).await?;
    show(format_args!("Waived `{oracle}` on {} alone.", short(&commit.head)));
    Ok(())
}

pub async fn stop(args: &StopArgs) -> Result<(), Failure> {
    args.signature.send("stop", json!({ "all": args.all })).await?;
    show("Stopped. Every open pull request's check turns to hold, until `mergegate resume`.");
    Ok(())
}

pub async fn resume(args: &StopArgs) -> Result<(), Failure> {
    let answer = args.signature.send("resume", json!({ "all": args.all })).await?;
    show(match answer["stopped"] == true {
        true => "Resumed, but all repositories are stopped too; lift that with `mergegate resume --all`.",
        false => "Resumed. Open pull requests are judged again.",
    });
    Ok(())
}
