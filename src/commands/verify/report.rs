//! What `verify` found.

use std::fmt::{self, Display};

use itertools::{Itertools, chain};
use serde::Serialize;

use crate::Error;
use crate::commands::PlaneName;
use crate::dataset::Array;
use crate::report::{Notices, Printable, count};
use crate::sky::Grid;
use crate::storage::Location;

/// How many pieces of damage of each kind a terminal gets.
const SHOWN: usize = 50;

/// What was checked, and what is wrong with it.
#[derive(Clone, Debug, Serialize)]
pub struct VerifyReport {
    /// The store's location.
    pub store: String,
    /// Whether chunks were only looked for.
    pub quick: bool,
    /// The time steps checked.
    pub steps: usize,
    /// The planes checked.
    pub planes: usize,
    /// The places checked that hold no plane.
    pub gaps: usize,
    /// Each starts with the key of a Zarr document or of a chunk of labels.
    pub damaged_metadata: Vec<String>,
    /// The steps whose time, RA or Dec is wrong.
    pub damaged_steps: Vec<DamagedStep>,
    /// The planes whose pixels or table entries are wrong.
    pub damaged_planes: Vec<DamagedPlane>,
    /// How the store holds the FITS files, if any were given.
    pub against: Option<Against>,
    /// What else there is to know.
    pub notices: Notices,
}

/// A plane, or a gap, that does not read back as it was written.
#[derive(Clone, Debug, Serialize)]
pub struct DamagedPlane {
    /// Which one.
    #[serde(flatten)]
    pub plane: PlaneName,
    /// What is wrong.
    pub faults: Vec<Fault>,
    /// Whether no plane was ever stored here, as far as can be told.
    pub is_gap: bool,
    #[serde(skip)]
    pub(crate) is_record_lost: bool,
}

/// A time step whose coordinates do not read back as they were written.
#[derive(Clone, Debug, Serialize)]
pub struct DamagedStep {
    /// Its place on the time axis.
    pub index: usize,
    /// Its time in ISO 8601, unless that is unreadable.
    pub utc: Option<String>,
    /// What is wrong.
    pub faults: Vec<Fault>,
    #[serde(skip)]
    pub(crate) grid: Option<Grid>,
}

/// FITS files, by how the store holds them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Against {
    /// With the same values and header, and nothing left out.
    pub exact: Vec<FileVerdict>,
    /// Every plane, but with a loss.
    pub changed: Vec<FileVerdict>,
    /// Not every plane, or not provably.
    pub absent: Vec<FileVerdict>,
}

/// One FITS file.
#[derive(Clone, Debug, Serialize)]
pub struct FileVerdict {
    /// Its location.
    pub file: String,
    /// Why it is not held exactly.
    pub reason: Option<String>,
}

/// What is wrong in one array.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    /// The array at fault.
    #[serde(serialize_with = "by_name")]
    pub array: Array,
    /// Names the object, where one alone is at fault.
    pub message: String,
}

fn by_name<S: serde::Serializer>(array: &Array, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(array.name())
}

impl Fault {
    pub(super) fn new(array: Array, message: impl Display) -> Self {
        let message = message.to_string();
        Self { array, message }
    }
}

impl VerifyReport {
    pub(super) fn new(store: &Location, quick: bool) -> Self {
        Self {
            store: store.to_string(),
            quick,
            steps: 0,
            planes: 0,
            gaps: 0,
            damaged_metadata: Vec::new(),
            damaged_steps: Vec::new(),
            damaged_planes: Vec::new(),
            against: None,
            notices: Notices::default(),
        }
    }

    /// The error that the command ends with, if anything is wrong.
    pub fn failure(&self) -> Option<Error> {
        let counts = [
            (self.damaged_planes.len(), "plane"),
            (self.damaged_steps.len(), "step"),
            (self.damaged_metadata.len(), "metadata object"),
        ];
        let counts = counts.into_iter().filter(|&(number, _)| number > 0);
        let damage = counts.map(|(number, noun)| count(number, noun)).join(", ");
        if !damage.is_empty() {
            let help = "`fits2zarr convert --repair INPUT... STORE` mends it from the FITS files";
            return Some(
                Error::damaged(format!("{} is damaged: {damage}", self.store)).with_help(help),
            );
        }
        let absent = self.against.as_ref()?.absent.len();
        let message = format!("{} does not hold {}", self.store, count(absent, "file"));
        (absent > 0).then(|| Error::conflict(message).with_help("keep them, or convert them first"))
    }

    /// A line for each piece of damage.
    pub(crate) fn damage(&self) -> impl Iterator<Item = String> {
        let messages = |faults: &[Fault]| faults.iter().map(|fault| &fault.message).join("; ");
        let steps = self.damaged_steps.iter().map(move |step| {
            let utc = step.utc.as_deref().unwrap_or("no time");
            format!("step {} ({utc}): {}", step.index, messages(&step.faults))
        });
        let planes = (self.damaged_planes.iter())
            .map(move |damaged| format!("{}: {}", damaged.plane, messages(&damaged.faults)));
        chain!(self.damaged_metadata.iter().cloned(), planes, steps)
    }
}

fn list(
    f: &mut fmt::Formatter<'_>,
    lead: &str,
    mut lines: impl Iterator<Item = String>,
) -> fmt::Result {
    for line in lines.by_ref().take(SHOWN) {
        writeln!(f, "{lead}: {}", Printable(&line))?;
    }
    match lines.count() {
        0 => Ok(()),
        more => writeln!(f, "... and {more} more, which --json lists"),
    }
}

impl Display for Against {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |it: &FileVerdict| format!("{}: {}", it.file, it.reason.iter().format(""));
        list(f, "changed", self.changed.iter().map(line))?;
        list(f, "absent", self.absent.iter().map(line))?;
        let (changed, absent) = (self.changed.len(), self.absent.len());
        let exact = count(self.exact.len(), "file");
        writeln!(
            f,
            "{exact} held exactly, {changed} held with changes, {absent} not held"
        )
    }
}

impl Display for VerifyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        list(f, "damaged", self.damage())?;
        let verdict = match (self.damage().next(), self.quick) {
            (Some(_), _) => "found damage",
            (None, true) => "every chunk is there; none of the pixels were read",
            (None, false) => "all sound",
        };
        write!(f, "{}", self.notices)?;
        writeln!(
            f,
            "{}: checked {} and {} in {}: {verdict}",
            Printable(&self.store),
            count(self.planes, "plane"),
            count(self.gaps, "gap"),
            count(self.steps, "step")
        )?;
        self.against.iter().try_for_each(|against| against.fmt(f))
    }
}
