//! Connections from the proxy onward: direct, or through the operator's own proxy.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::Request;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use reqwest::{Client, ClientBuilder};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;
use url::Url;

use crate::settings::Settings;
use crate::tls::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A mirror may fetch a large file whole before it answers.
const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// An address that does not answer holds up the next one this long.
const NEXT_ADDRESS_AFTER: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 4;
const NO_ADDRESS: &str = "it has no address";

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(crate) struct Outbound {
    upstream: Arc<Matcher>,
    tls: ClientConfig,
    /// It resolves names itself, so it is only for hosts that the operator has named.
    pub(crate) for_registries: Client,
}

impl Outbound {
    pub(crate) fn new(settings: &Settings, trust: &Trust) -> io::Result<Self> {
        let [http, https] =
            [&settings.http_proxy, &settings.https_proxy].map(|url| url.clone().unwrap_or_default());
        if [&http, &https].iter().any(|url| url.starts_with("socks")) {
            return Err(io::Error::other(
                "`setup` cannot use the operator's SOCKS proxy; set HTTP_PROXY and HTTPS_PROXY to an HTTP proxy",
            ));
        }
        let upstream =
            Arc::new(Matcher::builder().http(&http).https(&https).no(settings.no_proxy.clone()).build());
        let (tls, matcher) = (trust.client_config()?, Arc::clone(&upstream));
        let proxy = reqwest::Proxy::custom(move |url| {
            upstream_for(&matcher, url)
                .map(|_| if url.scheme() == "https" { https.clone() } else { http.clone() })
        });
        let for_registries = client(&tls).proxy(proxy).build().map_err(io::Error::other)?;
        Ok(Self { upstream, tls, for_registries })
    }

    pub(crate) fn has_upstream_for(&self, url: &Url) -> bool {
        upstream_for(&self.upstream, url).is_some()
    }

    /// A client that connects only to `addresses`, and the URL to give it in place of `url`.
    pub(crate) fn pinned(&self, url: &Url, addresses: &[SocketAddr]) -> io::Result<(Client, Url)> {
        let (mut url, mut client) = (url.clone(), client(&self.tls));
        if let Some(upstream) = upstream_for(&self.upstream, &url) {
            let mut proxy = reqwest::Proxy::all(upstream.uri().to_string()).map_err(io::Error::other)?;
            if let Some(login) = upstream.basic_auth() {
                proxy = proxy.custom_http_auth(login.clone());
            }
            client = client.proxy(proxy);
            url.set_ip_host(for_upstream(addresses)?.ip())
                .map_err(|()| io::Error::other("the URL has no host"))?;
        } else if let Some(name) = url.domain() {
            client = client.resolve_to_addrs(name, addresses);
        }
        Ok((client.build().map_err(io::Error::other)?, url))
    }

    /// To one of `addresses`. With none, the operator's proxy is given the name.
    pub(crate) async fn tunnel(
        &self,
        url: &Url,
        addresses: Option<&[SocketAddr]>,
    ) -> io::Result<Box<dyn Stream>> {
        let connect = async {
            let Some(upstream) = upstream_for(&self.upstream, url) else {
                return Ok(Box::new(first_to_answer(addresses.unwrap_or_default()).await?) as Box<dyn Stream>);
            };
            let target = match addresses {
                Some(addresses) => for_upstream(addresses)?.to_string(),
                None => format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(443)),
            };
            self.tunnel_through(&upstream, &target).await
        };
        timeout(CONNECT_TIMEOUT, connect).await?
    }

    async fn tunnel_through(&self, upstream: &Intercept, target: &str) -> io::Result<Box<dyn Stream>> {
        let (uri, is_tls) = (upstream.uri(), upstream.uri().scheme_str() == Some("https"));
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let stream =
            TcpStream::connect((host, uri.port_u16().unwrap_or(if is_tls { 443 } else { 80 }))).await?;
        let stream: Box<dyn Stream> = if is_tls {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            Box::new(TlsConnector::from(Arc::new(self.tls.clone())).connect(name, stream).await?)
        } else {
            Box::new(stream)
        };
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(io::Error::other)?;
        tokio::spawn(connection.with_upgrades());
        let mut request =
            Request::connect(target).header(HOST, target).body(String::new()).map_err(io::Error::other)?;
        request.headers_mut().extend(upstream.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("the operator's proxy answered {}", response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }
}

/// It follows no redirect: the run does that, and is judged again.
fn client(tls: &ClientConfig) -> ClientBuilder {
    let client = Client::builder().tls_backend_preconfigured(tls.clone()).no_proxy();
    let client =
        client.redirect(reqwest::redirect::Policy::none()).no_gzip().no_brotli().no_zstd().no_deflate();
    client.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT)
}

fn upstream_for(matcher: &Matcher, url: &Url) -> Option<Intercept> {
    matcher.intercept(&url.origin().ascii_serialization().parse().ok()?)
}

/// Whether that proxy has IPv6 cannot be told from here.
fn for_upstream(addresses: &[SocketAddr]) -> io::Result<&SocketAddr> {
    addresses.iter().min_by_key(|address| address.is_ipv6()).ok_or_else(|| io::Error::other(NO_ADDRESS))
}

async fn first_to_answer(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut addresses = addresses.to_vec();
    // The other family comes second, in case the first has no route.
    if let Some(other) = addresses.iter().position(|address| address.is_ipv4() != addresses[0].is_ipv4()) {
        addresses.swap(1, other);
    }
    let mut attempts = JoinSet::new();
    for (turn, address) in (0..).zip(addresses.into_iter().take(MOST_ADDRESSES)) {
        attempts.spawn(async move {
            sleep(NEXT_ADDRESS_AFTER * turn).await;
            TcpStream::connect(address).await
        });
    }
    let mut failure = io::Error::other(NO_ADDRESS);
    while let Some(attempt) = attempts.join_next().await {
        match attempt? {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// The head of the next request.
    async fn answer(listener: &TcpListener) -> String {
        let (mut stream, mut head) = (listener.accept().await.unwrap().0, String::new());
        while !head.ends_with("\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap().into());
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        head
    }

    fn outbound(upstream: Option<&TcpListener>) -> Outbound {
        let mut settings = Settings::default();
        settings.http_proxy = upstream.map(|it| format!("http://user:password@{}", it.local_addr().unwrap()));
        Outbound::new(&settings, &Trust::load(&[])).unwrap()
    }

    #[tokio::test]
    async fn it_connects_to_the_address_that_was_judged_and_resolves_nothing() {
        let host = TcpListener::bind("127.0.0.2:0").await.unwrap();
        let (outbound, judged) = (outbound(None), [host.local_addr().unwrap()]);
        let url: Url = format!("http://localhost:{}/a", judged[0].port()).parse().unwrap();

        let mut tunnel = outbound.tunnel(&url, Some(&judged)).await.unwrap();
        tunnel.write_all(b"hello\r\n\r\n").await.unwrap();
        assert_eq!(answer(&host).await, "hello\r\n\r\n");

        let (client, via) = outbound.pinned(&url, &judged).unwrap();
        let (response, head) = tokio::join!(client.get(via).send(), answer(&host));
        assert!(response.unwrap().status().is_success() && head.starts_with("GET /a "));
    }

    #[tokio::test]
    async fn the_operators_proxy_is_given_the_address_that_was_judged() {
        let upstream = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (outbound, judged) = (outbound(Some(&upstream)), ["127.0.0.2:81".parse().unwrap()]);
        let url: Url = "http://name.invalid:81/a".parse().unwrap();
        let login = crate::registry::basic("user", "password");

        let (tunnel, head) = tokio::join!(outbound.tunnel(&url, Some(&judged)), answer(&upstream));
        assert!(
            tunnel.is_ok() && head.starts_with("CONNECT 127.0.0.2:81 ") && head.contains(&login),
            "{head}"
        );

        let (client, via) = outbound.pinned(&url, &judged).unwrap();
        let (response, head) = tokio::join!(client.get(via).send(), answer(&upstream));
        assert!(
            response.is_ok() && head.starts_with("GET http://127.0.0.2:81/a ") && head.contains(&login),
            "{head}"
        );
    }
}
