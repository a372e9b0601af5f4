//! Configures TLS, and verifies the server as strictly as `sslmode` requires.

use std::{fmt::Display, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
        pem::PemObject,
    },
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use tokio_postgres_rustls::MakeRustlsConnect;
use webpki::RawPublicKeyEntity;
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
};

use super::{Conninfo, ssl_mode::Mode};
use crate::support::text_file;

pub fn connector(conninfo: &Conninfo) -> Result<MakeRustlsConnect, String> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with cc alone")]
    let provider = Arc::new(crypto::ring::default_provider());
    let mode = conninfo.mode()?;
    let verifier = Verifier {
        roots: roots(conninfo, mode)?,
        checks_name: mode == Mode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let ours = conninfo.tls_file("sslcert", "postgresql.crt").filter(|_| mode != Mode::Disable);
    let config = match ours {
        None => builder.with_no_client_auth(),
        Some(chain) => {
            let file = conninfo.tls_file("sslkey", "postgresql.key");
            let file = file.ok_or("sslcert needs sslkey")?;
            let text = text_file::read(&file)
                .map_err(|error| format!("cannot read a key from {error}"))?;
            // Discard the parser's error, because it can quote a line of the key.
            let key = PrivateKeyDer::from_pem_slice(text.as_bytes())
                .map_err(|_| format!("cannot read an unencrypted key in PEM from {file:?}"))?;
            let identity = identity(certificates(&chain)?, key, &provider);
            let identity = identity.map_err(|error| format!("{file:?}: {error}"))?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
    };
    Ok(MakeRustlsConnect::new(config))
}

/// Pairs the client certificate with its key, and checks that they match. rustls's own check would
/// reject an X.509 version 1 certificate, but whether to accept one is the server's decision.
fn identity(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, Error> {
    let identity = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
    let certified = public_key(identity.end_entity_cert()?)?;
    if identity.key.public_key().is_some_and(|it| it != certified) {
        return Err(rustls::InconsistentKeys::KeyMismatch.into());
    }
    Ok(identity)
}

/// Extracts the public key from a certificate of any X.509 version. rustls parses only version 3,
/// but with OpenSSL 3.0 the commands in PostgreSQL's manual produce version 1.
fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Ok(parsed.subject_public_key_info());
    }
    let key = Certificate::from_der(certificate)
        .and_then(|it| it.tbs_certificate.subject_public_key_info.to_der());
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

/// The authorities that may have signed the server's certificate, or `None` if it is not verified.
fn roots(conninfo: &Conninfo, mode: Mode) -> Result<Option<RootCertStore>, String> {
    let file = conninfo.tls_file("sslrootcert", "root.crt").filter(|it| it != Path::new("system"));
    let certificates = match (mode, file) {
        (Mode::Disable | Mode::Prefer, _) | (Mode::Require, None) => return Ok(None),
        (_, Some(file)) => certificates(&file)?,
        // The system's roots would prove nothing without a check of the name, since anybody can get
        // a certificate from a public authority.
        (Mode::VerifyCa, None) => return Err("sslmode=verify-ca needs sslrootcert".into()),
        (Mode::VerifyFull, None) => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err("there is no usable root certificate; give sslrootcert".into()),
        _ => Ok(Some(roots)),
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let failed = |cause: &dyn Display| format!("cannot read certificates from {file:?}: {cause}");
    let text = text_file::read(file).map_err(|error| failed(&error.cause))?;
    let all: Result<_, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    all.map_err(|error| failed(&error))
}

#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let (parsed, all) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, all)?;
            if self.checks_name {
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
        // For TLS 1.2, rustls has no function that verifies with a raw public key. One signature
        // scheme can map to several algorithms there, so each is tried.
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(it, _)| *it == signature.scheme);
        let is_valid = schemes
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|&it| key.verify_signature(it, message, signature.signature()).is_ok());
        is_valid
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
