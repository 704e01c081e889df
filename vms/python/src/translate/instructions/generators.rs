//! Calls of a generator's function, which run none of its code.
//!
//! The generator is a virtual object. It stays one only if it goes straight to a consumer that will fuse it, so no
//! other slot ever refers to a virtual generator, and its end needs no layout.

use crate::cpython::TypeTag::{Dict, List, Tuple};
use crate::cpython::{GeneratorState, Phase};
use crate::jit::Analysis;
use crate::translate::continuation::{Continuation, Sequel};
use crate::translate::plans::Invocation;
use crate::translate::prelude::*;

fn unassigned_locals(code: Code, analysis: &Analysis) -> u64 {
    let all = !u64::MAX.unbounded_shl(code.locals());
    let assigned = analysis.bytecode.instructions().flat_map(|i| i.assigned());
    assigned.fold(all, |mask, local| mask & !1u64.unbounded_shl(local))
}

impl Translator<'_, '_> {
    /// None for anything but a virtual generator.
    pub fn generator_state(&self, value: Value) -> Option<GeneratorState> {
        let Layout::Generator(state) = *self.parts_of(value)?.0 else { return None };
        Some(state)
    }

    pub fn new_generator(&mut self, call: Invocation) {
        let analysis = call.plan.analysis;
        if !matches!(call.continuation, Continuation::Push | Continuation::Then(Sequel::Iterator)) {
            return self.b.fall_back();
        } else if call.plan.record.code.class_of_generator() == Class::coroutine() {
            // A coroutine may have to record the frames that it comes from.
            let depth = self.b.load(self.thread, at::ORIGIN_DEPTH);
            self.require_op(depth, Op::Ieq, 0, Reason::Override);
        }
        if !analysis.bytecode.prologue.as_ref().is_some_and(|it| it.iterates_argument) {
            return self.complete_with_generator(&call, &[]);
        }
        let Some(&iterable) = call.parameters.first() else { return self.b.fall_back() };
        if let Some(class) = self
            .class_of(iterable)
            .filter(|it| it.is_builtin_iterator() || it.is_builtin_collection())
        {
            let stack = self.start_iteration(iterable, class);
            return self.complete_with_generator(&call, &stack);
        }
        self.by_type(iterable, &[List, Tuple, Dict], |this, ty| {
            let stack = this.start_iteration(iterable, ty.class().expect("it is a builtin"));
            this.complete_with_generator(&call, &stack);
        });
    }

    fn complete_with_generator(&mut self, call: &Invocation, stack: &[Value]) {
        let (record, analysis) = (call.plan.record, call.plan.analysis);
        let symbol = self.b.object(record.code.address(), || record.code.describe());
        let address = self.b.address_of(symbol);
        let code = self.object_at(address);
        self.rooted.insert(code);
        let fields = [&[code, call.function], &self.initial_locals(call)[..], stack].concat();
        let state = GeneratorState {
            code: record.code,
            phase: Phase::Created,
            // The POP_TOP before its first RESUME.
            offset: analysis.bytecode.at(0).start - 1,
            values: (fields.len() - GeneratorState::FIRST_VALUE) as u32,
            unassigned: unassigned_locals(record.code, analysis),
        };
        let mut generator = self.new_object(Layout::Generator(state), &fields);
        if !self.will_be_fused(record) {
            generator = self.b.materialize(generator);
        }
        self.complete_with_attribute(generator, None);
    }
}
