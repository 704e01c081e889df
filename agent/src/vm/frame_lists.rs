//! Copies of native frames, in lists that a switch of fibers changes without allocating.

use std::alloc::{Layout, alloc};
use std::cell::Cell;
use std::ptr::NonNull;

/// How many frames' memory a VM keeps for later yields.
const MOST_SPARE: usize = 128;

#[derive(Default)]
pub(super) struct Frame {
    next: List,
    /// The host's name for the call that it waits on. Among the spare frames, how many lie below it.
    pub key: usize,
    /// How many units the VM had freed when it was suspended.
    pub frees: u64,
    /// The copy lies in its capacity.
    pub words: Vec<u64>,
}

#[derive(Default)]
#[repr(transparent)]
pub(super) struct List(Cell<Option<Box<Frame>>>);

impl List {
    #[inline(always)]
    pub fn push(&self, frame: Box<Frame>) {
        // Both of these forget an empty link, which spares a test for a list to drop.
        std::mem::forget(frame.next.0.replace(self.0.take()));
        std::mem::forget(self.0.replace(Some(frame)));
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Box<Frame>> {
        self.pop_if(|_| true)
    }

    #[inline(always)]
    pub fn pop_if(&self, is_wanted: impl FnOnce(&Frame) -> bool) -> Option<Box<Frame>> {
        self.peek(is_wanted).filter(|&is_wanted| is_wanted)?;
        let frame = self.0.take()?;
        std::mem::forget(self.0.replace(frame.next.0.take()));
        Some(frame)
    }

    /// `read` must not use the list.
    #[inline(always)]
    fn peek<T>(&self, read: impl FnOnce(&Frame) -> T) -> Option<T> {
        // SAFETY: the list is not changed while the reference lasts.
        unsafe { &*self.0.as_ptr() }.as_deref().map(read)
    }
}

impl Drop for List {
    /// The default would recurse as deeply as the fiber did.
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}

/// A VM's frames that are not in use.
#[derive(Default)]
pub(crate) struct SpareFrames(List);

impl SpareFrames {
    /// The next spare frame, if it has room for so many words.
    #[inline(always)]
    pub(super) fn take(&self, words: usize) -> Option<Box<Frame>> {
        self.0.pop_if(|frame| frame.words.capacity() >= words)
    }

    /// Gives none if there is no memory.
    pub(super) fn take_or_allocate(&self, words: usize) -> Option<Box<Frame>> {
        let mut frame = self.0.pop().or_else(new_frame)?;
        frame.words.try_reserve_exact(words).ok()?;
        Some(frame)
    }

    #[inline(always)]
    pub(super) fn keep(&self, mut frame: Box<Frame>) {
        frame.key = self.0.peek(|below| below.key + 1).unwrap_or(0);
        self.0.push(frame);
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.0.peek(|top| top.key >= MOST_SPARE) == Some(true)
    }

    #[cold]
    pub(super) fn trim(&self) {
        while self.0.pop_if(|top| top.key >= MOST_SPARE / 2).is_some() {}
    }
}

/// Unlike `Box::new`, this does not abort if there is no memory.
fn new_frame() -> Option<Box<Frame>> {
    // SAFETY: the layout is that of a box of this type, which has a size, and the box is made only once it is filled.
    unsafe {
        let place = NonNull::new(alloc(Layout::new::<Frame>()))?.cast::<Frame>();
        place.write(Frame::default());
        Some(Box::from_raw(place.as_ptr()))
    }
}
