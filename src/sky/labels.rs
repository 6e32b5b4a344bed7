//! What a plane is labelled with: time, frequency, polarization and beam.
#![allow(unused_variables)]

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// UTC as a Modified Julian Date. Displays as ISO 8601; parses from that or from a number.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Mjd(pub f64);

impl Mjd {
    /// Negative if `earlier` is later.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (self.0 - earlier.0) * 86400.0
    }
}
impl fmt::Display for Mjd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MJD {}", self.0)
    }
}
impl FromStr for Mjd {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}

/// A frequency. Displays with a unit; parses from `43.2MHz` or a bare number of Hz.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Hertz(pub f64);

impl fmt::Display for Hertz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Hz", self.0)
    }
}
impl FromStr for Hertz {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}

/// A polarization product, in the order of the store's axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stokes {
    I,
    Q,
    U,
    V,
    RR,
    LL,
    RL,
    LR,
    XX,
    YY,
    XY,
    YX,
}

impl fmt::Display for Stokes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
impl FromStr for Stokes {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}

/// A restoring beam, in radians.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Beam {
    pub major: f64,
    pub minor: f64,
    pub pa: f64,
}
