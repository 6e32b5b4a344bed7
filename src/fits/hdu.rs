//! Finds the header and data units of a file.

use serde::{Deserialize, Serialize};

/// Where an image lies in its file. Small: a plan holds one for each file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hdu {}
