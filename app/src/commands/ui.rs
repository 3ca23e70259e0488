//! `mergegate ui`: the pages for one local repository, and a receiver for agents' traces, on loopback.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use mergegate_core::one_line;
use mergegate_gate::github::RepoRef;
use mergegate_gate::{Brief, RunFilter, TaskStatus, is_found};
use mergegate_oracles::{SavedRun, log_names, read_artifacts, read_log, read_run};
use mergegate_spans::{Senders, receiver_route};
use mergegate_web::{Dated, Kept, Refusal, Repo, Source, local_site};
use tokio::net::TcpListener;

use crate::exit::{self, Failure};
use crate::local::{self, Local, LocalArgs};
use crate::settings::BadValue;
use crate::telemetry::Telemetry;
use crate::terminal::show;

#[derive(clap::Args)]
pub struct Args {
    /// The loopback address to listen on. The default is where OpenTelemetry's exporters send by themselves
    #[arg(long, env = "MERGEGATE_UI_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:4318", value_parser = loopback)]
    listen: SocketAddr,
    #[command(flatten)]
    local: LocalArgs,
}

fn loopback(text: &str) -> Result<SocketAddr, BadValue> {
    let address = text.replacen("localhost:", "127.0.0.1:", 1).parse::<SocketAddr>().ok();
    let why = "since these pages have no TLS and take spans from anyone";
    let expected = || BadValue::expected(format!("a loopback address such as 127.0.0.1:4318, {why}"));
    address.filter(|address| address.ip().is_loopback()).ok_or_else(expected)
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let local = Local::open(&args.local)?;
    let telemetry = Telemetry::for_local(&local.data_dir);
    let Args { listen, .. } = args;
    let listener = TcpListener::bind(listen).await.map_err(|error| {
        Failure::usage(format!("cannot listen on {listen}: {error}; choose another address with --listen"))
    })?;
    let url = format!("http://{}", listener.local_addr().map_err(Failure::error)?);
    let source = LocalSource { args: args.local, name: local.name(), runs_dir: local.runs_dir() };
    let (pages, token) = local_site(source, telemetry.store.clone());
    show(format_args!(
        "The local runs of {} are at {url}/{token}/runs\n\nTo see an agent's traces there, start it with:\n\n  \
         export OTEL_EXPORTER_OTLP_ENDPOINT={url}\n  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf\n\n\
         Ctrl-C stops this.",
        one_line(&local.name())
    ));

    let receiver = receiver_route(telemetry.store.clone(), Senders::Loopback);
    tokio::select! {
        served = axum::serve(listener, pages.merge(receiver)) => served.map_err(Failure::error)?,
        () = exit::interrupted() => {}
    }
    Ok(())
}

struct LocalSource {
    args: LocalArgs,
    name: String,
    runs_dir: PathBuf,
}

fn select(local: &Local, filter: &RunFilter) -> Vec<SavedRun> {
    // A trace can lead to a run of any repository on this machine.
    if let Some(id) = &filter.id {
        return Vec::from_iter(read_run(&local.runs_dir(), id));
    }
    let runs = local.runs();
    let newer =
        runs.iter().position(|run| filter.before.as_ref() == Some(&run.id)).map_or(0, |last| last + 1);
    let mut seen = BTreeSet::new();
    let fits = |(index, SavedRun { about, record, .. }): &(usize, SavedRun)| {
        let is_latest = seen.insert(record.head);
        let tasks = Vec::from_iter(record.tasks.iter().map(|task| task.id.clone()));
        *index >= newer
            && filter.verdict.is_none_or(|verdict| verdict == record.verdict && is_latest)
            && filter.task.as_ref().is_none_or(|task| tasks.contains(task))
            && filter.text.as_ref().is_none_or(|text| is_found(text, about, &record.head, &tasks))
    };
    runs.into_iter().enumerate().filter(fits).map(|(_, run)| run).take(filter.limit as usize).collect()
}

#[async_trait]
impl Source for LocalSource {
    async fn repositories(&self) -> Result<Vec<Repo>, Refusal> {
        Ok(vec![Repo { at: RepoRef { installation: 0, id: 0, full_name: self.name.clone() }, private: true }])
    }

    async fn runs(&self, filter: RunFilter) -> Result<Vec<SavedRun>, Refusal> {
        self.args.with_local(move |local| Ok(select(local, &filter))).await.map_err(Refusal::conflict)
    }

    async fn log_names(&self, run: &str) -> Vec<String> {
        log_names(&self.runs_dir, run)
    }

    async fn log(&self, run: &str, name: &str) -> Option<String> {
        read_log(&self.runs_dir, run, name)
    }

    async fn artifacts(&self, run: &str, name: &str) -> Option<Vec<u8>> {
        read_artifacts(&self.runs_dir, run, name)
    }

    async fn tasks(&self, _: &RepoRef, _: Duration) -> Kept<Vec<TaskStatus>> {
        Dated::now(self.args.with_local(local::tasks).await.map(Arc::new).map_err(Refusal::conflict))
    }

    async fn brief(&self, _: &RepoRef, days: u16, _: Duration) -> Kept<Brief> {
        let brief = self.args.with_local(move |local| local::brief(local, days)).await;
        Dated::now(brief.map(Arc::new).map_err(Refusal::conflict))
    }
}
