//! Inlining: translates a callee in the place of its call.
//!
//! The callee's function and locals go in the slots above the caller's stack, and its instructions are
//! walked like any others. No interpreter frame is written unless it makes a reentrant call or exits.

use super::continuation::Continuation;
use super::numbers::is_number;
use super::plans::{CallPlan, Callee, Invocation};
use super::prelude::*;
use crate::bytecode::{Instruction, Opcode::BINARY_OP};
use crate::jit::{Analysis, FrameNote, Record, Site, watch};
use jitd_agent::Inlining;

// The most instructions of a callee that is inlined although that saves only the call.
/// One that does little but pass its arguments on, and one that also keeps an argument virtual for a while.
const WRAPPER: u32 = 12;
const WRAPPER_OF_VIRTUAL: u32 = 20;
/// One that needs no frame, and is the only callee of its site.
const SMALL_LEAF: u32 = 30;

pub fn is_inlinable(record: &Record, analysis: &Analysis) -> bool {
    !record.needs_real_frame.get() && analysis.function.is_small_enough_to_inline()
}

impl<'a> Translator<'a, '_> {
    pub fn is_worth_inlining(&self, CallPlan { record, analysis, .. }: &CallPlan) -> bool {
        is_inlinable(record, analysis)
            && self.b.should_inline(&analysis.function) == Inlining::Inline
    }

    /// Inlining has a callee compiled and cached once for each caller, which in a large program costs more than calls
    /// do. So all but the smallest must also save boxes, other allocations or exceptions.
    pub fn is_better_shared(&self, call: &Invocation) -> bool {
        let (code, analysis) = (call.plan.record.code, call.plan.analysis);
        let is_virtual = |&value: &Value| {
            self.parts_of(value).is_some_and(|it| !matches!(*it.0, Layout::Int | Layout::Float))
        };
        let has_virtual = call.parameters.iter().chain([&call.function]).any(is_virtual);
        let computes_or_raises = |(i, site): (Instruction, Site)| {
            i.always_raises()
                || (i.op == BINARY_OP && site.types().0.any(|it| it.into_iter().all(is_number)))
        };
        let is_only_callee = self.site().0.targets.only().is_some()
            || self.likely_callees.contains_key(&call.function);
        let longest = match analysis.mostly_reenters() {
            _ if code.takes_rest() || code.takes_keywords() => u32::MAX,
            // Its frame has to be written either way.
            true if has_virtual => WRAPPER_OF_VIRTUAL,
            true => WRAPPER,
            false if has_virtual || analysis.reached().any(computes_or_raises) => u32::MAX,
            false if is_only_callee => SMALL_LEAF,
            false => WRAPPER,
        };
        analysis.function.reached_instructions() > longest
    }

    pub fn namespaces_of(&self, callee: Callee, analysis: &Analysis) -> Option<([Dict; 2], bool)> {
        if let Callee::Known(function) = callee {
            return Some((function.namespaces()?, true));
        }
        let [globals, builtins] =
            analysis.namespaces.get().map(|it| watch::resolve(&self.jit.vm, it)?.as_dict());
        Some(([globals?, builtins?], false))
    }

    /// The callee's locals as its prologue leaves them.
    pub fn initial_locals(&mut self, call: &Invocation) -> Vec<Value> {
        let (code, mut locals) = (call.plan.record.code, call.parameters.clone());
        locals.resize((code.locals() - code.free_variables()) as usize, self.absent());
        locals.extend(self.free_variables(call.function, code));
        for &index in call.plan.analysis.bytecode.cells() {
            locals[index as usize] = self.new_cell(locals[index as usize]);
        }
        locals
    }

    pub fn inline(&mut self, call: Invocation<'a>) {
        let locals = self.initial_locals(&call);
        let Invocation { plan, function, continuation, .. } = call;
        let base = self.prepare_continuation(continuation);
        self.set_slots(base, [function].into_iter().chain(locals));
        self.set_note(self.note_for(continuation));

        let (place, published) = (self.place_for(plan.record), self.published);
        self.publish_call(plan.analysis);
        self.activate(
            plan.record,
            place,
            base,
            0,
            self.namespaces_of(plan.callee, plan.analysis),
            None,
        );
        if let Continuation::Then(sequel) = continuation {
            self.current_mut().sequel = Some(sequel);
        }
        self.current_mut().function = self.constant_of(function).and_then(Object::as_function);
        self.publish_callee();
        self.walk();
        let was_published = std::mem::replace(&mut self.published, published) != published;
        let (returns, unwindings) =
            self.activations.pop().map(|it| (it.returns, it.unwindings)).unwrap_or_default();
        self.b.pop_frame();
        self.set_note(FrameNote::empty());
        for (label, dropped) in returns {
            let Some(results) = self.b.bind(label) else { continue };
            if was_published {
                self.link_published_frame();
            }
            self.current_mut().dropped = dropped.into();
            self.pop_held_operands(continuation);
            self.push_result(continuation, results[0]);
            self.go_to(self.next_pc());
        }
        unwindings.into_iter().for_each(|it| self.unwind(it));
    }
}
