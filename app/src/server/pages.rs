//! The operator's settings for the pages.

use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use mergegate_sandbox::Secrets;
use mergegate_web::{GitHubApp, Options, Right};

use crate::exit::Failure;
use crate::settings::duration;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Pages")]
pub struct Settings {
    /// The App's client id, for signing in with GitHub
    #[arg(long, env = "MERGEGATE_CLIENT_ID", value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    client_id: Option<String>,
    /// A client secret of the App
    #[arg(long, env = "MERGEGATE_CLIENT_SECRET", value_name = "SECRET", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    client_secret: Option<String>,
    /// The access to a repository that seeing its traces needs. With `read`, a public repository's are public
    #[arg(long, env = "MERGEGATE_TRACE_ACCESS", value_name = "ACCESS", default_value = "write", value_parser = right())]
    trace_access: Right,
    /// How long GitHub's word on a person's access is believed
    #[arg(long, env = "MERGEGATE_RECHECK_ACCESS", value_name = "DURATION", default_value = "60s", value_parser = duration)]
    recheck_access: Duration,
}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, secrets: &mut Secrets) {
        self.client_secret.iter().for_each(|secret| secrets.add(secret));
    }

    pub fn options(
        self,
        api_url: String,
        public_url: Option<String>,
        admin_token: Option<String>,
    ) -> Result<Options, Failure> {
        let Self { client_id, client_secret, trace_access, recheck_access } = self;
        if client_id.is_some() != client_secret.is_some() {
            return Err(Failure::usage(
                "set both MERGEGATE_CLIENT_ID and MERGEGATE_CLIENT_SECRET, or neither",
            ));
        }
        let app = client_id.zip(client_secret);
        let app = app.map(|(client_id, client_secret)| GitHubApp { api_url, client_id, client_secret });
        Ok(Options { public_url, admin_token, app, trace_access, recheck_access })
    }
}

fn right() -> impl TypedValueParser<Value = Right> {
    PossibleValuesParser::new(["read", "write"])
        .map(|word| if word == "read" { Right::Read } else { Right::Write })
}
