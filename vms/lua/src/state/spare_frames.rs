//! The memory for suspended frames that ended coroutines have left, so that a short one allocates none.

use jitd_agent::SuspendedFrames;
use std::cell::RefCell;

const MOST_KEPT: usize = 64;
const LARGEST_KEPT_BYTES: usize = 512;

/// One coroutine's frames. Unlike a plain box, that of an array can be allocated without a risk of aborting.
pub type Frames = Box<[SuspendedFrames; 1]>;

#[derive(Default)]
pub struct SpareFrames(RefCell<Vec<Frames>>);

impl SpareFrames {
    /// Gives none if there is no memory.
    pub fn take(&self) -> Option<Frames> {
        self.0.borrow_mut().pop().or_else(|| {
            let mut one = Vec::new();
            one.try_reserve_exact(1).ok()?;
            one.push(SuspendedFrames::default());
            one.try_into().ok()
        })
    }

    pub fn keep(&self, mut frames: Frames) {
        let mut spare = self.0.borrow_mut();
        if spare.len() < MOST_KEPT && spare.try_reserve(1).is_ok() {
            frames[0].clear(LARGEST_KEPT_BYTES);
            spare.push(frames);
        }
    }
}
