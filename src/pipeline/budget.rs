//! Shares memory among jobs.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The least that a job counts for, which bounds how many run at once.
const MIN_JOB_BYTES: usize = 2 << 20;

/// Counts in kibibytes, and serves first come first.
pub struct Budget {
    total: usize,
    free: Arc<Semaphore>,
    /// Half the total, for what jobs hold while they still have their output to ask for.
    /// No request waits for more than those jobs leave, so none waits for ever.
    pending: Arc<Semaphore>,
}

/// The memory of one job.
pub struct Grant {
    /// For its pixels.
    pub input: OwnedSemaphorePermit,
    pub output: Output,
}

/// The memory for a job's encoded objects.
pub enum Output {
    Held(OwnedSemaphorePermit),
    Promised {
        kibibytes: usize,
        free: Arc<Semaphore>,
        _pending: OwnedSemaphorePermit,
    },
}

async fn take(from: &Arc<Semaphore>, kibibytes: usize) -> OwnedSemaphorePermit {
    let permit = from.clone().acquire_many_owned(kibibytes as u32).await;
    permit.expect("the semaphore is never closed")
}

impl Budget {
    /// `bytes` must be under 4 TiB.
    pub fn new(bytes: usize) -> Self {
        let total = bytes >> 10;
        Self {
            total,
            free: Arc::new(Semaphore::new(total)),
            pending: Arc::new(Semaphore::new(total / 2)),
        }
    }

    /// Waits for room for a job.
    ///
    /// One that `waits_for_input` is only promised its output, so that more downloads fit and a slow link stays full.
    pub async fn admit(&self, input: usize, output: usize, waits_for_input: bool) -> Grant {
        let (least, half) = (MIN_JOB_BYTES >> 10, self.total / 2);
        let (input, output) = (input >> 10, output >> 10);
        if waits_for_input && input >= least && input.max(output) <= half / 2 {
            let _pending = take(&self.pending, input).await;
            return Grant {
                input: take(&self.free, input).await,
                output: Output::Promised {
                    kibibytes: output,
                    free: self.free.clone(),
                    _pending,
                },
            };
        }
        let both = (input + output).max(least).min(self.total);
        let _pending = take(&self.pending, both.saturating_sub(self.total - half)).await;
        let mut output = take(&self.free, both).await;
        Grant {
            input: output.split(input.min(both)).expect("it is a part"),
            output: Output::Held(output),
        }
    }
}

impl Output {
    /// Waits until the memory may be used.
    pub async fn claim(self) -> OwnedSemaphorePermit {
        match self {
            Self::Held(permit) => permit,
            Self::Promised {
                kibibytes,
                free,
                _pending,
            } => take(&free, kibibytes).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::task::JoinSet;
    use tokio::time::{sleep, timeout};

    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test(start_paused = true)]
    async fn promises_let_half_as_many_jobs_again_read() {
        let budget = Budget::new(192 * MIB);
        let admit = |waits| {
            timeout(
                Duration::from_secs(1),
                budget.admit(16 * MIB, 16 * MIB, waits),
            )
        };
        let mut grants = Vec::new();
        for waits in [false; 3].into_iter().chain([true; 6]) {
            grants.push(admit(waits).await.unwrap());
        }
        assert!(admit(true).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn jobs_of_any_sizes_all_end() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (budget, mut jobs) = (Budget::new(192 * MIB), JoinSet::new());
        let all = async {
            for _ in 0..5000 {
                let most = *rng.choice(&[20, 20, 50, 96]).unwrap() * MIB;
                let admitted = budget.admit(rng.usize(..most), rng.usize(..most), rng.u8(..4) > 0);
                let Grant { input, output } = admitted.await;
                let [reading, writing] = [0; 2].map(|_| Duration::from_millis(rng.u64(..500)));
                jobs.spawn(async move {
                    sleep(reading).await;
                    let _output = output.claim().await;
                    drop(input);
                    sleep(writing).await;
                });
            }
            jobs.join_all().await
        };
        timeout(Duration::from_secs(10_000), all).await.unwrap();
        assert_eq!(budget.free.available_permits(), budget.total);
    }
}
