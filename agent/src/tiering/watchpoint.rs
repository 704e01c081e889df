//! The one rule for giving up on a watch.
//!
//! **Problem.** Code may take a global, a class or the like for a constant, if the host *watches* it and
//! invalidates that code when it changes. Each change then costs a recompile, so something that keeps changing
//! must not be relied on.
//!
//! **Approach.** A [`Watchpoint`] counts the changes that have invalidated code, as a penalty that decays. How many
//! are tolerated depends on what the code has to do without the assumption: the cheaper that is, the sooner the
//! watch is given up. Once the penalty has decayed, the code that did without is compiled again.

use crate::code::assumptions::Assumption;
use crate::code::cache::CodeCache;
use crate::compile::request::Request;
use crate::profile::penalty::Penalty;
use std::cell::Cell;
use std::time::Duration;

/// What the first change takes to decay.
const FIRST_DECAY_TIME: Duration = Duration::from_millis(50);
/// One change may be an initialization. So many make a habit.
const HABITUAL_CHANGES: u32 = 2;

/// What code has to do if it cannot rely on a [`Watchpoint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fallback {
    /// Load the value from a known place.
    Load,
    /// Search for it, as in a hash table.
    Lookup,
    /// Take the general case of whole instructions.
    GeneralCase,
}

impl Fallback {
    fn changes_to_give_up(self) -> u32 {
        match self {
            Fallback::Load => 1,
            Fallback::Lookup => 3,
            Fallback::GeneralCase => 6,
        }
    }
}

/// The history of one [`Assumption`]: whether code depends on it now, and how often it has failed of late. A host
/// keeps one beside each thing that it watches, for [`Request::watch`] and [`Vm::fire`](crate::Vm::fire).
#[derive(Debug, Default)]
pub struct Watchpoint {
    is_armed: Cell<bool>,
    changes: Cell<Penalty>,
}

impl Watchpoint {
    /// Whether code may depend on it, so that a change must be reported.
    pub fn is_armed(&self) -> bool {
        self.is_armed.get()
    }

    pub(crate) fn fire(
        &self,
        code: &CodeCache,
        assumption: Assumption,
        cause: &dyn Fn() -> String,
    ) {
        if self.is_armed.replace(false) {
            self.count_change(code.context.now());
            code.invalidate(assumption, cause);
        }
    }

    pub(crate) fn keeps_changing(&self, now: Duration) -> bool {
        self.changes.get().count(now) >= HABITUAL_CHANGES
    }

    /// Only the first counts, since none of these has cost a recompile.
    pub(crate) fn note_unwatched_change(&self, now: Duration) {
        if self.changes.get().count(now) == 0 {
            self.count_change(now);
        }
    }

    fn count_change(&self, now: Duration) {
        let mut changes = self.changes.get();
        changes.add(now, FIRST_DECAY_TIME);
        self.changes.set(changes);
    }
}

impl Request<'_> {
    /// Makes the code depend on the assumption and returns true, unless that has failed too often of late.
    /// Then the translation must emit its `fallback`, and the unit is compiled again once the failures have
    /// decayed. Call this before reading the assumed value.
    pub fn watch(
        &mut self,
        watchpoint: &Watchpoint,
        assumption: Assumption,
        fallback: Fallback,
    ) -> bool {
        if self.is_penalized(&watchpoint.changes.get(), fallback.changes_to_give_up()) {
            return false;
        }
        watchpoint.is_armed.set(true);
        self.assume(assumption);
        true
    }
}
