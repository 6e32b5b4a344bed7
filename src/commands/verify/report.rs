//! What `verify` found.

use std::fmt::{self, Display};

use itertools::{Itertools, chain};
use serde::Serialize;

use crate::Error;
use crate::commands::PlaneName;
use crate::dataset::Array;
use crate::report::{Notices, Printable, count};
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
            notices: Notices::default(),
        }
    }

    pub(super) fn unchecked(&mut self, plane: PlaneName) {
        let reason = "not checked, as a writer has claimed it and not finished";
        self.notices.add(reason, plane);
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
        (!damage.is_empty()).then(|| {
            Error::damaged(format!("{} is damaged: {damage}", self.store)).with_help(
                "`fits2zarr convert --repair INPUT... STORE` mends it from the FITS files",
            )
        })
    }
}

impl Display for VerifyReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let messages = |faults: &[Fault]| {
            let messages = faults.iter().map(|fault| Printable(&fault.message));
            messages.format("; ").to_string()
        };
        let metadata = (self.damaged_metadata.iter()).map(|it| Printable(it).to_string());
        let steps = self.damaged_steps.iter().map(|step| {
            let utc = step.utc.as_deref().unwrap_or("no time");
            format!("step {} ({utc}): {}", step.index, messages(&step.faults))
        });
        let planes = (self.damaged_planes.iter())
            .map(|damaged| format!("{}: {}", damaged.plane, messages(&damaged.faults)));
        let more = [metadata.len(), steps.len(), planes.len()].map(|it| it.saturating_sub(SHOWN));
        for line in chain!(metadata.take(SHOWN), steps.take(SHOWN), planes.take(SHOWN)) {
            writeln!(f, "damaged: {line}")?;
        }
        if let more @ 1.. = more.iter().sum::<usize>() {
            writeln!(f, "... and {more} more, which --json lists")?;
        }
        let verdict = match (self.failure(), self.quick) {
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
        )
    }
}
