//! Trigonometry in degrees, without branches so that loops over it become vector code.
//!
//! Only operations that IEEE 754 defines exactly are used, and none is fused, so every CPU gives
//! the same bits. The C library promises neither.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Pixel;

/// A float to calculate in.
pub trait Real:
    Pixel
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// `atan(t) / t` in degrees, as a polynomial in `t * t` from the highest power down:
    /// a Chebyshev fit for `|t| <= tan(22.5 degrees)`, good to the last bit or two.
    const ATAN: &[f64];
    /// The square root.
    fn root(self) -> Self;
    /// The absolute value.
    fn magnitude(self) -> Self;
}

impl Real for f32 {
    const ATAN: &[f64] = &[
        4.569852017285535,
        -7.934532065047917,
        11.44429989710823,
        -19.098279258968713,
        57.29577843882991,
    ];
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

impl Real for f64 {
    const ATAN: &[f64] = &[
        1.210820840203675,
        -2.491130501367373,
        3.2591425222290793,
        -3.8045658593153036,
        4.4060178866906545,
        -5.208629232142075,
        6.3661948958275225,
        -8.185111298932718,
        11.459155901959637,
        -19.098593171024632,
        57.29577951308232,
    ];
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
}

/// Keeps 0 / 0 at 0, and is too small to change any other quotient.
pub const TINY: f64 = 1e-30;

/// Horner's rule, from the highest power down.
#[inline(always)]
pub fn polynomial<T: Real>(coefficients: &[f64], x: T) -> T {
    let mut sum = T::from_f64(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum * x + T::from_f64(coefficient);
    }
    sum
}

/// The angle of `(x, y)`, from -180 to 180. It is 0 at the origin.
#[inline(always)]
pub fn atan2<T: Real>(y: T, x: T) -> T {
    let of = T::from_f64;
    let (rise, run) = (y.magnitude(), x.magnitude());
    let steep = rise > run;
    let (low, high) = if steep { (run, rise) } else { (rise, run) };
    let (base, above, below) = if low > high * of(std::f64::consts::SQRT_2 - 1.0) {
        (of(45.0), low - high, low + high)
    } else {
        (of(0.0), low, high + of(TINY))
    };
    let t = above / below;
    let angle = base + t * polynomial(T::ATAN, t * t);
    let angle = if steep { of(90.0) - angle } else { angle };
    let angle = if x < of(0.0) {
        of(180.0) - angle
    } else {
        angle
    };
    if y < of(0.0) { -angle } else { angle }
}

/// Sine and cosine, exact at multiples of 90.
#[inline(always)]
pub fn sin_cos(degrees: f64) -> (f64, f64) {
    /// Taylor's series of the cosine (from 0) or of `sin(x) / x` (from 1), in `x * x`.
    const fn series(from: usize) -> [f64; 9] {
        let (mut terms, mut k) = ([1.0; 9], 1);
        while k < 9 {
            terms[8 - k] = -terms[9 - k] / ((2 * k + from) * (2 * k + from - 1)) as f64;
            k += 1;
        }
        terms
    }
    let quarters = (degrees * (1.0 / 90.0)).round_ties_even();
    let x = (degrees - 90.0 * quarters).to_radians();
    let sin = x * polynomial(&const { series(1) }, x * x);
    let cos = polynomial(&const { series(0) }, x * x);
    let quadrant = quarters - 4.0 * (quarters * 0.25).floor();
    let odd = (quadrant == 1.0) | (quadrant == 3.0);
    let (sin, cos) = if odd { (cos, -sin) } else { (sin, cos) };
    if quadrant >= 2.0 {
        (-sin, -cos)
    } else {
        (sin, cos)
    }
}

/// The length of `(x, y)`.
#[inline(always)]
pub fn length<T: Real>(x: T, y: T) -> T {
    (x * x + y * y).root()
}
