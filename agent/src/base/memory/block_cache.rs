//! Keeps the small blocks that a thread frees during a translation or a compile, for its next allocations.
//!
//! Both make thousands of short-lived vectors. A free list for each size spares them the heap's lock and its
//! coalescing. The lists exist only while such work is under way, so a thread holds nothing when it ends.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::null_mut;

/// dlmalloc's blocks come in steps of this, less a header.
pub(super) const STEP: usize = 16;
const HEADER: usize = 8;
const CLASSES: usize = 32;

/// The sizes that take the same block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SizeClass(usize);

impl SizeClass {
    #[inline]
    pub fn of(layout: Layout) -> Option<SizeClass> {
        let steps = (layout.size() + HEADER).div_ceil(STEP);
        (steps < CLASSES && layout.align() <= STEP).then_some(SizeClass(steps))
    }

    /// The largest of its sizes.
    pub fn bytes(self) -> usize {
        self.0 * STEP - HEADER
    }
}

struct Cache {
    is_open: Cell<bool>,
    /// Each is linked through the first words of its blocks.
    lists: [Cell<*mut u8>; CLASSES],
}

thread_local!(static CACHE: Cache = const {
    Cache { is_open: Cell::new(false), lists: [const { Cell::new(null_mut()) }; CLASSES] }
});

#[inline]
pub(super) fn take(class: SizeClass) -> Option<*mut u8> {
    CACHE.with(|cache| {
        let block = Some(cache.lists[class.0].get()).filter(|it| !it.is_null())?;
        // SAFETY: `keep` has written the link.
        cache.lists[class.0].set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    })
}

/// Returns false if the cache is closed.
///
/// # Safety
///
/// The block is of that class, and nothing else uses it.
#[inline]
pub(super) unsafe fn keep(class: SizeClass, block: *mut u8) -> bool {
    CACHE.with(|cache| {
        if cache.is_open.get() {
            // SAFETY: the caller's promise, and every class has room for a word.
            unsafe { block.cast::<*mut u8>().write(cache.lists[class.0].replace(block)) };
        }
        cache.is_open.get()
    })
}

pub(super) fn open() {
    CACHE.with(|cache| cache.is_open.set(true));
}

/// Gives out all blocks that are left.
pub(super) fn close() -> impl Iterator<Item = (SizeClass, *mut u8)> {
    CACHE.with(|cache| cache.is_open.set(false));
    let blocks = |class| std::iter::from_fn(move || Some((class, take(class)?)));
    (0..CLASSES).map(SizeClass).flat_map(blocks)
}
