//! Inlining: translates a callee in the place of its call.
//!
//! The callee's function and locals go in the slots above the caller's stack, and its instructions are
//! walked like any others. No interpreter frame is written unless it makes a reentrant call or exits.

use super::continuation::Continuation;
use super::plans::{CallPlan, Callee, Invocation};
use super::prelude::*;
use crate::jit::{Analysis, FrameNote, Record, Site, watch};
use jitd_agent::Inlining;

/// A function of so few instructions does little but pass its arguments on.
const WRAPPER_INSTRUCTIONS: u32 = 12;

pub fn is_inlinable(record: &Record, analysis: &Analysis) -> bool {
    !record.needs_real_frame.get() && analysis.function.is_small_enough_to_inline()
}

impl<'a> Translator<'a, '_> {
    pub fn is_worth_inlining(&self, CallPlan { record, analysis, .. }: &CallPlan) -> bool {
        is_inlinable(record, analysis)
            && self.b.should_inline(&analysis.function) == Inlining::Inline
    }

    /// A callee that mostly makes a reentrant call needs its frame written either way. Inlining then saves little,
    /// and has its code compiled and cached once for each caller, unless that keeps an argument from being allocated.
    pub fn is_better_shared(&self, call: &Invocation) -> bool {
        let analysis = call.plan.analysis;
        let is_virtual = |&value: &Value| {
            self.parts_of(value).is_some_and(|it| !matches!(*it.0, Layout::Int | Layout::Float))
        };
        let mostly_reenters = |site: Site| {
            site.saw(Seen::REENTRANT) && site.0.runs().saturating_mul(2) >= analysis.runs_of_start()
        };
        analysis.function.reached_instructions() > WRAPPER_INSTRUCTIONS
            && analysis.reached().any(|it| mostly_reenters(it.1))
            && !call.parameters.iter().chain([&call.function]).any(is_virtual)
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
        self.publish_callee(function);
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
