//! Sends the gate's own spans where the standard `OTEL_*` variables say.

use axum::http::Uri;
use opentelemetry::KeyValue;
use opentelemetry_otlp::{ExporterBuildError, Protocol, RetryPolicy, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkError;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use opentelemetry_sdk::trace::{SpanData, SpanExporter};

pub(super) struct Export {
    /// Only the host and port, since the rest of a URL may hold a secret.
    pub host: String,
    protocol: Protocol,
    retries: RetryPolicy,
    resource: Resource,
    exporter: Option<opentelemetry_otlp::SpanExporter>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ExportError {
    #[error("OTEL_TRACES_EXPORTER is `{0}`, and mergegate has only `otlp`")]
    Exporter(String),
    #[error("{0} must be a URL that starts with https:// or http://")]
    Endpoint(String),
    #[error(
        "{name} is `{value}`, and mergegate speaks only http/protobuf and http/json, usually on port 4318"
    )]
    Protocol { name: String, value: String },
    #[error(transparent)]
    Client(#[from] ExporterBuildError),
    #[error("{host}: {why}")]
    Send { host: String, why: String },
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The name and value of the setting for traces, or else of the general one.
fn otlp_setting(setting: &str) -> Option<(String, String)> {
    let names = [format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"), format!("OTEL_EXPORTER_OTLP_{setting}")];
    names.into_iter().find_map(|name| variable(&name).map(|value| (name, value)))
}

pub(super) fn resource() -> Resource {
    Resource::builder_empty()
        .with_service_name("mergegate")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detectors(&[Box::new(TelemetryResourceDetector), Box::new(EnvResourceDetector::new())])
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}

impl Export {
    /// There is no default endpoint.
    pub fn from_environment(resource: Resource, retries: RetryPolicy) -> Result<Option<Self>, ExportError> {
        let exporters = variable("OTEL_TRACES_EXPORTER").unwrap_or_else(|| "otlp".into()).to_lowercase();
        let Some((name, endpoint)) = otlp_setting("ENDPOINT").filter(|_| exporters != "none") else {
            return Ok(None);
        };
        if !exporters.split(',').any(|exporter| exporter.trim() == "otlp") {
            return Err(ExportError::Exporter(exporters));
        }
        let url =
            endpoint.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let host = url.as_ref().and_then(|url| url.authority()?.as_str().rsplit('@').next());
        let host = host.ok_or(ExportError::Endpoint(name))?;
        let protocol = match otlp_setting("PROTOCOL") {
            None => Protocol::HttpBinary,
            Some((_, value)) if value.eq_ignore_ascii_case("http/protobuf") => Protocol::HttpBinary,
            Some((_, value)) if value.eq_ignore_ascii_case("http/json") => Protocol::HttpJson,
            Some((name, value)) => return Err(ExportError::Protocol { name, value }),
        };
        Ok(Some(Self { host: host.into(), protocol, retries, resource, exporter: None }))
    }

    /// The first call builds the client, which reads certificates and so is kept off a command's path.
    pub fn send(&mut self, batch: Vec<SpanData>) -> Result<(), ExportError> {
        let exporter = match &mut self.exporter {
            Some(exporter) => exporter,
            unbuilt => {
                let builder = opentelemetry_otlp::SpanExporter::builder().with_http();
                let built =
                    builder.with_protocol(self.protocol).with_retry_policy(self.retries.clone()).build();
                let exporter = unbuilt.insert(built?);
                exporter.set_resource(&self.resource);
                exporter
            }
        };
        if batch.is_empty() {
            return Ok(());
        }
        futures::executor::block_on(exporter.export(batch)).map_err(|error| {
            let why = if let OTelSdkError::InternalFailure(why) = error { why } else { error.to_string() };
            ExportError::Send { host: self.host.clone(), why }
        })
    }
}
