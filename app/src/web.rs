//! The web pages.

use std::process::ExitCode;

use axum::Router;
use mergegate_gate::Desk;
use mergegate_oracles::Secrets;

use crate::advice::Advice;
use crate::exit::Failure;
use crate::telemetry::Telemetry;

#[derive(clap::Args)]
#[group(skip)]
pub struct Settings {}

impl Settings {
    /// Values that no log may show.
    pub fn add_secrets(&self, _secrets: &mut Secrets) {}
}

#[derive(clap::Args)]
pub struct UiArgs {}

pub struct Wiring<'a> {
    pub desk: Desk,
    pub advice: &'a Advice,
    pub telemetry: &'a Telemetry,
    pub admin_token: Option<String>,
    pub github_api_url: String,
    /// With no trailing slash.
    pub public_url: Option<String>,
}

pub fn routes(_settings: Settings, _wiring: Wiring<'_>) -> Result<Router, Failure> {
    Ok(Router::new())
}

pub async fn ui(_args: UiArgs) -> Result<ExitCode, Failure> {
    Err(Failure::usage("there are no pages"))
}
