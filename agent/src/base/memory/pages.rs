//! Private anonymous memory, straight from the kernel. Each function gives null if it is refused.

use rustix::mm::{self, MapFlags, MremapFlags, ProtFlags};
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static MAPPED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn mapped_bytes() -> usize {
    MAPPED.load(Relaxed)
}

fn count(outcome: rustix::io::Result<*mut c_void>, old: usize, new: usize) -> *mut u8 {
    let Ok(start) = outcome else { return null_mut() };
    MAPPED.fetch_add(new.wrapping_sub(old), Relaxed);
    start.cast()
}

pub(super) fn map(bytes: usize) -> *mut u8 {
    let (protection, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
    // SAFETY: the kernel picks a free address.
    count(unsafe { mm::mmap_anonymous(null_mut(), bytes, protection, flags) }, 0, bytes)
}

/// # Safety
///
/// The caller owns the pages, and afterwards uses only those that are returned, if any are.
pub(super) unsafe fn remap(start: *mut u8, old: usize, new: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    count(unsafe { mm::mremap(start.cast(), old, new, MremapFlags::MAYMOVE) }, old, new)
}

/// # Safety
///
/// The caller owns the pages, and does not use them again.
pub(super) unsafe fn unmap(start: *mut u8, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    let unmapped = unsafe { mm::munmap(start.cast(), bytes) };
    !count(unmapped.map(|()| start.cast()), bytes, 0).is_null()
}

/// Whether so many bytes could be mapped now.
pub(crate) fn has_address_space(bytes: usize) -> bool {
    let probe = map(bytes);
    // SAFETY: the probe is ours.
    !probe.is_null() && unsafe { unmap(probe, bytes) }
}
