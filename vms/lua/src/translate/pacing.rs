//! Safepoints: runs the collector where the interpreter would, even if nothing was allocated.
//!
//! A program may loop until a finalizer has run or a weak entry has gone. So an allocation that is
//! elided still adds to the collector's debt, and each operation after which Lua tests that debt is
//! followed by a test here too. If a collection is due, the code pauses: see `deopt`.

use super::translator::Translator;
use crate::schema::at;
use jitd_agent::ir::{Op, Reason};

/// One safepoint serves so many elided allocations. The reserve in `ljit_alloc.c` depends on it.
const ALLOCATIONS_PER_TEST: u32 = 8;
const DEBT_OF_ELIDED_OBJECT: i64 = 16;

/// What became of the objects that the interpreter would have made for an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Allocation {
    /// Each was allocated or existed already. Lua tests the debt either way, since a table that
    /// grows adds to it with no test.
    Real,
    /// At least one may never be allocated.
    Elided,
}

impl Translator<'_, '_> {
    /// Emits a safepoint at the end of an instruction. One before the allocation could keep the
    /// generational mode from ever catching up.
    pub fn collect_if_due(&mut self, allocation: Allocation) {
        // A safepoint can stand for later ones only if it adds to the debt itself.
        let is_elided = allocation == Allocation::Elided;
        if !self.b.is_collection_test_due(if is_elided { ALLOCATIONS_PER_TEST } else { 1 }) {
            return;
        }
        let (global, zero) = (self.global_state(), self.b.int(0));
        let mut debt = self.b.load(global, at::GC_DEBT);
        if is_elided {
            let deferred = self.b.load(global, at::VIRTUAL_DEBT);
            let deferred = self.b.op_int(Op::Iadd, deferred, DEBT_OF_ELIDED_OBJECT);
            self.b.store(global, at::VIRTUAL_DEBT, deferred);
            debt = self.b.op(Op::Iadd, &[debt, deferred]);
        }
        let is_due = self.b.op(Op::Ilt, &[zero, debt]);
        self.b.pause_if(is_due, Reason::Collect);
    }
}
