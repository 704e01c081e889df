//! Weak handles on guest objects.
//!
//! A profile names callees and classes, and code embeds their addresses. Neither may keep them alive, or the
//! program would see its finalizers run late. So the host reports the death of each object that has a handle,
//! and that invalidates the code that names it.
//!
//! The handle of an object that stays put is its address. That of an object that moves is the address of a word
//! which holds its current address. Both sorts can stand in a profile, an assumption or a symbol.

use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};

#[derive(Default)]
pub(crate) struct WeakHandles {
    fixed: RefCell<FxHashSet<usize>>,
    moving: RefCell<MovingHandles>,
    collections: Cell<u64>,
}

#[derive(Default)]
struct MovingHandles {
    by_object: FxHashMap<usize, usize>,
    /// This never shrinks, since invalidated code can load from a word until its next patchpoint.
    words: FxHashMap<usize, Box<Cell<usize>>>,
    unused: Vec<usize>,
}

impl MovingHandles {
    fn take_word(&mut self) -> usize {
        self.unused.pop().unwrap_or_else(|| {
            let word = Box::new(Cell::new(0));
            let handle = word.as_ptr() as usize;
            self.words.insert(handle, word);
            handle
        })
    }
}

impl WeakHandles {
    pub fn track(&self, object: usize) {
        self.fixed.borrow_mut().insert(object);
    }

    pub fn is_tracked(&self, object: usize) -> bool {
        self.fixed.borrow().contains(&object)
    }

    pub fn forget(&self, object: usize) {
        self.fixed.borrow_mut().remove(&object);
    }

    /// Makes the handle if the object has none.
    pub fn of_moving(&self, object: usize) -> usize {
        let mut moving = self.moving.borrow_mut();
        moving.by_object.get(&object).copied().unwrap_or_else(|| {
            let handle = moving.take_word();
            moving.words[&handle].set(object);
            moving.by_object.insert(object, handle);
            handle
        })
    }

    pub fn locate(&self, handle: usize) -> Option<usize> {
        self.moving.borrow().words.get(&handle).map(|word| word.get()).filter(|&at| at != 0)
    }

    /// How often objects have moved.
    pub fn collections(&self) -> u64 {
        self.collections.get()
    }

    /// Follows the objects after a collection, and returns the handles of those that have died.
    pub fn update(&self, mut new_address: impl FnMut(usize) -> Option<usize>) -> Vec<usize> {
        let (mut moving, mut dead) = (self.moving.borrow_mut(), Vec::new());
        self.collections.update(|count| count + 1);
        for (old, handle) in std::mem::take(&mut moving.by_object) {
            let new = new_address(old);
            moving.words[&handle].set(new.unwrap_or(0));
            match new {
                Some(new) => _ = moving.by_object.insert(new, handle),
                None => dead.push(handle),
            }
        }
        moving.unused.extend(&dead);
        dead
    }
}
