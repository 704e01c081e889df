//! Decides which loops have their first iteration peeled.
//!
//! The guards and loads of a peeled iteration dominate the loop, so `simplify` can remove the
//! loop's own copies of those that are invariant. The cost is twice the code, so only short
//! innermost loops are peeled. A loop with calls would gain little, since a call invalidates most
//! of what was loaded.
//!
//! Peeling needs no copying: the walk simply does not open the loop on arrival; see `walk`.

use super::flow::Loop;
use crate::ir::Pc;
use crate::skipped::{PEEL_LOOPS, Skipped};

/// The most instructions in a peeled loop, unless the host sets another limit.
const DEFAULT_LONGEST_LOOP: Pc = 48;
/// No loop is peeled once the unit has this many nodes.
const NODE_BUDGET: usize = 4_000;

#[derive(Clone, Copy)]
pub(super) struct Peeling {
    longest_loop: Pc,
    skipped: Skipped,
    /// A virtual object would not stay so through a loop without it.
    is_needed: bool,
}

impl Peeling {
    pub fn new(longest_loop: Option<Pc>, skipped: Skipped, is_needed: bool) -> Peeling {
        Peeling { longest_loop: longest_loop.unwrap_or(DEFAULT_LONGEST_LOOP), skipped, is_needed }
    }

    /// Whether to peel the loop that starts at `header`, in a unit that has `nodes` so far.
    pub fn applies_to(self, header: Pc, body: &Loop, nodes: usize) -> bool {
        (self.is_needed || (body.is_innermost && !body.calls))
            && body.end - header < self.longest_loop
            && nodes < NODE_BUDGET
            && !self.skipped.contains(PEEL_LOOPS)
    }
}
