//! Quantised integers become floats again, with the same rounding as in CFITSIO and astropy.

use std::sync::LazyLock;

use multiversion::multiversion;

const RANDOMS: usize = 10_000;
/// What SUBTRACTIVE_DITHER_2 writes for an exact zero.
const EXACT_ZERO: i32 = -2_147_483_646;

/// The standard's Park-Miller sequence, between 0 and 1.
static RANDOM: LazyLock<Vec<f32>> = LazyLock::new(|| {
    const MODULUS: u64 = (1 << 31) - 1;
    std::iter::successors(Some(16_807), |seed| Some(seed * 16_807 % MODULUS))
        .map(|seed| (seed as f64 / MODULUS as f64) as f32)
        .take(RANDOMS)
        .collect()
});

/// One tile's way back to floats.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub scale: f64,
    pub zero: f64,
    /// The integer that stands for NaN.
    pub blank: Option<i32>,
    /// ZDITHER0 plus the tile's index from 0, if the tile is dithered.
    pub seed: Option<i64>,
    pub keeps_zero: bool,
}

/// Writes `values` to `out` as big-endian floats, of 4 or 8 bytes as its length implies.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub fn restore(values: &[i32], scaling: Scaling, out: &mut [u8]) {
    if out.len() == 4 * values.len() {
        let out = out.as_chunks_mut().0;
        restore_as(values, scaling, out, |value| (value as f32).to_be_bytes());
    } else {
        restore_as(values, scaling, out.as_chunks_mut().0, f64::to_be_bytes);
    }
}

#[inline(always)]
fn restore_as<T>(values: &[i32], scaling: Scaling, out: &mut [T], store: impl Fn(f64) -> T) {
    let Scaling {
        scale,
        zero,
        keeps_zero,
        ..
    } = scaling;
    let (has_blank, blank) = (scaling.blank.is_some(), scaling.blank.unwrap_or(0));
    let unless_blank = |value, float| {
        if has_blank & (value == blank) {
            f64::NAN
        } else {
            float
        }
    };
    let Some(seed) = scaling.seed else {
        for (out, &value) in out.iter_mut().zip(values) {
            *out = store(unless_blank(value, f64::from(value) * scale + zero));
        }
        return;
    };
    let mut start = seed.wrapping_sub(1).rem_euclid(RANDOMS as i64) as usize;
    let mut done = 0;
    while done < values.len() {
        let randoms = &RANDOM[(RANDOM[start] * 500.0) as usize..];
        for ((out, &value), &random) in out[done..].iter_mut().zip(&values[done..]).zip(randoms) {
            let float = (f64::from(value) - f64::from(random) + 0.5) * scale + zero;
            let float = if keeps_zero & (value == EXACT_ZERO) {
                0.0
            } else {
                float
            };
            *out = store(unless_blank(value, float));
        }
        done += randoms.len();
        start = (start + 1) % RANDOMS;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sequence_ends_as_the_standard_says() {
        assert_eq!(
            RANDOM[RANDOMS - 1],
            (1_043_618_065.0 / 2_147_483_647.0_f64) as f32
        );
    }
}
