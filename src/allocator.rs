//! Tunes mimalloc, which the command and the Python module allocate with. Other allocators are not affected.

use std::ffi::c_long;

use libmimalloc_sys::{mi_option_get, mi_option_set, mi_option_t};

/// `mi_option_purge_delay` of `mimalloc.h`, which the bindings do not name.
const PURGE_DELAY: mi_option_t = 15;

/// While it lives, freed pages go back to the system at once.
///
/// Keeping them for reuse makes a conversion a third faster, but over hours they add up.
pub struct Frugal {
    usual_delay: c_long,
}

impl Frugal {
    pub fn begin() -> Self {
        // SAFETY: an option is one word, which may be read at any time.
        let usual_delay = unsafe { mi_option_get(PURGE_DELAY) };
        set_delay(0);
        Self { usual_delay }
    }
}

impl Drop for Frugal {
    fn drop(&mut self) {
        set_delay(self.usual_delay);
    }
}

fn set_delay(milliseconds: c_long) {
    // SAFETY: it stores one aligned word. A purge on another thread sees either value, and both are valid.
    unsafe { mi_option_set(PURGE_DELAY, milliseconds) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No other option has this default, so the number still names the right one.
    #[test]
    fn the_delay_is_lifted_and_restored() {
        let frugal = Frugal::begin();
        assert_eq!(frugal.usual_delay, 1000);
        assert_eq!(Frugal::begin().usual_delay, 0);
        drop(frugal);
        assert_eq!(Frugal::begin().usual_delay, 1000);
    }
}
