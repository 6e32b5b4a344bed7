//! What is worth telling about a file that is used.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Something to report about a file that is used. The text is the same for every such file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Note {
    /// The header gives no time.
    TimeFromName,
    /// The header gives no frequency.
    FrequencyFromName,
    /// A time axis has small values and no reference time.
    TimeAxisFromDate,
    /// A velocity axis does not say which Doppler convention it follows.
    OpticalVelocity,
    /// An axis has CRVAL but no CRPIX, whose default is seldom what the writer meant.
    NoReferencePixel,
    /// A frequency lies below any radio telescope's band.
    LowFrequency,
    /// Beams by channel are announced but absent, or are those of another cube.
    UnusableBeams,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimeFromName => "the header gives no time, so it was taken from the file's name",
            Self::FrequencyFromName => {
                "the header gives no frequency, so it was taken from the file's name"
            }
            Self::TimeAxisFromDate => {
                "the time axis has no MJDREF, so it was counted from the time of observation"
            }
            Self::OpticalVelocity => {
                "no VELREF says whether the velocities are radio or optical, so they were read as optical"
            }
            Self::NoReferencePixel => "an axis has no CRPIX, so by the standard its first plane lies one step past CRVAL",
            Self::LowFrequency => {
                "the header's frequency is below 100 kHz, which suggests a wrong CUNIT; it was kept"
            }
            Self::UnusableBeams => {
                "the beams by channel are missing or do not fit the image's axes, so they were not used"
            }
        })
    }
}
