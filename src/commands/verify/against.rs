//! Compares FITS files with the planes that the store holds in their places.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::{Itertools, izip};

use super::judge::{Verdict, judge_file, judge_plane, unless_unreadable};
use super::{Against, Examiner, FileVerdict, VerifyOptions, VerifyReport};
use crate::commands::gather::{Gathered, Gatherer};
use crate::commands::selection::Selected;
use crate::commands::writing::survey;
use crate::dataset::{Array, Cell, Dataset};
use crate::fits;
use crate::pipeline::Intake;
use crate::plan::{Request, Rules};
use crate::source::{FitsSource, Offer, source_key};
use crate::{Error, ErrorKind, Result};

const CONCURRENT_READS: usize = 32;

/// Judges every file of the inputs. `report` tells which planes were found sound.
pub async fn compare(
    examiner: &Examiner<'_>,
    options: &VerifyOptions,
    selected: &Selected,
    inputs: Inputs,
    report: &VerifyReport,
) -> Result<Against> {
    let (dataset, Inputs { sources, unusable }) = (examiner.dataset, inputs);
    let rules = Rules {
        grouping: options.grouping.clone(),
        ..Rules::default()
    };
    let request = Request::new(rules, sources.iter().cloned());
    let ranks: HashMap<_, _> = request.sources.iter().map(source_key).zip(0..).collect();
    let damaged = report.damaged_planes.iter().map(|it| it.plane.index.into());
    let damaged: HashSet<Cell> = damaged.collect();

    let mut verdicts: Vec<Vec<Verdict>> = vec![Vec::new(); sources.len()];
    let mut sound = Vec::new();
    for (offer, cell) in places(dataset, &request).await? {
        let rank = ranks[&offer.source_key()];
        match cell {
            _ if damaged.contains(&cell) => {
                verdicts[rank].push(Err("the stored plane is damaged".into()))
            }
            _ if !selected.contains(cell) => {
                verdicts[rank].push(Err("its place was not checked".into()))
            }
            _ => sound.push((rank, offer, cell)),
        }
    }
    let plane_bytes = dataset.tiling(Array::Sky).plane_bytes();
    examiner.monitor.expect(sound.len() as u64 * plane_bytes);
    let intake = Intake::new(dataset.cpu.clone(), examiner.memory);
    for planes in sound.chunks(dataset.entries_within(examiner.memory / 16)) {
        let cells = planes.iter().map(|plane| plane.2).collect_vec();
        let entries = dataset.entries(&cells).await?;
        let judgements = izip!(planes, entries).map(|((rank, offer, _), entry)| async {
            let verdict = match entry? {
                Some(entry) => judge_plane(dataset, &intake, &sources[*rank], offer, &entry).await,
                None => Ok(Err("the store has a gap in its place".into())),
            };
            examiner.monitor.advance(plane_bytes);
            Result::Ok((*rank, unless_unreadable(verdict)?))
        });
        let judged = stream::iter(judgements.collect_vec()).buffer_unordered(CONCURRENT_READS);
        for (rank, verdict) in judged.try_collect::<Vec<_>>().await? {
            verdicts[rank].push(verdict);
        }
    }

    let files = izip!(&sources, verdicts).map(|(source, planes)| judge_file(source, planes));
    let files = stream::iter(files.collect_vec()).buffered(CONCURRENT_READS);
    let mut against = Against {
        absent: unusable,
        ..Against::default()
    };
    for (source, verdict) in sources.iter().zip(files.try_collect::<Vec<_>>().await?) {
        let (list, reason) = match verdict {
            Ok(changes) if changes.is_empty() => (&mut against.exact, None),
            Ok(changes) => (&mut against.changed, Some(changes.join(", "))),
            Err(reason) => (&mut against.absent, Some(reason)),
        };
        let file = source.to_string();
        list.push(FileVerdict { file, reason });
    }
    Ok(against)
}

/// The FITS files among the inputs.
pub struct Inputs {
    sources: Vec<FitsSource>,
    /// Those that `convert` cannot read, or passes over.
    unusable: Vec<FileVerdict>,
}

impl Inputs {
    /// `None` if `options` name no inputs.
    pub async fn find(options: &VerifyOptions, report: &mut VerifyReport) -> Result<Option<Self>> {
        if options.against.is_empty() && options.input.from_list.is_none() {
            return Ok(None);
        }
        let access = options.connection.source();
        let mut gatherer = Gatherer::new(&options.against, &options.input, access);
        let (mut files, problems) = gatherer.find().await?;
        Error::any_of(problems)?;
        let passed = files.extract_if(.., |(file, reason)| {
            reason.is_some() && fits::has_fits_suffix(file.name())
        });
        let mut unusable = passed
            .map(|(file, _)| FileVerdict {
                file: file.to_string(),
                reason: Some("not compared, as convert passes it over beside these files".into()),
            })
            .collect_vec();
        let mut gathered = Gathered::default();
        gatherer.describe(files, &mut gathered).await?;
        report.notices.merge(gathered.notices);
        unusable.extend(gathered.bad.into_iter().map(|(file, error)| {
            let (file, message) = (file.to_string(), error.message());
            let reason = message
                .strip_prefix(&format!("{file}: "))
                .unwrap_or(message);
            let reason = Some(reason.to_owned());
            FileVerdict { file, reason }
        }));
        let sources = gathered.sources;
        if sources.is_empty() && unusable.is_empty() {
            return Err(Error::input("found no FITS files to compare with")
                .with_help("check the location, or name the files or a glob that matches them"));
        }
        Ok(Some(Self { sources, unusable }))
    }
}

/// The planes of `request` whose places hold a plane, by place. `convert` would find the same.
async fn places(dataset: &Dataset, request: &Request) -> Result<Vec<(Offer, Cell)>> {
    if request.sources.is_empty() || dataset.journal.committed.steps == 0 {
        return Ok(Vec::new());
    }
    let plan = match survey::plan(&dataset.store, &dataset.cpu, request).await {
        // The report names the damage, and no file can count as held.
        Err(error) if error.kind() == ErrorKind::Damaged => return Ok(Vec::new()),
        plan => plan?,
    };
    let key = |offer: &Offer| (offer.source_key(), offer.plane);
    let mut places = (plan.matched.into_iter())
        .map(|(placed, _)| (placed.offer, placed.cell))
        .collect_vec();
    let cells: HashMap<_, _> = places.iter().map(|it| (key(&it.0), it.1)).collect();
    let twins = plan.twins.into_iter();
    places.extend(twins.filter_map(|(first, twin)| Some((twin, *cells.get(&key(&first))?))));
    places.sort_by_key(|(_, cell)| *cell);
    Ok(places)
}
