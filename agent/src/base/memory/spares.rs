//! Free lists of small blocks, which a thread keeps to itself while it translates or compiles.
//!
//! Both take and free many small blocks, often at the same time, and would otherwise take turns at
//! the heap's lock. The lists are emptied when the work ends, so an idle thread holds nothing.

use std::cell::Cell;
use std::ptr::null_mut;

/// A chunk of dlmalloc is a multiple of this, and is aligned to it. It has a header of one word.
pub(super) const GRAIN: usize = 16;
const HEADER: usize = size_of::<usize>();
const CLASSES: usize = 64;
/// About so many bytes move between a list and the heap at once.
const BATCH_BYTES: usize = 1024;
const LARGEST_BATCH: usize = 16;
const BATCHES_KEPT: usize = 4;

/// The blocks that take chunks of one size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class(usize);

impl Class {
    #[inline]
    pub fn of(size: usize) -> Option<Class> {
        let grains = (size + HEADER).div_ceil(GRAIN);
        (grains < CLASSES).then_some(Class(grains))
    }

    pub fn all() -> impl Iterator<Item = Class> {
        (1..CLASSES).map(Class)
    }

    /// That of its largest block, which is what each one is given.
    pub fn size(self) -> usize {
        self.0 * GRAIN - HEADER
    }

    pub fn batch(self) -> usize {
        (BATCH_BYTES / (self.0 * GRAIN)).min(LARGEST_BATCH)
    }
}

/// Each block starts with the address of the next.
pub(super) struct List {
    first: Cell<*mut u8>,
    /// How many more it may take. That is zero while the thread keeps no spares.
    room: Cell<usize>,
}

impl List {
    #[inline]
    pub fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|it| !it.is_null())?;
        // SAFETY: `push` has written the link.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.room.update(|room| room + 1);
        Some(block)
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.room.get() > 0
    }

    /// # Safety
    ///
    /// The list has room, and the block is a free one of its class.
    #[inline]
    pub unsafe fn push(&self, block: *mut u8) {
        // SAFETY: every block has room for a word, and is aligned for one.
        unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
        self.room.update(|room| room - 1);
    }

    /// The list must be empty.
    pub fn set_open(&self, class: Class, is_open: bool) {
        self.room.set(if is_open { BATCHES_KEPT * class.batch() } else { 0 });
    }
}

thread_local! {
    static LISTS: [List; CLASSES] =
        const { [const { List { first: Cell::new(null_mut()), room: Cell::new(0) } }; CLASSES] };
}

#[inline]
pub(super) fn with_list<T>(class: Class, work: impl FnOnce(&List) -> T) -> T {
    LISTS.with(|lists| work(&lists[class.0]))
}
