//! `mergegate ui`: the pages for one local repository, and a receiver for agents' traces, on loopback.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::HOST;
use axum::http::uri::PathAndQuery;
use axum::http::{StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, RunFilter, TaskStatus, is_same_token};
use mergegate_oracles::{SavedRun, log_names, read_log, read_run};
use mergegate_spans::is_loopback;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use super::access::{Address, new_secret};
use super::cache::Dated;
use super::layout::Refusal;
use super::runs::matches_text;
use super::source::{Kept, Repo, Source};
use super::{Site, pages};
use crate::exit::{self, Failure};
use crate::local::{Local, LocalArgs};
use crate::task::board;
use crate::telemetry::Telemetry;
use crate::terminal::{one_line, show};

#[derive(clap::Args)]
pub struct UiArgs {
    /// The loopback address to listen on. The default is where OpenTelemetry's exporters send by themselves
    #[arg(long, env = "MERGEGATE_UI_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:4318", value_parser = loopback)]
    listen: SocketAddr,
    #[command(flatten)]
    local: LocalArgs,
}

fn loopback(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>().ok();
    (address.filter(|address| address.ip().is_loopback()))
        .ok_or("expected a loopback address such as 127.0.0.1:4318, since these pages have no TLS and take spans from anyone")
}

pub async fn ui(args: UiArgs) -> Result<ExitCode, Failure> {
    let local = Local::open(&args.local)?;
    let telemetry = Telemetry::for_local(&local.data_dir);
    let listener = TcpListener::bind(args.listen).await.map_err(|error| {
        Failure::usage(format!(
            "cannot listen on {}: {error}; choose another address with --listen",
            args.listen
        ))
    })?;
    let url = format!("http://{}", listener.local_addr().map_err(Failure::error)?);
    // In the path, since a browser would send a cookie to every port of this machine, whoever listens there.
    let token = new_secret();
    show(format_args!(
        "The local runs of {} are at {url}/{token}/runs\n\nTo see an agent's traces there, start it with:\n\n  \
         export OTEL_EXPORTER_OTLP_ENDPOINT={url}\n  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n\n\
         Ctrl-C stops this.",
        one_line(&local.name())
    ));

    let source = Box::new(LocalSource { args: args.local, name: local.name(), runs_dir: local.runs_dir() });
    let address = Address::of(Some(&format!("{url}/{token}"))).map_err(Failure::error)?;
    let routes = Router::new()
        .fallback_service(pages(Site { source, spans: telemetry.store(), address, door: None }))
        .layer(from_fn_with_state(Arc::from(token), admit))
        .merge(telemetry.local_receiver());
    tokio::select! {
        served = axum::serve(listener, routes) => served.map_err(Failure::error)?,
        () = exit::interrupted() => {}
    }
    Ok(ExitCode::SUCCESS)
}

/// Takes the token off the front of the path.
async fn admit(State(token): State<Arc<str>>, mut request: Request, next: Next) -> Response {
    // Any web site can point a name of its own at 127.0.0.1.
    if !request.headers().get(HOST).and_then(|host| host.to_str().ok()).is_some_and(is_loopback) {
        return (StatusCode::FORBIDDEN, "open these pages as localhost or 127.0.0.1\n").into_response();
    }
    let path = request.uri().path_and_query().map_or("", PathAndQuery::as_str).trim_start_matches('/');
    let (offered, page) = path.split_once('/').unwrap_or((path, ""));
    let Some(page) = format!("/{page}").parse::<Uri>().ok().filter(|_| is_same_token(&token, offered)) else {
        let why = "open the address that `mergegate ui` printed; it changes with each start\n";
        return (StatusCode::FORBIDDEN, why).into_response();
    };
    *request.uri_mut() = page;
    next.run(request).await
}

struct LocalSource {
    args: LocalArgs,
    name: String,
    runs_dir: PathBuf,
}

impl LocalSource {
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Local) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Refusal> {
        let args = self.args.clone();
        let found =
            spawn_blocking(move || read(&Local::open(&args)?)).await.map_err(Failure::error).flatten();
        found.map_err(Refusal::conflict)
    }
}

fn select(local: &Local, filter: &RunFilter) -> Vec<SavedRun> {
    // A trace can lead to a run of any repository on this machine.
    if let Some(id) = &filter.id {
        return Vec::from_iter(read_run(&local.runs_dir(), id));
    }
    let runs = local.runs();
    let newer =
        runs.iter().position(|run| filter.before.as_ref() == Some(&run.id)).map_or(0, |last| last + 1);
    let fits = |run: &SavedRun| {
        filter.verdict.is_none_or(|verdict| verdict == run.record.verdict)
            && filter.pull.is_none()
            && filter
                .text
                .as_ref()
                .is_none_or(|text| matches_text(text, &run.about, &run.record.head, &run.record.tasks))
    };
    runs.into_iter().skip(newer).filter(fits).take(filter.limit as usize).collect()
}

#[async_trait]
impl Source for LocalSource {
    async fn repositories(&self) -> Result<Vec<Repo>, Refusal> {
        Ok(vec![Repo { at: RepoRef { installation: 0, id: 0, full_name: self.name.clone() }, private: true }])
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>, Refusal> {
        self.read(move |local| Ok(select(local, &filter))).await
    }

    async fn log_names(&self, run: &str) -> Vec<String> {
        log_names(&self.runs_dir, run)
    }

    async fn log(&self, run: &str, name: &str) -> Option<String> {
        read_log(&self.runs_dir, run, name)
    }

    async fn tasks(&self, _: &RepoRef, _: Duration) -> Kept<Vec<TaskStatus>> {
        Dated::now(self.read(board::read).await.map(Arc::new))
    }

    async fn brief(&self, _: &RepoRef, days: u16, _: Duration) -> Kept<Brief> {
        Dated::now(self.read(move |local| crate::brief::of_local_runs(local, days)).await.map(Arc::new))
    }
}
