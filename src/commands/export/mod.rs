//! `export`: planes become FITS files again.

mod file;
mod folder;
mod names;
mod report;

use bytesize::ByteSize;
use clap::Args;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use self::folder::Fate;
use self::names::Names;
pub use self::report::{ExportReport, ExportedFile};
use super::{Connection, PlaneName, Resources, Selection};
use crate::dataset::{Array, Cell, Dataset, Entry};
use crate::sky::Mjd;
use crate::storage::{Location, Store};
use crate::{Error, Monitor, Result};

/// Groups of planes in flight, where memory allows.
const CONCURRENT_GROUPS: usize = 64;

/// What `export` writes.
#[derive(Args, Clone, Debug, Default)]
pub struct ExportOptions {
    /// Replace a file that has the same name and other content
    #[arg(long)]
    pub overwrite: bool,
    /// The planes to write.
    #[command(flatten)]
    pub selection: Selection,
    /// The store is the source, and the folder the target.
    #[command(flatten)]
    pub connection: Connection,
    /// Memory and threads.
    #[command(flatten)]
    pub resources: Resources,
}

/// Writes a FITS file into `folder` for each chosen plane of `store`. A plane that is damaged, or whose
/// name is taken, does not hold up the others: see [`ExportReport::failure`].
pub async fn export(
    store: &Location,
    folder: &Location,
    options: &ExportOptions,
    monitor: &Monitor,
) -> Result<ExportReport> {
    let run = async {
        let store = Store::open(store, &options.connection.source()).await?;
        let dataset = Dataset::open(&store, &options.resources.cpu()?).await?;
        let selected = options.selection.apply(&dataset).await?;
        let exporter = Exporter {
            folder: Store::open(folder, &options.connection.target()).await?,
            names: Names::read(&dataset).await?,
            times: dataset.times(0..dataset.journal.committed.steps).await?,
            plane_bytes: dataset.tiling(Array::Sky).plane_bytes(),
            memory: options.resources.memory()?,
            overwrite: options.overwrite,
            dataset: &dataset,
            monitor,
        };
        let least = exporter.plane_bytes + dataset.scan_memory(Array::Sky) as u64;
        if least > exporter.memory as u64 {
            tracing::warn!(
                "one plane takes {}, which exceeds --memory",
                ByteSize(least)
            );
        }
        monitor.expect(selected.count() as u64 * exporter.plane_bytes);
        let mut report = ExportReport {
            folder: folder.to_string(),
            ..ExportReport::default()
        };
        for mut cells in selected.batches(&dataset) {
            cells.sort_by_cached_key(|&cell| dataset.tiling(Array::Sky).locate(cell));
            for cells in cells.chunks(dataset.entries_within(exporter.memory / 16)) {
                let planes = exporter.sound_planes(cells, &mut report).await?;
                exporter.write_all(&planes, &mut report).await?;
            }
        }
        exporter.folder.sync().await?;
        report.files.sort_by_key(|file| file.plane.index);
        Ok(report)
    };
    monitor.unless_cancelled(run).await
}

struct Exporter<'a> {
    dataset: &'a Dataset,
    folder: Store,
    names: Names,
    times: Vec<Mjd>,
    plane_bytes: u64,
    memory: usize,
    overwrite: bool,
    monitor: &'a Monitor,
}

impl Exporter<'_> {
    fn name(&self, cell: Cell, source_file: &str) -> PlaneName {
        let time = Some(self.times[cell.slot]);
        PlaneName::new(&self.dataset.journal, cell, time, source_file)
    }

    /// The planes among `cells` whose entries can be trusted.
    async fn sound_planes(
        &self,
        cells: &[Cell],
        report: &mut ExportReport,
    ) -> Result<Vec<(Cell, Entry)>> {
        let axes = &self.dataset.journal.axes;
        let mut planes = Vec::new();
        for (&cell, entry) in cells.iter().zip(self.dataset.entries(cells).await?) {
            match entry {
                Ok(Some(entry)) if entry.is_sealed(axes, cell, self.times[cell.slot]) => {
                    planes.push((cell, entry));
                }
                Ok(Some(entry)) => {
                    let name = self.name(cell, &entry.source_file);
                    report.damaged(&name, Error::damaged(Entry::BROKEN_SEAL));
                }
                Ok(None) => {}
                Err(error) => report.damaged(&self.name(cell, ""), error),
            }
        }
        let left_out = (cells.len() - planes.len()) as u64;
        self.monitor.advance(left_out * self.plane_bytes);
        Ok(planes)
    }

    /// Planes that share chunks are read together, as far as memory allows.
    async fn write_all(&self, planes: &[(Cell, Entry)], report: &mut ExportReport) -> Result<()> {
        let tiling = self.dataset.tiling(Array::Sky);
        let (reading, plane) = (
            self.dataset.scan_memory(Array::Sky),
            self.plane_bytes as usize,
        );
        let room = self.memory.saturating_sub(reading.max(self.memory / 4)) / plane;
        let group = room.clamp(1, tiling.chunk[..3].iter().product());
        let at_once = (self.memory / (group * plane + reading)).clamp(1, CONCURRENT_GROUPS);
        let memory = (self.memory / at_once).saturating_sub(group * plane);
        let groups = planes
            .chunk_by(|a, b| tiling.locate(a.0).0 == tiling.locate(b.0).0)
            .flat_map(|sharing| sharing.chunks(group))
            .map(|planes| self.write_group(planes, memory))
            .collect_vec();
        let outcomes = stream::iter(groups).buffer_unordered(at_once);
        for (file, size, fate) in outcomes.try_concat().await? {
            match fate {
                Err(error) => report.damaged(&file.plane, error),
                Ok(Fate::AnotherIsThere) => report.problems.push(
                    Error::conflict("another file has this name")
                        .about(self.folder.location().join(&file.name))
                        .with_help("choose another folder, or replace it with --overwrite"),
                ),
                Ok(Fate::AlreadyThere) => {
                    report.files_skipped += 1;
                    report.files.push(file);
                }
                Ok(Fate::Written) => {
                    report.files_written += 1;
                    report.bytes_written += size;
                    report.files.push(file);
                }
            }
        }
        for (_, entry) in planes {
            for change in entry.record.changes.names() {
                let reason =
                    format!("the store holds these {change}, so they differ from the source");
                report.notices.add(reason, &entry.source_file);
            }
        }
        Ok(())
    }

    async fn write_group(
        &self,
        planes: &[(Cell, Entry)],
        memory: usize,
    ) -> Result<Vec<(ExportedFile, u64, Result<Fate>)>> {
        let files = file::assemble(self.dataset, planes, memory, self.monitor).await?;
        let writes = planes
            .iter()
            .zip(files)
            .map(|((cell, entry), parts)| async {
                let plane = self.name(*cell, &entry.source_file);
                let name = self.names.of(&entry.source_file, *cell, plane.polarization);
                let size = parts.iter().flatten().map(|part| part.len() as u64).sum();
                let fate = match parts {
                    Ok(parts) => {
                        Ok(folder::write(&self.folder, &name, parts, self.overwrite).await?)
                    }
                    Err(damage) => Err(damage),
                };
                Ok((ExportedFile { name, plane }, size, fate))
            });
        let writes = stream::iter(writes.collect_vec());
        writes
            .buffer_unordered(CONCURRENT_GROUPS)
            .try_collect()
            .await
    }
}
