//! Watches: the fields, metatables and upvalues that compiled code takes for constants.
//!
//! A guard on each global or method would cost a lookup, so code depends on an assumption instead.
//! A flag on the table, or on the upvalue, makes each write path in C report to
//! [`Watches::note_change`] before it writes. That has the agent invalidate the code, which turns
//! its patchpoints into jumps to side exits. A frame that is waiting in a call meets one as soon as
//! the call returns.
//!
//! A watch is named by its subject's address and a key. With no key, it is on a table's metatable
//! or an upvalue's value. It is dropped when its subject or its key is freed, so they do not pile
//! up.

use crate::heap::{Object, Str};
use jitd_agent::{Advice, Assumption, Fallback, Place, Request, Topic, Vm, Watchpoint};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// Estimates, for advice.
const COST_OF_LOOKUP: Duration = Duration::from_nanos(3);
const COST_OF_RECOMPILE: Duration = Duration::from_micros(500);

/// Finds the line that makes a change. That takes time, so it is only asked if the change matters.
type Writer<'a> = &'a dyn Fn() -> Option<Place>;

#[derive(Default)]
struct Watch {
    watchpoint: Watchpoint,
    /// Compiled code stores to it with no check for a watch, so it can never be watched.
    has_unchecked_stores: bool,
    /// The line that changed it last.
    writer: Option<Rc<Place>>,
}

#[derive(Default)]
pub struct Watches {
    /// By subject, and then by key.
    all: RefCell<FxHashMap<usize, FxHashMap<usize, Watch>>>,
    subjects_of_keys: RefCell<FxHashMap<usize, FxHashSet<usize>>>,
}

fn key_address(key: Option<Str>) -> usize {
    key.map_or(0, Str::address)
}

impl Watches {
    pub fn is_active(&self, subject: usize, key: Option<Str>) -> bool {
        let all = self.all.borrow();
        all.get(&subject)
            .and_then(|keys| keys.get(&key_address(key)))
            .is_some_and(|watch| watch.watchpoint.is_armed())
    }

    /// Drops the watches that have a freed object as their subject or their key.
    pub fn forget(&self, object: usize) {
        let (mut all, mut by_key) = (self.all.borrow_mut(), self.subjects_of_keys.borrow_mut());
        for key in all.remove(&object).unwrap_or_default().into_keys() {
            if let Some(subjects) = by_key.get_mut(&key) {
                subjects.remove(&object);
            }
        }
        for subject in by_key.remove(&object).unwrap_or_default() {
            if let Some(keys) = all.get_mut(&subject) {
                keys.remove(&object);
            }
        }
    }

    /// Edits a watch, and marks its key, so that C reports the key's death.
    fn update<R>(&self, subject: usize, key: Option<Str>, edit: impl FnOnce(&mut Watch) -> R) -> R {
        if let Some(key) = key {
            Object::from(key).mark_tracked();
        }
        self.entry(subject, key_address(key), edit)
    }

    fn entry<R>(&self, subject: usize, key: usize, edit: impl FnOnce(&mut Watch) -> R) -> R {
        self.subjects_of_keys.borrow_mut().entry(key).or_default().insert(subject);
        edit(self.all.borrow_mut().entry(subject).or_default().entry(key).or_default())
    }

    /// Makes the unit depend on the watch, or returns false if it has been given up. The caller
    /// must flag the subject, so that writes to it and its death are reported.
    pub fn start(&self, request: &mut Request, subject: usize, key: Option<Str>) -> bool {
        let assumption = Assumption::new(subject, key_address(key));
        let (started, writer) = self.update(subject, key, |watch| {
            let started = !watch.has_unchecked_stores
                && request.watch(&watch.watchpoint, assumption, Fallback::Lookup);
            (started, watch.writer.clone())
        });
        if let Some(key) = key.filter(|_| started) {
            Object::from(key).mark_watched_key();
        }
        if !started {
            request.advise(|| {
                let key = describe(key);
                let problem =
                    format!("Each read of {key} is a lookup, since this keeps redefining it.");
                Some(redefinition_with(problem, Place::clone(&*writer?), COST_OF_LOOKUP))
            });
        }
        started
    }

    pub fn note_change(&self, vm: &Vm, subject: usize, key: Option<Str>, writer: Writer) {
        if !self.is_active(subject, key) {
            return;
        }
        let writer = writer();
        let cause = || {
            let line = writer.as_ref().map(|Place { file, line, .. }| format!(" at {file}:{line}"));
            format!("{} changed{}", describe(key), line.unwrap_or_default())
        };
        let keeps_changing = self.update(subject, key, |watch| {
            watch.writer = writer.clone().map(Rc::new);
            vm.fire(&watch.watchpoint, Assumption::new(subject, key_address(key)), cause);
            vm.keeps_changing(&watch.watchpoint)
        });
        if keeps_changing {
            vm.agent().advise(1, || Some(redefinition(writer?, key, COST_OF_RECOMPILE)));
        }
    }

    /// Lets compiled code write the field with no check. The table must be tracked.
    pub fn never_watch(&self, vm: &Vm, table: usize, key: Str, writer: Writer) {
        self.note_change(vm, table, Some(key), writer);
        self.update(table, Some(key), |watch| watch.has_unchecked_stores = true);
    }
}

fn describe(key: Option<Str>) -> String {
    key.map_or("an upvalue or a metatable".into(), |key| format!("'{}'", key.to_text()))
}

pub fn redefinition(writer: Place, key: Option<Str>, cost: Duration) -> Advice {
    let problem = format!("This keeps redefining {}, so it is no constant.", describe(key));
    redefinition_with(problem, writer, cost)
}

fn redefinition_with(problem: String, writer: Place, cost: Duration) -> Advice {
    let remedy =
        "Define it once, and keep what changes in a local, a parameter or a field of an object.";
    Advice::new(Topic::Redefinition, writer, problem, remedy, cost)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watch_goes_with_its_key_or_its_subject() {
        let watches = Watches::default();
        for (subject, key) in [(1, 10), (1, 20), (2, 10), (2, 20)] {
            watches.entry(subject, key, |_| {});
        }
        watches.forget(10);
        watches.forget(2);
        let (all, by_key) = (watches.all.borrow(), watches.subjects_of_keys.borrow());
        assert_eq!((all.len(), Vec::from_iter(all[&1].keys())), (1, vec![&20]));
        assert_eq!((by_key.len(), Vec::from_iter(&by_key[&20])), (1, vec![&1]));
    }
}
