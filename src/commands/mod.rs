//! The commands: each a short function over the other modules, with its options and its report.

// In the order in which they may use each other.
mod gather;
mod in_flight;
mod options;
mod plane;
mod selection;

mod writing;

mod check;
mod export;
mod inspect;
mod preview;
mod recover;
mod verify;

mod repair;

mod convert;
mod copy;

pub use check::{CheckOptions, CheckReport, Trial, check};
pub use convert::{ConvertOptions, PlanOptions, PlanReport, Task, convert, convert_saved, plan};
pub use copy::{CopyOptions, copy};
pub use export::{ExportOptions, ExportReport, ExportedFile, export};
pub use gather::InputOptions;
pub use in_flight::InFlight;
pub use inspect::{
    ArrayInfo, Contents, Coverage, InspectOptions, InspectReport, Pause, Sizes, inspect,
};
pub use options::{Connection, Resources};
pub use plane::PlaneName;
pub use preview::{PreviewOptions, PreviewReport, Show, preview};
pub use recover::{RecoverOptions, RecoverReport, recover};
pub use selection::{Interval, Selection};
pub use verify::{
    Against, DamagedPlane, DamagedStep, Fault, FileVerdict, VerifyOptions, VerifyReport, verify,
};
pub use writing::WriteReport;

/// A caller must be able to spawn every command.
#[expect(dead_code, reason = "it is checked by compiling")]
fn commands_are_send(command: crate::cli::Command, monitor: &crate::Monitor) -> impl Send {
    command.run(monitor)
}
