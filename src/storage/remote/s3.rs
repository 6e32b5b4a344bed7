//! An S3 client, set up as the AWS CLI would be.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, StreamBody};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use object_store::{ClientOptions, RetryConfig};
use url::Url;

use super::credentials::Credentials;
use super::failure::{Failure, causes, quote, storage_error};
use super::{reply, transport};
use crate::storage::location::may_hold_secret;
use crate::storage::{Access, Server};
use crate::{Error, Result};

pub struct S3 {
    pub server: Server,
    pub(super) client: AmazonS3,
    /// `None` when anonymous.
    pub(super) credentials: Option<Arc<Credentials>>,
}

impl S3 {
    pub(super) async fn open(bucket: &str, access: &Access) -> Result<Self> {
        let profile = access
            .profile
            .clone()
            .or_else(|| std::env::var("AWS_PROFILE").ok())
            .filter(|name| !name.is_empty());
        check_profile(profile.as_deref()).await?;
        let config = load(access, profile.as_deref()).await;
        let region = config
            .region()
            .map_or_else(String::new, ToString::to_string);
        if region.is_empty()
            || !region
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            return Err(Error::usage(format!("{region:?} is not a region"))
                .with_help("write it like us-west-2"));
        }
        let custom = access
            .endpoint_url
            .clone()
            .or_else(|| setting(&config, "AWS_ENDPOINT_URL", "endpoint_url"));
        // A dot in the bucket's name would not match AWS's wildcard certificate.
        let virtual_host = custom.is_none()
            && !bucket.contains(|c: char| !matches!(c, 'a'..='z' | '0'..='9' | '-'));
        let domain = if region.starts_with("cn-") {
            "amazonaws.com.cn"
        } else {
            "amazonaws.com"
        };
        let endpoint = match custom {
            Some(text) => parse_endpoint(&text)?,
            None if virtual_host => format!("https://{bucket}.s3.{region}.{domain}"),
            None => format!("https://s3.{region}.{domain}"),
        };

        let ca_bundle = setting(&config, "AWS_CA_BUNDLE", "ca_bundle");
        // A signature does not hold at another host.
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let http = transport::client(
            builder,
            endpoint.starts_with("https"),
            ca_bundle.as_deref().map(Path::new),
        )?;
        let credentials = provider(access, &config).map(Credentials::new);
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

/// The SDK passes over a missing profile or a broken file, and would then talk to AWS in place of the profile's endpoint.
async fn check_profile(name: Option<&str>) -> Result<()> {
    let help = "check ~/.aws/config and ~/.aws/credentials; in the first, a section is headed [profile NAME]";
    let profiles =
        aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), None).await;
    let profiles = profiles.map_err(|error| {
        let why = quote(&causes(&error).last().unwrap_or(&error).to_string());
        storage_error(format!("cannot read the AWS profiles: {why}"), help)
    })?;
    match name {
        Some(name) if name != "default" && profiles.get_profile(name).is_none() => {
            Err(storage_error(format!("there is no profile {name:?}"), help))
        }
        _ => Ok(()),
    }
}

async fn load(access: &Access, profile: Option<&str>) -> SdkConfig {
    let profile = profile.unwrap_or("default");
    // The SDK's chain would go on to the instance metadata address, which costs seconds anywhere but on EC2.
    let region = RegionProviderChain::first_try(access.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(
            ProfileFileRegionProvider::builder()
                .profile_name(profile)
                .build(),
        )
        .or_else("us-east-1");
    let loader = aws_config::from_env().profile_name(profile).region(region);
    if access.anonymous {
        loader.no_credentials()
    } else {
        loader
    }
    .load()
    .await
}

fn provider(access: &Access, config: &SdkConfig) -> Option<SharedCredentialsProvider> {
    match &access.profile {
        // As in the AWS CLI, and unlike in the SDK, a profile named by a flag beats keys in the environment.
        Some(name) if !access.anonymous => {
            let settings = ProviderConfig::without_region().with_region(config.region().cloned());
            let provider = ProfileFileCredentialsProvider::builder()
                .configure(&settings)
                .profile_name(name)
                .build();
            Some(SharedCredentialsProvider::new(provider))
        }
        _ => config.credentials_provider(),
    }
}

/// From `VARIABLE_S3`, `VARIABLE`, the profile's `services` section or the profile, in that order.
fn setting(config: &SdkConfig, variable: &str, key: &str) -> Option<String> {
    let key = ServiceConfigKey::builder()
        .service_id("S3")
        .env(variable)
        .profile(key)
        .build()
        .ok()?;
    config
        .service_config()?
        .load_config(key)
        .filter(|value| !value.is_empty())
}

fn parse_endpoint(text: &str) -> Result<String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && !may_hold_secret(url));
    let url = url.ok_or_else(|| {
        Error::usage("the endpoint is not a plain http(s) URL")
            .with_help("write --endpoint-url, or the profile's endpoint_url, like https://caltech1.osn.mghpcc.org")
    })?;
    Ok(url[..url::Position::AfterPath].trim_end_matches('/').into())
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
        let upload: Vec<_> = body.into_data_stream().try_collect().await?;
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
