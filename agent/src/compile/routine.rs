//! The host's functions that compiled code calls.

use crate::ir::{Callee, Operand};

/// A host function that compiled code calls.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    pub(super) name: &'static str,
    address: *const (),
    params: &'static [Operand],
    callee: Callee,
}

impl Routine {
    /// `address` is that of an `extern "C"` function with these parameters, which must fit six integer
    /// registers and eight for floats. `name` is for dumps.
    pub const fn new(
        name: &'static str,
        address: *const (),
        params: &'static [Operand],
        callee: Callee,
    ) -> Routine {
        Routine { name, address, params, callee }
    }

    /// Where its code is.
    pub const fn address(&self) -> *const () {
        self.address
    }

    /// What it takes.
    pub const fn params(&self) -> &'static [Operand] {
        self.params
    }

    /// What it may do.
    pub const fn callee(&self) -> Callee {
        self.callee
    }
}
