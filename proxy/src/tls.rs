//! The authorities that the operator trusts, and the one that signs for registries towards a run.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, ServerConfig,
    SignatureScheme,
};
use tokio_rustls::TlsAcceptor;

pub(crate) const CERTIFICATE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];
/// `SSL_CERT_FILE` would replace these, for package managers that never read it too.
const SYSTEM_BUNDLES: &[&str] = &["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// Certificates alone: a file of them can also hold a private key.
#[derive(Clone, Debug)]
pub(crate) struct Trust(BTreeSet<Vec<u8>>);

impl Trust {
    /// The system's authorities, and those in `files`.
    pub(crate) fn load(files: &[PathBuf]) -> Self {
        let files =
            files.iter().cloned().chain(SYSTEM_BUNDLES.iter().map(PathBuf::from)).collect::<BTreeSet<_>>();
        let named =
            files.iter().flat_map(CertificateDer::pem_file_iter).flat_map(|file| file.map_while(Result::ok));
        Self(named.chain(rustls_native_certs::load_native_certs().certs).map(|der| der.to_vec()).collect())
    }

    pub(crate) fn pem_with(&self, authority: &Authority) -> String {
        let pem = |der: &[u8]| {
            let lines: Vec<String> = der.chunks(48).map(|line| STANDARD.encode(line)).collect();
            format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
        };
        self.0.iter().map(Vec::as_slice).chain([authority.0.der().as_ref()]).map(pem).collect()
    }

    pub(crate) fn client_config(&self) -> io::Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.0.iter().map(|der| CertificateDer::from_slice(der)));
        let chains = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()).build();
        let chains = chains.map_err(|_| {
            io::Error::other("the gate's machine trusts no authority; install ca-certificates")
        })?;
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let verifier = Arc::new(Verifier { chains, trust: self.clone() });
        let config = config.map_err(io::Error::other)?.dangerous().with_custom_certificate_verifier(verifier);
        Ok(config.with_no_client_auth())
    }
}

/// As package managers do, it also accepts a server whose own certificate is one of the trusted authorities.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trust: Trust,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(own, intermediates, name, ocsp, now) {
            // An authority in a server's place. Its dates have been checked by then.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.trust.0.contains(own.as_ref()) =>
            {
                verify_server_name(&ParsedCertificate::try_from(own)?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// Made for one run, which alone trusts it. Its key stays in memory.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new() -> io::Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "mergegate proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate().map_err(io::Error::other)?;
        CertifiedIssuer::self_signed(params, key).map(Self).map_err(io::Error::other)
    }

    /// `None` for a host that no certificate can name.
    pub(crate) fn acceptor_for(&self, host: &str) -> Option<TlsAcceptor> {
        // Through a proxy, npm checks the certificate of a bare address against `localhost`.
        let names = [host.trim_matches(['[', ']']), "localhost"].map(String::from);
        let (mut params, key) = (CertificateParams::new(names).ok()?, KeyPair::generate().ok()?);
        params.distinguished_name.push(DnType::CommonName, "registry");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&key, &self.0).ok()?.into()];
        let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Some(Arc::new(config.ok()?.with_no_client_auth().with_single_cert(chain, key.into()).ok()?).into())
    }
}
