//! Tests, each with the jump that follows it.

use super::translator::Translator;
use crate::abi::Event;
use crate::bytecode::{Instruction, Opcode};
use crate::heap::Str;
use crate::profile::Seen;
use crate::runtime::{EQUAL, PRECEDES};
use crate::schema::*;
use jitd_agent::build::{Definition, Otherwise};
use jitd_agent::ir::{KindSet, Op, Reason, Repr, Value};

/// Integers up to this size convert to floats exactly.
const EXACT_INTEGER_LIMIT: i64 = 1 << 53;

/// An outcome that is rarer than one in so many is laid out after the hot path.
const RUNS_PER_RARE_OUTCOME: u32 = 20;

/// Where control goes when a condition holds, and when it does not.
#[derive(Clone, Copy)]
struct Outcomes {
    yes: Otherwise,
    no: Otherwise,
}

fn is_colder(outcome: Otherwise, other: Otherwise) -> bool {
    matches!((outcome, other), (Otherwise::Exit(_), _) | (Otherwise::Cold(_), Otherwise::Goto(_)))
}

impl Translator<'_, '_> {
    pub fn test(&mut self, i: Instruction) {
        use Opcode::*;
        if let Some(truth) = self.take_decided_outcome(i) {
            return self.continue_at(i.destination(truth));
        }
        let labels = [(true, self.b.label()), (false, self.b.label())];
        let runs = self.site().branches(true).saturating_add(self.site().branches(false));
        let [yes, no] = labels.map(|(truth, label)| {
            let taken = self.site().branches(i.destination(truth) != i.next());
            // A loop's exit is rare, but what follows it is not.
            let is_rare = taken < runs / RUNS_PER_RARE_OUTCOME && !self.may_leave_loop(i, truth);
            match self.exit_or(label, Reason::Unreached, taken > 0 || runs == 0) {
                Otherwise::Goto(label) if is_rare => Otherwise::Cold(label),
                otherwise => otherwise,
            }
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

    fn may_leave_loop(&self, test: Instruction, truth: bool) -> bool {
        self.current().flow.leaves_loop(test.pc, test.destination(truth))
    }

    /// Branches on a condition. The outcome that neither exits nor is rare falls through.
    fn decide(&mut self, condition: Value, Outcomes { yes, no }: Outcomes) {
        if is_colder(yes, no) {
            self.require_outcome(condition, false, yes);
            self.b.give_up(no);
        } else {
            self.require_outcome(condition, true, no);
            self.b.give_up(yes);
        }
    }

    /// Requires that a condition has this outcome. A test of a value's kind also narrows that
    /// value.
    pub fn require_outcome(&mut self, condition: Value, outcome: bool, otherwise: Otherwise) {
        match self.b.definition(condition) {
            Definition::KindTest(value, kinds) => {
                let kinds = if outcome { kinds } else { value_kinds() - kinds };
                self.b.require_kind(value, kinds, otherwise);
            }
            _ if outcome => self.b.require(condition, otherwise),
            _ => self.b.require_not(condition, otherwise),
        }
    }

    /// The short string that the current call's result is compared with, if that is its only use.
    pub fn only_compared_with(&self) -> Option<Str> {
        let (current, call) = (self.current(), self.instruction());
        if call.op != Opcode::Call || call.c() != 2 {
            return None;
        }
        let (test, result) = (current.proto.instruction(call.next()), call.ra());
        let is_used_later = |truth| current.flow.live(test.destination(truth)).contains(result);
        let is_only_use = test.op == Opcode::EqK
            && test.ra() == result
            && !current.flow.shared(test.pc).contains(result)
            && ![true, false].into_iter().any(is_used_later);
        is_only_use.then(|| current.proto.constant(test.b()).as_short_string())?
    }

    /// Stands for such a call's result, which is then never computed: it is `constant` if the
    /// result would equal that, and otherwise false.
    pub fn placeholder(&mut self, mut is_equal: Value, constant: Str) -> Value {
        let current = self.current();
        let test = current.proto.instruction(current.instruction.next());
        let site = current.record.site(test.pc);
        let has_been = |truth| site.branches(test.destination(truth) != test.next()) > 0;
        // Guard here, since an exit from the comparison would have to compute the placeholder.
        if has_been(true) != has_been(false) && self.b.may_speculate(Reason::Unreached) {
            self.require_outcome(is_equal, has_been(true), Otherwise::Exit(Reason::Unreached));
            is_equal = self.b.bool(has_been(true));
        }
        let (constant, other) = (self.string_constant(constant), self.b.singleton(FALSE));
        self.b.select(is_equal, constant, other)
    }

    /// The condition under which a constant or a placeholder equals a short string.
    fn equals_string_if(&mut self, value: Value, string: Value) -> Option<Value> {
        let string = self.known_object(string).filter(|it| it.kind() == STRING)?;
        if let Some(known) = self.known_object(value) {
            return Some(self.b.bool(known == string));
        }
        let Definition::Select(condition, yes, no) = self.b.definition(value) else {
            return None;
        };
        (self.known_object(yes) == Some(string) && !self.b.kinds(no).contains(STRING))
            .then_some(condition)
    }

    fn decide_kind(&mut self, value: Value, kinds: KindSet, Outcomes { yes, no }: Outcomes) {
        if is_colder(yes, no) {
            self.b.require_kind(value, value_kinds() - kinds, yes);
            self.b.give_up(no);
        } else {
            self.b.require_kind(value, kinds, no);
            self.b.give_up(yes);
        }
    }

    pub fn logical_not(&mut self, i: Instruction) -> Value {
        let operand = self.b.get(i.rb());
        let is_false = self.b.is_kind(operand, FALSY);
        self.boolean(is_false)
    }

    fn order(&mut self, op: Opcode, left: Value, right: Value, outcomes: Outcomes) {
        if self.likely_kinds(left, 0).is_within(STRINGS) && matches!(op, Opcode::Lt | Opcode::Le) {
            let [left, right] =
                [(left, 0), (right, 1)].map(|(it, at)| self.guard_operand(it, at, STRINGS));
            let or_equal = self.b.int((op == Opcode::Le).into());
            let answer = self.b.call_routine(&PRECEDES, &[self.state, left, right, or_equal]);
            let holds = self.b.op_int(Op::Ieq, answer, 1);
            return self.decide(holds, outcomes);
        }
        let mut operands =
            [(left, 0), (right, 1)].map(|(value, at)| self.specialize_operand(value, at, NUMBERS));
        if matches!(op, Opcode::GtI | Opcode::GeI) {
            operands.reverse();
        }
        let is_strict = matches!(op, Opcode::Lt | Opcode::LtI | Opcode::GtI);
        let ops = if is_strict { [Op::Ilt, Op::Flt] } else { [Op::Ile, Op::Fle] };
        self.compare_numbers(ops, operands, outcomes)
    }

    fn compare_numbers(&mut self, ops: [Op; 2], operands: [Value; 2], outcomes: Outcomes) {
        let ([on_integers, on_floats], floats) = (ops, self.b.label());
        let integers =
            operands.map(|value| self.b.require_kind(value, INTEGER, Otherwise::Goto(floats)));
        let holds = self.b.op(on_integers, &integers);
        self.decide(holds, outcomes);
        self.b.bind(floats);
        let operands =
            operands.map(|value| self.convert_to_float(value, Self::require_exact_as_float));
        let holds = self.b.op(on_floats, &operands);
        self.decide(holds, outcomes);
    }

    fn require_exact_as_float(&mut self, integer: Value) {
        let shifted = self.b.op_int(Op::Iadd, integer, EXACT_INTEGER_LIMIT);
        let is_exact = self.b.op_int(Op::Ult, shifted, 2 * EXACT_INTEGER_LIMIT);
        self.guard(is_exact, Reason::Range);
    }

    fn equal(&mut self, mut left: Value, mut right: Value, outcomes: Outcomes) {
        if let Some(condition) = self.equals_string_if(left, right) {
            return self.decide(condition, outcomes);
        }
        let is_settled = |this: &Self, value| this.b.kinds(value).single().is_some();
        // It is enough to know one operand's kind, unless that is a number, which compares by both.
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
            return self.compare_numbers([Op::Ieq, Op::Feq], [other, known], outcomes);
        }
        let other = self.b.require_kind(other, kind, outcomes.no);
        if kind != TABLE {
            let is_same = self.b.op(Op::Ieq, &[other, known]);
            return self.decide(is_same, outcomes);
        }
        let is_same = self.is_same_table(other, known);
        self.b.require_not(is_same, outcomes.yes);
        for table in [known, other] {
            self.require_no_metamethod(table, Event::Eq);
        }
        self.b.give_up(outcomes.no);
    }

    fn equal_by_routine(&mut self, left: Value, right: Value, outcomes: Outcomes) {
        let answer = self.b.call_routine(&EQUAL, &[self.state, left, right]);
        if self.instruction().op == Opcode::Eq {
            let otherwise = self.exit_or_general_case(Reason::Override, self.saw(Seen::HANDLER));
            self.require_success(answer, otherwise);
        }
        let differ = self.is_zero(answer);
        self.decide(differ, Outcomes { yes: outcomes.no, no: outcomes.yes });
    }
}
