//! How a host tells the agent of the objects that profiles and code refer to. `profile/handles.rs` says why those
//! references are weak.

use super::Vm;
use crate::code::assumptions::Assumption;
use crate::ir::Kind;
use crate::profile::site::GuestValue;

impl Vm {
    /// Makes an object's address a weak handle. The host promises to call [`Vm::object_died`]
    /// before the address is used for anything else.
    pub fn remember(&self, object: usize) {
        self.0.handles.track(object);
    }

    /// Whether a remembered object is at an address that a profile holds. It may be a later
    /// object, of another kind, than the one that was profiled.
    pub fn is_remembered(&self, object: usize) -> bool {
        self.0.handles.is_tracked(object)
    }

    /// Forgets the object, and invalidates the code and compiles that name it.
    pub fn object_died(&self, object: usize) {
        self.0.handles.forget(object);
        self.0.warm.forget_name(object);
        let cause = || "an object that it names was collected".into();
        let orphans = self.agent().code().invalidate(Assumption::is_alive(object), &cause);
        self.0.policy.note_orphaned_units(orphans);
    }

    /// The one weak handle of an object that can move. The host promises to call
    /// [`Vm::objects_moved`] at each collection.
    pub fn handle(&self, object: usize) -> usize {
        self.0.handles.of_moving(object)
    }

    /// Where the object of a handle is now. It may be a later object, of another kind, than the
    /// one that was profiled.
    pub fn locate(&self, handle: usize) -> Option<usize> {
        self.0.handles.locate(handle)
    }

    /// Updates the handles after a collection, and invalidates the code and compiles that name a
    /// dead object. `new_address` is given the old one, and must not use the `Vm`.
    pub fn objects_moved(&self, new_address: impl FnMut(usize) -> Option<usize>) {
        for handle in self.0.handles.update(new_address) {
            self.object_died(handle);
        }
    }

    /// Takes a value of one word apart. For a tag that the schema lacks, and for
    /// [`Encoding::Pair`](crate::ir::Encoding::Pair), the result has the first kind and the word as it is.
    pub fn decode(&self, word: u64) -> GuestValue {
        let (kind, payload) = self.0.schema.values.decode(&[word]).unwrap_or((Kind(0), word));
        GuestValue { kind, payload }
    }

    /// Puts such a value together, as compiled code would. For a kind that the schema lacks, and for
    /// [`Encoding::Pair`](crate::ir::Encoding::Pair), the result is the payload.
    pub fn encode(&self, GuestValue { kind, payload }: GuestValue) -> u64 {
        let model = &self.0.schema.values;
        if usize::from(kind.0) < model.kinds.len() { model.encode(kind, payload) } else { payload }
    }
}
