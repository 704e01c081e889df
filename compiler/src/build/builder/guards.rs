//! Guards and branches: tests that either hold on the current path, or send control elsewhere.

use super::Builder;
use crate::build::labels::Label;
use crate::ir::*;
use std::fmt::Display;

/// Where control goes when a requirement does not hold.
///
/// A host can write a test once, and make it a guard or a branch as its profile suggests.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Otherwise {
    /// A side exit to the interpreter, which runs the current instruction from its start.
    Exit(Reason),
    /// A jump to a label, with no values.
    Goto(Label),
    /// Like `Goto`, for a path that is rarely taken. Its code is laid out after the hot path.
    Cold(Label),
}

impl Builder {
    /// Continues where `condition` holds, and sends control to `otherwise` where it does not.
    pub fn require(&mut self, condition: Value, otherwise: Otherwise) {
        let condition = self.coerce("require", condition, Operand::Bool);
        match otherwise {
            _ if self.as_bool(condition) == Some(true) => {}
            Otherwise::Exit(reason) => self.void_guard(Op::Guard, reason, &[condition]),
            _ => self.branch(condition, otherwise, |_| {}),
        }
    }

    /// Like [`Builder::require`], for the opposite of `condition`.
    pub fn require_not(&mut self, condition: Value, otherwise: Otherwise) {
        let opposite = self.not(condition);
        self.require(opposite, otherwise);
    }

    /// Requires `condition`, and returns a copy of the integer `checked` that depends on the test.
    /// No pass moves a user of the copy above the test, so use it for an index after a bounds
    /// check. If `checked` is a guest value, the copy is its payload.
    pub fn require_for(&mut self, checked: Value, condition: Value, otherwise: Otherwise) -> Value {
        let operands = [(condition, Operand::Bool), (checked, Operand::Int)]
            .map(|(value, wanted)| self.coerce("require_for", value, wanted));
        if let Otherwise::Exit(reason) = otherwise {
            return self.guard(Op::GuardValue, Type::Int, reason, KindSet::EMPTY, &operands);
        }
        self.require(condition, otherwise);
        self.op(Op::Pin, &operands[1..])
    }

    /// Requires that the address `found`, such as an object's class or a callee, is `expected`. An exit reports both,
    /// so that the host can name them. Returns `checked`, usually that object, as [`Builder::require_for`] does. The
    /// slots that hold it get that copy too, unless the host counts references, which are tied to the original.
    pub fn require_target(
        &mut self,
        checked: Value,
        found: Value,
        expected: Value,
        otherwise: Otherwise,
    ) -> Value {
        let copy = self.compare_targets(checked, found, expected, otherwise);
        if let (Some(kind), None) = (self.graph()[checked].ty.kinds().single(), &self.counting) {
            let boxed = self.boxed(kind, copy);
            self.refine(checked, boxed);
        }
        copy
    }

    fn compare_targets(
        &mut self,
        checked: Value,
        found: Value,
        expected: Value,
        otherwise: Otherwise,
    ) -> Value {
        let checked = self.coerce("require_target", checked, Operand::Int);
        let targets = [expected, found].map(|it| self.coerce("require_target", it, Operand::Int));
        let is_expected = self.op(Op::Ieq, &targets);
        let model = self.emitter.model();
        // A state lists only guest values. Any kind will do whose payload an exit gives back as it is.
        let kind = model.first_with(Repr::Pointer).or(model.first_with(Repr::Int));
        let (Otherwise::Exit(reason), Some(kind)) = (otherwise, kind) else {
            return self.require_for(checked, is_expected, otherwise);
        };
        let state = self.frame_state("require_target");
        let targets = targets.map(|it| self.boxed(kind, it));
        let Imm::Frame(layout) = self.graph()[state].imm else { return checked };
        let (mut state, mut layout) =
            (self.graph()[state].clone(), self.graph().frames[layout].clone());
        let at = layout.slots.partition_point(|&slot| slot < Slot::TALLY);
        layout.slots.splice(at..at, Slot::TARGETS);
        state.args.insert_from_slice(at, &targets);
        state.imm = Imm::Frame(self.emitter.graph_mut().frames.push(layout));
        let (state, imm) = (self.emitter.emit(state), Imm::Exit(reason, KindSet::EMPTY));
        self.emit(Node::new(Op::GuardValue, Type::Int, imm, &[state, is_expected, checked]))
    }

    /// Requires that a guest value has one of `kinds`, and returns it with that narrower type. The
    /// slots that hold it get the narrowed value too.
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
        self.branch(passes, otherwise, |builder| {
            builder.narrow(value, possible - kinds);
        });
        self.narrow(value, kinds)
    }

    /// Narrows a guest value to `kinds` without a test, because the branches above have proved it.
    pub fn narrow(&mut self, value: Value, kinds: KindSet) -> Value {
        let value = self.coerce("narrow", value, Operand::Guest);
        let ty = Type::Guest(self.kinds(value) & kinds);
        let narrowed = self.emit(Node::new(Op::Narrow, ty, Imm::Kinds(kinds), &[value]));
        self.refine(value, narrowed);
        narrowed
    }

    /// Ends the current path with a side exit. The interpreter runs the current instruction.
    pub fn exit(&mut self, reason: Reason) {
        self.void_guard(Op::Exit, reason, &[]);
    }

    /// Ends the current path by going to `otherwise`, as a failed requirement would.
    pub fn give_up(&mut self, otherwise: Otherwise) {
        match otherwise {
            Otherwise::Exit(reason) => self.exit(reason),
            Otherwise::Goto(label) | Otherwise::Cold(label) => self.goto(label, &[]),
        }
    }

    /// Emits a safepoint: if `condition` holds, the host gets the frames as it does at an exit. It
    /// may then let the compiled code continue, provided that it has changed nothing but volatile
    /// memory.
    pub fn pause_if(&mut self, condition: Value, reason: Reason) {
        let condition = self.coerce("pause_if", condition, Operand::Bool);
        // A forced exit just before the pause would skip its work, and a periodic one every time.
        self.without_forced_exits(|builder| builder.void_guard(Op::Pause, reason, &[condition]));
    }

    /// Captures the frame state now, so that the instruction can set slots and still exit
    /// afterwards.
    pub fn checkpoint(&mut self) {
        self.frame_state("checkpoint");
    }

    /// Adds one to a counter in memory if `condition` holds. The guest cannot see the counter, so
    /// this is no visible effect, and an instruction that is run again after an exit may count
    /// twice.
    #[doc(hidden)]
    pub fn count_if(&mut self, condition: Value, counter: Symbol) {
        let (one, zero) = (self.int(1), self.int(0));
        let amount = self.select(condition, one, zero);
        self.add_to_counter(counter, amount);
    }

    pub(super) fn patchpoint(&mut self) {
        self.path.needs_patchpoint = false;
        if let Some(counter) = self.options.invalidation_countdown {
            let due = self.count_down(counter);
            self.pause_if(due, Reason::ForcedInvalidation);
        }
        self.void_guard(Op::Patchpoint, Reason::Invalidated, &[]);
    }

    /// Runs `build` with the `deopt-every` option off.
    pub(super) fn without_forced_exits(&mut self, build: impl FnOnce(&mut Builder)) {
        let countdown = self.options.deopt_countdown.take();
        build(self);
        self.options.deopt_countdown = countdown;
    }

    fn guard(
        &mut self,
        op: Op,
        ty: Type,
        reason: Reason,
        kinds: KindSet,
        operands: &[Value],
    ) -> Value {
        let mut node = Node::new(op, ty, Imm::Exit(reason, kinds), &[self.frame_state(op)]);
        node.args.extend_from_slice(operands);
        self.emit(node)
    }

    fn void_guard(&mut self, op: Op, reason: Reason, operands: &[Value]) {
        self.guard(op, Type::Void, reason, KindSet::EMPTY, operands);
    }

    /// The state at which a guard here resumes. On a dead path, any value will do.
    fn frame_state(&mut self, call: impl Display) -> Value {
        if !self.is_reachable() {
            return self.argument();
        }
        if let Some(state) = self.path.states.captured() {
            return state;
        }
        if self.frames.is_empty() {
            self.misuse(
                call,
                "there is no frame to exit to; guard inside `translate`, or after `push_frame`",
            );
            return self.argument();
        }
        if self.path.states.is_lost() {
            self.misuse(
                call,
                "a guard follows a change that running the instruction again would see; guard first, \
                 or call `checkpoint` before a `set`, or `resume_at` after a store or a call",
            );
            return self.argument();
        }
        self.path.capture_callers(&mut self.emitter, &self.frames);
        let tally = self.path.tally.and_then(|tally| tally.for_frame_state(&self.emitter));
        let tally = tally.map(|tally| self.coerce("set_tally", tally, Operand::Guest));
        let state = self.path.capture(&mut self.emitter, &self.frames, tally);
        if let Some(counter) = self.options.deopt_countdown
            && !self.path.owned.may_be_incomplete()
        {
            let due = self.count_down(counter);
            self.require_not(due, Otherwise::Exit(Reason::Forced));
        }
        state
    }

    /// Continues where `condition` holds. Where it does not, runs `prepare` and goes to
    /// `otherwise`.
    fn branch(
        &mut self,
        condition: Value,
        otherwise: Otherwise,
        prepare: impl FnOnce(&mut Builder),
    ) {
        let Some(from) = self.emitter.current_block() else { return };
        match self.as_bool(condition) {
            Some(true) => return,
            Some(false) => return self.give_up(otherwise),
            None => {}
        }
        let cold = self.emitter.is_cold(from);
        let no = self.emitter.new_block(cold || matches!(otherwise, Otherwise::Cold(_)));
        let yes = self.emitter.new_block(cold);
        self.emit(Node::new(Op::Branch, Type::Void, Imm::Targets([yes, no]), &[condition]));
        let path = self.path.clone();
        self.emitter.switch_to(no);
        prepare(self);
        self.give_up(otherwise);
        self.emitter.switch_to(yes);
        self.path = path;
    }

    /// Subtracts one from a counter in memory, and returns the condition that it has run out.
    fn count_down(&mut self, counter: Symbol) -> Value {
        let step = self.int(-1);
        let left = self.add_to_counter(counter, step);
        self.op_int(Op::Ile, left, 0)
    }

    fn add_to_counter(&mut self, counter: Symbol, amount: Value) -> Value {
        let (address, word) = (self.address_of(counter), Access::of(AliasClass::FRAME));
        let count = self.load(address, word);
        let sum = self.op(Op::Iadd, &[count, amount]);
        self.store(address, word, sum);
        sum
    }
}
