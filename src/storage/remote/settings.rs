//! Endpoint, region and credentials, found as the AWS CLI finds them.

use std::path::PathBuf;

use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::{Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;
use url::Url;

use super::failure::{causes, quote, storage_error};
use crate::storage::Access;
use crate::storage::location::may_hold_secret;
use crate::{Error, Result};

pub(super) struct Settings {
    pub profile: Option<String>,
    pub region: String,
    /// `None` for AWS itself.
    pub endpoint: Option<String>,
    pub ca_bundle: Option<PathBuf>,
    /// `None` when anonymous.
    pub credentials: Option<SharedCredentialsProvider>,
}

impl Settings {
    pub async fn load(access: &Access) -> Result<Self> {
        let flagged = given(access.profile.clone());
        let profile = flagged.clone().or_else(|| variable("AWS_PROFILE"));
        let name = profile.as_deref().unwrap_or("default");
        check_profile(name).await?;
        let region = region(access, name).await?;
        let loader = aws_config::from_env()
            .profile_name(name)
            .region(region.clone());
        let config = if access.anonymous {
            loader.no_credentials()
        } else {
            loader
        }
        .load()
        .await;

        let credentials = if flagged.is_some() && !access.anonymous {
            // As in the AWS CLI, and unlike in the SDK, a profile named by a flag beats keys in the environment.
            let settings = ProviderConfig::without_region().with_region(Some(region.clone()));
            let builder = ProfileFileCredentialsProvider::builder().configure(&settings);
            Some(SharedCredentialsProvider::new(
                builder.profile_name(name).build(),
            ))
        } else {
            config.credentials_provider()
        };
        let endpoint = given(access.endpoint_url.clone())
            .or_else(|| setting(&config, "AWS_ENDPOINT_URL", "endpoint_url"));
        Ok(Self {
            region: region.to_string(),
            endpoint: endpoint.as_deref().map(parse_endpoint).transpose()?,
            ca_bundle: setting(&config, "AWS_CA_BUNDLE", "ca_bundle").map(PathBuf::from),
            profile,
            credentials,
        })
    }
}

/// Job templates leave what they do not need empty.
fn given(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

pub(super) fn variable(name: &str) -> Option<String> {
    given(std::env::var(name).ok())
}

/// The SDK passes over a missing profile or a broken file, and would then talk to AWS in place of the profile's endpoint.
async fn check_profile(name: &str) -> Result<()> {
    let help = "check ~/.aws/config and ~/.aws/credentials; in the first, a section is headed [profile NAME]";
    let profiles =
        aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), None).await;
    let profiles = profiles.map_err(|error| {
        let why = quote(&causes(&error).last().unwrap_or(&error).to_string());
        storage_error(format!("cannot read the AWS profiles: {why}"), help)
    })?;
    if name != "default" && profiles.get_profile(name).is_none() {
        return Err(storage_error(format!("there is no profile {name:?}"), help));
    }
    Ok(())
}

/// The SDK's own chain goes on to the instance metadata address, which costs seconds anywhere but on EC2.
async fn region(access: &Access, profile: &str) -> Result<Region> {
    let named = given(access.region.clone())
        .or_else(|| variable("AWS_REGION"))
        .or_else(|| variable("AWS_DEFAULT_REGION"));
    let chain = RegionProviderChain::first_try(named.map(Region::new)).or_else(
        ProfileFileRegionProvider::builder()
            .profile_name(profile)
            .build(),
    );
    let region = chain
        .region()
        .await
        .filter(|region| !region.as_ref().is_empty());
    let region = region.unwrap_or(Region::from_static("us-east-1"));
    // It becomes part of a host's name.
    if !region
        .as_ref()
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    {
        return Err(
            Error::usage(format!("{:?} is not a region", region.as_ref()))
                .with_help("write it like us-west-2"),
        );
    }
    Ok(region)
}

/// From the variables `NAME_S3` and `NAME`, the profile's `services` section or the profile, in that order.
fn setting(config: &SdkConfig, name: &str, key: &str) -> Option<String> {
    let load = |name| {
        let key = ServiceConfigKey::builder()
            .service_id("S3")
            .env(name)
            .profile(key);
        config.service_config()?.load_config(key.build().ok()?)
    };
    // The SDK stops at an empty variable, so it is asked again under a name that no variable has.
    given(Some(load(name)?))
        .or_else(|| variable(name))
        .or_else(|| given(load("=")))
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
