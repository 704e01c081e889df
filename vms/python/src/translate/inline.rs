//! Translates a callee in the place of its call.

use super::calls::{CallPlan, Callee, Continuation};
use super::translator::Translator;
use crate::cpython::Dict;
use crate::jit::{Analysis, FrameNote, Record, watch};
use jitd_agent::ir::Value;

const MAX_DEPTH: usize = 6;
/// In instructions that have run. A direct call costs a larger callee little.
const LARGEST_CALLEE: u32 = 120;
/// Up to this size, a callee takes no more code than its call would.
const TINY_CALLEE: u32 = 12;
/// A call that runs less often than this, for each run of the unit's hottest code, stays a call.
const LEAST_FREQUENCY: f32 = 0.1;
/// In nodes of the unit so far. The more a call costs next to its callee, the more of the bonus it gets.
const BUDGET: usize = 700;
const BONUS: usize = 1_800;
const SMALL_CALLEE: f32 = 30.0;

pub fn is_inlinable(record: &Record, analysis: &Analysis) -> bool {
    !record.needs_real_frame.get()
        && !record.code.has_star_parameters()
        && analysis.reached.get() <= LARGEST_CALLEE
}

impl<'a> Translator<'a, '_> {
    pub fn is_worth_inlining(&self, CallPlan { record, analysis, .. }: &CallPlan) -> bool {
        let size = analysis.reached.get();
        let copies = self.activations.iter().filter(|it| std::ptr::eq(it.record, *record)).count();
        self.b.may_inline()
            && analysis.function.is_enabled()
            && (size > 0 && is_inlinable(record, analysis))
            && self.activations.len() < MAX_DEPTH
            && copies < 2
            && self.b.size() < self.budget_for(size)
    }

    fn budget_for(&self, size: u32) -> usize {
        let frequency = self.frequency().min(1.0);
        match size {
            ..=TINY_CALLEE => BUDGET + BONUS,
            _ if frequency < LEAST_FREQUENCY => 0,
            _ => {
                BUDGET + (BONUS as f32 * frequency * (SMALL_CALLEE / size as f32).min(1.0)) as usize
            }
        }
    }

    /// How often the current instruction runs, for each run of the unit's hottest code.
    pub fn frequency(&self) -> f32 {
        self.site().0.runs() as f32 * self.current().frequency_per_run
    }

    fn namespaces_of(&self, plan: &CallPlan) -> Option<([Dict; 2], bool)> {
        if let Callee::Known(function) = plan.callee {
            return Some((function.namespaces()?, true));
        }
        let [globals, builtins] =
            plan.analysis.namespaces.get().map(|it| watch::resolve(&self.jit.vm, it)?.as_dict());
        Some(([globals?, builtins?], false))
    }

    fn set_note(&mut self, extra: FrameNote) {
        let real_frame =
            if self.has_locals_in_memory() { FrameNote::REAL_FRAME } else { FrameNote::empty() };
        self.b.set_note((FrameNote::TAKEN | real_frame | extra).bits());
    }

    pub fn inline(
        &mut self,
        plan: &CallPlan<'a>,
        function: Value,
        mut locals: Vec<Value>,
        continuation: Continuation,
    ) {
        let (code, absent) = (plan.record.code, self.absent());
        locals.resize((code.locals() - code.free_variables()) as usize, absent);
        locals.extend(self.free_variables(function, code));
        for &index in plan.analysis.bytecode.cells.iter().flatten() {
            locals[index as usize] = self.new_cell(locals[index as usize]);
        }
        let base = self.prepare_continuation(continuation);
        (0..)
            .zip([function].into_iter().chain(locals))
            .for_each(|(index, value)| self.b.set(base + index, value));
        let pushes = matches!(continuation, Continuation::Push);
        self.set_note(if pushes { FrameNote::empty() } else { FrameNote::DISCARDS_RESULT });

        let (place, published) = (self.place_for(plan.record), self.published);
        self.publish_call(plan.analysis);
        self.activate(plan.record, place, base, 0, self.namespaces_of(plan));
        self.publish_callee(function);
        self.walk();
        let was_published = std::mem::replace(&mut self.published, published) != published;
        let returns = self.activations.pop().map(|callee| callee.returns).unwrap_or_default();
        self.b.pop_frame();
        self.set_note(FrameNote::empty());
        let held = match continuation {
            Continuation::Discard(None) => self.current().dropped.clone(),
            _ => Default::default(),
        };
        for (label, mut dropped) in returns {
            dropped.extend_from_slice(&held);
            let Some(results) = self.b.bind(label) else { continue };
            if was_published {
                self.link_published_frame();
            }
            self.b.forget_from(base);
            if pushes {
                self.b.set(base, results[0]);
            }
            self.current_mut().dropped = dropped;
            self.go_to(self.next_pc());
        }
    }
}
