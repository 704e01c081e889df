//! The C runtime in `csrc`, and the layouts that CPython's internal headers give.

include!(concat!(env!("OUT_DIR"), "/layout.rs"));

/// The stack's NULL, and an unbound local.
pub const ABSENT: usize = 1;
/// The bit of a stack reference that has no count.
pub const BORROWED: usize = 1;
/// The low bits of an integer on the stack, which is shifted past them.
pub const INT_MARK: usize = 3;
pub const WORD: usize = size_of::<usize>();

#[repr(C)]
pub struct Handler {
    pub target: i32,
    pub depth: i32,
    pub pushes_lasti: bool,
}
