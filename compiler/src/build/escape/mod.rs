//! Partial escape analysis: an object is allocated only on the paths that need its address.
//!
//! Many objects, such as tuples, iterators and boxed numbers, are only taken apart again. So a new
//! object starts out *virtual*: a `virtual` node names it, and the builder tracks its fields as SSA
//! values. It is *materialized*, which means allocated and filled, at the first node that needs it
//! in memory. A frame state describes the objects that are still virtual, and an exit has the host
//! allocate them.
//!
//! This module only keeps the books. Where an object must be materialized it says so, and the
//! builder has the host emit the code.
//!
//! - `objects` has the virtual objects of one path.
//! - `sites` has what is known of allocations in the whole unit.
//! - `merge` and `loops` keep objects virtual where forward edges meet, and around loops.

mod loops;
mod merge;
mod objects;
mod sites;

pub(super) use loops::{LoopObjects, Mismatch};
pub(super) use merge::{Incoming, ObjectMerge};
pub use objects::{MAX_OBJECTS, Object};
pub(super) use objects::{VirtualObjects, needs_real_object};
pub(super) use sites::AllocationSites;
