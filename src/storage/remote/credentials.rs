//! Credentials from `aws-config`, cached and renewed before they expire.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use itertools::Itertools;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use super::failure::{Failure, causes, quote, storage_error};

/// How long before their expiry credentials are renewed, unless half their life is less.
const MARGIN: Duration = Duration::from_secs(300);

/// Keeps a crowd of requests from each asking the provider.
const REST: Duration = Duration::from_millis(250);

pub(super) struct Credentials {
    provider: SharedCredentialsProvider,
    cached: Mutex<Option<Cached>>,
}

#[derive(Clone)]
struct Cached {
    keys: Arc<AwsCredential>,
    source: &'static str,
    fetched: SystemTime,
    renew: Option<SystemTime>,
    expiry: Option<SystemTime>,
}

impl Credentials {
    pub fn new(provider: SharedCredentialsProvider) -> Arc<Self> {
        Arc::new(Self {
            provider,
            cached: Mutex::default(),
        })
    }

    /// Where they come from.
    pub async fn source(&self) -> Result<String, Failure> {
        Ok(self.current().await?.source.to_string())
    }

    /// Notes that a server refused them. True if they are temporary, so that new ones may help.
    pub async fn refused(&self) -> bool {
        let mut cached = self.cached.lock().await;
        let temporary = cached.as_mut().filter(|cached| cached.expiry.is_some());
        temporary
            .map(|cached| cached.renew = Some(cached.fetched + REST))
            .is_some()
    }

    async fn current(&self) -> Result<Cached, Failure> {
        let mut cached = self.cached.lock().await;
        let ahead = |time: Option<SystemTime>| time.is_none_or(|time| SystemTime::now() < time);
        if let Some(cached) = cached.as_ref().filter(|cached| ahead(cached.renew)) {
            return Ok(cached.clone());
        }
        // The SDK's own logs can hold keys and tokens.
        let fetched = self
            .provider
            .provide_credentials()
            .with_subscriber(NoSubscriber::new())
            .await;
        match (fetched, cached.as_mut()) {
            (Ok(fresh), _) => Ok(cached.insert(Cached::new(&fresh)).clone()),
            (Err(_), Some(old)) if ahead(old.expiry) => {
                old.renew = Some(SystemTime::now() + REST * 8);
                Ok(old.clone())
            }
            (Err(error), Some(_)) => Err(Failure::Passing(format!(
                "cannot renew the credentials: {}",
                explain(&error)
            ))),
            (Err(CredentialsError::CredentialsNotLoaded(_)), None) => {
                Err(Failure::Final(storage_error(
                    "no credentials were found",
                    "give --profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; for a public bucket, give --anonymous",
                )))
            }
            (Err(error), None) => Err(Failure::Doubtful(storage_error(
                format!("cannot get credentials: {}", explain(&error)),
                "check the profile or the role; an SSO profile needs `aws sso login`",
            ))),
        }
    }
}

impl Cached {
    fn new(fresh: &aws_credential_types::Credentials) -> Self {
        let (now, expiry) = (SystemTime::now(), fresh.expiry());
        let renew = expiry.map(|expiry| {
            let life = expiry.duration_since(now).unwrap_or_default();
            now + (life - MARGIN.min(life / 2)).max(REST)
        });
        let keys = Arc::new(AwsCredential {
            key_id: fresh.access_key_id().into(),
            secret_key: fresh.secret_access_key().into(),
            token: fresh.session_token().map(Into::into),
        });
        // The provider's name is the first string that `Debug` shows, and has no accessor.
        let debug = format!("{fresh:?}");
        let source = match debug.split('"').nth(1).unwrap_or_default() {
            "EnvironmentVariable" => "environment variables",
            "ProfileFile" => "keys in a profile",
            "CredentialProcess" => "a profile's credential_process",
            "AssumeRoleProvider" => "an assumed role",
            "WebIdentityToken" => "a web identity role",
            "EcsContainer" => "the container's role",
            "IMDSv2" => "the instance's role",
            "SSO" => "single sign-on",
            _ => "the AWS SDK's default chain",
        };
        Self {
            keys,
            source,
            fetched: now,
            renew,
            expiry,
        }
    }
}

fn explain(error: &CredentialsError) -> String {
    quote(&causes(error).map(ToString::to_string).unique().join(": "))
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |failure| object_store::Error::Generic {
            store: "S3",
            source: Box::new(failure),
        };
        Ok(self.current().await.map_err(failed)?.keys)
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials")
    }
}
