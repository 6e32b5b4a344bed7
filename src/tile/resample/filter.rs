//! The loops that weigh source pixels into target pixels.

use std::array;

use multiversion::multiversion;

use super::excerpt::{Excerpt, Extent};
use super::kernel::{Kernel, LANES, total};
use crate::sky::{Canvas, Curved, Line, Real};

/// Gives every NaN the same bits, which otherwise depend on the CPU.
#[inline(always)]
fn canonical<T: Real>(value: T) -> T {
    if value.magnitude() >= T::from_f64(0.0) {
        value
    } else {
        T::NAN
    }
}

/// Filters the source's rows along `m`, and then the results along `l`.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
pub fn separable<T: Real>(
    lines: &[Line; 2],
    kernels: &[Kernel<T>; 2],
    source: &Excerpt<T>,
    extent: &Extent,
    canvas: &mut Canvas,
) {
    let [along_l, along_m] = kernels;
    let (zero, width) = (T::from_f64(0.0), canvas.window.m.len());
    let mut rows = vec![T::NAN; extent[0].len() * width];
    for (column, m) in canvas.window.m.clone().enumerate() {
        let position = lines[1].at(m as f64);
        if !along_m.footprint.holds(position) {
            continue;
        }
        let weights = along_m.weights(position);
        let pixels = source.from(extent[0].start, along_m.footprint.first(position));
        for (row, pixels) in rows
            .chunks_exact_mut(width)
            .zip(pixels.chunks(source.stride))
        {
            let mut sums = [zero; LANES];
            for (weights, pixels) in weights.iter().zip(pixels.as_chunks::<LANES>().0) {
                sums = array::from_fn(|lane| sums[lane] + weights[lane] * pixels[lane]);
            }
            row[column] = total(sums);
        }
    }
    for (l, out) in canvas.rows::<T>() {
        let position = lines[0].at(l as f64);
        if !along_l.footprint.holds(position) {
            out.fill(T::NAN);
            continue;
        }
        out.fill(zero);
        let first = (along_l.footprint.first(position) - extent[0].start) as usize;
        let groups = rows[first * width..].chunks_exact(LANES * width);
        for (weights, group) in along_l.weights(position).iter().zip(groups) {
            let rows: [&[T]; LANES] = array::from_fn(|lane| &group[lane * width..][..out.len()]);
            for at in 0..out.len() {
                let terms = array::from_fn(|lane| weights[lane] * rows[lane][at]);
                out[at] = canonical(out[at] + total(terms));
            }
        }
    }
}

/// Places the kernel afresh for each pixel. The canvas is at most `Curved::RUN` wide.
#[multiversion(targets("x86_64+avx2"))]
pub fn curved<T: Real>(
    mapping: &Curved,
    kernels: &[Kernel<T>; 2],
    source: &Excerpt<T>,
    canvas: &mut Canvas,
) {
    let [along_l, along_m] = kernels;
    let zeros = [T::from_f64(0.0); LANES];
    let (mut ls, mut ms) = ([0.0; Curved::RUN], [0.0; Curved::RUN]);
    let first = canvas.window.m.start as f64;
    for (l, out) in canvas.rows::<T>() {
        mapping.run(l as f64, first, &mut ls[..out.len()], &mut ms);
        for ((pixel, &l), &m) in out.iter_mut().zip(&ls).zip(&ms) {
            if !(along_l.footprint.holds(l) && along_m.footprint.holds(m)) {
                *pixel = T::NAN;
                continue;
            }
            let pixels = source.from(along_l.footprint.first(l), along_m.footprint.first(m));
            let mut sums = zeros;
            for (group, across) in along_m.weights(m).iter().enumerate() {
                let (mut columns, mut at) = (zeros, group * LANES);
                for weights in along_l.weights(l) {
                    for &weight in weights {
                        let row = &pixels[at..at + LANES];
                        columns = array::from_fn(|lane| columns[lane] + weight * row[lane]);
                        at += source.stride;
                    }
                }
                sums = array::from_fn(|lane| sums[lane] + across[lane] * columns[lane]);
            }
            *pixel = canonical(total(sums));
        }
    }
}
