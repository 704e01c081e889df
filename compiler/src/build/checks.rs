//! Tests that either hold on the current path, or send control somewhere else.

use super::{Builder, Label};
use crate::ir::*;

/// Where control goes when a requirement does not hold.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Otherwise {
    /// To the interpreter, which runs the current instruction from its start.
    Exit(Reason),
    /// To a label, with no values.
    Goto(Label),
    /// Like `Goto`, for a path that is rarely taken.
    Cold(Label),
}

impl Builder {
    fn guard(
        &mut self,
        op: Op,
        ty: Type,
        reason: Reason,
        kinds: KindSet,
        operands: &[Value],
    ) -> Value {
        let mut node = Node::new(op, ty, Imm::Exit(reason, kinds), &[self.state(op)]);
        node.args.extend_from_slice(operands);
        self.push(node)
    }

    pub(super) fn simple_guard(&mut self, op: Op, reason: Reason, operands: &[Value]) {
        self.guard(op, Type::Void, reason, KindSet::EMPTY, operands);
    }

    /// Ends the current path by handing the current instruction to the interpreter.
    pub fn exit(&mut self, reason: Reason) {
        self.simple_guard(Op::Exit, reason, &[]);
    }

    /// Ends the current path as a failed requirement would.
    pub fn give_up(&mut self, otherwise: Otherwise) {
        match otherwise {
            Otherwise::Exit(reason) => self.exit(reason),
            Otherwise::Goto(label) | Otherwise::Cold(label) => self.goto(label, &[]),
        }
    }

    /// Hands the frames to the host if `condition` holds. The host may let the code go on, if it
    /// has changed nothing but volatile memory.
    pub fn pause_if(&mut self, condition: Value, reason: Reason) {
        let condition = self.coerce("pause_if", condition, Operand::Bool);
        // A forced exit just before the pause would skip its work, and a periodic one every time.
        self.without_forced_exits(|builder| builder.simple_guard(Op::Pause, reason, &[condition]));
    }

    pub(super) fn without_forced_exits(&mut self, build: impl FnOnce(&mut Builder)) {
        let countdown = self.options.deopt_countdown.take();
        build(self);
        self.options.deopt_countdown = countdown;
    }

    /// Goes on only where `condition` holds.
    pub fn require(&mut self, condition: Value, otherwise: Otherwise) {
        let condition = self.coerce("require", condition, Operand::Bool);
        match otherwise {
            _ if self.unit.graph.as_bool(condition) == Some(true) => {}
            Otherwise::Exit(reason) => self.simple_guard(Op::Guard, reason, &[condition]),
            _ => self.fork(condition, otherwise, |_| {}),
        }
    }

    /// Goes on only where `condition` does not hold.
    pub fn require_not(&mut self, condition: Value, otherwise: Otherwise) {
        let opposite = self.not(condition);
        self.require(opposite, otherwise);
    }

    /// Requires `condition`, and returns `checked` in a form whose users stay below the test.
    pub fn require_for(&mut self, checked: Value, condition: Value, otherwise: Otherwise) -> Value {
        let operands = [(condition, Operand::Bool), (checked, Operand::Int)]
            .map(|(value, wanted)| self.coerce("require_for", value, wanted));
        if let Otherwise::Exit(reason) = otherwise {
            return self.guard(Op::GuardValue, Type::Int, reason, KindSet::EMPTY, &operands);
        }
        self.require(condition, otherwise);
        self.op(Op::Pin, &operands[1..])
    }

    /// Returns the value, narrowed to `kinds`. The slots that hold it are narrowed too.
    pub fn require_kind(
        &mut self,
        value: Value,
        kinds: impl Into<KindSet>,
        otherwise: Otherwise,
    ) -> Value {
        let (value, kinds) = (self.coerce("require_kind", value, Operand::Guest), kinds.into());
        let possible = self.kinds(value);
        if possible.is_within(kinds) {
            return value;
        }
        if let Otherwise::Exit(reason) = otherwise {
            let checked =
                self.guard(Op::GuardKind, Type::Guest(possible & kinds), reason, kinds, &[value]);
            self.refine(value, checked);
            return checked;
        }
        let passes = self.is_kind(value, kinds);
        self.fork(passes, otherwise, |builder| {
            builder.narrow(value, possible - kinds);
        });
        self.narrow(value, kinds)
    }

    /// States what the branches above have proved.
    pub fn narrow(&mut self, value: Value, kinds: KindSet) -> Value {
        let value = self.coerce("narrow", value, Operand::Guest);
        let ty = Type::Guest(self.kinds(value) & kinds);
        let narrowed = self.push(Node::new(Op::Narrow, ty, Imm::Kinds(kinds), &[value]));
        self.refine(value, narrowed);
        narrowed
    }

    /// Goes on where `condition` holds. Where it does not, runs `prepare` and gives up.
    fn fork(&mut self, condition: Value, otherwise: Otherwise, prepare: impl FnOnce(&mut Builder)) {
        let Some(from) = self.block else { return };
        match self.unit.graph.as_bool(condition) {
            Some(true) => return,
            Some(false) => return self.give_up(otherwise),
            None => {}
        }
        let cold = self.unit.graph.blocks[from].cold;
        let no = self.new_block(cold || matches!(otherwise, Otherwise::Cold(_)));
        let yes = self.new_block(cold);
        self.push(Node::new(Op::Branch, Type::Void, Imm::Targets([yes, no]), &[condition]));
        let path = self.path.clone();
        self.block = Some(no);
        prepare(self);
        self.give_up(otherwise);
        (self.block, self.path) = (Some(yes), path);
    }

    /// Counts a word down, and returns whether it has run out.
    pub(super) fn count_down(&mut self, counter: Symbol) -> Value {
        let step = self.int(-1);
        let left = self.add_to(counter, step);
        self.op_int(Op::Ile, left, 0)
    }

    /// Adds one to a word that the guest cannot see. An exit may have the guest repeat the step.
    #[doc(hidden)]
    pub fn count_if(&mut self, condition: Value, counter: Symbol) {
        let (one, zero) = (self.int(1), self.int(0));
        let amount = self.select(condition, one, zero);
        self.add_to(counter, amount);
    }

    fn add_to(&mut self, counter: Symbol, amount: Value) -> Value {
        let (address, word) =
            (self.address_of(counter), Access::new(AliasClass::FRAME, Width::U64, 0));
        let count = self.load(address, word);
        let sum = self.op(Op::Iadd, &[count, amount]);
        self.store(address, word, sum);
        sum
    }

    pub(super) fn patchpoint(&mut self) {
        self.path.needs_patchpoint = false;
        if let Some(counter) = self.options.invalidation_countdown {
            let due = self.count_down(counter);
            self.pause_if(due, Reason::ForcedInvalidation);
        }
        self.simple_guard(Op::Patchpoint, Reason::Invalidated, &[]);
    }
}
