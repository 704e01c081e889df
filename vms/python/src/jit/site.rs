//! How Python's type feedback is encoded in the agent's `SiteProfile`, of which each instruction has one.
//!
//! Its flags are [`Seen`]. `shapes[0]` has the pair of operand types, and `shapes[1]` what a store replaced,
//! the items of a packed sequence, the length of `*args` or where a dict has a key or an attribute.
//! `targets` has classes or callees, and the branch
//! count has exits. Saved profiles hold all this, so to change what a recorded part means takes a new dialect in `warm.rs`.

use crate::cpython::{Packed, TypeTag, runtime};
use jitd_agent::SiteProfile;

bitflags::bitflags! {
    /// What an instruction has been seen to meet or to do.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Seen: u16 {
        /// An int of more than one digit.
        const WIDE = 1;
        /// A case that the fast path leaves to the runtime.
        const UNUSUAL = 1 << 1;
        const NEGATIVE_INDEX = 1 << 2;
        /// A store to an attribute or a key that was not there, and to one that was.
        const ADDS = 1 << 3;
        const REPLACES = 1 << 4;
        const RAISES = 1 << 5;
        /// It frees objects whose death may run guest code.
        const FINALIZES = 1 << 6;
        /// It is expected to make a reentrant call.
        const REENTRANT = 1 << 7;
        /// An operand is an array of numpy's that nothing else refers to.
        const TEMPORARY_ARRAY = 1 << 8;
        /// The attribute cache has had the answer, and has not had it. For a comparison, identity has had it.
        const CACHED = 1 << 9;
        const UNCACHED = 1 << 10;
        /// An attribute that is called at once was no method.
        const CALLS_VALUE = 1 << 11;
        /// It calls a special method that is in Python.
        const SPECIAL_METHOD = 1 << 12;
        /// It takes a slice of a string, a list or a tuple, with no step.
        const SLICES = 1 << 13;
        /// A dict has lacked the key.
        const MISSES = 1 << 14;
        /// A key has had a `__hash__` in Python.
        const HASHES = 1 << 15;
    }
}

/// Marks a class in a profile as the owner of an attribute itself, and not as the owner's class.
pub const IS_OWNER: usize = 1;

/// What a call called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Called {
    /// The address of either kind of function is that of its code. For a method in C, which the second is bound
    /// to, it is that of a builtin or of its definition.
    Function,
    BoundMethod,
    Class,
    /// A builtin, an unbound method in C by its definition, with the address of a class any instance of that,
    /// or with that of code a `functools.partial` of it.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub called: Called,
    pub address: usize,
    /// The stack had a receiver for it, and not NULL.
    pub has_self: bool,
}

#[derive(Clone, Copy)]
pub struct Site<'a>(pub &'a SiteProfile);

impl Site<'_> {
    pub fn has_run(self) -> bool {
        self.0.runs() > 0
    }

    pub fn note(self, seen: Seen) {
        self.0.record_flags(seen.bits());
    }

    pub fn note_if(self, condition: bool, seen: Seen) {
        self.note(if condition { seen } else { Seen::empty() });
    }

    pub fn saw(self, seen: Seen) -> bool {
        Seen::from_bits_retain(self.0.flags()).contains(seen)
    }

    pub fn note_cached(self, is_cached: bool) {
        self.note(if is_cached { Seen::CACHED } else { Seen::UNCACHED });
    }

    /// Whether the attribute cache has had every answer.
    pub fn is_always_cached(self) -> bool {
        self.saw(Seen::CACHED) && !self.saw(Seen::UNCACHED)
    }

    /// Counts an exit, and returns how many there have been.
    pub fn note_exit(self) -> u32 {
        self.0.record_branch(false);
        self.exits()
    }

    pub fn exits(self) -> u32 {
        self.0.branches(false)
    }

    pub fn note_types(self, [left, right]: [TypeTag; 2]) {
        self.0.shapes[0].record((left as u32) << 8 | right as u32);
    }

    /// The pairs of operand types, the most frequent first, and whether there were more than those.
    pub fn types(self) -> (impl Iterator<Item = [TypeTag; 2]>, bool) {
        let ty = |bits: u32| TypeTag::from_repr(bits as u8).unwrap_or(TypeTag::Other);
        let pairs = &self.0.shapes[0];
        (pairs.ranked().map(move |bits| [ty(bits >> 8), ty(bits)]), pairs.is_megamorphic())
    }

    /// Records the type of the value that a store replaced.
    pub fn note_replaced(self, ty: TypeTag) {
        self.0.shapes[1].record(ty as u32);
    }

    pub fn has_replaced(self) -> bool {
        self.0.shapes[1].ranked().next().is_some()
    }

    pub fn only_replaced(self) -> Option<TypeTag> {
        TypeTag::from_repr(self.0.shapes[1].only()? as u8)
    }

    /// Such a container holds no objects, so this cannot collide with `note_replaced`.
    pub fn note_packed(self, packed: Packed) {
        self.0.shapes[1].record(u32::from(packed as u8) << 8);
    }

    pub fn only_packed(self) -> Option<Packed> {
        Packed::from_repr((self.0.shapes[1].only()? >> 8) as u8)
    }

    /// Records where a dict has the key that is looked up, as `jitd_key_position` gives it.
    pub fn note_position(self, position: u32) {
        self.0.shapes[1].record(position);
    }

    pub fn only_position(self) -> Option<u32> {
        self.0.shapes[1].only().filter(|&it| runtime::jitd_is_key_position(it))
    }

    /// Records the length of a tuple that is unpacked into a call. None stands for any other iterable.
    pub fn note_length(self, length: Option<usize>) {
        self.0.shapes[1].record(length.and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX));
    }

    pub fn only_length(self) -> Option<usize> {
        self.0.shapes[1].only().filter(|&it| it != u32::MAX).map(|it| it as usize)
    }

    pub fn note_class(self, address: usize) {
        self.0.targets.record(address);
    }

    pub fn classes(self) -> (impl Iterator<Item = usize>, bool) {
        (self.0.targets.ranked(), self.0.targets.has_others())
    }

    /// None stands for any callee that has no fast path.
    pub fn note_call(self, call: Option<Call>) {
        let bits = |it: Call| it.address | usize::from(it.has_self) << 2 | it.called as usize;
        self.0.targets.record(call.map_or(0, bits));
    }

    pub fn calls(self) -> (impl Iterator<Item = Option<Call>>, bool) {
        let call = |bits: usize| {
            let called = Called::from_repr(bits & 3).filter(|_| bits != 0)?;
            Some(Call { called, address: bits & !7, has_self: bits & 4 != 0 })
        };
        (self.0.targets.ranked().map(call), self.0.targets.has_others())
    }
}
