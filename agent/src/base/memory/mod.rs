//! Keeps a lack of memory from aborting the host.
//!
//! **Problem.** Rust aborts when an allocation fails, but a guest may catch its own out-of-memory error and
//! go on.
//!
//! **Approach.** [`Allocator`] holds address space in reserve, and turns to it when the system has no more.
//! From then on the JIT pauses: it profiles and compiles nothing until the reserve has been mapped again. The
//! reserve is never touched before that, so it takes no real memory.
//!
//! **Invariant.** Work whose needs grow with its input, such as a compile, first adds a [`Reservation`] to the
//! reserve, and is postponed if that fails. In a process with another allocator, every reservation succeeds.

mod heap;
mod mappings;
mod pages;
mod spares;

pub use heap::Allocator;
pub(crate) use heap::{Spares, heap_bytes, prepare_to_fork, trim};
pub(crate) use pages::has_address_space;

use super::context::Context;
use super::obstacle::Obstacle;

/// What the agent's and a host's records of a function take, with room to spare.
pub(crate) const BYTES_PER_INSTRUCTION: usize = 512;
/// The address space that building and compiling a unit take. The largest units come near it.
pub(crate) const BYTES_PER_NODE: usize = 1536;

/// A part of the reserve, for work that is under way.
#[derive(Default)]
pub(crate) struct Reservation(usize);

impl Reservation {
    pub fn new(bytes: usize) -> Option<Reservation> {
        heap::reserve(bytes).then(|| Reservation(bytes))
    }

    /// Makes it larger, and returns whether that was granted.
    pub fn add(&mut self, bytes: usize) -> bool {
        let is_granted = heap::reserve(bytes);
        self.0 += if is_granted { bytes } else { 0 };
        is_granted
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        heap::release(self.0);
    }
}

/// Like [`Vm::with_memory_for`](crate::Vm::with_memory_for), where there is no VM to report to.
pub fn with_memory_for<T>(instructions: usize, make: impl FnOnce() -> T) -> Option<T> {
    Reservation::new(instructions * BYTES_PER_INSTRUCTION).map(|_reservation| make())
}

/// Like [`Reservation::new`], and reports a refusal as an obstacle.
pub(crate) fn reserve(context: &Context, bytes: usize) -> Option<Reservation> {
    let reservation = Reservation::new(bytes);
    if reservation.is_none() {
        context.note_obstacle(Obstacle::NO_MEMORY);
    }
    reservation
}

/// Whether the reserve is used up and cannot be mapped again.
#[inline]
pub(crate) fn is_short() -> bool {
    heap::lacks_reserve() && Reservation::new(0).is_none()
}

/// Like [`is_short`], and reports that as an obstacle. The JIT then has to pause.
#[inline]
pub(crate) fn is_exhausted(context: &Context) -> bool {
    heap::lacks_reserve() && reserve(context, 0).is_none()
}
