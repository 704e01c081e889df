//! Which fields, metatables and upvalues compiled code takes for constants.
//!
//! A watch is named by its subject's address and a key. No key stands for a table's metatable, or
//! an upvalue's value.

use crate::heap::Str;
use crate::jit::Jit;
use jitd_agent::{Advice, Assumption, Place, Request, Topic};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

/// A key that has broken code so often is never watched again.
const CHANGES_TO_GIVE_UP: u8 = 3;

/// Estimates, for advice.
const COST_OF_LOOKUP: Duration = Duration::from_nanos(3);
const COST_OF_RECOMPILE: Duration = Duration::from_micros(500);

#[derive(Default)]
struct Watch {
    active: bool,
    changes: u8,
    /// Of the last change.
    writer: Option<Rc<Place>>,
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
        let (started, writer) = self.update(subject, key, |watch| {
            watch.active = watch.changes < CHANGES_TO_GIVE_UP;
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

impl Jit {
    pub fn note_change(
        &self,
        subject: usize,
        key: Option<Str>,
        writer: impl FnOnce() -> Option<Place>,
    ) {
        if !self.watches.is_active(subject, key) {
            return;
        }
        let writer = writer();
        let changes = self.watches.update(subject, key, |watch| {
            let (changes, writer) = (watch.changes + 1, writer.clone().map(Rc::new));
            *watch = Watch { active: false, changes, writer };
            changes
        });
        let cause = || {
            let subject = key
                .map_or("an upvalue or a metatable".into(), |key| format!("'{}'", key.to_text()));
            let line = writer.as_ref().map(|Place { file, line, .. }| format!(" at {file}:{line}"));
            format!("{subject} changed{}", line.unwrap_or_default())
        };
        self.vm.agent().invalidate(Assumption::new(subject, word(key)), cause);
        if changes > 1 {
            self.vm.agent().advise(1, || Some(redefinition(writer?, key, COST_OF_RECOMPILE)));
        }
    }

    /// Lets compiled code write the field without a check. The table must be remembered.
    pub fn never_watch(&self, table: usize, key: Str, writer: impl FnOnce() -> Option<Place>) {
        self.note_change(table, Some(key), writer);
        self.watches.update(table, Some(key), |watch| watch.changes = CHANGES_TO_GIVE_UP);
    }
}
