//! The traits through which the builder calls a host back.
//!
//! The builder decides where an object is allocated, a reference is retained or a slot is stored,
//! but only the host knows which code does that. A hook can run in the middle of any builder call,
//! or on an edge into a merge, where there is no frame state to exit to. So it must emit
//! straight-line code without guards; a [`super::HostOp`] can hold any branches.

use super::Builder;
use crate::ir::{Kind, KindSet, Slot, Symbol, Value};
use std::any::Any;

/// A host's description of a virtual object, apart from the values of its fields.
///
/// The object is allocated wherever it turns out to be needed, and the code cannot exit there. So
/// neither `allocate` nor `fill` may fail, collect or branch; a [`super::HostOp`] can hold
/// branches.
pub trait Shape: Any {
    /// The kind of the object as a guest value.
    fn kind(&self) -> Kind;

    /// The symbol that names the shape to the host when an exit has it allocate the object. Shapes
    /// with the same token are taken to be equal.
    fn token(&self) -> Symbol;

    /// Whether a field is expected to stay the same throughout a loop. Such a field needs no loop
    /// variable, so all that is known of its value stays known. If it does change, the object
    /// escapes.
    fn is_settled(&self, _field: usize) -> bool {
        false
    }

    /// Whether such an object has a fair chance to stay virtual through a loop. If not, it is
    /// allocated before the loop. If it escapes after all, the unit is translated a second time.
    fn may_outlast_loops(&self) -> bool {
        false
    }

    /// Whether a loop's first iteration gives the object the shape that it then keeps, as with a generator that
    /// has yet to start. A loop that such an object comes to is peeled even if it has calls or other loops.
    fn changes_in_first_iteration(&self) -> bool {
        false
    }

    /// Whether a field keeps its kind when its value changes, so that a loop can rely on the kind.
    fn keeps_kinds(&self) -> bool {
        false
    }

    /// Emits the allocation, and returns the address. If the unit counts references, the code owns
    /// one reference to the new object. Objects in `fields` may still be virtual.
    fn allocate(&self, builder: &mut Builder, fields: &[Value]) -> Value;

    /// Emits the stores that initialize the object. Objects in `fields` are allocated by now, but
    /// may not be filled yet. The two steps are separate so that objects can form cycles.
    fn fill(&self, builder: &mut Builder, address: Value, fields: &[Value]);
}

/// How a host counts references. The builder asks for increments only: the host emits the
/// decrements itself, since one may run a finalizer.
pub trait Counting {
    /// The kinds whose values have a reference count.
    fn kinds(&self) -> KindSet;

    /// Emits an increment of the value's reference count. The code cannot branch or exit; a
    /// [`super::HostOp`] can hold branches.
    fn retain(&self, builder: &mut Builder, value: Value);
}

/// How to store the slots of a frame whose memory is not an array of encoded values.
///
/// The builder never loads such slots, so the host must set each before it reads it, and only to
/// values of the kinds that it declared for the frame.
pub trait Storage {
    /// Whether a callee can see the slot. Any other slot is never stored, and its value reaches the
    /// host only at an exit.
    fn is_visible(&self, slot: Slot) -> bool;

    /// Emits the stores for one slot, to memory of the `frame` class. The stored reference is
    /// borrowed: the code goes on owning it.
    fn store(&self, builder: &mut Builder, slot: Slot, value: Value);
}
