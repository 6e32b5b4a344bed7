//! The loops that weigh source pixels into target pixels.

use std::array;

use multiversion::multiversion;

use super::excerpt::Excerpt;
use super::kernel::{Kernel, LANES, Place};
use crate::sky::{Canvas, Real};

/// Gives every NaN the same bits, which otherwise depend on the CPU.
#[inline(always)]
fn canonical<T: Real>(value: T) -> T {
    if value.magnitude() >= T::from_f64(0.0) {
        value
    } else {
        T::NAN
    }
}

/// Adds the lanes pairwise.
#[inline(always)]
fn total<T: Real>([a, b, c, d, e, f, g, h]: [T; LANES]) -> T {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

/// Filters the source's rows along `m`, and then the results along `l`.
/// There is a place for each row of the canvas, and one for each column.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn separable<T: Real>(
    places: &[Vec<Place>; 2],
    kernels: &[Kernel<T>; 2],
    source: &Excerpt<T>,
    canvas: &mut Canvas,
) {
    let [along_l, along_m] = kernels;
    let (zero, width) = (T::from_f64(0.0), canvas.window.m.len());
    let mut rows = vec![T::NAN; source.rows().len() * width];
    for (column, &place) in places[1].iter().enumerate() {
        let Some((first, weights)) = along_m.at(place) else {
            continue;
        };
        let lines = source
            .onwards(source.rows().start, first)
            .chunks(source.stride());
        for (row, pixels) in rows.chunks_exact_mut(width).zip(lines) {
            let mut sums = [zero; LANES];
            for (weights, pixels) in weights.iter().zip(pixels.as_chunks::<LANES>().0) {
                sums = array::from_fn(|lane| sums[lane] + weights[lane] * pixels[lane]);
            }
            row[column] = total(sums);
        }
    }
    for ((_, out), &place) in canvas.rows::<T>().zip(&places[0]) {
        let Some((first, weights)) = along_l.at(place) else {
            out.fill(T::NAN);
            continue;
        };
        out.fill(zero);
        let skipped = (first - source.rows().start) as usize;
        let groups = rows[skipped * width..].chunks_exact(LANES * width);
        for (weights, group) in weights.iter().zip(groups) {
            let rows: [&[T]; LANES] = array::from_fn(|lane| &group[lane * width..][..out.len()]);
            for at in 0..out.len() {
                let terms = array::from_fn(|lane| weights[lane] * rows[lane][at]);
                out[at] = canonical(out[at] + total(terms));
            }
        }
    }
}

/// Places the kernel afresh for each pixel. There are two places for each pixel of the canvas.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn curved<T: Real>(
    places: &[Vec<Place>; 2],
    kernels: &[Kernel<T>; 2],
    source: &Excerpt<T>,
    canvas: &mut Canvas,
) {
    let (stride, width) = (source.stride(), canvas.window.m.len());
    // Adding up the lanes in a loop of its own lets the compiler keep each sum in one register.
    let mut sums = vec![[T::NAN; LANES]; width];
    let places = places[0].chunks(width).zip(places[1].chunks(width));
    for ((_, out), (ls, ms)) in canvas.rows::<T>().zip(places) {
        for ((sum, &l), &m) in sums.iter_mut().zip(ls).zip(ms) {
            let (Some((l, down)), Some((m, across))) = (kernels[0].at(l), kernels[1].at(m)) else {
                *sum = [T::NAN; LANES];
                continue;
            };
            let pixels = source.onwards(l, m);
            if let ([down], [across]) = (down, across) {
                *sum = square(pixels, stride, down, across);
                continue;
            }
            *sum = [T::from_f64(0.0); LANES];
            for (row, down) in down.iter().enumerate() {
                for (column, across) in across.iter().enumerate() {
                    let corner = (row * stride + column) * LANES;
                    let part = square(&pixels[corner..], stride, down, across);
                    *sum = array::from_fn(|lane| sum[lane] + part[lane]);
                }
            }
        }
        for (pixel, &sum) in out.iter_mut().zip(&sums) {
            *pixel = canonical(total(sum));
        }
    }
}

/// The weighted sum of each column of `LANES` by `LANES` pixels.
#[inline(always)]
fn square<T: Real>(
    pixels: &[T],
    stride: usize,
    down: &[T; LANES],
    across: &[T; LANES],
) -> [T; LANES] {
    let mut columns = [T::from_f64(0.0); LANES];
    for (row, &weight) in down.iter().enumerate() {
        let row = &pixels[row * stride..row * stride + LANES];
        columns = array::from_fn(|lane| columns[lane] + weight * row[lane]);
    }
    array::from_fn(|lane| columns[lane] * across[lane])
}
