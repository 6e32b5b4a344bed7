//! Copies a rectangle out of an array whose axes are in any order.

/// The distance, in values, between neighbours along each axis of an array in FITS order.
pub fn strides(lengths: &[usize]) -> Vec<usize> {
    let mut stride = 1;
    (lengths.iter())
        .map(|length| {
            let own = stride;
            stride *= length;
            own
        })
        .collect()
}

/// The index of `place` in an array with these `strides`.
pub fn index(place: &[usize], strides: &[usize]) -> usize {
    place
        .iter()
        .zip(strides)
        .map(|(at, stride)| at * stride)
        .sum()
}

/// A rectangle to copy. All but `size` count values.
#[derive(Clone, Copy, Debug)]
pub struct Rectangle {
    /// The `[l, m]` lengths.
    pub shape: [usize; 2],
    /// The `[l, m]` strides in the source.
    pub strides: [usize; 2],
    /// The length of a row of the target, in which `l` runs fastest.
    pub width: usize,
    /// The bytes of a value: 1, 2, 4 or 8.
    pub size: usize,
}

impl Rectangle {
    /// Copies the rectangle at the start of `source` to the start of `target`.
    pub fn copy(self, source: &[u8], target: &mut [u8]) {
        match self.size {
            1 => self.copy_values::<1>(source, target),
            2 => self.copy_values::<2>(source, target),
            4 => self.copy_values::<4>(source, target),
            _ => self.copy_values::<8>(source, target),
        }
    }

    fn copy_values<const SIZE: usize>(self, source: &[u8], target: &mut [u8]) {
        /// Columns taken together, so that a transposed source stays in the cache from row to row.
        const COLUMNS: usize = 16;
        let (source, target) = (source.as_chunks::<SIZE>().0, target.as_chunks_mut().0);
        let ([columns, rows], [l_stride, m_stride]) = (self.shape, self.strides);
        let step = if l_stride > m_stride {
            COLUMNS
        } else {
            columns
        };
        for first in (0..columns).step_by(step) {
            for row in 0..rows {
                let from = &source[first * l_stride + row * m_stride..];
                let to = &mut target[row * self.width..][first..columns.min(first + step)];
                if l_stride == 1 {
                    to.copy_from_slice(&from[..to.len()]);
                } else {
                    for (to, from) in to.iter_mut().zip(from.iter().step_by(l_stride)) {
                        *to = *from;
                    }
                }
            }
        }
    }
}
