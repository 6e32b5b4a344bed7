//! Rounds pixels to a power-of-two step, so that they compress.

use multiversion::multiversion;

use crate::sky::{Canvas, Dtype, Pixel};

/// The largest power of two of at most `noise / q`; `None` if there is no measurable noise.
pub fn step_for(noise: f64, q: f64) -> Option<f64> {
    let limit = noise / q;
    let exponent = limit.to_bits() & f64::INFINITY.to_bits();
    (limit.is_normal() && limit > 0.0).then(|| f64::from_bits(exponent))
}

/// Rounds to the nearest multiple of `step`, a power of two, without bias. Negative zero becomes
/// zero. NaN and infinities stay, and so does a value whose nearest multiple would overflow.
pub fn quantize(canvas: &mut Canvas, step: f64) {
    match canvas.dtype {
        Dtype::Float32 => round::<f32>(canvas, step),
        Dtype::Float64 => round::<f64>(canvas, step),
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn round<T: Pixel>(canvas: &mut Canvas, step: f64) {
    let per_step = step.recip();
    for (_, row) in canvas.rows::<T>() {
        for pixel in row {
            let steps = ((*pixel).into() * per_step).round_ties_even();
            let rounded = T::from_f64(steps * step + 0.0);
            *pixel = if rounded.into().is_finite() {
                rounded
            } else {
                *pixel
            };
        }
    }
}
