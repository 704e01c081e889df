//! Constants, operations, memory and calls. Operands are boxed and unboxed as the op table asks.

use super::{Builder, Label, Otherwise};
use crate::ir::*;
use smallvec::SmallVec;
use std::fmt::Display;

impl Builder {
    /// An integer constant.
    pub fn int(&mut self, number: i64) -> Value {
        self.unit.graph.int(number)
    }

    /// A float constant.
    pub fn float(&mut self, number: f64) -> Value {
        self.unit.graph.float(number)
    }

    /// A condition that is known.
    pub fn bool(&mut self, truth: bool) -> Value {
        self.unit.graph.bool(truth)
    }

    /// The address that a symbol stands for.
    pub fn address_of(&mut self, symbol: Symbol) -> Value {
        self.unit.graph.symbol(symbol)
    }

    /// An integer constant whose number is given later, by [`Builder::settle`].
    pub fn unsettled(&mut self) -> Value {
        self.unit.graph.add(Node::new(Op::Param, Type::Int, Imm::None, &[]))
    }

    /// Gives its number to a constant from [`Builder::unsettled`].
    pub fn settle(&mut self, unsettled: Value, number: i64) {
        let Node { op, ty, .. } = self.unit.graph[unsettled];
        if (op, ty) != (Op::Param, Type::Int) {
            return self.misuse("settle", "the value is not unsettled");
        }
        self.unit.graph[unsettled] = Node::new(Op::Iconst, Type::Int, Imm::Int(number), &[]);
    }

    /// All kinds of the schema.
    pub fn any_kind(&self) -> KindSet {
        self.unit.schema.values.all()
    }

    /// The kinds that a value may have, or would have if boxed.
    pub fn kinds(&self, value: Value) -> KindSet {
        let boxed_as = |repr| self.unit.schema.values.first_with(repr).into_iter().collect();
        match self.unit.graph[value].ty {
            Type::Int => boxed_as(Repr::Int),
            Type::Float => boxed_as(Repr::Float),
            other => other.kinds(),
        }
    }

    /// Emits an op. A guest value whose kinds agree on a payload is unboxed as an operand.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let is_plain = op.imm() == ImmKind::None
            && op.result() != Operand::Any
            && op.result() != Operand::Guest
            && !op.operands().contains(&Operand::State);
        if !is_plain || args.len() != op.operands().len() {
            self.misuse(op, format!("it cannot be made from {} operands alone", args.len()));
            return self.int(0);
        }
        let mut node = Node::plain(op, &[]);
        for (&arg, &operand) in args.iter().zip(op.operands()) {
            node.args.push(self.coerce(op, arg, operand));
        }
        self.push(node)
    }

    /// The word that the code was entered with as its context.
    pub fn context(&mut self) -> Value {
        self.op(Op::Context, &[])
    }

    /// Emits a binary op whose right operand is a constant.
    pub fn op_int(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.int(right);
        self.op(op, &[left, right])
    }

    /// The opposite of a condition.
    pub fn not(&mut self, condition: Value) -> Value {
        self.op(Op::Not, &[condition])
    }

    pub(super) fn coerce(&mut self, call: impl Display, value: Value, wanted: Operand) -> Value {
        let ty = self.unit.graph[value].ty;
        let (coerced, needed) = match (wanted, ty) {
            (Operand::Int, Type::Int) | (Operand::Guest, Type::Guest(_)) => return value,
            (Operand::Guest, Type::Int)
                if self.newest_object == Some(value) && self.is_reachable() =>
            {
                self.misuse(
                    call,
                    "the address of a new object needs `boxed` to become a guest value",
                );
                return value;
            }
            (Operand::Guest, Type::Int | Type::Float) => match self.kinds(value).single() {
                Some(kind) => return self.boxed(kind, value),
                None => (value, Type::Void),
            },
            (Operand::Guest, _) => (value, Type::Guest(ty.kinds())),
            (Operand::Int, _) => (self.unboxed(value), Type::Int),
            (Operand::Float, _) => (self.unboxed(value), Type::Float),
            (Operand::Bool, _) => (value, Type::Bool),
            _ => return value,
        };
        if self.is_reachable() && self.unit.graph[coerced].ty != needed {
            let found = self.describe_type(ty);
            self.misuse(call, format!("{found} stands where {wanted:?} is needed"));
        }
        coerced
    }

    fn describe_type(&self, ty: Type) -> String {
        let declared = (ty.kinds() & self.any_kind()).iter();
        let names: Vec<_> =
            declared.map(|kind| &*self.unit.schema.values.info(kind).name).collect();
        match ty {
            Type::Guest(_) => format!("a guest value that may be {}", names.join(" or ")),
            _ => format!("an operand of type {ty:?}"),
        }
    }

    /// Whether the schema has the kind, with or without a payload.
    fn is_declared(&mut self, call: &str, kind: Kind, has_payload: bool) -> bool {
        let problem = match self.unit.schema.values.kinds.get(usize::from(kind.0)) {
            None => format!("the schema has no kind {}", kind.0),
            Some(info) if (info.repr != Repr::Unit) == has_payload => return true,
            Some(info) => format!("kind {} is declared as {}", info.name, info.repr),
        };
        self.misuse(call, problem);
        false
    }

    /// The guest value of a kind that has a payload.
    pub fn boxed(&mut self, kind: Kind, payload: Value) -> Value {
        if !self.is_declared("boxed", kind, true) {
            return payload;
        }
        let is_float = self.unit.schema.values.info(kind).repr == Repr::Float;
        let payload =
            self.coerce("boxed", payload, if is_float { Operand::Float } else { Operand::Int });
        self.push(Node::new(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), &[payload]))
    }

    /// The condition that an integer fits the payload of a guest value, as a sum that is to be boxed must.
    pub fn fits_payload(&mut self, number: Value) -> Value {
        let bits = match self.unit.schema.values.encoding {
            Encoding::Pair => return self.bool(true),
            Encoding::NanBoxed => 48,
            Encoding::LowBits(tag_bits) => 64 - tag_bits,
        };
        let biased = self.op_int(Op::Iadd, number, 1 << (bits - 1));
        self.op_int(Op::Ult, biased, 1 << bits)
    }

    /// The value of a kind that has no payload.
    pub fn singleton(&mut self, kind: Kind) -> Value {
        if !self.is_declared("singleton", kind, false) {
            return self.int(0);
        }
        self.push(Node::new(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), &[]))
    }

    /// The payload of a guest value whose kinds agree on one. Anything else is returned as it is.
    pub fn unboxed(&mut self, value: Value) -> Value {
        match self.unit.schema.values.payload_type(self.unit.graph[value].ty.kinds()) {
            Some(ty @ (Type::Int | Type::Float)) => {
                self.push(Node::new(Op::Unbox, ty, Imm::None, &[value]))
            }
            _ => value,
        }
    }

    /// Brings values to one type: their own if they agree, or else boxed.
    pub(super) fn common_type(&self, values: impl Iterator<Item = Value> + Clone) -> Type {
        let mut types = values.clone().map(|value| self.unit.graph[value].ty);
        let joined = types.next().and_then(|first| types.try_fold(first, Type::join));
        joined.unwrap_or_else(|| {
            Type::Guest(values.fold(KindSet::EMPTY, |kinds, value| kinds | self.kinds(value)))
        })
    }

    pub(super) fn convert(&mut self, value: Value, ty: Type) -> Value {
        if ty.is_guest() { self.coerce("bind", value, Operand::Guest) } else { value }
    }

    /// `yes` if the condition holds, or else `no`, with no branch.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let ty = self.common_type([yes, no].into_iter());
        let args = [
            self.coerce("select", condition, Operand::Bool),
            self.convert(yes, ty),
            self.convert(no, ty),
        ];
        self.push(Node::new(Op::Select, ty, Imm::None, &args))
    }

    /// The condition that a guest value has one of `kinds`.
    pub fn is_kind(&mut self, value: Value, kinds: impl Into<KindSet>) -> Value {
        let value = self.coerce("is_kind", value, Operand::Guest);
        self.push(Node::new(Op::IsKind, Type::Bool, Imm::Kinds(kinds.into()), &[value]))
    }

    pub(super) fn load_as(&mut self, ty: Type, address: Value, access: Access) -> Value {
        let address = self.coerce("load", address, Operand::Int);
        let access = self.access_despite_moves(ty, address, access);
        self.push(Node::new(Op::Load, ty, Imm::Access(access), &[address]))
    }

    /// Loads an integer or an address.
    pub fn load(&mut self, address: Value, access: Access) -> Value {
        self.load_as(Type::Int, address, access)
    }

    /// Loads a float.
    pub fn load_float(&mut self, address: Value, access: Access) -> Value {
        self.load_as(Type::Float, address, access)
    }

    /// Loads a guest value from a place that can only hold `kinds`.
    pub fn load_value(&mut self, address: Value, access: Access, kinds: KindSet) -> Value {
        self.load_as(Type::Guest(kinds), address, access)
    }

    /// Stores an integer or an address.
    pub fn store(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store", value, Operand::Int);
        self.store_as_it_is(address, access, value);
    }

    /// Stores a float.
    pub fn store_float(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store_float", value, Operand::Float);
        self.store_as_it_is(address, access, value);
    }

    /// Stores a guest value in its encoding.
    pub fn store_value(&mut self, address: Value, access: Access, value: Value) {
        let value = self.coerce("store_value", value, Operand::Guest);
        self.store_as_it_is(address, access, value);
    }

    /// Stores an integer or a guest value in a new object, at a place that nothing has read.
    pub fn initialize(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("initialize", address, Operand::Int);
        self.newest_object = Some(address);
        self.push(Node::new(Op::Initialize, Type::Void, Imm::Access(access), &[address, value]));
    }

    fn store_as_it_is(&mut self, address: Value, access: Access, value: Value) {
        let address = self.coerce("store", address, Operand::Int);
        self.push(Node::new(Op::Store, Type::Void, Imm::Access(access), &[address, value]));
        if access.class != AliasClass::FRAME {
            self.path.note_visible_effect();
        }
    }

    /// Calls `target` with `args`, which are coerced to `params`. If the callee can see frames,
    /// their slots are written out first.
    pub fn call(
        &mut self,
        callee: Callee,
        target: Value,
        params: &[Operand],
        args: &[Value],
    ) -> Value {
        if params.len() != args.len() {
            self.misuse(
                "call",
                format!("a callee of {} parameters got {} arguments", params.len(), args.len()),
            );
        }
        let mut operands = SmallVec::<[Value; 6]>::new();
        operands.push(self.coerce("call", target, Operand::Int));
        operands
            .extend(args.iter().zip(params).map(|(&arg, &param)| self.coerce("call", arg, param)));
        if callee.effects.intersects(Effects::SEE_FRAMES) {
            self.write_out();
            self.protect();
        }
        let callee = self.with_moves(callee);
        let result = self.push(Node::new(Op::Call, callee.result, Imm::Callee(callee), &operands));
        if callee.effects.contains(Effects::COLLECT) {
            self.leave_references_in_memory();
        }
        if callee.effects.contains(Effects::RUN_GUEST) {
            self.path.note_visible_effect();
        }
        // A collection invalidates the code that names an object that it frees.
        self.path.needs_patchpoint |=
            callee.effects.intersects(Effects::INVALIDATE | Effects::COLLECT);
        result
    }

    /// Makes a `call` that either changes what the guest can see, or changes nothing and returns a
    /// negative number. Only the failure can still exit to this instruction.
    pub fn try_change(&mut self, failed: Otherwise, call: impl FnOnce(&mut Builder) -> Value) {
        if let Otherwise::Exit(_) = failed {
            self.checkpoint();
        }
        let result = call(self);
        let negative = self.op_int(Op::Ilt, result, 0);
        // If the call made a virtual object real, the state is captured anew, past the change.
        self.without_forced_exits(|builder| builder.require_not(negative, failed));
        self.op(Op::Commit, &[]);
        self.path.note_visible_effect();
    }

    /// The failure edge of a call that fails with a negative result. The code at `failed` is cold.
    pub fn unless_failed(&mut self, result: Value, failed: Label) {
        let negative = self.op_int(Op::Ilt, result, 0);
        let succeeded = self.not(negative);
        self.require(succeeded, Otherwise::Cold(failed));
    }

    /// Leaves the unit with a result.
    pub fn ret(&mut self, result: Value) {
        self.op(Op::Return, &[result]);
    }

    /// Leaves the unit for another compiled entry.
    pub fn tail_call(&mut self, entry: Value, argument: Value) {
        self.op(Op::TailCall, &[entry, argument]);
    }
}
