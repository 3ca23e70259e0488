//! `POST /v1/traces`. A 200 means that the spans are on disk.

use std::io::Read;
use std::sync::{Arc, Once};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use flate2::read::MultiGzDecoder;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::otlp::{DecodeError, Format};
use crate::senders::{NotAdmitted, Senders, header};
use crate::span::Origin;
use crate::store::{Store, StoreError};

const LARGEST_BODY: usize = 32 << 20;
/// Of all the bodies that are being read or are waiting.
const BUFFERED_BYTES: usize = 64 << 20;
const OPEN_REQUESTS: usize = 32;
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// Shorter than the ten seconds after which exporters give up, so that they can try again.
const TURN_TIMEOUT: Duration = Duration::from_secs(5);

struct Receiver {
    store: Store,
    senders: Senders,
    requests: Semaphore,
    bytes: Arc<Semaphore>,
    /// One request is decoded at a time, which bounds memory and leaves the other cores to verdicts.
    turn: Arc<Semaphore>,
    warning: Once,
}

type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error(transparent)]
    NotAdmitted(#[from] NotAdmitted),
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("too many spans are arriving at once; try again")]
    Overloaded,
    #[error("the body did not arrive within 20 seconds")]
    Slow,
    #[error("the body broke off: {0}")]
    BrokeOff(axum::Error),
    #[error("a request may have 32 MiB, after inflating; send smaller batches")]
    TooLarge,
    #[error("the body is not gzip: {0}")]
    NotGzip(std::io::Error),
    #[error(transparent)]
    Decode(#[from] DecodeError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Panic(#[from] tokio::task::JoinError),
}

pub fn receiver_route(store: Store, senders: Senders) -> Router {
    let signals = Router::new().route("/v1/logs", post(discard)).route("/v1/metrics", post(discard));
    signals.route("/v1/traces", post(receive)).with_state(Arc::new(Receiver::new(store, senders)))
}

/// Gemini CLI cannot send traces alone, and prints an error for each refusal.
async fn discard(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, mut body: Body) -> Response {
    let format = header(&headers, CONTENT_TYPE).and_then(Format::of).unwrap_or(Format::Json);
    if let Err(refusal) = receiver.senders.admit(&headers).await {
        return Refusal::from(refusal).reply(format);
    }
    let _ = timeout(READ_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    ([(CONTENT_TYPE, format.content_type())], format.accepted(0, "")).into_response()
}

async fn receive(State(receiver): State<Arc<Receiver>>, headers: HeaderMap, body: Body) -> Response {
    let format = header(&headers, CONTENT_TYPE).and_then(Format::of);
    let reply_format = format.unwrap_or(Format::Json);
    let mut reply = match receiver.accept(&headers, format, body).await {
        Ok(reply) => reply.into_response(),
        Err(refusal) => refusal.reply(reply_format),
    };
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(reply_format.content_type()));
    reply
}

impl Receiver {
    fn new(store: Store, senders: Senders) -> Self {
        Self {
            store,
            senders,
            requests: Semaphore::new(OPEN_REQUESTS),
            bytes: Arc::new(Semaphore::new(BUFFERED_BYTES)),
            turn: Arc::new(Semaphore::new(1)),
            warning: Once::new(),
        }
    }

    async fn accept(&self, headers: &HeaderMap, format: Option<Format>, body: Body) -> Result<Vec<u8>> {
        let repositories = self.senders.admit(headers).await?;
        if repositories.is_empty() && matches!(self.senders, Senders::WithTokens(..)) {
            self.warning.call_once(|| {
                tracing::warn!(
                    "an ingest token belongs to none of the gate's repositories, so its traces link to no run; \
                     name its repositories in MERGEGATE_INGEST_TOKENS"
                )
            });
        }
        let why = "Content-Type must be application/x-protobuf or application/json";
        let format = format.ok_or(Refusal::Unsupported(why))?;
        let gzip = match header(headers, CONTENT_ENCODING).map(str::to_ascii_lowercase).as_deref() {
            None | Some("" | "identity") => false,
            Some("gzip") => true,
            Some(_) => return Err(Refusal::Unsupported("the only Content-Encoding is gzip")),
        };
        let _open = self.requests.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let (body, room) = timeout(READ_TIMEOUT, self.read(body)).await.map_err(|_| Refusal::Slow)??;
        let turn = timeout(TURN_TIMEOUT, Arc::clone(&self.turn).acquire_owned()).await;
        let turn = turn.map_err(|_| Refusal::Overloaded)?.map_err(|_| Refusal::Overloaded)?;
        let store = self.store.clone();
        let stored = tokio::task::spawn_blocking(move || {
            // The work goes on if the sender hangs up, so it holds the permits.
            let _permits = (room, turn);
            let sent = format.decode(&if gzip { inflate(&body)? } else { body })?;
            let batch = store.add(sent, Origin::Reported, repositories)?;
            Ok(format.accepted(batch.rejected, batch.why))
        });
        stored.await?
    }

    async fn read(&self, mut body: Body) -> Result<(Vec<u8>, OwnedSemaphorePermit)> {
        let reserve = |bytes: usize| {
            Arc::clone(&self.bytes).try_acquire_many_owned(bytes as u32).map_err(|_| Refusal::Overloaded)
        };
        if body.size_hint().lower() > LARGEST_BODY as u64 {
            return Err(Refusal::TooLarge);
        }
        let (mut bytes, mut room) = (Vec::new(), reserve(0)?);
        while let Some(frame) = body.frame().await {
            let data = frame.map_err(Refusal::BrokeOff)?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > LARGEST_BODY {
                return Err(Refusal::TooLarge);
            }
            room.merge(reserve(data.len())?);
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, room))
    }
}

fn inflate(body: &[u8]) -> Result<Vec<u8>> {
    let mut inflated = Vec::new();
    let read = MultiGzDecoder::new(body).take(LARGEST_BODY as u64 + 1).read_to_end(&mut inflated);
    read.map_err(Refusal::NotGzip)?;
    if inflated.len() > LARGEST_BODY { Err(Refusal::TooLarge) } else { Ok(inflated) }
}

impl Refusal {
    fn status(&self) -> StatusCode {
        match self {
            Self::NotAdmitted(NotAdmitted::NotLocal) => StatusCode::FORBIDDEN,
            Self::NotAdmitted(NotAdmitted::Closed | NotAdmitted::NoToken) => StatusCode::UNAUTHORIZED,
            Self::NotAdmitted(NotAdmitted::NoRepositories) => StatusCode::SERVICE_UNAVAILABLE,
            Self::Unsupported(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Overloaded => StatusCode::TOO_MANY_REQUESTS,
            // An exporter does not try again after a 408.
            Self::Slow => StatusCode::SERVICE_UNAVAILABLE,
            Self::TooLarge | Self::Decode(DecodeError::TooManyParts) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::BrokeOff(_) | Self::NotGzip(_) | Self::Decode(_) => StatusCode::BAD_REQUEST,
            Self::Store(_) | Self::Panic(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn reply(self, format: Format) -> Response {
        let (grpc_code, advice) = match self.status() {
            StatusCode::UNAUTHORIZED => (16, Some([(WWW_AUTHENTICATE, "Bearer")])),
            StatusCode::FORBIDDEN => (7, None),
            StatusCode::PAYLOAD_TOO_LARGE => (8, None),
            StatusCode::TOO_MANY_REQUESTS => (8, Some([(RETRY_AFTER, "1")])),
            StatusCode::SERVICE_UNAVAILABLE => (14, Some([(RETRY_AFTER, "2")])),
            _ => (3, None),
        };
        (self.status(), advice, format.refused(grpc_code, self.to_string())).into_response()
    }
}

#[cfg(test)]
mod tests {
    use axum::http::header::{HOST, HeaderName, ORIGIN};
    use futures::stream::{self, StreamExt};

    use super::*;
    use crate::store::tests::Fixture;

    async fn status(receiver: &Receiver, headers: &[(HeaderName, &str)], body: Body) -> u16 {
        let headers = headers.iter().map(|(name, value)| (name.clone(), value.parse().unwrap())).collect();
        let accepted = receiver.accept(&headers, Some(Format::Json), body).await;
        accepted.map_or_else(|refusal| refusal.status().as_u16(), |_| 200)
    }

    #[tokio::test]
    async fn on_loopback_programs_may_send_and_web_pages_may_not() {
        let fixture = Fixture::new();
        let receiver = Receiver::new(fixture.store.clone(), Senders::Loopback);
        for (headers, expected) in [
            (&[(HOST, "localhost:4318")][..], 200),
            (&[(HOST, "[::1]:4318")], 200),
            (&[(HOST, "127.0.0.1"), (ORIGIN, "https://example.com")], 403),
            (&[(HOST, "localhost.example.com")], 403),
        ] {
            assert_eq!(status(&receiver, headers, "{}".into()).await, expected, "{headers:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn c18_bodies_that_stall_fill_the_buffer_only_until_they_time_out() {
        let fixture = Fixture::new();
        let receiver = Receiver::new(fixture.store.clone(), Senders::Loopback);
        let stalling = |bytes: usize| {
            let chunks = stream::iter([Ok::<_, std::io::Error>(vec![b' '; bytes])]).chain(stream::pending());
            status(&receiver, &[(HOST, "localhost")], Body::from_stream(chunks))
        };
        assert_eq!(stalling(LARGEST_BODY + 1).await, 413);
        assert_eq!(
            tokio::join!(stalling(LARGEST_BODY), stalling(LARGEST_BODY), stalling(1)),
            (503, 503, 429)
        );
        assert_eq!(receiver.bytes.available_permits(), BUFFERED_BYTES);
    }
}
