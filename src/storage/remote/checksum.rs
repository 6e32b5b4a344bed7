//! Lets a CRC guard uploads in place of the signed SHA-256, which takes a quarter of a conversion's CPU time.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use object_store::aws::{AmazonS3, AmazonS3Builder, Checksum};
use object_store::path::Path;
use object_store::{ObjectStore, PutOptions};
use url::{Host, Url};

use super::failure::Failure;

/// A server may have hung up on the connections of the writes that it last refused.
const TRIES: u32 = 4;

/// Marks a request whose body the transport is to damage after it has been summed.
#[derive(Clone, Copy)]
pub(super) struct Mangle;

/// A client whose uploads are unsigned and carry a CRC.
pub(super) struct Checksummed {
    client: AmazonS3,
    is_proven: AtomicBool,
}

/// A CRC can be forged, so it will do only where nobody can get between client and server.
fn is_private(endpoint: &Url) -> bool {
    endpoint.scheme() == "https"
        || match endpoint.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            name => name == Some(Host::Domain("localhost")),
        }
}

impl Checksummed {
    /// `None` where only a signature will do.
    pub fn new(builder: AmazonS3Builder, endpoint: &str) -> Option<Self> {
        Url::parse(endpoint).ok().filter(is_private)?;
        let builder = builder
            .with_unsigned_payload(true)
            .with_checksum_algorithm(Checksum::CRC64NVME);
        Some(Self {
            client: builder.build().ok()?,
            is_proven: AtomicBool::new(false),
        })
    }

    /// Finds out, by writing to `scratch`, whether the server takes a sound upload and refuses a
    /// damaged one. Ceph takes both. Any other failure just leaves uploads signed.
    pub async fn prove(&self, scratch: &Path) {
        let mut mangling = PutOptions::default();
        mangling.extensions.insert(Mangle);
        let outcomes = futures::join!(
            self.upload(scratch, PutOptions::default()),
            self.upload(scratch, mangling),
        );
        let is_proven = matches!(outcomes, (Ok(()), Err(Failure::Mangled(_))));
        tracing::debug!("the server checks the CRC of an upload: {is_proven}");
        self.is_proven.store(is_proven, Relaxed);
    }

    async fn upload(&self, path: &Path, options: PutOptions) -> Result<(), Failure> {
        let mut tries = 0;
        loop {
            let put = self.client.put_opts(path, "trial".into(), options.clone());
            tries += 1;
            match put.await.map_err(Failure::from) {
                Err(Failure::Passing(_)) if tries < TRIES => {}
                outcome => return outcome.map(drop),
            }
        }
    }

    /// The client, once the server is known to check its uploads.
    pub fn proven(&self) -> Option<&AmazonS3> {
        self.is_proven.load(Relaxed).then_some(&self.client)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_private_only_on_loopback() {
        for (endpoint, expected) in [
            ("https://s3.example.org", true),
            ("http://127.0.0.1:9000", true),
            ("http://[::1]:9000", true),
            ("http://localhost:9000", true),
            ("http://localhost.example.org", false),
            ("http://192.0.2.1:9000", false),
        ] {
            let url = Url::parse(endpoint).unwrap();
            assert_eq!(is_private(&url), expected, "{endpoint}");
        }
    }
}
