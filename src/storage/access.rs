//! The settings that choose a server and an identity.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Location;

/// How to reach one side's buckets. What is not set is found as the AWS CLI finds it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub profile: Option<String>,
    pub endpoint_url: Option<String>,
    pub region: Option<String>,
    pub anonymous: bool,
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoint = self.endpoint_url.as_deref().map(str::parse::<Location>);
        f.debug_struct("Access")
            .field("profile", &self.profile)
            .field("endpoint_url", &endpoint)
            .field("region", &self.region)
            .field("anonymous", &self.anonymous)
            .finish()
    }
}

/// What an [`Access`] came to for one bucket.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Server {
    pub endpoint: String,
    pub region: String,
    pub profile: Option<String>,
}

impl Access {
    /// These settings, with `fallback` for those that are unset. A profile overrules its `anonymous`.
    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            anonymous: self.anonymous || fallback.anonymous && self.profile.is_none(),
            profile: self.profile.or(fallback.profile),
            endpoint_url: self.endpoint_url.or(fallback.endpoint_url),
            region: self.region.or(fallback.region),
        }
    }
}
