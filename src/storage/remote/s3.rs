//! `object_store`'s S3 client, over our own transport and credentials.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use url::Url;

use super::checksum::{Checksummed, Mangle};
use super::credentials::Credentials;
use super::failure::{Failure, quote};
use super::settings::Settings;
use super::{reply, transport};
use crate::storage::{Access, Server};
use crate::{Error, Result};

pub struct S3 {
    pub server: Server,
    pub(super) client: AmazonS3,
    pub(super) checksummed: Option<Checksummed>,
    /// `None` when anonymous.
    pub(super) credentials: Option<Arc<Credentials>>,
}

impl S3 {
    pub(super) async fn open(bucket: &str, access: &Access) -> Result<Self> {
        let Settings {
            profile,
            region,
            endpoint: custom,
            ca_bundle,
            credentials,
        } = Settings::load(access).await?;
        // A dot in the bucket's name would not match AWS's wildcard certificate.
        let virtual_host = custom.is_none()
            && !bucket.contains(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-'));
        let domain = if region.starts_with("cn-") {
            "amazonaws.com.cn"
        } else {
            "amazonaws.com"
        };
        let endpoint = match custom {
            Some(endpoint) => endpoint,
            None if virtual_host => format!("https://{bucket}.s3.{region}.{domain}"),
            None => format!("https://s3.{region}.{domain}"),
        };

        // A signature does not hold at another host.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let http = transport::client(builder, endpoint.starts_with("https"), ca_bundle.as_deref())?;
        let credentials = credentials.map(Credentials::new);
        let builder = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_region(&region)
            .with_endpoint(&endpoint)
            .with_virtual_hosted_style_request(virtual_host)
            .with_retry(RetryConfig {
                max_retries: 0,
                ..RetryConfig::default()
            })
            .with_http_connector(Service {
                http,
                endpoint: endpoint.clone(),
            });
        let builder = match &credentials {
            Some(credentials) => builder.with_credentials(credentials.clone()),
            None => builder.with_skip_signature(true),
        };
        let checksummed = Checksummed::new(builder.clone(), &endpoint);
        let client = builder
            .build()
            .map_err(|error| Error::usage(quote(&error.to_string())))?;
        Ok(Self {
            server: Server {
                endpoint,
                region,
                profile,
            },
            client,
            checksummed,
            credentials,
        })
    }

    pub async fn credential_source(&self) -> Result<String> {
        match &self.credentials {
            Some(credentials) => credentials.source().await.map_err(Failure::into_error),
            None => Ok("none (anonymous)".into()),
        }
    }
}

/// Carries `object_store`'s requests, and hands every failure through it already sorted.
#[derive(Clone, Debug)]
struct Service {
    http: reqwest::Client,
    endpoint: String,
}

impl HttpConnector for Service {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let wrap = |failure: Failure| HttpError::new(HttpErrorKind::Unknown, failure);
        let (head, body) = request.into_parts();
        let url = Url::parse(&head.uri.to_string())
            .map_err(|error| HttpError::new(HttpErrorKind::InvalidRequest, error))?;
        let mut upload: Vec<_> = body.into_data_stream().try_collect().await?;
        if head.extensions.get::<Mangle>().is_some() {
            upload = vec![upload.concat().to_ascii_uppercase().into()];
        }
        let listing = url.query_pairs().any(|(name, _)| name == "list-type");
        let mut request = reqwest::Request::new(head.method, url);
        *request.headers_mut() = head.headers;
        let length: usize = upload.iter().map(bytes::Bytes::len).sum();
        if length > 0 {
            request
                .headers_mut()
                .insert(http::header::CONTENT_LENGTH, length.into());
        }
        let (head, mut body) = transport::send(&self.http, request, upload)
            .await
            .map_err(wrap)?
            .into_parts();
        if head.status.is_success() && listing {
            let page = body.try_collect::<Vec<_>>().await.map_err(wrap)?.concat();
            // `object_store` would take any web page for an empty listing.
            if !String::from_utf8_lossy(&page).contains("ListBucketResult") {
                return Err(wrap(Failure::Unknown("the reply is not a listing".into())));
            }
            return Ok(HttpResponse::from_parts(head, page.into()));
        }
        if head.status.is_success() {
            let frames = body.map_ok(http_body::Frame::data).map_err(wrap);
            return Ok(HttpResponse::from_parts(
                head,
                HttpResponseBody::new(StreamBody::new(frames)),
            ));
        }
        let mut text = Vec::new();
        while text.len() < 16 << 10
            && let Some(piece) = body.next().await
        {
            text.extend_from_slice(&piece.map_err(wrap)?);
        }
        Err(wrap(reply::from_s3(
            &self.endpoint,
            head.status,
            &head.headers,
            &String::from_utf8_lossy(&text),
        )))
    }
}
