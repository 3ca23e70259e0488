//! `mergegate setup`: registers the App through GitHub's manifest flow, and stores what GitHub hands out.

mod browser;
mod files;
mod registration;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use mergegate_core::plain_text;
use mergegate_core::shell::quote_if_needed;
use mergegate_web::web_url_of;
use url::Url;

use self::browser::Browser;
use self::files::{Paths, Reserved};
use self::registration::{Api, Registered};
use crate::exit::{self, Failure};
use crate::manifest::{self, Manifest};
use crate::settings::{BadValue, http_url};
use crate::terminal::{show, tell, warn};

/// GitHub's code lives no longer.
const PATIENCE: Duration = Duration::from_secs(60 * 60);
const MAX_NAME_CHARACTERS: usize = 34;

#[derive(clap::Args)]
pub struct Args {
    /// The address that GitHub and people will reach the gate at
    #[arg(long, env = "MERGEGATE_PUBLIC_URL", value_name = "URL", value_parser = base_url)]
    public_url: String,
    /// The organization that owns the App and the repositories [default: your own account]
    #[arg(long, value_name = "LOGIN", value_parser = login)]
    org: Option<String>,
    /// The App's name, which no other App may have. GitHub's page lets you change it
    #[arg(long, value_parser = app_name)]
    name: Option<String>,
    /// Also ask for `administration: read`, so that doctor and the judges can read classic branch protection
    #[arg(long)]
    read_protection: bool,
    /// GitHub's API. On Enterprise Server it is https://HOST/api/v3
    #[arg(long, env = "MERGEGATE_GITHUB_API_URL", value_name = "URL", default_value = "https://api.github.com", value_parser = base_url)]
    github_api_url: String,
    /// Print a link that works in a browser on another machine
    #[arg(long)]
    headless: bool,
    /// The port of the page on 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

pub async fn run(args: Args, config_file: Option<PathBuf>) -> Result<ExitCode, Failure> {
    let paths = Paths::beside(config_file)?;
    // Whatever can go wrong here is found before anyone has an App to delete again.
    drop(paths.reserve()?);
    let api = Api::reach(&args.github_api_url).await?;
    if let Some(doubt) = doubt_about(&args.public_url).filter(|_| !is_loopback(&args.github_api_url)) {
        warn(doubt);
    }

    let mut browser = Browser::listen(args.port.unwrap_or(0)).await?;
    let manifest = Manifest {
        name: args.name.clone().unwrap_or_else(|| default_name(&args)),
        public_url: &args.public_url,
        redirect_url: browser.redirect_url(),
        reads_protection: args.read_protection,
    };
    let owner = args.org.as_ref().map(|org| format!("/organizations/{org}")).unwrap_or_default();
    let form_url = format!("{}{owner}/settings/apps/new", web_url_of(&args.github_api_url));
    tell(browser.offer(&form_url, &manifest, args.headless));

    let app = tokio::select! {
        app = register(&mut browser, &api, &paths, &args) => app?,
        () = tokio::time::sleep(PATIENCE) => return Err(Failure::error("no App was created within an hour")),
        () = exit::interrupted() => return Ok(ExitCode::from(exit::INTERRUPTED)),
    };
    browser.close().await;
    show(plain_text(next_steps(&app, &paths, &args.public_url)));
    Ok(ExitCode::SUCCESS)
}

/// Takes codes until one works. A mistyped one, or a fault that can be put right, costs only another try.
async fn register(
    browser: &mut Browser,
    api: &Api,
    paths: &Paths,
    args: &Args,
) -> Result<Registered, Failure> {
    loop {
        let offer = browser.next_code().await;
        match convert(&offer.code, api, paths).await {
            Ok((app, files)) => {
                let stored = files.store(&app, &args.public_url, &args.github_api_url);
                let _ =
                    offer.outcome.send(stored.as_ref().map(|()| app.install_url()).map_err(Failure::clone));
                return stored.map(|()| app);
            }
            Err(failure) => {
                warn(format_args!("{failure}\nStill waiting: reload the page, or paste its address again."));
                let _ = offer.outcome.send(Err(failure));
            }
        }
    }
}

/// The code works once, so it is spent only when the files are there to take the answer.
async fn convert(code: &str, api: &Api, paths: &Paths) -> Result<(Registered, Reserved), Failure> {
    let files = paths.reserve()?;
    Ok((api.convert(code).await?, files))
}

fn next_steps(app: &Registered, paths: &Paths, public_url: &str) -> String {
    let config = quote_if_needed(&paths.config.to_string_lossy());
    format!(
        "\
Created the App `{name}` (id {id}). Its secrets are in these files, which only you can read:
  {config_file}
  {key_file}

1. Start the gate, and have {public_url} lead to it:
     mergegate serve --config {config}
2. Install the App on your repository:
     {install_url}
3. Open a pull request with the policy that `mergegate init` writes, approve it, and merge it:
     mergegate approve SHA --why 'First policy' --config {config}
4. Import this ruleset in the repository's Settings, under Rules. It requires the check, from this App alone,
   on a branch that is up to date. It is also in {ruleset_file}

{ruleset:#}

5. Check it all:
     mergegate doctor OWNER/NAME --config {config}",
        name = app.name,
        id = app.id,
        config_file = paths.config.display(),
        key_file = paths.key.display(),
        ruleset_file = paths.ruleset.display(),
        install_url = app.install_url(),
        ruleset = manifest::ruleset(app.id),
    )
}

/// App names are unique on all of GitHub, so plain `mergegate` would be refused.
fn default_name(args: &Args) -> String {
    let host = || Url::parse(&args.public_url).ok()?.host_str().map(str::to_owned);
    let name = format!("mergegate {}", args.org.clone().or_else(host).unwrap_or_default());
    name.chars().take(MAX_NAME_CHARACTERS).collect()
}

fn doubt_about(public_url: &str) -> Option<&'static str> {
    if is_loopback(public_url) {
        Some("GitHub cannot send webhooks to this machine's loopback; only the sweep will find pull requests")
    } else {
        public_url.starts_with("http:").then_some("without https, webhooks and sign-ins travel in the clear")
    }
}

fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(mergegate_spans::is_loopback))
}

/// A URL that paths can be added to.
fn base_url(text: &str) -> Result<String, BadValue> {
    let url = http_url(text)?;
    if url.contains(['?', '#', '@']) {
        return Err(BadValue::expected("a URL with no user, query or fragment"));
    }
    let url = url.trim_end_matches('/');
    if url.ends_with("/webhook") {
        return Err(BadValue::expected("the gate's own address; leave out /webhook, which is added for you"));
    }
    Ok(url.to_owned())
}

fn login(text: &str) -> Result<String, BadValue> {
    let is_login = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_login.then(|| text.to_owned()).ok_or_else(|| BadValue::expected("the name in the organization's URL"))
}

fn app_name(text: &str) -> Result<String, BadValue> {
    let fits = (1..=MAX_NAME_CHARACTERS).contains(&text.trim().chars().count());
    fits.then(|| text.trim().to_owned())
        .ok_or_else(|| BadValue::expected(format!("1 to {MAX_NAME_CHARACTERS} characters")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_github_cannot_use_safely_is_doubted() {
        assert_eq!(doubt_about("https://gate.example.com"), None);
        assert!(doubt_about("http://gate.example.com").unwrap().contains("in the clear"));
        for local in ["https://localhost", "http://127.0.0.1:8080", "http://[::1]"] {
            assert!(doubt_about(local).unwrap().contains("loopback"));
        }
    }
}
