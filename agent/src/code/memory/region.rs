//! One shared anonymous mapping, seen at two addresses: writable at one, executable at the other.
//!
//! Unlike a memfd, that keeps perf maps working; unlike `mprotect`, it is allowed under systemd's
//! `MemoryDenyWriteExecute`.
//!
//! A forked child *borrows* the pages of its parent's code from a snapshot, which all children share. The kernel has
//! no copy-on-write for such memory, so a write first puts the child's own page in the place of a borrowed one.
//!
//! A debugger cannot put a breakpoint in shared memory. For it, a region is one private mapping,
//! and a write puts a changed copy of some pages in their place.

use crate::base::x64::PAGE;
use crate::base::x64::image::{STATIC_CODE_BYTES, static_code_area};
use crate::base::x64::patch::Word;
use rustix::mm::{self, Advice, MapFlags, MprotectFlags, MremapFlags, ProtFlags};
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Release};

const SPARE_MAPPINGS: usize = 13;

struct View {
    start: *mut c_void,
    length: usize,
}

// SAFETY: a mapping belongs to the process, not to a thread.
unsafe impl Send for View {}

impl Drop for View {
    fn drop(&mut self) {
        // A hole in the static area could be filled with another library's code, which our unwind rule does not fit.
        if self.start != static_code_area() && self.length > 0 {
            // SAFETY: the view owns its mapping, and a region is dropped only once it holds no code.
            let _ = unsafe { mm::munmap(self.start, self.length) };
        }
    }
}

impl View {
    /// Maps the first pages of a shared mapping once more.
    fn duplicate(&self, length: usize) -> io::Result<View> {
        // SAFETY: an old size of zero changes no mapping, and the kernel picks a free address.
        let start = unsafe { mm::mremap(self.start, 0, length, MremapFlags::MAYMOVE)? };
        Ok(View { start, length })
    }

    /// Puts it in the place of other pages, in one step. That takes no more address space, and leaves it empty.
    ///
    /// # Safety
    ///
    /// Those pages are the caller's, and any code that may run there stays the same.
    unsafe fn move_to(&mut self, place: *mut c_void) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            mm::mremap_fixed(self.start, self.length, self.length, MremapFlags::MAYMOVE, place)?
        };
        self.length = 0;
        Ok(())
    }

    /// Leaves it with the pages before `offset`, and returns the others.
    fn split_off(&mut self, offset: usize) -> View {
        let length = std::mem::replace(&mut self.length, offset) - offset;
        View { start: self.start.wrapping_byte_add(offset), length }
    }

    /// Inaccessible and readable pages in turn, each of which the kernel counts as a mapping.
    fn spare_mappings() -> io::Result<View> {
        let length = SPARE_MAPPINGS * PAGE;
        // SAFETY: the kernel picks a free address, and only those pages are changed.
        unsafe {
            let start = mm::mmap_anonymous(
                std::ptr::null_mut(),
                length,
                ProtFlags::empty(),
                MapFlags::PRIVATE,
            )?;
            let view = View { start, length };
            for offset in (PAGE..length).step_by(2 * PAGE) {
                mm::mprotect(start.byte_add(offset), PAGE, MprotectFlags::READ)?;
            }
            Ok(view)
        }
    }

    fn into_pages(self) -> impl Iterator<Item = View> {
        let (start, length) = (self.start, self.length);
        std::mem::forget(self);
        (0..length)
            .step_by(PAGE)
            .map(move |offset| View { start: start.wrapping_byte_add(offset), length: PAGE })
    }
}

/// A copy of a region's first pages, which nothing can write.
pub(super) struct Snapshot(View);

/// All that a forked child needs to make a region its own. It is made before the `fork`, while a failure does no harm.
pub(super) struct ChildRegion {
    region: Region,
    snapshot: Option<View>,
}

/// Room for a changed copy of some pages of a private region.
pub(super) struct SparePages {
    offsets: Range<usize>,
    copy: View,
}

/// Its pages are only backed once they are written.
pub(super) struct Region {
    executable: View,
    /// None for a private region.
    writable: Option<View>,
    /// By page, for those that are borrowed: an executable view of the region's own page, to be moved into place.
    displaced: Vec<Option<View>>,
    /// Mappings to give up if the process has all that it may, since a move needs room for a few more.
    spare_mappings: Option<View>,
}

impl Region {
    pub fn new(length: usize, is_private: bool) -> io::Result<Region> {
        let sharing = if is_private { MapFlags::PRIVATE } else { MapFlags::SHARED };
        // SAFETY: the kernel picks a free address.
        unsafe { Region::map(std::ptr::null_mut(), length, sharing) }
    }

    /// # Safety
    ///
    /// No other region is in the static area.
    pub unsafe fn in_static_area() -> io::Result<Region> {
        // SAFETY: nothing else uses those addresses.
        unsafe {
            Region::map(static_code_area(), STATIC_CODE_BYTES, MapFlags::SHARED | MapFlags::FIXED)
        }
    }

    unsafe fn map(address: *mut c_void, length: usize, flags: MapFlags) -> io::Result<Region> {
        let (protection, is_private) =
            (ProtFlags::READ | ProtFlags::EXEC, flags.contains(MapFlags::PRIVATE));
        // SAFETY: the caller vouches for a fixed address. Only the second view loses execute and gains write.
        unsafe {
            let start =
                mm::mmap_anonymous(address, length, protection, flags | MapFlags::NORESERVE)?;
            let executable = View { start, length };
            if is_private {
                return Ok(Region {
                    executable,
                    writable: None,
                    displaced: Vec::new(),
                    spare_mappings: None,
                });
            }
            let writable = executable.duplicate(length)?;
            mm::mprotect(writable.start, length, MprotectFlags::READ | MprotectFlags::WRITE)?;
            Ok(Region {
                executable,
                writable: Some(writable),
                displaced: Vec::new(),
                spare_mappings: None,
            })
        }
    }

    pub fn is_static(&self) -> bool {
        self.executable.start == static_code_area()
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

    /// None for a region that is written in place.
    pub fn spare_pages(&self, offsets: Range<usize>) -> io::Result<Option<SparePages>> {
        if !self.is_private() {
            return Ok(None);
        }
        let offsets = offsets.start / PAGE * PAGE..offsets.end.next_multiple_of(PAGE);
        let (length, protection) = (offsets.len(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: the kernel picks a free address.
        let start = unsafe {
            mm::mmap_anonymous(std::ptr::null_mut(), length, protection, MapFlags::PRIVATE)?
        };
        Ok(Some(SparePages { offsets, copy: View { start, length } }))
    }

    /// For a part that no thread runs. Only private and borrowed pages can fail.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(offset + bytes.len() <= self.executable.length);
        if let Some(spare) = self.spare_pages(offset..offset + bytes.len())? {
            return self.replace_with_copy(spare, [(offset, bytes)]);
        }
        self.own_pages(offset..offset + bytes.len())?;
        if let Some(View { start, .. }) = self.writable {
            // SAFETY: the part is inside the view, to which `self` has the only way.
            unsafe { start.byte_add(offset).copy_from(bytes.as_ptr().cast(), bytes.len()) };
        }
        Ok(())
    }

    /// Copies the borrowed pages of a part, so that it can be written.
    pub fn own_pages(&mut self, offsets: Range<usize>) -> io::Result<()> {
        self.move_pages(offsets).or_else(|_| {
            // With all pages in place, their mappings merge again, and no later write can fail.
            self.spare_mappings = None;
            self.move_pages(0..self.executable.length)
        })
    }

    fn move_pages(&mut self, offsets: Range<usize>) -> io::Result<()> {
        for page in offsets.start / PAGE..offsets.end.div_ceil(PAGE).min(self.displaced.len()) {
            if let (Some(own), Some(writable)) = (&mut self.displaced[page], &self.writable) {
                // SAFETY: both views have that page, and the one that takes its place has the same code.
                unsafe {
                    let place = self.executable.start.byte_add(page * PAGE);
                    writable.start.byte_add(page * PAGE).cast::<u8>().copy_from(place.cast(), PAGE);
                    own.move_to(place)?;
                }
                self.displaced[page] = None;
            }
        }
        Ok(())
    }

    /// Writes each aligned word in one step, so it may be code that is running. A private region needs
    /// spare pages that cover the words, and then takes no more memory. Any other must [own](Region::own_pages) theirs.
    ///
    /// # Safety
    ///
    /// No slice from [`Region::read`] is in use while a word of it is written.
    pub unsafe fn write_words(
        &self,
        words: impl Iterator<Item = (usize, Word)>,
        spare: Option<SparePages>,
    ) -> io::Result<()> {
        let Some(writable) = &self.writable else {
            return self.replace_with_copy(spare.ok_or(io::ErrorKind::OutOfMemory)?, words);
        };
        for (offset, word) in words {
            assert!(offset.is_multiple_of(8) && offset < writable.length);
            // SAFETY: the word is aligned and inside the view, and the caller's promise covers the rest.
            let place = unsafe { AtomicU64::from_ptr(writable.start.byte_add(offset).cast()) };
            place.store(u64::from_ne_bytes(word), Release);
        }
        Ok(())
    }

    fn replace_with_copy(
        &self,
        SparePages { offsets, mut copy }: SparePages,
        changes: impl IntoIterator<Item = (usize, impl AsRef<[u8]>)>,
    ) -> io::Result<()> {
        let View { start, length } = copy;
        // SAFETY: the copy is ours, and then replaces pages of our own view in one step.
        unsafe {
            let content = std::slice::from_raw_parts_mut(start.cast::<u8>(), length);
            content.copy_from_slice(self.read(offsets.clone()));
            for (offset, bytes) in changes {
                content[offset - offsets.start..][..bytes.as_ref().len()]
                    .copy_from_slice(bytes.as_ref());
            }
            mm::mprotect(start, length, MprotectFlags::READ | MprotectFlags::EXEC)?;
            copy.move_to(self.executable.start.byte_add(offsets.start))
        }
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

    /// Of the pages before the one in which the code ends. None if there are none.
    pub fn snapshot(&self, end: usize) -> io::Result<Option<Snapshot>> {
        // The last page always goes to the child's own mapping, which then cannot be empty.
        let length = end.saturating_sub(1) / PAGE * PAGE;
        if length == 0 {
            return Ok(None);
        }
        let mut copy = Region::new(length, false)?;
        copy.write(0, self.read(0..length))?;
        Ok(Some(Snapshot(copy.executable)))
    }

    /// Its code up to `end`, of which the snapshot has the first part.
    pub fn for_child(&self, snapshot: Option<&Snapshot>, end: usize) -> io::Result<ChildRegion> {
        let snapshot = snapshot.map(|it| it.0.duplicate(it.0.length)).transpose()?;
        let (mut region, borrowed) = (
            Region::new(self.executable.length, false)?,
            snapshot.as_ref().map_or(0, |it| it.length),
        );
        region.write(borrowed, self.read(borrowed..end))?;
        region.displaced.try_reserve_exact(borrowed / PAGE)?;
        region.spare_mappings = (borrowed > 0).then(View::spare_mappings).transpose()?;
        Ok(ChildRegion { region, snapshot })
    }

    /// Puts the child's pages where this region's code runs. After a failure it still runs its parent's.
    pub fn adopt(&mut self, ChildRegion { region, snapshot }: ChildRegion) -> io::Result<()> {
        let Region { executable: mut own, writable, mut displaced, spare_mappings } = region;
        let (start, borrowed) =
            (self.executable.start, snapshot.as_ref().map_or(0, |it| it.length));
        // SAFETY: all mappings are ours, and the code at these addresses stays the same.
        unsafe {
            own.split_off(borrowed).move_to(start.byte_add(borrowed))?;
            displaced.extend(own.into_pages().map(Some));
            (self.writable, self.displaced, self.spare_mappings) =
                (writable, displaced, spare_mappings);
            snapshot.map_or(Ok(()), |mut snapshot| snapshot.move_to(start))
        }
    }
}
