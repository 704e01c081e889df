//! Large blocks, each a mapping of its own.
//!
//! The passes of a compile make and drop many tables of about the same size, and a fault for each new page would take
//! longer than filling it. So the last few blocks that were freed are kept, until a compile thread ends.

use super::pages;
use crate::base::fork;
use std::sync::{Mutex, MutexGuard};

/// Up to this, sizes are rounded to a power of two so that blocks can be exchanged. Pages take no memory until used.
const LARGEST_KEPT: usize = 512 << 10;
const MOST_KEPT: usize = 3;

/// The address and the length of each, the latest first.
type Kept = [Option<(usize, usize)>; MOST_KEPT];

static KEPT: Mutex<Kept> = Mutex::new([None; MOST_KEPT]);

pub(super) fn lock() -> MutexGuard<'static, Kept> {
    fork::lock(&KEPT)
}

fn length_for(size: usize) -> usize {
    if size <= LARGEST_KEPT { size.next_power_of_two() } else { size }
}

fn unmap((start, length): (usize, usize)) {
    // SAFETY: only blocks that have been given back get here, each once.
    unsafe { pages::unmap(start as *mut u8, length) };
}

/// A compile with larger blocks than these sets the process's peak, and has few that could be exchanged.
fn make_room_for(size: usize) {
    if size > LARGEST_KEPT {
        trim();
    }
}

/// Null if the system refuses it.
pub(super) fn take(size: usize) -> *mut u8 {
    make_room_for(size);
    let length = length_for(size);
    let kept = lock().iter_mut().find_map(|it| it.take_if(|it| it.1 == length));
    kept.map_or_else(|| pages::map(length), |(start, _)| start as *mut u8)
}

/// # Safety
///
/// The block was taken with this size, and is not used again.
pub(super) unsafe fn give_back(block: *mut u8, size: usize) {
    let mut spare = Some((block as usize, length_for(size)));
    if size <= LARGEST_KEPT {
        // Each moves down by one, as far as the first free place.
        for place in lock().iter_mut() {
            if spare.is_some() {
                std::mem::swap(place, &mut spare);
            }
        }
    }
    spare.into_iter().for_each(unmap);
}

/// Null if the system refuses it, and the old block then stays.
///
/// # Safety
///
/// The block was taken with the old size, and only the one that is returned is used afterwards.
pub(super) unsafe fn resize(block: *mut u8, old: usize, new: usize) -> *mut u8 {
    make_room_for(new);
    let (old, new) = (length_for(old), length_for(new));
    // SAFETY: the caller's promise.
    if old == new { block } else { unsafe { pages::remap(block, old, new) } }
}

pub(super) fn trim() {
    std::mem::take(&mut *lock()).into_iter().flatten().for_each(unmap);
}
