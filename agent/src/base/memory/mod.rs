//! Keeps a lack of memory from aborting the host.
//!
//! Rust aborts when an allocation fails, but a guest may catch its own out-of-memory error and go on.
//! So [`Allocator`] holds address space in reserve, and turns to it when the system has no more. From
//! then on the JIT *stands down*: it profiles and compiles nothing until the reserve has been mapped
//! again. Work whose needs grow with its input, such as a compile, first adds a [`Claim`] to the
//! reserve, and is put off if that fails. The reserve is never touched, so it takes no real memory.
//!
//! In a process with another allocator, every claim succeeds.

mod heap;
mod pages;

pub use heap::Allocator;
pub(crate) use heap::{is_short, prepare_to_fork, trim};

use crate::{Obstacle, Vm};

/// What the agent's and a host's records of a function take, with room to spare.
pub(crate) const BYTES_PER_INSTRUCTION: usize = 512;
/// The address space that building and compiling a unit take. The largest units come near it.
pub(crate) const BYTES_PER_NODE: usize = 1536;

/// A part of the reserve, for work that is under way.
#[derive(Default)]
pub(crate) struct Claim(usize);

impl Claim {
    pub fn new(bytes: usize) -> Option<Claim> {
        heap::claim(bytes).then(|| Claim(bytes))
    }

    pub fn add(&mut self, bytes: usize) -> bool {
        let is_granted = heap::claim(bytes);
        self.0 += if is_granted { bytes } else { 0 };
        is_granted
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        heap::release(self.0);
    }
}

/// Like [`Vm::with_memory_for`], where there is no VM to report to.
pub fn with_memory_for<T>(instructions: usize, make: impl FnOnce() -> T) -> Option<T> {
    Claim::new(instructions * BYTES_PER_INSTRUCTION).map(|_claim| make())
}

impl Vm {
    /// Runs `make`, which makes the [`Function`](crate::Function) and the host's own records for code of
    /// so many instructions, unless there may be no memory for that. The code then stays cold for now.
    pub fn with_memory_for<T>(&self, instructions: usize, make: impl FnOnce() -> T) -> Option<T> {
        self.or_report(with_memory_for(instructions, make))
    }

    pub(crate) fn claim(&self, bytes: usize) -> Option<Claim> {
        self.or_report(Claim::new(bytes))
    }

    fn or_report<T>(&self, granted: Option<T>) -> Option<T> {
        if granted.is_none() {
            self.agent().note_obstacle(Obstacle::NO_MEMORY);
        }
        granted
    }

    #[inline]
    pub(crate) fn must_stand_down(&self) -> bool {
        is_short() && self.claim(0).is_none()
    }
}
