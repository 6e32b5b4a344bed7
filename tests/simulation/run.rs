//! Carries out a schedule, and then finishes its work as an operator would.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use fits2zarr::commands::{self, ConvertOptions, RecoverOptions, Resources, Task};
use fits2zarr::cpu::Cpu;
use fits2zarr::storage::Location;
use fits2zarr::{Error, ErrorKind};
use futures::future::join_all;
use tokio::time::{sleep, timeout};

use crate::bucket::{Plant, Shared};
use crate::client::{Client, INPUT, STORE};
use crate::files::File;
use crate::promises::Breach;
use crate::schedule::{Command, Convert, Fate, STEPS, Schedule, delay};

/// Longer than any delay.
const LULL: Duration = Duration::from_secs(2 * 3600);

pub struct Outcome {
    pub breach: Option<Breach>,
    pub trace: u64,
}

/// How a run ended; `None` if it was killed.
type Exit = Option<Result<(), Error>>;

pub fn in_simulated_time<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(work)
}

pub fn simulate(seed: u64, plant: Option<Plant>) -> Outcome {
    fastrand::seed(seed);
    let (schedule, bucket) = (Schedule::draw(), Shared::default());
    let seed = fastrand::u64(..);
    schedule.start.fill(&bucket);
    {
        let mut bucket = bucket.lock().unwrap();
        bucket.log(format_args!("{schedule:?}"));
        (bucket.plant, bucket.matches_missing) = (plant, schedule.matches_missing);
        let job = schedule.converts().find(|it| it.task.is_some());
        bucket.promises.job = job.map_or_else(Vec::new, |job| job.files.clone());
        bucket.promises.may_be_unsorted = schedule.converts().any(|it| it.policy.allow_unsorted);
    }
    let verdict = in_simulated_time(seed, async {
        let verdict = timeout(100 * LULL, play(&schedule, &bucket)).await;
        verdict.unwrap_or(Err(Breach::Run("a run never ends".into())))
    });
    let mut bucket = bucket.lock().unwrap();
    bucket.report(verdict);
    Outcome {
        breach: bucket.breach.clone(),
        trace: bucket.trace,
    }
}

async fn play(schedule: &Schedule, bucket: &Shared) -> Result<(), Breach> {
    // A scheduler may start a failed run again while the others are still going, or paused.
    let runs = schedule.runs.iter().enumerate();
    let exits = join_all(runs.map(async |(writer, (command, fate))| {
        sleep(fate.delay).await;
        let exit = execute(writer, bucket, command, fate.clone()).await;
        if !is_worth_retrying(&exit) || fastrand::bool() {
            return exit;
        }
        sleep(delay()).await;
        execute(writer, bucket, command, Fate::default()).await
    }));
    let mut exits = exits.await;
    sleep(LULL).await;

    // One round can leave steps waiting behind those of a run that comes later in it.
    for _ in 0..2 {
        for (writer, ((command, _), exit)) in schedule.runs.iter().zip(&mut exits).enumerate() {
            if is_worth_retrying(exit) && matches!(command, Command::Convert(_)) {
                *exit = execute(writer, bucket, command, Fate::default()).await;
            }
        }
    }
    if schedule.is_peaceful {
        if let Some(exit) = exits.iter().find(|exit| **exit != Some(Ok(()))) {
            return Err(Breach::Run(format!("a run cannot finish: {exit:?}")));
        }
        assert_visible(bucket, schedule.converts().flat_map(|it| &it.files))?;
    } else {
        carry_on(schedule, bucket).await?;
    }
    let bucket = bucket.lock().unwrap();
    let journal = bucket.promises.journal.as_ref().unwrap();
    if journal.step_claims().next().is_some() || journal.claimed().steps != bucket.promises.steps()
    {
        return Err(Breach::Run("steps are left in flight".into()));
    }
    bucket.promises.check_rest(&bucket.objects)
}

/// Whatever a quarrel has left, `recover` gets past it and the store takes another step.
async fn carry_on(schedule: &Schedule, bucket: &Shared) -> Result<(), Breach> {
    let run = async |command| execute(schedule.runs.len(), bucket, &command, Fate::default()).await;
    let journal = || bucket.lock().unwrap().promises.journal.clone();
    if journal().is_some_and(|it| it.jobs().any(|job| !job.labelled) || fastrand::bool()) {
        run(Command::Release { discards: true }).await;
    }
    if journal().is_some() {
        run(Command::Publish).await;
    }
    let mut last = Convert {
        files: vec![File {
            step: STEPS,
            ..File::default()
        }],
        format: schedule.start.shape.format(),
        ..Convert::default()
    };
    last.policy.allow_unsorted = true;
    last.policy.rebuild = journal().is_some_and(|it| it.to_clear().is_some());
    bucket.lock().unwrap().promises.may_be_unsorted = true;
    match run(Command::Convert(last)).await {
        Some(Ok(())) => Ok(()),
        exit => Err(Breach::Run(format!(
            "the store takes no more steps: {exit:?}"
        ))),
    }
}

fn is_worth_retrying(exit: &Exit) -> bool {
    match exit {
        Some(Ok(())) => false,
        Some(Err(error)) => error.kind().exit_status() == 75 || is_denial(error),
        None => true,
    }
}

fn is_denial(error: &Error) -> bool {
    error.kind() == ErrorKind::Storage && error.message().contains("403 Forbidden")
}

fn assert_visible<'a>(
    bucket: &Shared,
    files: impl IntoIterator<Item = &'a File>,
) -> Result<(), Breach> {
    let bucket = bucket.lock().unwrap();
    match files
        .into_iter()
        .find(|file| !bucket.promises.shows(**file))
    {
        Some(file) => Err(Breach::Run(format!(
            "{file} is not visible after a success"
        ))),
        None => Ok(()),
    }
}

/// Runs one command, and checks that what it says is true.
pub async fn execute(writer: usize, bucket: &Shared, command: &Command, fate: Fate) -> Exit {
    let files = match command {
        Command::Convert(convert) => &convert.files[..],
        _ => &[],
    };
    let client = Client::new(writer, bucket, files, fate);
    let hidings = client.bucket().promises.hidings;
    let exit = client
        .killed
        .run_until_cancelled(Box::pin(call(&client, command)))
        .await;
    client.killed.cancel();
    client
        .bucket()
        .log(format_args!("{writer} ends with {exit:?}"));

    let is_rebuilt = client.bucket().promises.hidings != hidings;
    let verdict = match (&exit, command) {
        (
            Some(Ok(())),
            Command::Convert(Convert {
                task: None, policy, ..
            }),
        ) if !is_rebuilt || (policy.rebuild && client.bucket().promises.hidings == hidings + 1) => {
            assert_visible(bucket, files)
        }
        (Some(Err(error)), _) if !is_expected(error) => Err(Breach::Run(error.to_string())),
        _ => Ok(()),
    };
    client.bucket().report(verdict);
    exit
}

/// No schedule damages the store, so no run may say that it is damaged.
fn is_expected(error: &Error) -> bool {
    let is_wrong = matches!(
        error.kind(),
        ErrorKind::Damaged | ErrorKind::Storage | ErrorKind::Usage
    );
    (!is_wrong || is_denial(error)) && error.problems().iter().all(is_expected)
}

async fn call(client: &Client, command: &Command) -> Result<(), Error> {
    let at = |path| Location::in_store(Arc::new(client.clone()), path);
    let resources = Resources {
        memory: Some(ByteSize::mib(*fastrand::choice(&[8, 256]).unwrap())),
        cpu: Some(Cpu::inline()),
        threads: None,
    };
    let Command::Convert(convert) = command else {
        let options = RecoverOptions {
            publish: *command == Command::Publish,
            release: *command != Command::Publish,
            discard_complete: *command == Command::Release { discards: true },
            resources,
            ..RecoverOptions::default()
        };
        return commands::recover(&at(STORE), &options, &client.monitor)
            .await
            .map(drop);
    };
    let mut options = ConvertOptions {
        task: convert
            .task
            .map(|(index, count)| Task::new(index, count).unwrap()),
        resources,
        ..ConvertOptions::default()
    };
    options.rules.policy = convert.policy.clone();
    options.rules.policy.no_regrid = true;
    options.rules.layout = convert
        .shape
        .map(|shape| shape.options())
        .unwrap_or_default();
    options.rules.layout.zarr_format = Some(convert.format);
    commands::convert(&[at(INPUT)], &at(STORE), &options, &client.monitor)
        .await
        .map(drop)
}
