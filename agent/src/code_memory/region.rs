//! One shared anonymous mapping, seen at two addresses: writable at one, executable at the other.
//!
//! Unlike a memfd, that keeps perf maps working; unlike `mprotect`, it is allowed under systemd's
//! `MemoryDenyWriteExecute`.

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

struct View {
    start: *mut c_void,
    length: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for View {}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the view owns its mapping, and a region is dropped only once it holds no code.
        let _ = unsafe { mm::munmap(self.start, self.length) };
    }
}

/// Its pages are only backed once they are written.
pub(super) struct Region {
    executable: View,
    writable: View,
}

impl Region {
    pub fn new(length: usize) -> io::Result<Region> {
        let (protection, flags) =
            (ProtFlags::READ | ProtFlags::EXEC, MapFlags::SHARED | MapFlags::NORESERVE);
        // SAFETY: the kernel picks free addresses for both views. An old size of zero makes mremap
        // map the same pages again, and only that second view loses execute and gains write.
        unsafe {
            let start = mm::mmap_anonymous(std::ptr::null_mut(), length, protection, flags)?;
            let executable = View { start, length };
            let start = mm::mremap(start, 0, length, MremapFlags::MAYMOVE)?;
            let writable = View { start, length };
            mm::mprotect(start, length, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(Region { executable, writable })
        }
    }

    /// Where the code runs.
    pub fn addresses(&self) -> Range<usize> {
        self.executable.start.addr()..self.executable.start.addr() + self.executable.length
    }

    fn writable(&self, offsets: &Range<usize>) -> *mut u8 {
        assert!(offsets.start <= offsets.end && offsets.end <= self.writable.length);
        self.writable.start.wrapping_byte_add(offsets.start).cast()
    }

    /// For a part that no thread is running.
    pub fn bytes(&mut self, offsets: Range<usize>) -> &mut [u8] {
        // SAFETY: the part is inside the view, to which `self` has the only way.
        unsafe { std::slice::from_raw_parts_mut(self.writable(&offsets), offsets.len()) }
    }

    /// For code that may be running.
    pub fn word(&mut self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8));
        // SAFETY: the word is aligned and inside the view, to which `self` has the only way.
        unsafe { AtomicU64::from_ptr(self.writable(&(offset..offset + 8)).cast()) }
    }

    /// Keeps the pages that have been written from counting twice in the process's resident size.
    pub fn forget_writes(&mut self) {
        // SAFETY: the mapping is shared, so its pages keep their content.
        let _ = unsafe {
            mm::madvise(self.writable.start, self.writable.length, Advice::LinuxDontNeed)
        };
    }

    /// Gives the pages back, and keeps the addresses.
    pub fn empty(&mut self) {
        // SAFETY: the view is ours, and holds no code any more.
        let _ =
            unsafe { mm::madvise(self.writable.start, self.writable.length, Advice::LinuxRemove) };
    }

    /// Puts the pages of `copy`, which has the same code, where this region's code runs. That is one
    /// step, so the two views never show different pages.
    pub fn replace_pages(&mut self, Region { executable, writable }: Region) -> io::Result<()> {
        let (View { start, length }, flags) = (&executable, MremapFlags::MAYMOVE);
        // SAFETY: both mappings are ours, and the code at these addresses stays the same.
        unsafe { mm::mremap_fixed(*start, *length, *length, flags, self.executable.start)? };
        std::mem::forget(executable);
        self.writable = writable;
        Ok(())
    }
}
