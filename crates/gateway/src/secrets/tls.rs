//! The server's certificate and key.

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{Error, ServerConfig};

use super::{Access, FileError, read};
use crate::TlsFiles;

pub(super) fn load(files: &TlsFiles) -> Result<TlsAcceptor, FileError> {
    let chain = read(&files.certificate, Access::Public, |text| {
        let chain = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
        chain.ok().filter(|chain| !chain.is_empty()).ok_or("it must hold certificates in PEM".into())
    })?;
    let key = read(&files.key, Access::Private, |text| {
        PrivateKeyDer::from_pem_slice(text.as_bytes())
            .map_err(|_| "it must hold a private key in PEM, without a passphrase".into())
    })?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds much faster than aws-lc")]
    let builder = ServerConfig::builder_with_provider(ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions();
    match builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key)) {
        Ok(configuration) => Ok(Arc::new(configuration).into()),
        Err(cause) => {
            let key = files.key.display();
            let cause = match cause {
                Error::InconsistentKeys(_) => format!("its first certificate is not for the key in {key}"),
                cause => format!("cannot use it with the key in {key}: {cause}"),
            };
            Err(FileError { path: files.certificate.clone(), cause })
        }
    }
}
