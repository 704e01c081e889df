//! Private anonymous memory, straight from the kernel. Each function gives null if it is refused.

use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use std::ptr::null_mut;

pub(super) fn map(bytes: usize) -> *mut u8 {
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
    // SAFETY: the kernel picks a free address.
    unsafe { mm::mmap_anonymous(null_mut(), bytes, protection, flags) }.unwrap_or(null_mut()).cast()
}

/// # Safety
///
/// The caller owns the pages, and afterwards uses only those that are returned, if any are.
pub(super) unsafe fn remap(start: *mut u8, old: usize, new: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { mm::mremap(start.cast(), old, new, MremapFlags::MAYMOVE) }.unwrap_or(null_mut()).cast()
}

/// # Safety
///
/// The caller owns the pages, and does not use them again.
pub(super) unsafe fn unmap(start: *mut u8, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { mm::munmap(start.cast(), bytes) }.is_ok()
}

/// Whether so many bytes could be mapped now.
pub(crate) fn has_address_space(bytes: usize) -> bool {
    let probe = map(bytes);
    // SAFETY: the probe is ours.
    !probe.is_null() && unsafe { unmap(probe, bytes) }
}
