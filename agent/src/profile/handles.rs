//! Weak handles for objects that move.
//!
//! A handle is the address of a word that holds its object's address. So it can stand wherever
//! the address of an object that stays put would: in a profile, an assumption or a symbol.

use crate::ir::{Access, AliasClass, Kind, Value, Width};
use crate::{Request, Vm};
use rustc_hash::FxHashMap;
use std::cell::Cell;

#[derive(Default)]
pub(crate) struct Handles {
    by_object: FxHashMap<usize, usize>,
    /// Never shrinks, since invalidated code can load from a word until its next patchpoint.
    words: FxHashMap<usize, Box<Cell<usize>>>,
    unused: Vec<usize>,
    /// How often objects have moved.
    pub moves: u64,
}

impl Handles {
    fn take_word(&mut self) -> usize {
        self.unused.pop().unwrap_or_else(|| {
            let word = Box::new(Cell::new(0));
            let handle = word.as_ptr() as usize;
            self.words.insert(handle, word);
            handle
        })
    }
}

impl Vm {
    /// The one weak handle of an object that can move. The host promises to call
    /// [`Vm::objects_moved`] at each collection.
    pub fn handle(&self, object: usize) -> usize {
        let mut handles = self.0.handles.borrow_mut();
        handles.by_object.get(&object).copied().unwrap_or_else(|| {
            let handle = handles.take_word();
            handles.words[&handle].set(object);
            handles.by_object.insert(object, handle);
            handle
        })
    }

    /// Where the object of a handle is now. It may be a later object, of another kind, than the
    /// one that was profiled.
    pub fn locate(&self, handle: usize) -> Option<usize> {
        self.0.handles.borrow().words.get(&handle).map(|word| word.get()).filter(|&at| at != 0)
    }

    /// Updates the handles after a collection, and invalidates the code and compiles that name a
    /// dead object. `new_address` is given the old one, and must not use the `Vm`.
    pub fn objects_moved(&self, mut new_address: impl FnMut(usize) -> Option<usize>) {
        let (mut handles, mut dead) = (self.0.handles.borrow_mut(), Vec::new());
        handles.moves += 1;
        for (old, handle) in std::mem::take(&mut handles.by_object) {
            let new = new_address(old);
            handles.words[&handle].set(new.unwrap_or(0));
            match new {
                Some(new) => _ = handles.by_object.insert(new, handle),
                None => dead.push(handle),
            }
        }
        handles.unused.extend(&dead);
        drop(handles);
        dead.into_iter().for_each(|handle| self.object_died(handle));
    }
}

impl Request<'_> {
    /// The object of a live [`Vm::handle`], loaded from wherever it is when the code runs.
    pub fn moving_object(
        &mut self,
        kind: Kind,
        handle: usize,
        name: impl FnOnce() -> String,
    ) -> Value {
        if !self.schema().moving_kinds.iter().any(|moving| moving == kind) {
            self.misuse(
                "moving_object",
                format!("the schema does not say that kind {} moves", kind.0),
            );
        }
        let symbol = self.object(handle, name);
        let word = self.address_of(symbol);
        let address = self.load(word, Access::new(AliasClass::FRAME, Width::U64, 0));
        self.boxed(kind, address)
    }
}
