//! The options that all commands share.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use clap::Args;

use crate::cpu::Cpu;
use crate::storage::Access;
use crate::{Error, Result};

const DEFAULT_MEMORY: u64 = 256 << 20;
const MIN_MEMORY: u64 = 8 << 20;

/// How to reach buckets. What is not set is found as the AWS CLI finds it.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Buckets")]
pub struct Connection {
    /// The AWS profile, for both sides
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The S3 endpoint, for both sides
    #[arg(long, value_name = "URL")]
    pub endpoint_url: Option<String>,
    /// The region, for both sides
    #[arg(long, value_name = "NAME")]
    pub region: Option<String>,
    /// Send no credentials, to either side
    #[arg(long)]
    pub anonymous: bool,
    /// The AWS profile for the source
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub src_profile: Option<String>,
    /// The S3 endpoint of the source
    #[arg(long, value_name = "URL", hide_short_help = true)]
    pub src_endpoint_url: Option<String>,
    /// The region of the source
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub src_region: Option<String>,
    /// Send no credentials to the source
    #[arg(long, hide_short_help = true)]
    pub src_anonymous: bool,
    /// The AWS profile for the target
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub dst_profile: Option<String>,
    /// The S3 endpoint of the target
    #[arg(long, value_name = "URL", hide_short_help = true)]
    pub dst_endpoint_url: Option<String>,
    /// The region of the target
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    pub dst_region: Option<String>,
    /// Send no credentials to the target
    #[arg(long, hide_short_help = true)]
    pub dst_anonymous: bool,
}

impl Connection {
    /// Reaches each side in its own way.
    pub fn between(source: Access, target: Access) -> Self {
        Self {
            src_profile: source.profile,
            src_endpoint_url: source.endpoint_url,
            src_region: source.region,
            src_anonymous: source.anonymous,
            dst_profile: target.profile,
            dst_endpoint_url: target.endpoint_url,
            dst_region: target.region,
            dst_anonymous: target.anonymous,
            ..Self::default()
        }
    }

    /// For what a command converts from: FITS files, or the store that it copies or exports.
    pub fn source(&self) -> Access {
        let own = Access {
            profile: self.src_profile.clone(),
            endpoint_url: self.src_endpoint_url.clone(),
            region: self.src_region.clone(),
            anonymous: self.src_anonymous,
        };
        own.or(self.common())
    }

    /// For what a command writes, and for the store that it examines.
    pub fn target(&self) -> Access {
        let own = Access {
            profile: self.dst_profile.clone(),
            endpoint_url: self.dst_endpoint_url.clone(),
            region: self.dst_region.clone(),
            anonymous: self.dst_anonymous,
        };
        own.or(self.common())
    }

    fn common(&self) -> Access {
        Access {
            profile: self.profile.clone(),
            endpoint_url: self.endpoint_url.clone(),
            region: self.region.clone(),
            anonymous: self.anonymous,
        }
    }
}

/// What a command may use of the machine.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Resources")]
pub struct Resources {
    /// Memory for pixels [default: 256MiB, or half the container's limit if that is less]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// Threads that decode and encode [default: the CPU quota]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Workers to use instead of starting `threads` new ones.
    #[arg(skip)]
    #[doc(hidden)]
    pub cpu: Option<Cpu>,
}

impl Resources {
    pub(crate) fn cpu(&self) -> Result<Cpu> {
        let start = || Cpu::new(self.threads.map(NonZeroUsize::get));
        self.cpu.clone().map_or_else(start, Ok)
    }

    /// The budget in bytes.
    pub(crate) fn memory(&self) -> Result<usize> {
        let fitted = || {
            container_limit().map_or(DEFAULT_MEMORY, |limit| {
                (limit / 2).clamp(MIN_MEMORY, DEFAULT_MEMORY)
            })
        };
        match self.memory.map_or_else(fitted, |size| size.as_u64()) {
            bytes @ MIN_MEMORY.. => Ok(bytes as usize),
            bytes => Err(Error::usage(format!(
                "got --memory {}, expected at least {}",
                ByteSize(bytes),
                ByteSize(MIN_MEMORY)
            ))
            .with_help("give a unit, as in --memory 512MiB")),
        }
    }
}

/// The least memory limit of this process's control groups and their parents, in either version.
fn container_limit() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let files =
        groups
            .lines()
            .filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
                [_, "", path] => Some(("/sys/fs/cgroup", path, "memory.max")),
                [_, "memory", path] => {
                    Some(("/sys/fs/cgroup/memory", path, "memory.limit_in_bytes"))
                }
                _ => None,
            });
    let limits = files.flat_map(|(root, path, file)| {
        std::path::Path::new(path)
            .ancestors()
            .filter_map(move |group| {
                let text = std::fs::read_to_string(format!("{root}{}/{file}", group.display()));
                text.ok()?.trim().parse().ok()
            })
    });
    limits.min()
}
