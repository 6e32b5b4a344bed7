//! The celestial cards of a header, in one spelling.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Two rows of two.
pub type Matrix = [[f64; 2]; 2];

/// The celestial frame, as the header states it. Equal frames may share a store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// `icrs`, `fk5`, `fk4`, `galactic`, ..., or `unknown`.
    pub name: String,
    /// In years, for the frames that precess.
    pub equinox: Option<f64>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.equinox {
            Some(equinox) => write!(f, "{} (equinox {equinox})", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// Each field is the FITS card of its name, with the longitude axis first and angles in degrees.
/// Every number is finite, and no `cdelt` is 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wcs {
    pub ctype: [String; 2],
    pub crval: [f64; 2],
    pub crpix: [f64; 2],
    pub cdelt: [f64; 2],
    /// `None` for the identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pc: Option<Matrix>,
    /// Of the latitude axis, from PV2_0 to the last that is not 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pv: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lonpole: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latpole: Option<f64>,
    /// In lower case, with the standard's default filled in, as for `equinox`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub radesys: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equinox: Option<f64>,
    /// The cards of a plate solution, by keyword.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub plate: BTreeMap<String, f64>,
    /// Cards, one a line, that move pixels in ways that this program does not follow.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub unsupported: String,
}

/// What the standard assumes of a header with no WCS.
impl Default for Wcs {
    fn default() -> Self {
        Self {
            ctype: Default::default(),
            crval: [0.0; 2],
            crpix: [0.0; 2],
            cdelt: [1.0; 2],
            pc: None,
            pv: Vec::new(),
            lonpole: None,
            latpole: None,
            radesys: None,
            equinox: None,
            plate: BTreeMap::new(),
            unsupported: String::new(),
        }
    }
}

impl Wcs {
    /// The PC matrix that changes nothing.
    pub const IDENTITY: Matrix = [[1.0, 0.0], [0.0, 1.0]];

    /// An axis's coordinate and projection: `RA` and `SIN` for `RA---SIN`.
    pub fn kind(&self, axis: usize) -> (&str, &str) {
        let ctype = &self.ctype[axis];
        let (name, code) = ctype.split_once('-').unwrap_or((ctype, ""));
        (name, code.trim_start_matches('-'))
    }

    /// Whether the axes are RA and Dec.
    pub fn is_equatorial(&self) -> bool {
        (self.kind(0).0, self.kind(1).0) == ("RA", "DEC")
    }

    /// The frame of CRVAL.
    pub fn frame(&self) -> Frame {
        let name = match self.kind(0).0 {
            "RA" => self.radesys.as_deref().unwrap_or("unknown"),
            "GLON" => "galactic",
            "SLON" => "supergalactic",
            "ELON" => "ecliptic",
            _ => "unknown",
        };
        Frame {
            name: name.to_owned(),
            equinox: self.equinox,
        }
    }

    /// Degrees in the plane for each pixel from CRPIX.
    pub fn cd(&self) -> Matrix {
        let pc = self.pc.unwrap_or(Self::IDENTITY);
        [0, 1].map(|row| pc[row].map(|term| self.cdelt[row] * term))
    }

    /// The signed area of a pixel.
    pub fn determinant(&self) -> f64 {
        let [[a, b], [c, d]] = self.cd();
        a * d - b * c
    }

    /// Degrees along `l` (0) or `m` (1) at a pixel counted from 0.
    pub fn offset(&self, axis: usize, pixel: f64) -> f64 {
        (pixel - (self.crpix[axis] - 1.0)) * self.cdelt[axis]
    }

    /// The same pointing and rotation, with the reference pixel and the pixel size of `other`.
    pub fn with_axes_of(&self, other: &Self) -> Self {
        let growth = [0, 1].map(|axis| other.cdelt[axis] / self.cdelt[axis]);
        let rescale = |[[a, b], [c, d]]: Matrix| {
            [
                [a, b * (growth[1] / growth[0])],
                [c * (growth[0] / growth[1]), d],
            ]
        };
        Self {
            crpix: other.crpix,
            cdelt: other.cdelt,
            pc: self.pc.map(rescale),
            ..self.clone()
        }
    }
}
