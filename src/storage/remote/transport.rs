//! One HTTP exchange. It may take any time as long as bytes keep moving.

use std::convert::Infallible;
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use reqwest::{Certificate, Client, ClientBuilder, Request};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

use super::failure::{Failure, causes, quote, storage_error};
use crate::Result;

/// A transfer that makes no progress for this long is given up.
pub(super) const STALL: Duration = Duration::from_secs(20);

/// An upload is handed over in pieces, so that its progress shows.
const PIECE: usize = 128 << 10;

/// What was handed over last can lie in socket buffers of this size, unseen...
const BUFFERED: usize = 4 << 20;
/// ...and gets time to drain at this many bytes a second.
const DRAIN_RATE: f64 = 128e3;

/// Trusts the system's certificates and those in `ca_bundle`; `tls: false` spares loading any.
pub(super) fn client(
    builder: ClientBuilder,
    tls: bool,
    ca_bundle: Option<&Path>,
) -> Result<Client> {
    let builder = builder
        .user_agent(concat!("fits2zarr/", env!("CARGO_PKG_VERSION")))
        // One HTTP/2 connection would carry all transfers, on one core.
        .http1_only()
        .referer(false)
        .connect_timeout(Duration::from_secs(8))
        .pool_idle_timeout(Duration::from_secs(15));
    let builder = match ca_bundle {
        _ if !tls => builder.tls_certs_only([]),
        Some(path) => builder.tls_certs_merge(certificates(path)?),
        None => builder,
    };
    builder.build().map_err(|error| {
        storage_error(
            format!("cannot set up TLS: {}", root_cause(&error)),
            "install the system's CA certificates, or name a PEM file in AWS_CA_BUNDLE",
        )
    })
}

fn certificates(path: &Path) -> Result<Vec<Certificate>> {
    let unusable = |why: &str| {
        let problem = format!("cannot use the CA bundle {}: {why}", path.display());
        storage_error(
            problem,
            "AWS_CA_BUNDLE, or the profile's ca_bundle, must name a PEM file",
        )
    };
    let pem = std::fs::read(path).map_err(|error| unusable(&error.to_string()))?;
    let certificates = Certificate::from_pem_bundle(&pem)
        .ok()
        .filter(|found| !found.is_empty());
    certificates.ok_or_else(|| unusable("it holds no certificate"))
}

/// Sends `request` with the concatenation of `upload` as its body. Any status is a success.
pub(super) async fn send(
    client: &Client,
    mut request: Request,
    upload: Vec<Bytes>,
) -> Result<http::Response<Body>, Failure> {
    let origin: Arc<str> = request.url().origin().ascii_serialization().into();
    let deadline = Arc::new(Mutex::new(Instant::now() + STALL));
    if !upload.is_empty() {
        let (deadline, mut sent) = (deadline.clone(), 0);
        let pieces = upload.into_iter().flat_map(|part| {
            (0..part.len())
                .step_by(PIECE)
                .map(move |start| part.slice(start..part.len().min(start + PIECE)))
        });
        *request.body_mut() = Some(reqwest::Body::wrap_stream(stream::iter(pieces).map(
            move |piece| {
                sent += piece.len();
                let drain = Duration::from_secs_f64(sent.min(BUFFERED) as f64 / DRAIN_RATE);
                *deadline.lock().expect("a store does not panic") = Instant::now() + STALL + drain;
                Ok::<_, Infallible>(piece)
            },
        )));
    }
    let due = || *deadline.lock().expect("a store does not panic");
    let mut exchange = pin!(client.execute(request));
    loop {
        match timeout_at(due(), exchange.as_mut()).await {
            Ok(response) => {
                let response =
                    http::Response::from(response.map_err(|error| classify(&origin, error))?);
                return Ok(response.map(|inner| Body {
                    inner,
                    origin,
                    stall: None,
                }));
            }
            Err(_) if due() <= Instant::now() => return Err(stalled(&origin)),
            Err(_) => {}
        }
    }
}

/// A reply's body.
pub(super) struct Body {
    inner: reqwest::Body,
    origin: Arc<str>,
    /// Runs only while the reader waits.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Stream for Body {
    type Item = Result<Bytes, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Poll::Ready(frame) = http_body::Body::poll_frame(Pin::new(&mut self.inner), context)
        {
            self.stall = None;
            return Poll::Ready(frame.map(|frame| match frame {
                Ok(frame) => Ok(frame.into_data().unwrap_or_default()),
                Err(error) => Err(classify(&self.origin, error)),
            }));
        }
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(sleep(STALL)))
                .as_mut()
                .poll(context)
        );
        Poll::Ready(Some(Err(stalled(&self.origin))))
    }
}

/// Too many transfers sharing a thin link look the same, so it counts as overload.
fn stalled(origin: &str) -> Failure {
    Failure::Overloaded(format!("the transfer with {origin} stalled"))
}

fn classify(origin: &str, error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let why = root_cause(&error);
    let mut os_errors =
        causes(&error).filter_map(|cause| cause.downcast_ref::<std::io::Error>()?.raw_os_error());
    if os_errors.any(|code| code == libc::EMFILE) {
        Failure::Overloaded(format!("cannot connect to {origin}: {why}"))
    } else if why.contains("invalid peer certificate") {
        Failure::Final(storage_error(
            format!("the certificate of {origin} is not trusted: {why}"),
            "check the address; for a private authority, name its PEM file in AWS_CA_BUNDLE",
        ))
    } else if error.is_connect() {
        Failure::Unreachable(format!("cannot connect to {origin}: {why}"))
    } else if error.is_builder() || error.is_redirect() {
        Failure::Final(storage_error(
            format!("cannot ask {origin}: {why}"),
            "check the address",
        ))
    } else if why.starts_with("invalid HTTP") {
        Failure::Doubtful(storage_error(
            format!("{origin} does not speak HTTP: {why}"),
            "check the port, and http against https",
        ))
    } else {
        Failure::Passing(format!("the connection to {origin} broke: {why}"))
    }
}

fn root_cause(error: &reqwest::Error) -> String {
    quote(&causes(error).last().unwrap_or(error).to_string())
}
