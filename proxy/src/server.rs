//! Answers a run's requests.

use std::convert::Infallible;
use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{
    AUTHORIZATION, CONTENT_LENGTH, HOST, HeaderMap, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION,
};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use mergegate_core::text::decode;
use mergegate_core::words::root_cause;
use parking_lot::{Mutex, MutexGuard};
use reqwest::{Body, Client};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{sleep, timeout};
use url::{Position, Url};

use crate::aliases::Aliases;
use crate::outbound::Stream;
use crate::registry::{basic, without_secrets};
use crate::report::{Refusal, Report, name_of};
use crate::rules::{Route, Rules, is_read};
use crate::tls::Authority;

pub(crate) const USER: &str = "setup";
/// Each takes two of the gate's open files. Further ones wait.
const CONNECTIONS_AT_ONCE: usize = 128;
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// They are about one connection, and not about the request.
const HOP_HEADERS: &[&str] =
    &["connection", "keep-alive", "proxy-", "te", "trailer", "transfer-encoding", "upgrade"];
/// Some servers take these for the request's real method, host or path.
const OVERRIDE_HEADERS: &[&str] = &[
    "forwarded",
    "x-forwarded-",
    "x-http-method",
    "x-http-method-",
    "x-method-",
    "x-original-",
    "x-rewrite-",
];
/// A session is as good as the credential that opened it.
const SESSION_HEADERS: &[&str] = &["authorization", "set-cookie"];

type Request = hyper::Request<Incoming>;
type Response = hyper::Response<Body>;
/// One of the connections that may be open at once. A tunnel keeps it.
type Place = Arc<OwnedSemaphorePermit>;

pub(crate) struct Server {
    rules: Rules,
    authority: Authority,
    aliases: Aliases,
    login: Option<String>,
    report: Mutex<Report>,
}

impl Server {
    pub(crate) fn new(rules: Rules, authority: Authority, aliases: Aliases, password: Option<&str>) -> Self {
        let login = password.map(|password| basic(USER, password));
        Self { rules, authority, aliases, login, report: Mutex::default() }
    }

    pub(crate) fn reporting(&self) -> MutexGuard<'_, Report> {
        self.report.lock()
    }

    pub(crate) async fn accept(self: Arc<Self>, listener: TcpListener) {
        let places = Arc::new(Semaphore::new(CONNECTIONS_AT_ONCE));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // The process is out of open files, for now.
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            // Only speed depends on it.
            let _ = stream.set_nodelay(true);
            let (server, place) = (Arc::clone(&self), Arc::new(place));
            let service = service_fn(move |request| {
                let answer = Arc::clone(&server).answer(request, Arc::clone(&place));
                async { Ok::<_, Infallible>(answer.await) }
            });
            tokio::spawn(http().serve_connection(TokioIo::new(stream), service).with_upgrades());
        }
    }

    async fn answer(self: Arc<Self>, request: Request, place: Place) -> Response {
        let given = request.headers().get(PROXY_AUTHORIZATION).map_or(&[][..], HeaderValue::as_bytes);
        if self.login.as_ref().is_some_and(|login| login.as_bytes().ct_ne(given).into()) {
            let challenge = HeaderValue::from_static("Basic realm=\"setup\"");
            let mut response =
                text(StatusCode::PROXY_AUTHENTICATION_REQUIRED, "this proxy belongs to one run");
            response.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
            return response;
        }
        let Some(url) = self.url_of(&request) else {
            return text(StatusCode::BAD_REQUEST, "expected CONNECT, or a request for an http:// URL");
        };
        let answer = match self.rules.route(&url).await {
            Err(refusal) => return self.refuse(&url, refusal),
            Ok(route) if request.method() == Method::CONNECT => {
                self.connect(request, &url, route, place).await
            }
            Ok(Route::Registry) => return self.ask_registry(request, url).await,
            Ok(route) => self.ask_public_host(request, &url, route).await,
        };
        answer.unwrap_or_else(|error| {
            if self.rules.outbound.has_upstream_for(&url) {
                self.reporting().refuse(&url, Refusal::ByUpstream);
            }
            bad_gateway(&url, &error)
        })
    }

    fn url_of(&self, request: &Request) -> Option<Url> {
        let parse = |text: String| {
            let given = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
            let mut url = self.aliases.resolve(without_secrets(&given));
            url.set_query(given.query());
            Some(url)
        };
        if request.method() != Method::CONNECT {
            return parse(request.uri().to_string());
        }
        let (host, port) = (request.uri().host()?, request.uri().port_u16()?);
        // Some clients ask for a tunnel to a plain HTTP registry too.
        let plain = parse(format!("http://{host}:{port}")).filter(|url| self.rules.is_configured(url));
        let secure = parse(format!("https://{host}:{port}"))?;
        Some(plain.filter(|_| !self.rules.is_configured(&secure)).unwrap_or(secure))
    }

    async fn connect(
        self: &Arc<Self>,
        request: Request,
        url: &Url,
        route: Route,
        place: Place,
    ) -> io::Result<Response> {
        let onward = match &route {
            Route::Registry => None,
            Route::Public(addresses) => Some(self.rules.outbound.tunnel(url, Some(addresses)).await?),
            Route::ByName => Some(self.rules.outbound.tunnel(url, None).await?),
        };
        let (server, url) = (Arc::clone(self), url.clone());
        let host = request.uri().host().unwrap_or_default().to_owned();
        tokio::spawn(async move {
            let _place = place;
            let mut run = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
            match onward {
                Some(mut onward) => tokio::io::copy_bidirectional(&mut run, &mut onward).await.ok().map(drop),
                None if url.scheme() == "http" => server.stand_in(run, url).await,
                None => {
                    let handshake = server.authority.acceptor_for(&host)?.accept(run);
                    server.stand_in(timeout(IDLE_TIMEOUT, handshake).await.ok()?.ok()?, url).await
                }
            }
        });
        Ok(Response::new(Body::default()))
    }

    /// Answers in a tunnel in the registry's place. No request in it can name another origin.
    async fn stand_in(self: Arc<Self>, run: impl Stream + 'static, origin: Url) -> Option<()> {
        let service = service_fn(move |request: Request| {
            let (server, mut url) = (Arc::clone(&self), origin.clone());
            url.set_path(request.uri().path());
            url.set_query(request.uri().query());
            async move { Ok::<_, Infallible>(server.ask_registry(request, url).await) }
        });
        http().serve_connection(TokioIo::new(run), service).await.ok()
    }

    async fn ask_registry(&self, mut request: Request, url: Url) -> Response {
        if !is_read(request.method(), &url, request.headers()) {
            return self.refuse(&url, Refusal::Write);
        }
        remove(request.headers_mut(), OVERRIDE_HEADERS);
        let credential = self.rules.credential(&url);
        request.headers_mut().extend(credential.map(|credential| (AUTHORIZATION, credential.clone())));
        let answer = forward(&self.rules.outbound.for_registries, request, &url, url.clone()).await;
        let blame = |trouble: &str| {
            self.reporting().trouble.get_or_insert(format!("the registry `{}` {trouble}", name_of(&url)));
        };
        let mut response = match answer {
            Ok(response) => response,
            Err(error) => {
                blame(&format!("could not be reached: {}", root_cause(&error)));
                return bad_gateway(&url, &error);
            }
        };
        match response.status() {
            StatusCode::UNAUTHORIZED if credential.is_some() => {
                blame("did not accept the operator's credential")
            }
            status if status.is_server_error() => blame(&format!("answered {status}")),
            _ => {}
        }
        credential.iter().for_each(|credential| withhold(response.headers_mut(), credential));
        response
    }

    async fn ask_public_host(&self, request: Request, url: &Url, route: Route) -> io::Result<Response> {
        let (client, via) = match route {
            Route::Public(addresses) => self.rules.outbound.pinned(url, &addresses)?,
            _ => (self.rules.outbound.for_registries.clone(), url.clone()),
        };
        forward(&client, request, url, via).await.map_err(io::Error::other)
    }

    fn refuse(&self, url: &Url, refusal: Refusal) -> Response {
        self.reporting().refuse(url, refusal);
        text(StatusCode::FORBIDDEN, &format!("{} is refused: {refusal}", name_of(url)))
    }
}

fn http() -> http1::Builder {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
    http
}

/// Sends a request for `url` to `via`.
async fn forward(client: &Client, request: Request, url: &Url, via: Url) -> reqwest::Result<Response> {
    let (mut head, body) = request.into_parts();
    let has_body = ![Method::GET, Method::HEAD].contains(&head.method);
    remove(&mut head.headers, HOP_HEADERS);
    head.headers.remove(HOST);
    if !has_body {
        head.headers.remove(CONTENT_LENGTH);
    }
    let request = client.request(head.method, via).headers(head.headers);
    let request = request.header(HOST, &url[Position::BeforeHost..Position::AfterPort]);
    let request = if has_body { request.body(Body::wrap(body)) } else { request };
    let mut response = Response::from(request.send().await.map_err(reqwest::Error::without_url)?);
    remove(response.headers_mut(), HOP_HEADERS);
    *response.version_mut() = hyper::Version::HTTP_11;
    Ok(response)
}

/// A name that ends with `-` stands for all that start so.
fn remove(headers: &mut HeaderMap, names: &[&str]) {
    let is_named = |found: &str| {
        names.iter().any(|name| found == *name || (name.ends_with('-') && found.starts_with(name)))
    };
    let found: Vec<_> =
        headers.keys().filter(|found| is_named(&found.as_str().replace('_', "-"))).cloned().collect();
    found.iter().for_each(|name| drop(headers.remove(name)));
}

/// Removes the headers of an answer that would hand the credential to the run.
fn withhold(headers: &mut HeaderMap, credential: &HeaderValue) {
    remove(headers, SESSION_HEADERS);
    let credential = decode(credential.as_bytes());
    // A short one could be there by chance.
    let Some(token) = credential.rsplit(' ').next().filter(|token| token.len() >= 12) else { return };
    let repeating = headers.iter().filter(|(_, value)| decode(value.as_bytes()).contains(token));
    let repeating: Vec<_> = repeating.map(|(name, _)| name.clone()).collect();
    repeating.iter().for_each(|name| drop(headers.remove(name)));
}

fn bad_gateway(url: &Url, error: &(dyn Error + 'static)) -> Response {
    text(StatusCode::BAD_GATEWAY, &format!("{} could not be reached: {}", name_of(url), root_cause(error)))
}

fn text(status: StatusCode, message: &str) -> Response {
    let mut response = Response::new(format!("mergegate: {message}\n").into());
    *response.status_mut() = status;
    response
}
