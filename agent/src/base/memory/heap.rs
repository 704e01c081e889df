//! The allocator: dlmalloc over mappings of our own, which takes the reserve as a segment when the system
//! refuses another.
//!
//! A large block is a mapping of its own, so that it goes back to the system when it is freed. Only
//! if that is refused does it come from the heap, at an address that no mapping starts at. A small
//! block may pass through the thread's `spares`.

use super::spares::{Class, GRAIN, List, Lists, with_list};
use super::{mappings, pages};
use crate::base::fork::{self, Preparation};
use crate::base::x64::PAGE;
use dlmalloc::Dlmalloc;
use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

/// What the reserve has beyond all reservations. It covers the small allocations between two looks at [`lacks_reserve`], and those
/// of exits and invalidations, which cannot wait.
const LEAST_RESERVE: usize = 2 << 20;
/// The reserve grows in steps of this, and keeps one when it shrinks, so most reservations take no system call.
const RESERVE_STEP: usize = 1 << 20;
const SEGMENT: usize = 512 << 10;
/// The tables of an ordinary compile are smaller, so the next compile reuses their pages and takes no faults.
/// Those of a large one would stay resident, between the small blocks that outlive them.
const LARGE: usize = 128 << 10;

/// dlmalloc's flags for a segment. It frees no external one, and does not join the others, which could
/// then be freed only together.
const EXTERNAL: u32 = 1;
const SEPARATE: u32 = 2;

#[repr(align(4096))]
struct FirstSegment {
    _bytes: [u8; SEGMENT],
}

const _: () = assert!(align_of::<FirstSegment>() == PAGE);

/// Since the loader has mapped it, the agent can start whatever is left.
static mut FIRST_SEGMENT: FirstSegment = FirstSegment { _bytes: [0; _] };

static HEAP: Mutex<Dlmalloc<Segments>> = Mutex::new({
    let mut heap = Dlmalloc::new_with_allocator(Segments::new());
    heap.set_granularity(SEGMENT);
    heap
});
static LACKS_RESERVE: AtomicBool = AtomicBool::new(false);

/// The global allocator for a host or a C library that links the agent:
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: jitd_agent::Allocator = jitd_agent::Allocator;
/// ```
///
/// With it, the JIT pauses while the process is out of memory, where it would otherwise abort. And the
/// agent's threads get no `malloc` arenas, each of which takes 64 MiB of address space.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocator;

struct Segments {
    is_in_use: Cell<bool>,
    /// Its address and its length.
    reserve: Cell<(usize, usize)>,
    reserved: usize,
    /// While memory is short, the heap keeps what it has.
    may_free: Cell<bool>,
}

impl Segments {
    const fn new() -> Segments {
        let (is_in_use, may_free) = (Cell::new(false), Cell::new(true));
        Segments { is_in_use, reserve: Cell::new((0, 0)), reserved: 0, may_free }
    }

    fn resize_reserve(&self, bytes: usize) -> bool {
        let start = match self.reserve.get() {
            (_, 0) => pages::map(bytes),
            // SAFETY: nothing but this refers to the reserve.
            (start, length) => unsafe { pages::remap(start as *mut u8, length, bytes) },
        };
        if !start.is_null() {
            self.reserve.set((start as usize, bytes));
        }
        !start.is_null()
    }

    fn set_lacks_reserve(&self, lacks_reserve: bool) {
        LACKS_RESERVE.store(lacks_reserve, Relaxed);
        self.may_free.set(!lacks_reserve);
    }
}

// SAFETY: each segment is zeroed memory that nothing else uses, until it is given back here.
unsafe impl dlmalloc::Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        if !self.is_in_use.replace(true) {
            // The first reservation maps the reserve.
            LACKS_RESERVE.store(true, Relaxed);
            if size <= SEGMENT {
                return ((&raw mut FIRST_SEGMENT).cast(), SEGMENT, EXTERNAL);
            }
        }
        let mapped = pages::map(size);
        if !mapped.is_null() || self.reserve.get().1 < size {
            return (mapped, size, SEPARATE);
        }
        self.set_lacks_reserve(true);
        let (start, length) = self.reserve.take();
        (start as *mut u8, length, SEPARATE)
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, start: *mut u8, old: usize, new: usize) -> bool {
        self.free(start.wrapping_add(new), old - new)
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: dlmalloc has no more use for the pages.
        self.may_free.get() && unsafe { pages::unmap(start, size) }
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        PAGE
    }
}

fn lock() -> MutexGuard<'static, Dlmalloc<Segments>> {
    fork::lock(&HEAP)
}

/// This must come last, since the forking thread cannot allocate from here on.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.hold(|| (mappings::lock(), lock()));
}

/// Whether the reserve is missing.
#[inline]
pub(crate) fn lacks_reserve() -> bool {
    LACKS_RESERVE.load(Relaxed)
}

/// The size of the heap, without the reserve, which takes no memory. Zero in a process with another allocator.
pub(crate) fn heap_bytes() -> usize {
    let heap = lock();
    let first = if heap.allocator().is_in_use.get() { SEGMENT } else { 0 };
    (first + pages::mapped_bytes()).saturating_sub(heap.allocator().reserve.get().1)
}

/// Gives back the segments that are empty.
pub(crate) fn trim() {
    mappings::trim();
    // SAFETY: it frees only what no block is in.
    unsafe { lock().trim(0) };
}

pub(super) fn reserve(bytes: usize) -> bool {
    let mut heap = lock();
    let segments = heap.allocator_mut();
    let wanted = LEAST_RESERVE + segments.reserved + bytes;
    let is_granted = !segments.is_in_use.get()
        || segments.reserve.get().1 >= wanted
        || segments.resize_reserve(wanted.next_multiple_of(RESERVE_STEP));
    if is_granted {
        segments.reserved += bytes;
        segments.set_lacks_reserve(false);
    } else if segments.reserved == 0 && !segments.may_free.replace(true) {
        // The heap has the old reserve, but no compile needs it any more, and the program may.
        // SAFETY: it frees only what no block is in.
        unsafe { heap.trim(LEAST_RESERVE) };
        heap.allocator().may_free.set(false);
    }
    is_granted
}

pub(super) fn release(bytes: usize) {
    let mut heap = lock();
    let segments = heap.allocator_mut();
    segments.reserved -= bytes;
    let kept = (LEAST_RESERVE + segments.reserved).next_multiple_of(RESERVE_STEP) + RESERVE_STEP;
    if segments.reserve.get().1 > kept {
        segments.resize_reserve(kept);
    }
}

/// While this lives, the thread keeps `spares`.
pub(crate) struct Spares(Lists);

impl Spares {
    pub fn keep() -> Spares {
        Spares(Lists::install())
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        let (lists, mut heap) = (self.0.uninstall(), lock());
        lists.for_each(|(class, list)| give_back(&mut heap, list, class, usize::MAX));
    }
}

fn give_back(heap: &mut Dlmalloc<Segments>, list: &List, class: Class, most: usize) {
    for block in std::iter::from_fn(|| list.pop()).take(most) {
        // SAFETY: the list has only free blocks of its class.
        unsafe { heap.free(block, class.size(), GRAIN) };
    }
}

/// Takes a block from the heap, and a batch for the list if that has room.
fn take_small(list: &List, class: Class) -> *mut u8 {
    let mut heap = lock();
    // SAFETY: the alignment is a power of two.
    let mut take = || unsafe { heap.malloc(class.size(), GRAIN) };
    let block = take();
    if list.has_room() {
        for spare in (1..class.batch()).map(|_| take()).take_while(|it| !it.is_null()) {
            // SAFETY: the list was empty, and has room for several batches.
            unsafe { list.push(spare) };
        }
    }
    block
}

/// Gives a block to the heap, and a batch of the list with it.
///
/// # Safety
///
/// The block is of this class, and is not used again.
unsafe fn free_small(list: &List, class: Class, block: *mut u8) {
    let mut heap = lock();
    // SAFETY: the caller's promise.
    unsafe { heap.free(block, class.size(), GRAIN) };
    give_back(&mut heap, list, class, class.batch());
}

#[inline]
fn class_of(layout: Layout) -> Option<Class> {
    Class::of(layout.size()).filter(|_| layout.align() <= GRAIN)
}

fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE && layout.align() < PAGE
}

fn is_mapping(block: *mut u8, layout: Layout) -> bool {
    is_large(layout) && block.addr().is_multiple_of(PAGE)
}

/// The size and alignment to ask dlmalloc for, and how far into that the block starts. The offset keeps a large
/// block off a page boundary, where it would be taken for a mapping.
fn in_heap(layout: Layout) -> (usize, usize, usize) {
    match is_large(layout) {
        true => (layout.size() + layout.align(), 2 * layout.align(), layout.align()),
        false => (layout.size(), layout.align(), 0),
    }
}

// SAFETY: dlmalloc and the kernel give out blocks that fit and do not overlap. A block's layout and
// address tell which of the two it came from.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(class) = class_of(layout) {
            return with_list(class, |list| list.pop().unwrap_or_else(|| take_small(list, class)));
        }
        let mapped = if is_large(layout) { mappings::take(layout.size()) } else { null_mut() };
        if !mapped.is_null() {
            return mapped;
        }
        let (size, align, offset) = in_heap(layout);
        // SAFETY: the alignment is a power of two.
        let block = unsafe { lock().malloc(size, align) };
        if block.is_null() { block } else { block.wrapping_add(offset) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if let Some(class) = class_of(layout) {
            // SAFETY: the caller has the block from `alloc`, with a layout of this class.
            return with_list(class, |list| unsafe {
                if list.has_room() { list.push(block) } else { free_small(list, class, block) }
            });
        }
        let (size, align, offset) = in_heap(layout);
        // SAFETY: the caller has the block from `alloc`, with this layout.
        unsafe {
            match is_mapping(block, layout) {
                true => mappings::give_back(block, layout.size()),
                false => lock().free(block.sub(offset), size, align),
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above, and the caller promises that the new size makes a layout.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            // A large block is in the heap only if memory was short, so it had better grow in place.
            let is_small = class_of(old).or(class_of(new)).is_some();
            if !is_small && is_large(old) == is_large(new) && !is_mapping(block, old) {
                let (old_size, align, offset) = in_heap(old);
                let moved = lock().realloc(block.sub(offset), old_size, align, size + offset);
                return if moved.is_null() { moved } else { moved.add(offset) };
            }
            if is_mapping(block, old) && is_large(new) {
                let moved = mappings::resize(block, old.size(), size);
                if !moved.is_null() {
                    return moved;
                }
            }
            let copy = self.alloc(new);
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(block, size.min(old.size()));
                self.dealloc(block, old);
            }
            copy
        }
    }
}
