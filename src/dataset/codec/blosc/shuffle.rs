//! Gathers the like bytes, or the like bits, of a block's items into planes, and back.

use multiversion::multiversion;

use crate::dataset::codec::scratch::Scratch;

/// Numbered as in Zarr v2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    None = 0,
    Byte = 1,
    Bit = 2,
}

impl Shuffle {
    /// What a block of `length` bytes gets: bits are shuffled only if its items come in eights.
    pub(super) fn for_block(self, item: usize, length: usize) -> Self {
        match self {
            _ if length < item => Self::None,
            Self::Bit if !(length / item).is_multiple_of(8) => Self::None,
            shuffle => shuffle,
        }
    }

    /// Fills a plane for each byte of an item from `items`. With no shuffle, planes are plain pieces.
    pub(super) fn apply(self, items: &[u8], planes: &mut [&mut [u8]]) {
        if self == Self::None {
            let pieces = items.chunks(planes[0].len());
            (planes.iter_mut().zip(pieces)).for_each(|(plane, piece)| plane.copy_from_slice(piece));
            return;
        }
        split(items, planes);
        if self == Self::Bit {
            let mut scratch = Scratch::take();
            for plane in planes {
                let squares = scratch.bytes(plane.len());
                squares.copy_from_slice(plane);
                transpose_bits(squares);
                let mut rows: Vec<_> = plane.chunks_mut(squares.len() / 8).collect();
                split(squares, &mut rows);
            }
        }
    }

    /// The inverse of [`Self::apply`].
    pub(super) fn undo(self, planes: &[&[u8]], items: &mut [u8]) {
        let length = planes[0].len();
        match self {
            Self::None => (items.chunks_mut(length).zip(planes))
                .for_each(|(piece, plane)| piece.copy_from_slice(plane)),
            Self::Byte => join(planes, items),
            Self::Bit => {
                let mut scratch = Scratch::take();
                let bytes = scratch.bytes(items.len());
                for (plane, squares) in planes.iter().zip(bytes.chunks_mut(length)) {
                    join(&plane.chunks(length / 8).collect::<Vec<_>>(), squares);
                    transpose_bits(squares);
                }
                join(&bytes.chunks(length).collect::<Vec<_>>(), items);
            }
        }
    }
}

/// Byte `j` of item `i` becomes byte `i` of plane `j`.
fn split(items: &[u8], planes: &mut [&mut [u8]]) {
    match planes {
        [a] => a.copy_from_slice(items),
        [a, b, c, d] => split_fixed(items, [a, b, c, d]),
        [a, b, c, d, e, f, g, h] => split_fixed(items, [a, b, c, d, e, f, g, h]),
        _ => {
            for (i, item) in items.chunks_exact(planes.len()).enumerate() {
                (planes.iter_mut().zip(item)).for_each(|(plane, byte)| plane[i] = *byte);
            }
        }
    }
}

fn join(planes: &[&[u8]], items: &mut [u8]) {
    match *planes {
        [a] => items.copy_from_slice(a),
        [a, b, c, d] => join_fixed([a, b, c, d], items),
        [a, b, c, d, e, f, g, h] => join_fixed([a, b, c, d, e, f, g, h], items),
        _ => {
            for (i, item) in items.chunks_exact_mut(planes.len()).enumerate() {
                (planes.iter().zip(item)).for_each(|(plane, byte)| *byte = plane[i]);
            }
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512vbmi", "x86_64+avx2"))]
fn split_fixed<const N: usize>(items: &[u8], planes: [&mut [u8]; N]) {
    let items = items.as_chunks::<N>().0;
    let planes = planes.map(|plane| &mut plane[..items.len()]);
    for (i, item) in items.iter().enumerate() {
        for j in 0..N {
            planes[j][i] = item[j];
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512vbmi", "x86_64+avx2"))]
fn join_fixed<const N: usize>(planes: [&[u8]; N], items: &mut [u8]) {
    let items = items.as_chunks_mut::<N>().0;
    let planes = planes.map(|plane| &plane[..items.len()]);
    for (i, item) in items.iter_mut().enumerate() {
        for j in 0..N {
            item[j] = planes[j][i];
        }
    }
}

/// Transposes each 8 bytes as a square of bits, by swapping ever larger corners.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw+avx512vbmi", "x86_64+avx2"))]
fn transpose_bits(squares: &mut [u8]) {
    for square in squares.as_chunks_mut().0 {
        let mut bits = u64::from_le_bytes(*square);
        let mut swap = |distance: u32, corner: u64| {
            let change = (bits ^ (bits >> distance)) & corner;
            bits ^= change ^ (change << distance);
        };
        swap(7, 0x00aa_00aa_00aa_00aa);
        swap(14, 0x0000_cccc_0000_cccc);
        swap(28, 0x0000_0000_f0f0_f0f0);
        *square = bits.to_le_bytes();
    }
}
