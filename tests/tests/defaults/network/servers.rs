//! A registry that demands a token, a bystander, and an operator's proxy.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::TOKEN;

/// A name that only the operator's proxy can resolve.
pub const INNER_NAME: &str = "registry.invalid";

pub struct Server {
    pub port: u16,
    /// The head of each request.
    heads: Arc<Mutex<Vec<String>>>,
}

pub struct Tls {
    /// In PEM.
    pub authority: String,
    config: Arc<ServerConfig>,
}

impl Tls {
    /// With `is_own_authority`, the server shows the authority's certificate, as one from `openssl req -x509` does.
    pub fn new(is_own_authority: bool) -> Self {
        let names = || CertificateParams::new(["127.0.0.1".to_owned(), INNER_NAME.to_owned()]).unwrap();
        let mut params = names();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "operator");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let (certificate, key) = match is_own_authority {
            true => (authority.der().clone(), authority.key()),
            false => (names().signed_by(&key, &authority).unwrap().into(), &key),
        };
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
        let lines: Vec<_> = authority.der().chunks(48).map(|line| STANDARD.encode(line)).collect();
        let authority =
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"));
        Self { authority, config: Arc::new(config) }
    }
}

impl Server {
    fn start(serve: impl Fn(TcpStream, &dyn Fn(&str)) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let shared = Arc::new((serve, Arc::clone(&server.heads)));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.0(stream, &|head| shared.1.lock().unwrap().push(head.into())));
            }
        });
        server
    }

    /// Notes each connection, whatever it sends.
    pub fn bystander() -> Self {
        Self::start(|mut stream, note| {
            note("a connection");
            read_head(&mut stream)?;
            answer(stream, "200 OK", b"")
        })
    }

    /// Serves `folder` to those who have the token. `/…/to?URL` redirects.
    pub fn registry(folder: PathBuf, tls: Option<&Tls>) -> Self {
        let tls = tls.map(|tls| Arc::clone(&tls.config));
        Self::start(move |stream, note| match &tls {
            Some(tls) => serve_files(
                StreamOwned::new(ServerConnection::new(Arc::clone(tls)).unwrap(), stream),
                &folder,
                note,
            ),
            None => serve_files(stream, &folder, note),
        })
    }

    /// Wants a password, and takes every request to the loopback port `onward`.
    pub fn upstream(onward: u16) -> Self {
        Self::start(move |mut client, note| {
            let head = read_head(&mut client)?;
            note(&head);
            if !head.contains(&STANDARD.encode("gate:proxy-password")) {
                return answer(client, "407 Proxy Authentication Required", b"");
            }
            let mut server = TcpStream::connect(("127.0.0.1", onward))?;
            match head.starts_with("CONNECT") {
                true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?,
                false => server.write_all(head.as_bytes())?,
            }
            let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
            thread::spawn(move || io::copy(&mut from_client, &mut to_server));
            io::copy(&mut server, &mut client)?;
            client.shutdown(std::net::Shutdown::Both)
        })
    }

    pub fn heads(&self) -> Vec<String> {
        self.heads.lock().unwrap().clone()
    }
}

pub fn has_token(head: &str) -> bool {
    let logins = [TOKEN.to_owned(), STANDARD.encode(format!("gate:{TOKEN}"))];
    let is_login = |line: &str| {
        line.to_lowercase().starts_with("authorization:") && logins.iter().any(|it| line.ends_with(it))
    };
    head.lines().any(is_login)
}

fn serve_files(
    mut stream: impl Read + Write,
    folder: &std::path::Path,
    note: &dyn Fn(&str),
) -> io::Result<()> {
    let head = read_head(&mut stream)?;
    note(&head);
    let target =
        url::Url::parse("http://localhost").unwrap().join(head.split(' ').nth(1).unwrap_or("/")).unwrap();
    let file = folder.join(&target.path()[1..]);
    let (file, kind) =
        if file.is_dir() { (file.join("index.html"), "text/html") } else { (file, "application/json") };
    match (target.query(), fs::read(file)) {
        _ if !has_token(&head) => answer(stream, "401 Unauthorized", b""),
        (Some(to), _) if target.path().ends_with("/to") => {
            answer(stream, &format!("302 Found\r\nLocation: {to}"), b"")
        }
        (_, Ok(body)) => {
            answer(stream, &format!("200 OK\r\nContent-Type: {kind}\r\nSet-Cookie: session={TOKEN}"), &body)
        }
        _ => answer(stream, "404 Not Found", b""),
    }
}

fn read_head(stream: &mut impl Read) -> io::Result<String> {
    let (mut head, mut lines) = (String::new(), BufReader::with_capacity(1, stream));
    while !head.ends_with("\r\n\r\n") {
        if lines.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

fn answer(mut stream: impl Write, status: &str, body: &[u8]) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())?;
    stream.write_all(body)?;
    stream.flush()
}
