//! Raw layouts: the offsets and numbers that CPython's internal headers and `csrc/jitd.h` define.
//!
//! CPython moves its private fields even between patch releases, and a wrong offset would be silent.
//! So none is written here. `build.rs` runs `csrc/layout.c`, which prints each offset as a constant,
//! with the field's size as `NAME::BYTES` for its users to assert. For the few structures that Rust
//! declares again, here or in pyo3, it prints a `check_field!` for each field.
//!
//! All that holds for the headers that were built against. At import, `csrc/compatibility.c` checks that
//! the running interpreter agrees with those, and `csrc/places.c` finds the few fields that move.

use pyo3::ffi::*;
use std::cell::Cell;

pub const WORD: usize = size_of::<usize>();

/// The start of a code object's record, which C and compiled code read. `jitd.h` explains the fields.
#[derive(Default)]
#[repr(C)]
pub struct Record {
    pub entry: Cell<usize>,
    pub countdown: Cell<u32>,
    pub stack_words: Cell<u32>,
    pub readonly_parameters: Cell<u32>,
    pub needs_real_frame: Cell<bool>,
    pub is_entry_useless: Cell<bool>,
    pub is_small: Cell<bool>,
    pub is_called_from_c: Cell<bool>,
}

#[repr(C)]
pub struct Handler {
    pub target: u32,
    pub depth: u32,
    pub pushes_lasti: bool,
}

const fn size_of_field<S, F>(_: fn(&S) -> &F) -> usize {
    size_of::<F>()
}

macro_rules! check_field {
    ($type:ident.$field:ident, $offset:literal, $bytes:literal) => {
        const _: () = assert!(
            std::mem::offset_of!($type, $field) == $offset
                && size_of_field(|it: &$type| &it.$field) == $bytes,
            concat!(stringify!($type.$field), " has another offset or size in C")
        );
    };
}

include!(concat!(env!("OUT_DIR"), "/layout.rs"));
