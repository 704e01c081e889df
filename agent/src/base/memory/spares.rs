//! Free lists of small blocks, which a thread keeps to itself while it translates or compiles.
//!
//! Both take and free many small blocks, often at the same time, and would otherwise take turns at
//! the heap's lock. The lists are emptied when the work ends, so an idle thread holds nothing.

use std::cell::Cell;
use std::ptr::{null, null_mut};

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
    /// How many more it may take.
    room: Cell<usize>,
}

impl List {
    fn with_room(room: usize) -> List {
        List { first: Cell::new(null_mut()), room: Cell::new(room) }
    }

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
}

/// A list for each class. The thread uses them from [`Lists::install`] to [`Lists::uninstall`].
pub(super) struct Lists {
    by_class: Box<[List; CLASSES]>,
    outer: *const [List; CLASSES],
}

// Only a pointer, since a library that is loaded late has little static room for its thread-locals. Past
// that, each thread would call `malloc` for them.
thread_local!(static CURRENT: Cell<*const [List; CLASSES]> = const { Cell::new(null()) });

impl Lists {
    pub fn install() -> Lists {
        let room = |grains: usize| BATCHES_KEPT * Class(grains.max(1)).batch();
        let by_class = Box::new(std::array::from_fn(|grains| List::with_room(room(grains))));
        Lists { outer: CURRENT.replace(&raw const *by_class), by_class }
    }

    /// Ends their use, and gives each one with its class.
    pub fn uninstall(&self) -> impl Iterator<Item = (Class, &List)> {
        CURRENT.set(self.outer);
        (0..).map(Class).zip(&*self.by_class).skip(1)
    }
}

/// Gives `work` the thread's list, or else one that is empty and has no room.
#[inline]
pub(super) fn with_list<T>(class: Class, work: impl FnOnce(&List) -> T) -> T {
    // SAFETY: lists are uninstalled before they are dropped, on their own thread.
    match unsafe { CURRENT.get().as_ref() } {
        Some(lists) => work(&lists[class.0]),
        None => work(&List::with_room(0)),
    }
}
