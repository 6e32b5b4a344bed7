//! The commands: each a short function over the other modules, with its options and its report.

mod check;
mod convert;
mod copy;
mod export;
mod inspect;
mod options;
mod plane;
mod preview;
mod recover;
mod selection;
mod verify;
mod writing;

pub use check::{CheckOptions, CheckReport, Trial, check};
pub use copy::{CopyOptions, copy};
pub use export::{ExportOptions, ExportReport, ExportedFile, export};
pub use inspect::{
    ArrayInfo, Contents, Coverage, InspectOptions, InspectReport, Pause, Sizes, inspect,
};
pub use options::{Connection, Resources};
pub use plane::PlaneName;
pub use preview::{PreviewOptions, PreviewReport, Show, preview};
pub use selection::{Interval, Selection};
pub use verify::{
    Against, DamagedPlane, DamagedStep, Fault, FileVerdict, VerifyOptions, VerifyReport, verify,
};

pub use convert::{
    ConvertOptions, InputOptions, PlanOptions, PlanReport, Task, convert, convert_saved, plan,
};
pub use recover::{InFlight, RecoverOptions, RecoverReport, recover};
pub use writing::WriteReport;

/// A caller must be able to spawn every command.
#[expect(dead_code, reason = "it is checked by compiling")]
fn commands_are_send(command: crate::cli::Command, monitor: &crate::Monitor) -> impl Send {
    command.run(monitor)
}
