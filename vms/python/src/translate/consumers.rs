//! Decides whether a generator is fused, and with what consumer. `fusion.rs` then does that.
//!
//! A consumer is an instruction: a loop's `FOR_ITER`, the `SEND` of an `await`, or the call of a builtin. The decision is
//! made when the generator is created, by looking ahead, and again at that instruction.

use super::continuation::Sequel;
use super::numbers::is_int;
use super::prelude::*;
use crate::abi;
use crate::bytecode::{Bytecode, Instruction, Opcode::*};
use crate::cpython::{Phase, native_name};
use crate::jit::{Analysis, Record};
use jitd_agent::Inlining;

/// What a fused generator does at a yield. Every step but `Pass` *drains* it: the yield does the consumer's work, and
/// the generator goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// It is suspended, and the consumer gets the item.
    Pass,
    /// It goes on unless the item is this bool, which it passes to the consumer.
    Search(bool),
    /// The item goes to the list, or to the int, at this depth of the consumer's stack.
    Append(u32),
    Add(u32),
}

#[derive(Clone, Copy)]
pub struct Consumer {
    pub step: Step,
    pub sequel: Sequel,
    /// The depth of the generator on the consumer's stack.
    pub depth: u32,
}

/// A consumer with the virtual generator that it resumes.
pub struct Fusion<'a> {
    pub consumer: Consumer,
    pub record: &'a Record,
    pub analysis: &'a Analysis,
}

/// Whether any consumer could fuse a generator of this code.
pub fn is_fusable(analysis: &Analysis) -> bool {
    analysis.bytecode.returns_generator()
        && !analysis.resists_inlining.get()
        && analysis.function.is_small_enough_to_inline()
}

fn sequel_of(callable: Object) -> Option<Sequel> {
    if callable == *Class::list() || callable == *Class::tuple() {
        return Some(Sequel::Collection);
    }
    Some(match &*native_name(callable)? {
        "builtins.all" => Sequel::All,
        "builtins.any" => Sequel::Any,
        "builtins.next" => Sequel::First,
        "builtins.sum" => Sequel::Sum,
        "str.join" => Sequel::Collection,
        _ => return None,
    })
}

pub fn is_consumer(callable: Object) -> bool {
    sequel_of(callable).is_some()
}

/// The step of a loop that only searches or only appends, as CPython's compiler makes of `any(x for …)` and its like.
fn step_of_loop(bytecode: &Bytecode, header: Instruction) -> Option<Step> {
    let mut body = bytecode.starting_at(header.end);
    let first = body.next()?;
    let step = match first.op {
        LIST_APPEND => Step::Append(header.depth - first.arg),
        TO_BOOL => match body.next()?.op {
            POP_JUMP_IF_TRUE => Step::Search(true),
            POP_JUMP_IF_FALSE => Step::Search(false),
            _ => return None,
        },
        _ => return None,
    };
    let last = body.next()?;
    (last.op == JUMP_BACKWARD && last.jump()?.0 == header.start).then_some(step)
}

/// Whether a generator that is suspended at this yield can be dropped without running any of its code.
pub fn closes_plainly(bytecode: &Bytecode, yielding: &Instruction) -> bool {
    bytecode
        .starting_at(yielding.end)
        .next()
        .is_some_and(|it| it.op == RESUME && it.arg & abi::HAS_NO_OWN_HANDLER != 0)
}

/// Whether the generator's profile has only such yields as the consumer can take without an exit.
fn suits(analysis: &Analysis, Consumer { step, sequel, .. }: Consumer) -> bool {
    let mut yields = analysis.reached().filter(|it| it.0.op == YIELD_VALUE);
    if sequel == Sequel::Reply {
        return yields.next().is_none();
    } else if (step, sequel) == (Step::Pass, Sequel::Next) {
        // It has to be virtual, and at the same yield, in every iteration.
        let is_plain = yields.next().is_none_or(|(i, _)| closes_plainly(&analysis.bytecode, &i));
        if !is_plain || yields.next().is_some() || analysis.makes_reentrant_calls() {
            return false;
        }
    }
    analysis.reached().filter(|it| it.0.op == YIELD_VALUE).all(|(i, site)| {
        let (mut types, has_more) = site.types();
        analysis.bytecode.pc_after_resume(i.end).is_some()
            && match step {
                Step::Pass | Step::Append(_) => true,
                Step::Search(_) => !has_more && types.all(|[ty, _]| ty == TypeTag::Bool),
                Step::Add(_) => {
                    !has_more && !site.saw(Seen::UNUSUAL) && types.all(|[ty, _]| is_int(ty))
                }
            }
    })
}

impl<'a> Translator<'a, '_> {
    /// The ways in which the instruction can consume a generator, the best first.
    fn consumers_at(&mut self, i: Instruction, analysis: &Analysis) -> Vec<Consumer> {
        let first = i.depth - i.popped;
        let passing = |sequel| Consumer { step: Step::Pass, sequel, depth: first };
        match i.op {
            // A sequel reads the instruction's argument from its one code unit.
            _ if i.start != i.offset => Vec::new(),
            SEND => vec![passing(Sequel::Reply)],
            FOR_ITER => {
                let drains = step_of_loop(self.bytecode(), i)
                    .map(|step| Consumer { step, ..passing(Sequel::Next) });
                drains.into_iter().chain([passing(Sequel::Next)]).collect()
            }
            _ => Vec::from_iter(self.builtin_consumer(i, analysis)),
        }
    }

    fn builtin_consumer(&mut self, call: Instruction, analysis: &Analysis) -> Option<Consumer> {
        let (first, depth) = (call.depth - call.popped, call.depth - call.arg);
        let [callable, receiver] =
            [first, first + 1].map(|it| self.stack(it)).map(|it| self.b.get(it));
        let callable = self.constant_of(callable)?;
        let (sequel, has_no_receiver) = (sequel_of(callable)?, self.is_absent(receiver));
        let fits_receiver = match callable.class_of_method() {
            Some(class) => self.class_of(receiver) == Some(class),
            None => self.b.as_bool(has_no_receiver) == Some(true),
        };
        let has_ended = analysis.reached().any(|it| it.0.op == RETURN_VALUE);
        let step = match (sequel, call.arg) {
            (Sequel::First, 1) if !has_ended => Step::Pass,
            (Sequel::First, 2) => Step::Pass,
            (Sequel::Any | Sequel::All, 1) => Step::Search(sequel == Sequel::Any),
            (Sequel::Sum, 1) => Step::Add(depth),
            (Sequel::Collection, 1) => Step::Append(depth),
            _ => return None,
        };
        fits_receiver.then_some(Consumer { step, sequel, depth })
    }

    fn consumer_for(&mut self, i: Instruction, record: &Record) -> Option<Consumer> {
        let analysis = record.analysis().filter(|it| is_fusable(it))?;
        let class = if i.op == SEND { Class::coroutine() } else { Class::generator() };
        if record.code.class_of_generator() != class || self.is_collector_eager {
            return None;
        }
        self.consumers_at(i, analysis).into_iter().find(|&it| suits(analysis, it))
    }

    /// Whether the generator that the current instruction makes goes straight to a consumer that will fuse it.
    pub fn will_be_fused(&mut self, record: &Record) -> bool {
        let depth = self.i().depth - self.i().popped;
        let pushes = |i: &Instruction| {
            matches!(
                i.op,
                GET_AWAITABLE
                    | PUSH_NULL
                    | LOAD_CONST
                    | LOAD_SMALL_INT
                    | LOAD_COMMON_CONSTANT
                    | LOAD_FAST
                    | LOAD_FAST_BORROW
            )
        };
        let taker = self.bytecode().starting_at(self.i().end).find(|i| !pushes(i));
        let taker = taker.filter(|i| match i.op {
            SEND => i.depth - i.popped == depth,
            CALL => i.arg > 0 && i.depth - i.arg == depth,
            _ => false,
        });
        let is_worthwhile = record
            .analysis()
            .is_some_and(|it| self.b.should_inline(&it.function) == Inlining::Inline);
        is_worthwhile
            && self
                .loop_over_result()
                .or(taker)
                .and_then(|i| self.consumer_for(i, record))
                .is_some()
    }

    /// None unless the current instruction resumes a virtual generator.
    pub fn plan_fusion(&mut self) -> Option<Fusion<'a>> {
        let i = self.i();
        let index = if i.op == CALL { (i.arg > 0).then_some(2)? } else { 0 };
        let generator = self.operand(index);
        let state = self.generator_state(generator)?;
        let record = self.jit.record_of(state.code)?;
        let last = self.operand(i.popped - 1);
        if i.op == SEND
            && (state.phase != Phase::Created || self.constant_of(last) != Some(Object::none()))
        {
            return None;
        }
        Some(Fusion {
            consumer: self.consumer_for(i, record)?,
            record,
            analysis: record.analysis()?,
        })
    }
}
