//! OTLP/HTTP's two encodings: requests in, replies out.

mod json;
mod parts;
#[cfg(test)]
mod tests;

use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use prost::Message;
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Protobuf,
    Json,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("the request holds more than 500,000 spans, attributes and other parts; send smaller batches")]
    TooManyParts,
    #[error("the body is not an OTLP trace request in protobuf: {0}")]
    Protobuf(#[from] prost::DecodeError),
    #[error("the body is not an OTLP trace request in JSON: {0}")]
    Json(#[from] serde_json::Error),
}

/// `google.rpc.Status`.
#[derive(Message)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

impl Format {
    pub fn of(content_type: &str) -> Option<Self> {
        match content_type.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            "application/x-protobuf" | "application/protobuf" => Some(Self::Protobuf),
            "application/json" => Some(Self::Json),
            _ => None,
        }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Protobuf => "application/x-protobuf",
            Self::Json => "application/json",
        }
    }

    pub fn decode(self, body: &[u8]) -> Result<Vec<ResourceSpans>, DecodeError> {
        match self {
            Self::Protobuf if parts::few_in_protobuf(body)? => {
                Ok(ExportTraceServiceRequest::decode(body)?.resource_spans)
            }
            Self::Json if parts::few_in_json(body) => Ok(json::read(body)?),
            _ => Err(DecodeError::TooManyParts),
        }
    }

    pub fn accepted(self, rejected: usize, why: &str) -> Vec<u8> {
        let partial =
            ExportTracePartialSuccess { rejected_spans: rejected as i64, error_message: why.into() };
        let partial_success = (rejected > 0).then_some(partial);
        match self {
            Self::Protobuf => ExportTraceServiceResponse { partial_success }.encode_to_vec(),
            Self::Json if rejected == 0 => b"{}".into(),
            Self::Json => {
                let partial = json!({ "rejectedSpans": rejected.to_string(), "errorMessage": why });
                json!({ "partialSuccess": partial }).to_string().into()
            }
        }
    }

    pub fn refused(self, code: i32, message: String) -> Vec<u8> {
        match self {
            Self::Protobuf => Status { code, message }.encode_to_vec(),
            Self::Json => json!({ "code": code, "message": message }).to_string().into(),
        }
    }
}
