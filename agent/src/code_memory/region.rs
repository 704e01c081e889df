//! One shared anonymous mapping, seen at two addresses: writable at one, executable at the other.
//!
//! Unlike a memfd, that keeps perf maps working; unlike `mprotect`, it is allowed under systemd's
//! `MemoryDenyWriteExecute`.
//!
//! A debugger cannot put a breakpoint in shared memory. For it, a region is one private mapping,
//! and a write puts a changed copy of some pages in their place.

use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Release};

const PAGE: usize = 4096;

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
    /// None for a private region.
    writable: Option<View>,
}

impl Region {
    pub fn new(length: usize, is_private: bool) -> io::Result<Region> {
        let sharing = if is_private { MapFlags::PRIVATE } else { MapFlags::SHARED };
        let (protection, flags) =
            (ProtFlags::READ | ProtFlags::EXEC, sharing | MapFlags::NORESERVE);
        // SAFETY: the kernel picks free addresses for both views. An old size of zero makes mremap
        // map the same pages again, and only that second view loses execute and gains write.
        unsafe {
            let start = mm::mmap_anonymous(std::ptr::null_mut(), length, protection, flags)?;
            let executable = View { start, length };
            if is_private {
                return Ok(Region { executable, writable: None });
            }
            let start = mm::mremap(start, 0, length, MremapFlags::MAYMOVE)?;
            let writable = Some(View { start, length });
            mm::mprotect(start, length, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(Region { executable, writable })
        }
    }

    pub fn is_private(&self) -> bool {
        self.writable.is_none()
    }

    /// Where the code runs.
    pub fn addresses(&self) -> Range<usize> {
        self.executable.start.addr()..self.executable.start.addr() + self.executable.length
    }

    pub fn read(&self, offsets: Range<usize>) -> &[u8] {
        assert!(offsets.start <= offsets.end && offsets.end <= self.executable.length);
        let start = self.executable.start.wrapping_byte_add(offsets.start).cast();
        // SAFETY: the part is inside the view, and writing takes `&mut self`.
        unsafe { std::slice::from_raw_parts(start, offsets.len()) }
    }

    /// An aligned word is written in one step, so it may be code that is running. Only a private
    /// region can fail.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(offset + bytes.len() <= self.executable.length);
        let Some(writable) = &self.writable else { return self.write_privately(offset, bytes) };
        let place = writable.start.wrapping_byte_add(offset);
        // SAFETY: the part is inside the view, to which `self` has the only way.
        unsafe {
            match bytes.as_array().filter(|_| offset.is_multiple_of(8)) {
                Some(&word) => {
                    AtomicU64::from_ptr(place.cast()).store(u64::from_le_bytes(word), Release)
                }
                None => std::ptr::copy_nonoverlapping(bytes.as_ptr(), place.cast(), bytes.len()),
            }
        }
        Ok(())
    }

    fn write_privately(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let pages = offset / PAGE * PAGE..(offset + bytes.len()).next_multiple_of(PAGE);
        let (length, protection) = (pages.len(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the copy is ours, and then replaces pages of our own view in one step.
        unsafe {
            let start =
                mm::mmap_anonymous(std::ptr::null_mut(), length, protection, MapFlags::PRIVATE)?;
            let copy = View { start, length };
            let content = std::slice::from_raw_parts_mut(start.cast::<u8>(), length);
            content.copy_from_slice(self.read(pages.clone()));
            content[offset - pages.start..][..bytes.len()].copy_from_slice(bytes);
            mm::mprotect(start, length, MprotectFlags::READ | MprotectFlags::EXEC)?;
            let place = self.executable.start.wrapping_byte_add(pages.start);
            mm::mremap_fixed(start, length, length, MremapFlags::MAYMOVE, place)?;
            std::mem::forget(copy);
        }
        Ok(())
    }

    /// Keeps the pages that have been written from counting twice in the process's resident size.
    pub fn forget_writes(&mut self) {
        if let Some(View { start, length }) = self.writable {
            // SAFETY: the mapping is shared, so its pages keep their content.
            let _ = unsafe { mm::madvise(start, length, Advice::LinuxDontNeed) };
        }
    }

    /// Gives the pages back, and keeps the addresses.
    pub fn empty(&mut self) {
        let (view, advice) = match &self.writable {
            Some(writable) => (writable, Advice::LinuxRemove),
            None => (&self.executable, Advice::LinuxDontNeed),
        };
        // SAFETY: the view is ours, and holds no code any more.
        let _ = unsafe { mm::madvise(view.start, view.length, advice) };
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
