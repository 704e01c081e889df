//! Conversions between guest values and their payloads.
//!
//! A host may pass a bare integer or float where a guest value is needed, and the reverse once the
//! kind is known. `coerce` makes the conversion that the op table asks for.

use super::Builder;
use crate::ir::*;
use std::fmt::Display;

impl Builder {
    /// The set of all kinds in the schema.
    pub fn any_kind(&self) -> KindSet {
        self.emitter.model().all()
    }

    /// The kinds that a value may have, or would have once boxed.
    pub fn kinds(&self, value: Value) -> KindSet {
        self.emitter.kinds(value)
    }

    /// The condition that a guest value has one of `kinds`.
    pub fn is_kind(&mut self, value: Value, kinds: impl Into<KindSet>) -> Value {
        let value = self.coerce("is_kind", value, Operand::Guest);
        self.emit(Node::new(Op::IsKind, Type::Bool, Imm::Kinds(kinds.into()), &[value]))
    }

    /// Makes a guest value of `kind` from its payload. This allocates nothing.
    pub fn boxed(&mut self, kind: Kind, payload: Value) -> Value {
        if !self.check_kind("boxed", kind, true) {
            return payload;
        }
        let is_float = self.emitter.model().info(kind).repr == Repr::Float;
        let payload =
            self.coerce("boxed", payload, if is_float { Operand::Float } else { Operand::Int });
        self.emit(Node::new(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), &[payload]))
    }

    /// The guest value of a kind that has no payload, such as `nil`.
    pub fn singleton(&mut self, kind: Kind) -> Value {
        if !self.check_kind("singleton", kind, false) {
            return self.int(0);
        }
        self.emit(Node::new(Op::Box, Type::Guest(kind.into()), Imm::Kind(kind), &[]))
    }

    /// The payload of a guest value, provided that all of its possible kinds have the same type of
    /// payload. Any other value is returned as it is.
    pub fn unboxed(&mut self, value: Value) -> Value {
        match self.emitter.model().payload_type(self.graph()[value].ty.kinds()) {
            Some(ty @ (Type::Int | Type::Float)) => {
                self.emit(Node::new(Op::Unbox, ty, Imm::None, &[value]))
            }
            _ => value,
        }
    }

    /// The condition that an integer fits the payload of a guest value in the schema's encoding.
    /// Guard it before boxing a result that may have grown, such as a sum.
    pub fn fits_payload(&mut self, number: Value) -> Value {
        let bits = self.emitter.model().encoding.payload_bits();
        if bits == u64::BITS {
            return self.bool(true);
        }
        let biased = self.op_int(Op::Iadd, number, 1 << (bits - 1));
        self.op_int(Op::Ult, biased, 1 << bits)
    }

    /// Boxes or unboxes a value as `wanted` asks. If that is not possible, `call` was misused.
    pub(super) fn coerce(&mut self, call: impl Display, value: Value, wanted: Operand) -> Value {
        let ty = self.graph()[value].ty;
        let (coerced, needed) = match (wanted, ty) {
            (Operand::Int, Type::Int) | (Operand::Guest, Type::Guest(_)) => return value,
            (Operand::Guest, Type::Int)
                if self.newest_object == Some(value) && self.is_reachable() =>
            {
                self.misuse(
                    call,
                    "the address of a new object is no guest value yet; give it its kind with `boxed`",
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
        if self.is_reachable() && self.graph()[coerced].ty != needed {
            let (found, needed) = (self.describe_type(ty), describe_operand(wanted));
            let remedy = remedy_for(ty, wanted);
            self.misuse(call, format!("it needs {needed}, and got {found}; {remedy}"));
        }
        coerced
    }

    /// Boxes a value if it is to become part of one of type `ty`, and that is a guest type.
    pub(super) fn box_for(&mut self, value: Value, ty: Type) -> Value {
        if ty.is_guest() { self.coerce("bind", value, Operand::Guest) } else { value }
    }

    fn describe_type(&self, ty: Type) -> String {
        let declared = (ty.kinds() & self.any_kind()).iter();
        let names: Vec<_> = declared.map(|kind| &*self.emitter.model().info(kind).name).collect();
        match ty {
            Type::Guest(_) => format!("a guest value that may be {}", names.join(" or ")),
            Type::Int => describe_operand(Operand::Int).into(),
            Type::Float => describe_operand(Operand::Float).into(),
            Type::Bool => describe_operand(Operand::Bool).into(),
            _ => "the result of something that has none".into(),
        }
    }

    /// Returns whether the schema has the kind, with a payload or without as `has_payload` says.
    /// Reports a misuse if not.
    fn check_kind(&mut self, call: &str, kind: Kind, has_payload: bool) -> bool {
        let problem = match self.emitter.model().kinds.get(usize::from(kind.0)) {
            None => format!("there is no kind {}; declare it among the VM's kinds", kind.0),
            Some(info) if (info.repr != Repr::Unit) == has_payload => return true,
            Some(info) => {
                let other = if has_payload { "singleton" } else { "boxed" };
                format!("kind {} is declared as {}; make it with `{other}`", info.name, info.repr)
            }
        };
        self.misuse(call, problem);
        false
    }
}

fn describe_operand(operand: Operand) -> &'static str {
    match operand {
        Operand::Int => "an integer or an address",
        Operand::Float => "a float",
        Operand::Bool => "a condition",
        _ => "a guest value",
    }
}

/// How to turn a value of type `found` into what is `wanted`.
fn remedy_for(found: Type, wanted: Operand) -> &'static str {
    match (found, wanted) {
        (Type::Guest(_), Operand::Bool) => "test its kind with `is_kind`",
        (Type::Guest(_), _) => "use what `require_kind` returns for a kind with such a payload",
        (Type::Bool, _) => "choose between two values with `select`",
        (Type::Int | Type::Float, Operand::Bool) => "compare it with something",
        (Type::Int | Type::Float, Operand::Guest) => "give it a kind with `boxed`",
        (Type::Int | Type::Float, _) => "convert it first, or use the operation for its own type",
        _ => "declare the result that the callee returns",
    }
}
