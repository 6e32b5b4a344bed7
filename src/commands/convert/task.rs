//! Which share of an array job a run is to convert.

use std::str::FromStr;

use crate::plan::Share;
use crate::{Error, Result};

/// The variables with a task's index, and with the count where the scheduler gives one.
const SCHEDULERS: [(&str, Option<&str>); 4] = [
    ("AWS_BATCH_JOB_ARRAY_INDEX", None),
    ("BATCH_TASK_INDEX", Some("BATCH_TASK_COUNT")),
    ("CLOUD_RUN_TASK_INDEX", Some("CLOUD_RUN_TASK_COUNT")),
    ("JOB_COMPLETION_INDEX", None),
];

/// A task of an array job. Parses from `I/N`, or from `auto` or `auto/N` and the scheduler's variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(pub(super) Share);

impl Task {
    /// Task `index` of `count`, from 0.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        match index < count {
            true => Ok(Self(Share { index, count })),
            false => Err(Error::usage(format!(
                "got task {index} of {count}, expected an index from 0 and below the count"
            ))),
        }
    }

    fn parse(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let number = |text: &str| {
            text.trim().parse::<usize>().map_err(|_| {
                Error::usage(format!(
                    "got {text:?}, expected a whole number in I/N, auto or auto/N"
                ))
            })
        };
        let read = |name: &str| {
            variable(name)
                .map(|text| number(&text).map_err(|error| error.about(name)))
                .transpose()
        };
        let (index, count) = text
            .split_once('/')
            .map_or((text, None), |(index, count)| (index, Some(count)));
        let count = count.map(number).transpose()?;
        if index != "auto" {
            return Self::new(
                number(index)?,
                count.ok_or_else(|| {
                    Error::usage(format!("got {text:?}, expected I/N, auto or auto/N"))
                })?,
            );
        }
        let (index, given) = match read("SLURM_ARRAY_TASK_ID")? {
            Some(id) => slurm(id, count, read)?,
            None => {
                let set = SCHEDULERS
                    .into_iter()
                    .find(|(index, _)| variable(index).is_some());
                let (index, count) = set.ok_or_else(|| {
                    Error::usage("no scheduler has set a task index; give --task I/N")
                })?;
                (
                    read(index)?.unwrap_or_default(),
                    count.map(read).transpose()?.flatten(),
                )
            }
        };
        Self::new(
            index,
            count.or(given).ok_or_else(|| {
                Error::usage("the scheduler gives no task count; give --task auto/N")
            })?,
        )
    }
}

/// Slurm's indices may start anywhere and have a stride. Some tasks of a larger job, sent again, keep theirs.
fn slurm(
    id: usize,
    wanted: Option<usize>,
    read: impl Fn(&str) -> Result<Option<usize>>,
) -> Result<(usize, Option<usize>)> {
    let (count, max) = (
        read("SLURM_ARRAY_TASK_COUNT")?,
        read("SLURM_ARRAY_TASK_MAX")?,
    );
    let (min, step) = (
        read("SLURM_ARRAY_TASK_MIN")?.unwrap_or(0),
        read("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1),
    );
    let rank = |id: usize| id.saturating_sub(min) / step;
    match wanted.zip(count) {
        Some((wanted, count)) if wanted != count => Ok((id, None)),
        _ if max
            .zip(count)
            .is_none_or(|(max, count)| rank(max) + 1 == count) =>
        {
            Ok((rank(id), count))
        }
        _ => Err(Error::usage(
            "the Slurm array's indices are not evenly spaced; give --task I/N",
        )),
    }
}

impl FromStr for Task {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, |name| std::env::var(name).ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str, variables: &str) -> Option<(usize, usize)> {
        let variable = |name: &str| {
            variables
                .split(' ')
                .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        Task::parse(text, variable)
            .ok()
            .map(|task| (task.0.index, task.0.count))
    }

    #[test]
    fn tasks_come_from_the_flag_or_the_scheduler() {
        let slurm = |[id, min, max, step, count]: [u32; 5]| {
            format!(
                "SLURM_ARRAY_TASK_ID={id} SLURM_ARRAY_TASK_MIN={min} SLURM_ARRAY_TASK_MAX={max} SLURM_ARRAY_TASK_STEP={step} SLURM_ARRAY_TASK_COUNT={count}"
            )
        };
        for (text, variables, expected) in [
            ("2/4", "", Some((2, 4))),
            ("4/4", "", None),
            ("2", "", None),
            ("auto", "", None),
            ("auto", "AWS_BATCH_JOB_ARRAY_INDEX=3", None),
            ("auto/8", "AWS_BATCH_JOB_ARRAY_INDEX=3", Some((3, 8))),
            ("auto/8", "JOB_COMPLETION_INDEX=0", Some((0, 8))),
            (
                "auto",
                "BATCH_TASK_INDEX=1 BATCH_TASK_COUNT=5",
                Some((1, 5)),
            ),
            (
                "auto",
                "CLOUD_RUN_TASK_INDEX=4 CLOUD_RUN_TASK_COUNT=5",
                Some((4, 5)),
            ),
            ("auto", &slurm([7, 1, 10, 3, 4]), Some((2, 4))),
            ("auto", &slurm([3, 1, 8, 1, 3]), None),
            ("auto/16", &slurm([7, 3, 7, 4, 2]), Some((7, 16))),
        ] {
            assert_eq!(parse(text, variables), expected, "{text} with {variables}");
        }
    }
}
