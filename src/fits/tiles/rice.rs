//! The RICE_1 decoder.
//!
//! A tile is its first pixel, then blocks of differences from pixel to pixel, folded to be positive.
//! Each block starts with a code that says how many low bits of each difference are written plainly,
//! after the high bits in unary.

use multiversion::multiversion;

use super::Fault;

/// Big-endian bits, with zeros past the end.
#[derive(Clone, Copy)]
struct Bits<'a> {
    bytes: &'a [u8],
    /// The first byte that is not wholly among the `count` bits.
    next: usize,
    /// The coming bits, from the top down.
    window: u64,
    count: u32,
}

impl Bits<'_> {
    /// Makes at least 56 bits available. The load's address does not depend on the codes just read,
    /// which keeps its latency out of the decoding loop.
    #[inline(always)]
    fn refill(&mut self) {
        let word = match self.bytes.get(self.next..self.next + 8) {
            Some(word) => u64::from_be_bytes(word.try_into().expect("eight bytes")),
            None => last_word(self.bytes, self.next),
        };
        self.window |= word >> self.count;
        self.next += (63 - self.count as usize) / 8;
        self.count |= 56;
    }

    #[inline(always)]
    fn skip(&mut self, bits: u32) {
        self.window <<= bits;
        self.count -= bits;
    }

    /// At most 32 bits.
    #[inline(always)]
    fn take(&mut self, bits: u32) -> u32 {
        self.refill();
        let value = self.window >> 1 >> (63 - bits);
        self.skip(bits);
        value as u32
    }

    #[inline(always)]
    fn overran(&self) -> bool {
        self.next * 8 - self.count as usize > self.bytes.len() * 8
    }

    /// One code of any length.
    #[inline(always)]
    fn code(&mut self, low_bits: u32) -> u32 {
        let mut high = 0u32;
        loop {
            self.refill();
            let zeros = self.window.leading_zeros();
            if zeros < self.count {
                self.skip(zeros + 1);
                return high.wrapping_add(zeros) << low_bits | self.take(low_bits);
            }
            high = high.wrapping_add(self.count);
            self.skip(self.count);
            if self.overran() {
                return 0;
            }
        }
    }

    /// Fills `out` with codes, betting that `N` of them fit in one window.
    #[inline(always)]
    fn codes<const N: usize>(&mut self, low_bits: u32, out: &mut [i32]) {
        let (groups, rest) = out.as_chunks_mut::<N>();
        for group in groups {
            self.refill();
            let (mut window, mut used) = (self.window, N as u32 * (low_bits + 1));
            for code in group.iter_mut() {
                let zeros = window.leading_zeros();
                // The stop bit comes with the low bits, and is one too many in the high ones.
                let low = (window.wrapping_shl(zeros) >> (63 - low_bits)) as u32;
                *code = (zeros.wrapping_sub(1) << low_bits).wrapping_add(low) as i32;
                window = (window << (low_bits + 1)).wrapping_shl(zeros);
                used += zeros;
            }
            if used <= self.count {
                self.window = window;
                self.count -= used;
            } else {
                for code in group {
                    *code = self.code(low_bits) as i32;
                }
            }
        }
        for code in rest {
            *code = self.code(low_bits) as i32;
        }
    }
}

#[cold]
fn last_word(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at..).unwrap_or_default();
    let mut word = [0; 8];
    word[..rest.len()].copy_from_slice(rest);
    u64::from_be_bytes(word)
}

/// Fills `out` from a tile with blocks of `block` pixels of `bytes` bytes (1, 2 or 4).
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+movbe"))]
pub fn decode(tile: &[u8], block: usize, bytes: usize, out: &mut [i32]) -> Result<(), Fault> {
    let (code_bits, raw_code) = match bytes {
        1 => (3, 7),
        2 => (4, 15),
        _ => (5, 26),
    };
    let pixel_bits = 8 * bytes as u32;
    let mut bits = Bits {
        bytes: tile,
        next: 0,
        window: 0,
        count: 0,
    };
    let mut pixel = bits.take(pixel_bits) as i32;
    for out in out.chunks_mut(block) {
        match bits.take(code_bits) {
            0 => out.fill(0),
            code if code == raw_code => {
                for code in out.iter_mut() {
                    *code = bits.take(pixel_bits) as i32;
                }
            }
            code @ 1..=4 => bits.codes::<8>(code - 1, out),
            code @ 5..=11 => bits.codes::<4>(code - 1, out),
            code @ 12..=25 => bits.codes::<2>(code - 1, out),
            _ => return Err("a Rice block has a bad code"),
        }
        if bits.overran() {
            return Err("its Rice data end too soon");
        }
        for code in out.iter_mut() {
            *code = (*code as u32 >> 1) as i32 ^ -(*code & 1);
        }
        for difference in out {
            pixel = pixel.wrapping_add(*difference);
            *difference = pixel;
        }
    }
    // Differences wrap at the pixel's own width.
    match bytes {
        1 => out.iter_mut().for_each(|pixel| *pixel &= 0xff),
        2 => out
            .iter_mut()
            .for_each(|pixel| *pixel = (*pixel as i16).into()),
        _ => {}
    }
    Ok(())
}
