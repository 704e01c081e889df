//! Tests, each with the jump that follows it.

use super::Translator;
use crate::abi::Event;
use crate::bytecode::{Instruction, Opcode};
use crate::profiler::Seen;
use crate::routines::EQUAL;
use crate::schema::*;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{KindSet, Op, Reason, Repr, Value};

/// Integers up to this size convert to floats exactly.
const EXACT_INTEGER_LIMIT: i64 = 1 << 53;

/// Where control goes when a condition holds, and when it does not.
#[derive(Clone, Copy)]
struct Outcomes {
    yes: Otherwise,
    no: Otherwise,
}

impl Translator<'_, '_> {
    pub(super) fn test(&mut self, i: Instruction) {
        use Opcode::*;
        let labels = [(true, self.b.label()), (false, self.b.label())];
        let was_profiled = self.site().branches(true) + self.site().branches(false) > 0;
        let [yes, no] = labels.map(|(truth, label)| {
            let was_taken = self.site().branches(i.destination(truth) != i.next()) > 0;
            self.exit_or(label, Reason::Unreached, was_taken || !was_profiled)
        });
        let outcomes = Outcomes { yes, no };

        let tested = if i.op == TestSet { i.rb() } else { i.ra() };
        let left = self.b.get(tested);
        let right = match i.op {
            Eq | Lt | Le => self.b.get(i.rb()),
            EqK => self.constant(i.b()),
            _ => self.b.int(i.signed_b()),
        };
        match i.op {
            Test | TestSet => self.decide_kind(left, value_kinds() - FALSY, outcomes),
            Eq | EqK | EqI => self.equal(left, right, outcomes),
            _ => self.order(i.op, left, right, outcomes),
        }
        for (truth, label) in labels {
            if self.b.bind(label).is_none() {
                continue;
            }
            if i.op == TestSet && truth == i.k() {
                let value = self.b.get(tested);
                self.b.set(i.ra(), value);
            }
            self.continue_at(i.destination(truth));
        }
    }

    /// The path that goes on is one that does not exit.
    fn decide(&mut self, condition: Value, Outcomes { yes, no }: Outcomes) {
        if let Otherwise::Exit(_) = yes {
            self.b.require_not(condition, yes);
            self.b.give_up(no);
        } else {
            self.b.require(condition, no);
            self.b.give_up(yes);
        }
    }

    fn decide_kind(&mut self, value: Value, kinds: KindSet, Outcomes { yes, no }: Outcomes) {
        if let Otherwise::Exit(_) = yes {
            self.b.require_kind(value, value_kinds() - kinds, yes);
            self.b.give_up(no);
        } else {
            self.b.require_kind(value, kinds, no);
            self.b.give_up(yes);
        }
    }

    pub(super) fn logical_not(&mut self, i: Instruction) -> Value {
        let operand = self.b.get(i.rb());
        let is_false = self.b.is_kind(operand, FALSY);
        let [yes, no] = [TRUE, FALSE].map(|kind| self.b.singleton(kind));
        self.b.select(is_false, yes, no)
    }

    fn order(&mut self, op: Opcode, left: Value, right: Value, outcomes: Outcomes) {
        let mut operands = [(left, 0), (right, 1)].map(|(value, operand)| {
            let value = self.speculate_operand(value, operand);
            self.expect(value, operand, NUMBERS)
        });
        if matches!(op, Opcode::GtI | Opcode::GeI) {
            operands.reverse();
        }
        match op {
            Opcode::Lt | Opcode::LtI | Opcode::GtI => {
                self.compare_numbers(Op::Ilt, Op::Flt, operands, outcomes)
            }
            _ => self.compare_numbers(Op::Ile, Op::Fle, operands, outcomes),
        }
    }

    fn compare_numbers(
        &mut self,
        on_integers: Op,
        on_floats: Op,
        operands: [Value; 2],
        outcomes: Outcomes,
    ) {
        let floats = self.b.label();
        let integers =
            operands.map(|value| self.b.require_kind(value, INTEGER, Otherwise::Goto(floats)));
        let holds = self.b.op(on_integers, &integers);
        self.decide(holds, outcomes);
        self.b.bind(floats);
        let operands =
            operands.map(|value| self.as_float_operand(value, Self::require_exact_as_float));
        let holds = self.b.op(on_floats, &operands);
        self.decide(holds, outcomes);
    }

    fn require_exact_as_float(&mut self, integer: Value) {
        let shifted = self.b.op_int(Op::Iadd, integer, EXACT_INTEGER_LIMIT);
        let (is_exact, otherwise) = (
            self.b.op_int(Op::Ult, shifted, 2 * EXACT_INTEGER_LIMIT),
            self.unhandled(Reason::Range, false),
        );
        self.b.require(is_exact, otherwise);
    }

    fn equal(&mut self, left: Value, right: Value, outcomes: Outcomes) {
        let is_settled = |this: &Self, value| this.b.kinds(value).single().is_some();
        // One operand of known kind is enough, and a number needs to know the other's.
        let (mut left, mut right) = (left, right);
        if !is_settled(self, right) || self.b.kinds(right).is_within(NUMBERS) {
            left = self.speculate_operand(left, 0);
        }
        if !is_settled(self, left) || self.b.kinds(left).is_within(NUMBERS) {
            right = self.speculate_operand(right, 1);
        }
        let (known, other) = if is_settled(self, right) { (right, left) } else { (left, right) };
        let Some(kind) =
            self.b.kinds(known).single().filter(|&kind| kind != LONG_STRING && kind != USERDATA)
        else {
            return self.equal_by_routine(left, right, outcomes);
        };
        if repr_of(kind) == Repr::Unit {
            return self.decide_kind(other, kind.into(), outcomes);
        }
        if NUMBERS.contains(kind) {
            let other = self.b.require_kind(other, NUMBERS, outcomes.no);
            return self.compare_numbers(Op::Ieq, Op::Feq, [other, known], outcomes);
        }
        let other = self.b.require_kind(other, kind, outcomes.no);
        let is_same = self.b.op(Op::Ieq, &[other, known]);
        if kind != TABLE {
            return self.decide(is_same, outcomes);
        }
        self.b.require_not(is_same, outcomes.yes);
        for table in [known, other] {
            self.require_no_metamethod(table, Event::Eq);
        }
        self.b.give_up(outcomes.no);
    }

    fn equal_by_routine(&mut self, left: Value, right: Value, outcomes: Outcomes) {
        let answer = self.b.call_routine(&EQUAL, &[self.state, left, right]);
        if self.current().instruction.op == Opcode::Eq {
            let otherwise = self.unhandled(Reason::Override, self.saw(Seen::HANDLER));
            self.require_success(answer, otherwise);
        }
        let differ = self.is_zero(answer);
        self.decide(differ, Outcomes { yes: outcomes.no, no: outcomes.yes });
    }
}
