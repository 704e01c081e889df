//! Frame states, and each op that exits through one.

use super::Generator;
use jitd_compiler::ir::*;

const REASONS: [Reason; 5] =
    [Reason::Type, Reason::Bounds, Reason::Range, Reason::Unreached, Reason::Interrupt];

impl Generator {
    /// A frame state that a guard here may resume at.
    fn state(&mut self) -> Value {
        if let Some(state) = self.scope.resumable.filter(|_| !self.one_in(3)) {
            return state;
        }
        let count = if self.one_in(16) { self.rng.u32(8..20) } else { self.rng.u32(..3) };
        let mut args: Vec<Value> = (0..count).map(|_| self.guest_or_object()).collect();
        args.extend(self.recall(|scope| &scope.states).filter(|_| self.rng.bool()));
        args.extend(self.describe_objects());
        let layout = FrameLayout {
            site: self.site(),
            base: Slot(self.rng.u32(..9)),
            note: self.rng.u32(..3),
            slots: (0..count).map(|index| Slot(2 * index + self.rng.u32(..2))).collect(),
        };
        let frame = self.unit.graph.frames.push(layout);
        let state = self.add(Op::State, Type::State, Imm::Frame(frame), &args);
        self.scope.states.push(state);
        *self.scope.resumable.insert(state)
    }

    fn add_guard(&mut self, op: Op, ty: Type, imm: Imm, operands: &[Value]) -> Value {
        let args = [&[self.state()], operands].concat();
        let node = Node::new(op, ty, imm, &args).at(self.site());
        self.unit.graph.append(self.block, node)
    }

    fn any_reason(&mut self) -> Imm {
        Imm::Exit(self.any(&REASONS), KindSet::EMPTY)
    }

    pub(super) fn guard(&mut self) {
        let (condition, reason) = (self.likely(), self.any_reason());
        if self.one_in(3) {
            let value = self.int();
            let checked = self.guard_value(condition, value);
            return self.offer(checked);
        }
        self.add_guard(Op::Guard, Type::Void, reason, &[condition]);
    }

    /// Polls as a loop does at its start, and later tests a value from before the loop.
    pub(super) fn invariant_guard(&mut self, invariant: Value) {
        self.pause();
        self.statements(1);
        let (holds, reason) = (self.with_int(Op::Ilt, invariant, 1 << 40), self.any_reason());
        self.add_guard(Op::Guard, Type::Void, reason, &[holds]);
    }

    /// Polls as a loop does at its start, and checks an index that moves with the loop's counter.
    pub(super) fn bounds_check(&mut self, counter: Value, invariant: Value) {
        self.pause();
        let (start, op) =
            (self.unit.graph.int(self.rng.i64(-1..5)), self.any(&[Op::Iadd, Op::Isub]));
        let index = self.plain(op, &[start, counter]);
        let limit =
            if self.rng.bool() { invariant } else { self.unit.graph.int(self.rng.i64(2..8)) };
        let (is_inside, imm) =
            (self.plain(Op::Ult, &[index, limit]), Imm::Exit(Reason::Bounds, KindSet::EMPTY));
        let checked = self.add_guard(Op::GuardValue, Type::Int, imm, &[is_inside, index]);
        self.offer(checked);
    }

    pub(super) fn guard_value(&mut self, condition: Value, value: Value) -> Value {
        let reason = self.any_reason();
        self.add_guard(Op::GuardValue, Type::Int, reason, &[condition, value])
    }

    pub(super) fn guard_kind(&mut self) {
        let value = self.guest();
        let (possible, mut kinds) = (self.ty(value).kinds(), self.some_kinds());
        if !possible.is_empty() && !self.one_in(8) {
            kinds = kinds | self.kind_among(possible);
        }
        let (ty, imm) = (Type::Guest(possible & kinds), Imm::Exit(Reason::Type, kinds));
        let checked = self.add_guard(Op::GuardKind, ty, imm, &[value]);
        self.offer(checked);
        self.offer_payload(checked);
    }

    pub(super) fn guard_tag(&mut self) {
        let [yes, no] = [(); 2].map(|()| {
            let kind = self.kind_among(self.model().all());
            let tag = self.model().info(kind).tag;
            self.unit.graph.int(tag as i64)
        });
        let (which, imm) = (self.condition(), Imm::Exit(Reason::Type, self.some_kinds()));
        let tag = self.add(Op::Select, Type::Int, Imm::None, &[which, yes, no]);
        let condition = self.likely();
        self.add_guard(Op::GuardTag, Type::Void, imm, &[condition, tag]);
    }

    pub(super) fn pause(&mut self) {
        let reason = if self.one_in(8) { Reason::Interrupt } else { Reason::Collect };
        let is_due = self.condition();
        self.add_guard(Op::Pause, Type::Void, Imm::Exit(reason, KindSet::EMPTY), &[is_due]);
    }

    pub(super) fn patchpoint(&mut self) {
        let imm = Imm::Exit(Reason::Invalidated, KindSet::EMPTY);
        self.add_guard(Op::Patchpoint, Type::Void, imm, &[]);
    }

    pub(super) fn exit(&mut self) {
        let reason = self.any_reason();
        self.add_guard(Op::Exit, Type::Void, reason, &[]);
    }
}
