//! Fast paths for library functions: inline code or leaf calls, with no frame for the callee.
//!
//! A fast path handles the usual arguments, and guards for them before it changes anything. Any
//! other case makes the real call, so none raises an error. To add one, list the function in
//! `runtime::builtins`, and give it an arm in its library's file here. That file's function returns
//! `None`, with nothing emitted, for a call that it has no fast path for.

mod basic;
mod format;
mod iteration;
mod math;
mod search;
mod string;
mod table;

use super::pacing::Allocation;
use super::slots::Wanted;
use super::translator::{Destination, Translator};
use crate::abi::LUA_MULTRET;
use crate::bytecode::{Instruction, Opcode};
use crate::deopt::Top;
use crate::flow::MAX_OPEN_RESULTS;
use crate::runtime::builtins::{Basic, Builtin};
use crate::schema::*;
use jitd_agent::ir::{KindSet, Reason, Value};

pub struct Results {
    values: Vec<Value>,
    /// Set if the real function makes a string, and so may collect.
    allocation: Option<Allocation>,
}

impl From<Vec<Value>> for Results {
    fn from(values: Vec<Value>) -> Results {
        Results { values, allocation: None }
    }
}

impl From<Value> for Results {
    fn from(value: Value) -> Results {
        vec![value].into()
    }
}

impl Results {
    fn string(value: Value) -> Results {
        Results { values: vec![value], allocation: Some(Allocation::Real) }
    }

    /// For a function that looks up a metafield: it pushes the field's name, and so may collect.
    fn after_metafield(values: Vec<Value>) -> Results {
        Results { values, allocation: Some(Allocation::Real) }
    }
}

impl Translator<'_, '_> {
    /// Returns false, with nothing emitted, if the function has no fast path for this call.
    pub fn call_builtin(&mut self, i: Instruction, builtin: Builtin) -> bool {
        let results = match (i.op, builtin, self.describe_call(i).end) {
            (Opcode::TForCall, Builtin::Iteration(iterator), _) => self.iteration_step(i, iterator),
            (Opcode::TForCall, ..) => None,
            (_, Builtin::Control(function), _) => return self.control_function(i, function),
            (.., Top::At(end)) => {
                let arguments = self.get_slots(i.ra() + 1, end);
                match builtin {
                    Builtin::Basic(function) => self.basic_function(function, &arguments),
                    Builtin::Control(_) => None,
                    Builtin::Iteration(function) => self.iteration_function(function, &arguments),
                    Builtin::Math(function) => self.math_function(function, &arguments),
                    Builtin::TableLib(function) => self.table_function(function, &arguments),
                    Builtin::StringLib(function) => self.string_function(function, &arguments),
                }
            }
            (_, Builtin::Basic(Basic::Select), end) => self.select_from_stack(end),
            _ => None,
        };
        let Some(results) = results else { return false };
        self.continue_with_builtin_results(i, results);
        true
    }

    /// After a tail call, the return that follows passes the results on.
    fn continue_with_builtin_results(&mut self, i: Instruction, mut results: Results) {
        let call = self.describe_call(i);
        let top = match call.results {
            LUA_MULTRET => Top::At(call.function + results.values.len() as u32),
            count => {
                results.values.resize(count as usize, self.b.singleton(NIL));
                Top::Unused
            }
        };
        if i.op == Opcode::TailCall {
            let can_make_real_call = self.b.has_general_case();
            self.current_mut().next_top = if can_make_real_call { Top::Dynamic } else { top };
        }
        let expected = self.current().next_top;
        self.trace_return();
        self.b.forget_from(call.function);
        if expected == Top::Dynamic {
            self.pass_in_slots(call.function, &results.values);
            self.store_top(top);
        } else {
            self.set_slots(call.function, &results.values);
        }
        self.with_top(top, |this| {
            this.b.resume_at(i.next());
            if let Some(allocation) = results.allocation {
                this.collect_if_due(allocation);
            }
            if expected != top && expected != Top::Dynamic {
                this.b.exit(Reason::Arity);
            }
        });
        // The result may be a placeholder, whose kind the profile does not describe.
        match self.only_compared_with() {
            Some(_) => self.continue_at(i.next()),
            None => self.continue_with_results(i, call),
        }
    }

    /// How many results the current call takes, if that is known and small.
    fn wanted_results(&self) -> Option<Wanted> {
        let current = self.current();
        let call = self.describe_call(current.instruction);
        let wanted = match (current.instruction.op, current.destination, current.next_top) {
            (Opcode::TailCall, Destination::Caller, _) => return None,
            (Opcode::TailCall, Destination::Inlined { count, .. }, _) => match current.note.results
            {
                LUA_MULTRET => Wanted::All(count),
                _ => Wanted::First(count),
            },
            _ if call.results != LUA_MULTRET => Wanted::First(call.results as u32),
            (.., Top::At(end)) => Wanted::All(end.0 - call.function.0),
            _ => return None,
        };
        (wanted.count() <= MAX_OPEN_RESULTS).then_some(wanted)
    }

    fn require_argument(&mut self, argument: Value, kinds: impl Into<KindSet>) -> Value {
        let kinds = kinds.into();
        let otherwise =
            self.exit_or_general_case(Reason::Type, !self.b.kinds(argument).intersects(kinds));
        self.b.require_kind(argument, kinds, otherwise)
    }

    fn integer_argument(&mut self, argument: Value) -> Value {
        let integer = self.require_argument(argument, INTEGER);
        self.b.unboxed(integer)
    }

    /// Guards on a call's first argument, the only one with a profile. It is operand 1 there.
    fn first_argument(&mut self, argument: Value, kinds: impl Into<KindSet>) -> Value {
        self.specialize_operand(argument, 1, kinds.into())
    }
}
