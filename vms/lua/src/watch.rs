//! Which fields, metatables and upvalues compiled code takes for constants.
//!
//! A watch is named by its subject's address and a key. No key stands for a table's metatable, or
//! an upvalue's value.

use crate::heap::Str;
use crate::jit::Jit;
use jitd_agent::{Assumption, Request};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A key that has broken code so often is never watched again.
const CHANGES_TO_GIVE_UP: u8 = 3;

#[derive(Clone, Copy, Default)]
struct Watch {
    active: bool,
    changes: u8,
}

#[derive(Default)]
pub struct Watches(RefCell<FxHashMap<usize, FxHashMap<usize, Watch>>>);

fn word(key: Option<Str>) -> usize {
    key.map_or(0, Str::address)
}

impl Watches {
    pub fn is_active(&self, subject: usize, key: Option<Str>) -> bool {
        self.0
            .borrow()
            .get(&subject)
            .and_then(|keys| keys.get(&word(key)))
            .is_some_and(|watch| watch.active)
    }

    pub fn forget(&self, subject: usize) {
        self.0.borrow_mut().remove(&subject);
    }

    fn update<R>(
        &self,
        subject: usize,
        key: Option<Str>,
        change: impl FnOnce(&mut Watch) -> R,
    ) -> R {
        change(self.0.borrow_mut().entry(subject).or_default().entry(word(key)).or_default())
    }

    /// Makes the request depend on the watch, unless it has been given up. The caller sees to it
    /// that writes are reported, and that the subject's death is.
    pub fn start(&self, request: &mut Request, subject: usize, key: Option<Str>) -> bool {
        let started = self.update(subject, key, |watch| {
            watch.active = watch.changes < CHANGES_TO_GIVE_UP;
            watch.active
        });
        if started {
            request.assume(Assumption::new(subject, word(key)));
        }
        started
    }
}

impl Jit {
    pub fn note_change(&self, subject: usize, key: Option<Str>) {
        if self.watches.is_active(subject, key) {
            self.watches.update(subject, key, |watch| {
                *watch = Watch { active: false, changes: watch.changes + 1 }
            });
            self.vm.agent().invalidate(Assumption::new(subject, word(key)), || match key {
                Some(key) => format!("'{}' changed", key.to_text()),
                None => "an upvalue or a metatable changed".into(),
            });
        }
    }

    /// Lets compiled code write the field without a check. The table must be remembered.
    pub fn never_watch(&self, table: usize, key: Str) {
        self.note_change(table, Some(key));
        self.watches.update(table, Some(key), |watch| watch.changes = CHANGES_TO_GIVE_UP);
    }
}
