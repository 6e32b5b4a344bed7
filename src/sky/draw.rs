//! Draws the RA or the Dec of every pixel.

use multiversion::multiversion;

use super::projection::{RUN, deproject};
use super::sphere::Sphere;
use super::trig::{Real, atan2, length};
use super::{Canvas, Coordinate, Pixel};

/// Calculates in `T` and stores `P`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn draw<T: Real, P: Pixel>(sphere: &Sphere, which: Coordinate, canvas: &mut Canvas) {
    let (zero, circle) = (T::from_f64(0.0), T::from_f64(360.0));
    let longitude = T::from_f64(sphere.longitude);
    let [to_x, to_y, to_z] = sphere.rotation.map(|row| row.map(T::from_f64));
    let (mut xs, mut ys) = ([0.0; RUN], [0.0; RUN]);
    let [mut us, mut vs, mut ws] = [[zero; RUN]; 3];
    let first = canvas.window.m.start;
    for (l, row) in canvas.rows::<P>() {
        for (run, m) in row.chunks_mut(RUN).zip((first..).step_by(RUN)) {
            let xs = &mut xs[..run.len()];
            sphere.points(l as f64, m as f64, xs, &mut ys);
            deproject(&sphere.projection, xs, &ys, [&mut us, &mut vs, &mut ws]);
            let pixels = run.iter_mut().zip(&us).zip(&vs).zip(&ws);
            // Each comparison at the end also gives every NaN the same bits.
            match which {
                Coordinate::RightAscension => {
                    for (((pixel, &u), &v), &w) in pixels {
                        let ra = longitude + atan2(dot(to_y, u, v, w), dot(to_x, u, v, w));
                        let ra = P::from_f64(if ra < zero { ra + circle } else { ra }.into());
                        let full = P::from_f64(360.0);
                        let other = if ra >= full { P::from_f64(0.0) } else { P::NAN };
                        *pixel = if ra < full { ra } else { other };
                    }
                }
                Coordinate::Declination => {
                    for (((pixel, &u), &v), &w) in pixels {
                        // An arcsine would lose half of the digits near the poles.
                        let cos = length(dot(to_x, u, v, w), dot(to_y, u, v, w));
                        let dec = atan2(dot(to_z, u, v, w), cos);
                        *pixel = if dec < circle {
                            P::from_f64(dec.into())
                        } else {
                            P::NAN
                        };
                    }
                }
            }
        }
    }
}

/// One row of a rotation, applied to a direction.
#[inline(always)]
pub fn dot<T: Real>(row: [T; 3], u: T, v: T, w: T) -> T {
    row[0] * u + row[1] * v + row[2] * w
}
