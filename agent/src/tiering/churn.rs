//! A program that keeps loading and dropping code gains nothing from compiling it. So while units die with the
//! objects that they name, most new functions stay cold for longer. A few do not, to show when the churn ends.

use crate::profile::function::{Function, WeakFunction};
use std::cell::{Cell, RefCell};

/// Each so many points of score add one cold count to the wait.
const SCORE_PER_DELAY: u32 = 16;
const LONGEST_DELAY: u32 = 64;
/// So many functions whose compiles were put off are looked at together.
const DEFERRED_BATCH: usize = 32;

/// The score rises while more than half of all units die with their objects.
#[derive(Default)]
pub(super) struct Churn {
    score: Cell<u32>,
    turn: Cell<u32>,
    deferred: RefCell<Vec<WeakFunction>>,
}

impl Churn {
    pub fn note_orphaned_unit(&self) {
        self.score.update(|score| (score + 2).min(LONGEST_DELAY * SCORE_PER_DELAY));
    }

    pub fn note_compile(&self) {
        self.score.update(|score| score.saturating_sub(1));
    }

    /// A function that dies while its compile waits has been profiled in vain, and counts like a unit that does.
    pub fn note_deferral(&self, function: &Function) {
        let mut deferred = self.deferred.borrow_mut();
        deferred.push(function.downgrade());
        if deferred.len() < DEFERRED_BATCH {
            return;
        }
        for _ in deferred.drain(..).filter(|function| function.upgrade().is_none()) {
            self.note_orphaned_unit();
            self.note_compile();
        }
    }

    pub fn is_high(&self) -> bool {
        self.score.get() >= SCORE_PER_DELAY
    }

    /// How many more cold counts the next function waits.
    pub fn next_delay(&self) -> u32 {
        let delay = self.score.get() / SCORE_PER_DELAY;
        self.turn.update(|turn| (turn + 1) % (delay + 1));
        if self.turn.get() == 0 { 0 } else { delay }
    }
}
