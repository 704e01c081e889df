//! What warm starts keep for each function that the host has introduced.

use super::names::Key;
use crate::profile::function::Function;
use std::cell::Cell;

pub(super) struct Identity {
    pub key: Key,
    /// By pc: whether the shapes there mean the same in every process.
    pub portable_shapes: Box<[bool]>,
    /// The time stamp of the profile that it has inherited.
    pub learned_at: Cell<u64>,
    /// It is in the list of functions to flush.
    pub has_changed: Cell<bool>,
    /// The [fingerprint](super::snapshot::fingerprint) of what was last flushed.
    pub flushed: Cell<u64>,
}

impl Identity {
    pub fn new(key: Key, portable_shapes: Box<[bool]>) -> Identity {
        let (learned_at, has_changed, flushed) = Default::default();
        Identity { key, portable_shapes, learned_at, has_changed, flushed }
    }

    pub fn of(function: &Function) -> Option<&Identity> {
        function.warm_state().get()
    }
}
