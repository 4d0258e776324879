//! libpq's ways of trusting a server, on rustls.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::PostgresError;
use crate::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Verify {
    Nothing,
    Authority,
    #[default]
    AuthorityAndName,
}

/// The URL's `sslrootcert`, `sslcert` and `sslkey`, and what its `sslmode` verifies.
#[derive(Clone, Default)]
pub(crate) struct Tls {
    pub(crate) root: Option<String>,
    pub(crate) certificate: Option<String>,
    pub(crate) key: Option<String>,
    pub(crate) verify: Verify,
}

impl Tls {
    pub(crate) fn root_file(&self) -> Option<&str> {
        self.root.as_deref().filter(|root| *root != "system")
    }

    /// Reads the files anew, so that a renewed certificate needs no restart.
    pub(crate) fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = aws_lc_rs::default_provider();
        let verifier = Arc::new(self.verifier(provider.signature_verification_algorithms)?);
        let unusable =
            |error| PostgresError::setting(format!("TLS: {error}"), "check `sslcert` and `sslkey`");
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("sslkey", error))?;
                builder.with_client_auth_cert(certificates("sslcert", certificate)?, key).map_err(unusable)?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn verifier(&self, algorithms: WebPkiSupportedAlgorithms) -> Result<Verifier> {
        let (mut roots, mut named) = (RootCertStore::empty(), Vec::new());
        match self.root_file() {
            _ if self.verify == Verify::Nothing => {}
            Some(file) => named = certificates("sslrootcert", file)?,
            None => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        }
        roots.add_parsable_certificates(named.iter().cloned());
        Ok(Verifier { verify: self.verify, roots, named, algorithms })
    }
}

fn certificates(option: &str, file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let some = all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) });
    some.map_err(|error| unreadable(option, error))
}

fn unreadable(option: &str, error: pem::Error) -> PostgresError {
    // Other errors quote the file, which may hold a key.
    let cause = if let pem::Error::Io(error) = error { error.to_string() } else { "it is not valid".into() };
    PostgresError::setting(format!("cannot read the file in `{option}`: {cause}"), "name a PEM file")
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    roots: RootCertStore,
    /// Those in the user's file.
    named: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed certificate usually claims to be an authority's, which no chain may end in.
        let is_named = self.named.iter().any(|named| named[..] == certificate[..]);
        if self.verify != Verify::Nothing && !is_named {
            let (parsed, algorithms) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, intermediates, now, algorithms)?;
            if self.verify == Verify::AuthorityAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
