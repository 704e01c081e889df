//! What the policy keeps for each function.

use super::entry::{EntryPoint, Stage};
use super::projection::Projection;
use crate::ir::Pc;
use crate::profile::function::Function;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

pub(super) type EntryPoints = FxHashMap<Pc, EntryPoint>;
/// None if there is no room for more advice.
type AdviceCounter = Option<Arc<AtomicU64>>;

#[derive(Default)]
pub(super) struct FunctionState {
    pub entries: RefCell<EntryPoints>,
    /// The ticks that it was short of warm when a caller had it profiled, or that its compile waits to pay.
    pub postponed_ticks: Cell<u32>,
    /// It has been profiled only as far as its callers need.
    pub has_short_profile: Cell<bool>,
    /// The ticks for which it has waited for the budget, and how far that has got.
    pub ticks: Projection,
    pub may_be_profiled: Cell<bool>,
    pub was_deferred: Cell<bool>,
    /// Compiled code has wanted to call it.
    pub was_demanded: Cell<bool>,
    /// The back edges since the last call that was interpreted. Those that follow an exit or a yield
    /// add up.
    pub iterations: Cell<u32>,
    /// The last countdown of a function that gets advice for staying interpreted.
    pub advised_countdown: Cell<u32>,
    /// The remedy of that advice, and where its cases are counted.
    pub advice: RefCell<Option<(&'static str, AdviceCounter)>>,
    /// This process has translated it.
    pub was_compiled: Cell<bool>,
    /// Its code has been found slower than the interpreter since its last tick.
    pub was_dropped: Cell<bool>,
    /// How many of its instructions had run by then.
    pub compiled_size: Cell<u32>,

    /// The exits that another translation would avoid, and since when they have been counted.
    pub avoidable_exits: Cell<(u32, Duration)>,
    /// The exceptions that its profile has seen.
    pub exceptions: Cell<u32>,

    /// So many more runs of any instruction are recorded.
    pub thorough_runs: Cell<u32>,
    /// The runs that have been recorded since the profile was last seen to widen, and its breadth then.
    pub runs_since_widening: Cell<u32>,
    pub breadth: Cell<Option<u32>>,
    pub is_settled: Cell<bool>,
    /// How often its callers have had it profiled.
    pub caller_visits: Cell<u32>,
    /// The length of the longest callee that is profiled for its sake, in operations.
    pub reach: Cell<f32>,
}

impl Function {
    #[inline]
    pub(super) fn state(&self) -> &FunctionState {
        self.tiering_state().get_or_init(FunctionState::default)
    }

    /// For a function that the host reports before it is warm, so that it has a profile when its
    /// caller is compiled. It gets no code of its own for so many more ticks.
    pub fn postpone(&self, ticks: u32) {
        self.state().postponed_ticks.update(|known| known.max(ticks));
    }

    /// Has an entry that was hot in an earlier process compiled soon.
    pub(crate) fn hasten(&self, pc: Pc) {
        self.hot_entries().borrow_mut().insert(pc);
        self.state().postponed_ticks.set(0);
        self.counters().expire();
        if let Some(entry) = self.state().entries.borrow_mut().get_mut(&pc) {
            entry.hasten();
        }
    }

    /// For a function whose loop has been profiled, and ticks no more. Its calls alone may take long to fill a window.
    pub(super) fn end_profile_of_calls(&self) {
        let mut entries = self.state().entries.borrow_mut();
        entries.entry(0).or_insert_with(|| EntryPoint::after(0)).count_down(u32::MAX);
    }

    /// Cancels the function's compiles and lets go of its code. A host calls this for each function
    /// that the guest frees.
    pub fn retire(&self) {
        self.mark_retired();
        let Some(state) = self.tiering_state().get::<FunctionState>() else { return };
        for entry in state.entries.take().into_values() {
            if let Stage::Compiled(unit) = entry.stage() {
                unit.retire();
            }
        }
    }
}
