//! `mergegate doctor`: reads how the gate, its App and its repositories are set up, and changes nothing.

mod app;
mod boundary;
mod findings;
mod machine;
mod policy;
mod protection;
mod repository;
mod webhook;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use mergegate_gate::github::{AppClient, AppSettings, Inspection, is_full_name};

use self::findings::{Finding, Findings};
use crate::exit::Failure;
use crate::settings::{BadValue, RunSettings, http_url};
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// Repositories whose protection to check too
    #[arg(value_name = "OWNER/NAME", value_parser = repository_name)]
    repositories: Vec<String>,
    /// A branch to check besides the default one and those in the policy's `branches`
    #[arg(long, value_name = "NAME")]
    branch: Vec<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// A repository admin's own token, to read bypass lists and classic protection. It is not stored
    #[arg(long, env = "MERGEGATE_GITHUB_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    github_token: Option<String>,
    #[command(flatten)]
    app: AppArgs,
    #[command(flatten)]
    settings: RunSettings,
}

/// Those of `serve`, but optional: one that is missing is a finding.
#[derive(clap::Args)]
#[command(next_help_heading = "The App")]
struct AppArgs {
    /// The GitHub App's id
    #[arg(long, env = "MERGEGATE_APP_ID", value_name = "ID")]
    app_id: Option<u64>,
    /// The App's private key
    #[arg(long, env = "MERGEGATE_PRIVATE_KEY_FILE", value_name = "FILE")]
    private_key_file: Option<PathBuf>,
    /// The secret that webhooks are signed with
    #[arg(long, env = "MERGEGATE_WEBHOOK_SECRET", value_name = "SECRET", hide_env_values = true)]
    webhook_secret: Option<String>,
    /// GitHub's API
    #[arg(long, env = "MERGEGATE_GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com", value_parser = http_url)]
    github_api_url: String,
    /// Where the App's webhook should lead
    #[arg(long, env = "MERGEGATE_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    public_url: Option<String>,
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<ExitCode, Failure> {
    if args.repositories.is_empty() && !args.branch.is_empty() {
        return Err(Failure::usage("--branch needs a repository: mergegate doctor OWNER/NAME --branch NAME"));
    }
    let mut findings = Findings::default();
    let secret_files: Vec<PathBuf> =
        config_file.into_iter().chain(args.app.private_key_file.clone()).collect();
    findings.add("this machine", machine::inspect(&args.settings, &secret_files)?);

    match sign_in(&args).await {
        Ok((github, app)) => {
            findings.add("the App", app::inspect(&github, &app).await);
            let has_secret = args.app.webhook_secret.as_ref().is_some_and(|secret| !secret.is_empty());
            findings
                .add("the App", webhook::inspect(&github, args.app.public_url.as_deref(), has_secret).await);
            for name in &args.repositories {
                repository::inspect(&github, name, &args.branch, &mut findings).await;
            }
        }
        Err(key) => {
            let unread = |id| (id, Finding::unread("GitHub could not be asked", "Put `key` right first."));
            findings.add("the App", [("key", key)]);
            let others = ["permissions", "events", "installations", "webhook", "deliveries"];
            findings.add("the App", others.map(unread));
            args.repositories.iter().for_each(|name| findings.add(name, [unread("installed")]));
        }
    }
    show(if args.json { findings.to_json().to_string() } else { findings.to_string() });
    Ok(findings.exit_code())
}

/// The client, and the App as GitHub has it.
async fn sign_in(args: &Args) -> Result<(Inspection, serde_json::Value), Finding> {
    let (Some(app_id), Some(key_file)) = (args.app.app_id, &args.app.private_key_file) else {
        return Err(Finding::problem(
            "`app_id` and `private_key_file` are not both set",
            "Create an App with `mergegate setup`, and pass the file that it writes as --config.",
        ));
    };
    // Not its name: people put the key itself in that setting.
    let private_key_pem = fs::read_to_string(key_file).map_err(|error| {
        let fix =
            "Set `private_key_file` to the path of the App's .pem file, and run doctor as the gate's user.";
        Finding::problem(format!("the key file cannot be read: {error}"), fix)
    })?;
    let settings = AppSettings { api_url: args.app.github_api_url.clone(), app_id, private_key_pem };
    let client = AppClient::new(&settings).map_err(|why| {
        Finding::problem(why, "Generate a private key in the App's settings, and store the file as it is.")
    })?;
    let token = args.github_token.as_deref().map(str::trim).filter(|token| !token.is_empty());
    let github = Inspection::new(client, token.map(str::to_owned));
    let app = github.app().await.map_err(|error| app::refused(app_id, &error))?;
    Ok((github, app))
}

fn repository_name(text: &str) -> Result<String, BadValue> {
    let is_name = is_full_name(text);
    is_name.then(|| text.to_owned()).ok_or_else(|| BadValue::expected("OWNER/NAME, such as acme/widget"))
}
