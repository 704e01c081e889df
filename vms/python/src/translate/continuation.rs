//! What an instruction does once the Python function that it has called returns.
//!
//! The interpreter runs a special method from within C, which holds the operands meanwhile and then
//! tests or converts the result. Here the operands stay on the caller's stack, and a [`Sequel`] stands for
//! the rest of that C. Compiled code has only its usual case, behind a guard at the callee's return. After
//! an exit anywhere in the callee, `csrc/sequels.c` does all of it, so the two must agree.

use super::prelude::*;
use super::translator::Activation;
use crate::abi;
use crate::bytecode::Opcode::*;
use crate::jit::{FrameNote, local_slot};

#[derive(Clone, Copy)]
pub enum Continuation {
    /// The operands have gone to the callee, and the result takes their place.
    Push,
    /// Likewise, but the result is None, and this new instance takes their place.
    Construct(Value),
    /// The same, with the arguments held until the callee has returned.
    ConstructHolding(Value),
    /// The operands stay until the callee has returned.
    Then(Sequel),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequel {
    /// A setter's result is dropped.
    Discard,
    /// The result is pushed as it is. The second is for a subscript.
    Keep,
    Item,
    /// So is an attribute, but an `AttributeError` has to be told of its name and its object.
    Attribute,
    /// These two may be `NotImplemented`.
    Operator,
    Comparison,
    /// Of `__bool__`, and of `__len__` in its place.
    Truth,
    LengthAsTruth,
    Length,
    Containment,
    /// Of `__new__`, which may return an instance of another class than this, or none.
    Instance(Class),
    /// Of `__iter__`, and of `__next__`, whose `StopIteration` ends the loop.
    Iterator,
    Next,
    /// Of a key's `__hash__`, for a subscript, for `in` and for `dict.get`.
    Value,
    Presence,
    ValueOrDefault,
    /// Of a fused generator, for `await`, `next`, `any`, `all`, `sum`, and whatever first makes a list of the items.
    /// For a loop it is `Next`.
    Reply,
    First,
    Any,
    All,
    Sum,
    Collection,
}

impl Sequel {
    pub fn is_lookup(self) -> bool {
        matches!(self, Sequel::Value | Sequel::Presence | Sequel::ValueOrDefault)
    }

    fn code(self) -> u32 {
        match self {
            Sequel::Discard => abi::THEN_DISCARD,
            Sequel::Keep => abi::THEN_KEEP,
            Sequel::Item => abi::THEN_ITEM,
            Sequel::Attribute => abi::THEN_ATTRIBUTE,
            Sequel::Operator => abi::THEN_OPERATOR,
            Sequel::Comparison => abi::THEN_COMPARISON,
            Sequel::Truth => abi::THEN_TRUTH,
            Sequel::LengthAsTruth => abi::THEN_LENGTH_AS_TRUTH,
            Sequel::Length => abi::THEN_LENGTH,
            Sequel::Containment => abi::THEN_CONTAINMENT,
            Sequel::Instance(_) => abi::THEN_INSTANCE,
            Sequel::Iterator => abi::THEN_ITERATOR,
            Sequel::Next => abi::THEN_NEXT,
            Sequel::Value => abi::THEN_VALUE,
            Sequel::Presence => abi::THEN_PRESENCE,
            Sequel::ValueOrDefault => abi::THEN_VALUE_OR_DEFAULT,
            Sequel::Reply => abi::THEN_REPLY,
            Sequel::First => abi::THEN_FIRST,
            Sequel::Any => abi::THEN_ANY,
            Sequel::All => abi::THEN_ALL,
            Sequel::Sum => abi::THEN_SUM,
            Sequel::Collection => abi::THEN_COLLECTION,
        }
    }
}

impl Continuation {
    /// A direct call that has returned cannot exit before its instruction is complete, so it can test nothing.
    pub fn needs_inlining(self) -> bool {
        matches!(self, Continuation::Then(sequel) if !matches!(sequel, Sequel::Discard | Sequel::Keep | Sequel::Item))
    }

    pub fn holds_operands(self) -> bool {
        matches!(self, Self::ConstructHolding(_) | Self::Then(_))
    }

    fn has_result(self) -> bool {
        !matches!(
            self,
            Self::Construct(_) | Self::ConstructHolding(_) | Self::Then(Sequel::Discard)
        )
    }
}

impl Translator<'_, '_> {
    /// How the current instruction goes on from a call of `code` that is not that of a plain function.
    /// `instance` is what a constructor has made.
    ///
    /// The interpreter hands its operands over to the callee only where it can push the frame itself.
    /// Any other call goes through C, so that arguments outlive the callee's use of them.
    pub fn continuation_for(&self, code: Code, instance: Option<Value>) -> Continuation {
        let i = self.i();
        let is_positional = code.parameters() == code.positional();
        match (instance, i.op) {
            (Some(instance), CALL) if is_positional => Continuation::Construct(instance),
            (Some(instance), _) => Continuation::ConstructHolding(instance),
            (_, CALL | CALL_KW) => Continuation::Push,
            (_, LOAD_ATTR | BINARY_OP) if is_positional && code.positional() == i.popped => {
                Continuation::Push
            }
            (_, BINARY_OP) => Continuation::Then(Sequel::Item),
            (_, STORE_ATTR | STORE_SUBSCR) => Continuation::Then(Sequel::Discard),
            _ => Continuation::Then(Sequel::Keep),
        }
    }

    /// The operands that stay on the stack during the call and are dropped after it, by their indices.
    fn held_operands(&self, continuation: Continuation) -> std::ops::Range<u32> {
        match continuation {
            Continuation::Push => 0..0,
            Continuation::Construct(_) => 1..1,
            Continuation::ConstructHolding(_) => 1..self.i().popped,
            Continuation::Then(_) => self.i().staying()..self.i().popped,
        }
    }

    /// Sets the stack up for the call, and returns the first free slot.
    pub fn prepare_continuation(&mut self, continuation: Continuation) -> Slot {
        let base = self.operand_slot(self.held_operands(continuation).end);
        self.b.forget_from(base);
        if let Continuation::Construct(instance) | Continuation::ConstructHolding(instance) =
            continuation
        {
            self.set_slots(self.operand_slot(0), [instance]);
        }
        base
    }

    /// Tells an exit within the callee how the caller goes on.
    pub fn note_for(&self, continuation: Continuation) -> FrameNote {
        let sequel = match continuation {
            Continuation::Push => Sequel::Keep,
            Continuation::Construct(_) | Continuation::ConstructHolding(_) => Sequel::Discard,
            Continuation::Then(sequel) => sequel,
        };
        FrameNote::waiting(sequel.code(), self.held_operands(continuation).len() as u32)
    }

    /// Drops the callee's slots and the held operands.
    pub fn pop_held_operands(&mut self, continuation: Continuation) {
        let held = self.held_operands(continuation);
        let operands = self.operands_as_dropped(held.clone());
        self.note_dropped(&operands);
        let first = self.operand_slot(held.start);
        self.b.forget_from(first);
    }

    pub fn push_result(&mut self, continuation: Continuation, result: Value) {
        if continuation.has_result() {
            let results = [result, self.absent()];
            let (staying, pushed) = (self.i().staying(), self.i().pushed);
            self.set_slots(
                self.operand_slot(staying),
                results.into_iter().take((pushed - staying) as usize),
            );
        }
    }

    /// The operands that the calling instruction holds during the current inlined call.
    pub fn operands_of_caller(&self) -> Vec<Value> {
        let depth = self.activations.len() - 2;
        let Activation { record, i, .. } = &self.activations[depth];
        let first = local_slot(record.code.locals() + i.depth - i.popped);
        self.b.values_in(depth, first).into_iter().map(|it| it.1).collect()
    }

    /// At an inlined function's return, guards that its result is of the usual sort for the sequel, and
    /// gives what the calling instruction pushes.
    pub fn convert_result(&mut self, sequel: Sequel, result: Value) -> Value {
        let unusual = Otherwise::Exit(Reason::Override);
        let caller = self.activations[self.activations.len() - 2].i;
        match sequel {
            Sequel::Iterator if self.class_of(result).is_some_and(Class::is_builtin_iterator) => {}
            Sequel::Iterator => self.require_iterator(result, unusual),
            Sequel::Value | Sequel::Presence | Sequel::ValueOrDefault => {
                return self.look_up_by_hash(sequel, result, unusual);
            }
            Sequel::Comparison if caller.coerces_to_bool() => {
                self.require_class(result, Class::bool(), unusual)
            }
            Sequel::Operator | Sequel::Comparison => {
                let is_declined = self.is(result, Object::not_implemented());
                self.require_not(is_declined, unusual);
            }
            Sequel::Truth | Sequel::Containment => {
                self.require_class(result, Class::bool(), unusual)
            }
            Sequel::Length | Sequel::LengthAsTruth => {
                self.require_class(result, Class::int(), unusual)
            }
            Sequel::Instance(class) => self.require_class(result, class, unusual),
            _ => {}
        }
        match sequel {
            _ if !self.b.is_reachable() => result,
            Sequel::Containment if caller.arg != 0 => {
                let is_found = self.truth_of(result);
                let is_missing = self.b.not(is_found);
                self.new_bool(is_missing)
            }
            Sequel::Length => {
                let length = self.int_of(result);
                self.require_op(0, Op::Ile, length, unusual);
                self.new_int(length)
            }
            Sequel::LengthAsTruth => {
                let length = self.int_of(result);
                self.require_op(0, Op::Ile, length, unusual);
                let has_items = self.test(0, Op::Ilt, length);
                self.new_bool(has_items)
            }
            _ => result,
        }
    }
}
