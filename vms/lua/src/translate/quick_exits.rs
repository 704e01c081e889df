//! Partial inlining: where a call stays real, the callee's early return is inlined before it.
//!
//! Half of the calls of a recursion over a tree go to its base case. The caller makes the callee's
//! first test itself, and inlines the callee with that test decided.

use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::Top;
use crate::flow::{first_test_of_parameter, short_rest};
use crate::heap::Proto;
use crate::schema::*;
use crate::state::FunctionRecord;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Op, Pc, Value};

/// An early return is inlined if at least one in so many calls take it.
const CALLS_PER_QUICK_EXIT: u32 = 4;

/// A test in an inlined function whose outcome its caller has made sure of.
#[derive(Clone, Copy)]
pub struct DecidedTest {
    depth: usize,
    pc: Pc,
    truth: bool,
}

/// Whether the test often has this outcome, which then soon returns with no recursion.
fn exits_quickly(callee: Proto, record: &FunctionRecord, test: Instruction, truth: bool) -> bool {
    let (site, start) = (record.site(test.pc), test.destination(truth));
    let taken = site.branches(start != test.next());
    let recurses =
        |i: &Instruction| record.site(i.pc).targets.ranked().any(|it| it == callee.address());
    taken > 0
        && taken >= site.branches(true).saturating_add(site.branches(false)) / CALLS_PER_QUICK_EXIT
        && short_rest(callee, start).is_some_and(|rest| !rest.iter().any(recurses))
}

impl Translator<'_, '_> {
    /// Control goes on from here only for the calls that do not return early.
    pub fn inline_quick_exit(&mut self, i: Instruction, callee: Proto) {
        let (Some(record), Some(test), Top::At(end)) = (
            FunctionRecord::of(callee),
            first_test_of_parameter(callee),
            self.describe_call(i).end,
        ) else {
            return;
        };
        let argument = i.ra() + test.ra().0;
        let quick = [true, false].into_iter().find(|&it| exits_quickly(callee, record, test, it));
        let Some(truth) = quick.filter(|_| argument < end && self.can_inline_part(i, callee))
        else {
            return;
        };
        let (slow, argument) = (self.b.label(), self.b.get(argument));
        self.require_test(test, argument, truth, Otherwise::Goto(slow));
        if self.b.is_reachable() {
            let decided = DecidedTest { depth: self.activations.len() + 1, pc: test.pc, truth };
            let outer = self.decided_test.replace(decided);
            self.inline(i, callee, &[]);
            self.decided_test = outer;
        }
        self.b.bind(slow);
    }

    /// Goes on only if `test` would come out as `truth` for this value.
    fn require_test(&mut self, test: Instruction, value: Value, truth: bool, otherwise: Otherwise) {
        if let Opcode::Test | Opcode::EqK = test.op {
            let passing = if test.op == Opcode::Test { value_kinds() - FALSY } else { NIL.into() };
            let kinds = if truth { passing } else { value_kinds() - passing };
            self.b.require_kind(value, kinds, otherwise);
            return;
        }
        let (value, bound) =
            (self.b.require_kind(value, INTEGER, otherwise), self.b.int(test.signed_b()));
        let holds = match test.op {
            Opcode::LtI => self.b.op(Op::Ilt, &[value, bound]),
            Opcode::LeI => self.b.op(Op::Ile, &[value, bound]),
            Opcode::GtI => self.b.op(Op::Ilt, &[bound, value]),
            Opcode::GeI => self.b.op(Op::Ile, &[bound, value]),
            _ => self.b.op(Op::Ieq, &[value, bound]),
        };
        self.require_outcome(holds, truth, otherwise);
    }

    /// It answers once, since a function that the callee tail-calls may have a test in the same place.
    pub fn take_decided_outcome(&mut self, test: Instruction) -> Option<bool> {
        let depth = self.activations.len();
        self.decided_test.take_if(|it| (it.depth, it.pc) == (depth, test.pc)).map(|it| it.truth)
    }
}
