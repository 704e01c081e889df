//! Which fields, metatables and upvalues compiled code takes for constants.
//!
//! A watch is named by its subject's address and a key. No key stands for a table's metatable, or
//! an upvalue's value. It is forgotten when its subject or its key is freed, so a program that keeps
//! making up names does not make the table grow.

use crate::heap::{Object, Str};
use jitd_agent::{Advice, Assumption, Penalty, Place, Request, Topic, Vm};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// A key that has broken code so often of late is not watched, until that penalty has faded.
const CHANGES_TO_GIVE_UP: u32 = 3;

/// Estimates, for advice.
const COST_OF_LOOKUP: Duration = Duration::from_nanos(3);
const COST_OF_RECOMPILE: Duration = Duration::from_micros(500);

#[derive(Default)]
struct Watch {
    active: bool,
    changes: Penalty,
    /// Compiled code stores to it and tells no one, so it cannot be watched.
    is_stored_silently: bool,
    /// Of the last change.
    writer: Option<Rc<Place>>,
}

#[derive(Default)]
pub struct Watches {
    /// By subject, and then by key.
    all: RefCell<FxHashMap<usize, FxHashMap<usize, Watch>>>,
    subjects_of_keys: RefCell<FxHashMap<usize, FxHashSet<usize>>>,
}

fn word(key: Option<Str>) -> usize {
    key.map_or(0, Str::address)
}

impl Watches {
    pub fn is_active(&self, subject: usize, key: Option<Str>) -> bool {
        self.all
            .borrow()
            .get(&subject)
            .and_then(|keys| keys.get(&word(key)))
            .is_some_and(|watch| watch.active)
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

    /// Also has the key's death, and writes to it, reported.
    fn update<R>(
        &self,
        subject: usize,
        key: Option<Str>,
        change: impl FnOnce(&mut Watch) -> R,
    ) -> R {
        if let Some(key) = key {
            Object::from(key).mark_tracked();
        }
        self.entry(subject, word(key), change)
    }

    fn entry<R>(&self, subject: usize, key: usize, change: impl FnOnce(&mut Watch) -> R) -> R {
        self.subjects_of_keys.borrow_mut().entry(key).or_default().insert(subject);
        change(self.all.borrow_mut().entry(subject).or_default().entry(key).or_default())
    }

    /// Makes the request depend on the watch, unless it has been given up. The caller sees to it
    /// that writes are reported, and that the subject's death is.
    pub fn start(&self, request: &mut Request, subject: usize, key: Option<Str>) -> bool {
        let (started, writer) = self.update(subject, key, |watch| {
            watch.active = !watch.is_stored_silently
                && !request.is_penalized(&watch.changes, CHANGES_TO_GIVE_UP);
            (watch.active, watch.writer.clone())
        });
        if started {
            request.assume(Assumption::new(subject, word(key)));
        } else {
            request.advise(|| {
                let problem = format!(
                    "Each read of {} is a lookup, since this keeps redefining it.",
                    describe(key)
                );
                Some(redefinition_with(problem, Place::clone(&*writer?), COST_OF_LOOKUP))
            });
        }
        started
    }

    pub fn note_change(
        &self,
        vm: &Vm,
        subject: usize,
        key: Option<Str>,
        writer: impl FnOnce() -> Option<Place>,
    ) {
        if !self.is_active(subject, key) {
            return;
        }
        let writer = writer();
        let changes = self.update(subject, key, |watch| {
            (watch.active, watch.writer) = (false, writer.clone().map(Rc::new));
            vm.penalize(&mut watch.changes);
            vm.strikes(&watch.changes)
        });
        let cause = || {
            let line = writer.as_ref().map(|Place { file, line, .. }| format!(" at {file}:{line}"));
            format!("{} changed{}", describe(key), line.unwrap_or_default())
        };
        vm.agent().invalidate(Assumption::new(subject, word(key)), cause);
        if changes > 1 {
            vm.agent().advise(1, || Some(redefinition(writer?, key, COST_OF_RECOMPILE)));
        }
    }

    /// Lets compiled code write the field without a check. The table must be remembered.
    pub fn never_watch(
        &self,
        vm: &Vm,
        table: usize,
        key: Str,
        writer: impl FnOnce() -> Option<Place>,
    ) {
        self.note_change(vm, table, Some(key), writer);
        self.update(table, Some(key), |watch| watch.is_stored_silently = true);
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
