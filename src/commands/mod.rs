//! The commands: each a short function over the other modules, with its options and its report.

mod check;
mod export;
mod inspect;
mod options;
mod plane;
mod preview;
mod selection;
mod verify;

pub use check::{CheckOptions, CheckReport, Trial, check};
pub use export::{ExportOptions, ExportReport, ExportedFile, export};
pub use inspect::{
    ArrayInfo, Contents, Coverage, InFlight, InspectOptions, InspectReport, Pause, Sizes, inspect,
};
pub use options::{Connection, Resources};
pub use plane::PlaneName;
pub use preview::{PreviewOptions, PreviewReport, Show, preview};
pub use selection::{Interval, Selection};
pub use verify::{DamagedPlane, DamagedStep, Fault, VerifyOptions, VerifyReport, verify};
