//! CDELT with PC, CD or CROTA2, all brought to CDELT and PC.

use super::keys::Key;
use crate::Result;
use crate::fits::Header;
use crate::sky::{Matrix, Wcs, length, sin_cos};

/// A step below this is a placeholder.
const LEAST_STEP: f64 = 1e-30;

/// CDELT in degrees, never 0, and PC. `units` are the degrees in each axis's CUNIT.
pub fn read(header: &Header, axes: [usize; 2], units: [f64; 2]) -> Result<([f64; 2], Matrix)> {
    let (mut pc, mut cd) = (None, None);
    let place = |axis| axes.iter().position(|&ours| ours == axis);
    for key in header.keys() {
        let (matrix, default, row, column) = match Key::parse(key) {
            Some(Key::Pc(row, column)) => (&mut pc, Wcs::IDENTITY, row, column),
            Some(Key::Cd(row, column)) => (&mut cd, Matrix::default(), row, column),
            _ => continue,
        };
        if let (Some(row), Some(column)) = (place(row), place(column))
            && let Some(value) = header.try_float(key)?
        {
            matrix.get_or_insert(default)[row][column] = value;
        }
    }
    let card = |stem: &str, axis: usize| header.try_float(&format!("{stem}{}", axes[axis]));
    let given = [card("CDELT", 0)?, card("CDELT", 1)?];
    let cdelt = [0, 1].map(|axis| given[axis].unwrap_or(1.0) * units[axis]);
    let scaled =
        |matrix: Matrix, by: [f64; 2]| [0, 1].map(|row| matrix[row].map(|it| it * by[row]));

    // Of several forms wcslib takes PC, then CD, then CROTA2.
    let pc = match (pc, cd) {
        (Some(pc), cd) if cd.is_none() || given != [None; 2] => pc,
        (_, Some(cd)) => return Ok(split(scaled(cd, units))),
        _ => match sin_cos(card("CROTA", 1)?.unwrap_or(0.0)) {
            (0.0, cos) => [[cos, 0.0], [0.0, cos]],
            _ if cdelt.contains(&0.0) => Matrix::default(),
            (sin, cos) => {
                let ratio = cdelt[1] / cdelt[0];
                [[cos, -ratio * sin], [sin / ratio, cos]]
            }
        },
    };
    // astropy writes a CD matrix as PC with a CDELT of 1, or of N after binning by N.
    let (steps, rest) = split(scaled(pc, cdelt));
    let area = (pc[0][0] * pc[1][1] - pc[0][1] * pc[1][0]).abs();
    let pc_scales = (area - 1.0).abs() > 1e-3
        || cdelt == [1.0; 2] && steps.iter().any(|step| (step.abs() - 1.0).abs() > 1e-6);
    let placeholder = cdelt.iter().any(|step| step.abs() < LEAST_STEP);
    Ok(if pc_scales || placeholder {
        (steps, rest)
    } else {
        (cdelt, pc)
    })
}

/// Takes the length of each pixel's side out of a CD matrix.
fn split(cd: Matrix) -> ([f64; 2], Matrix) {
    let steps = [0, 1].map(|axis| match length(cd[0][axis], cd[1][axis]) {
        ..LEAST_STEP => 1.0,
        side if cd[axis][axis] < 0.0 => -side,
        side => side,
    });
    (
        steps,
        [0, 1].map(|row| cd[row].map(|term| term / steps[row] + 0.0)),
    )
}
