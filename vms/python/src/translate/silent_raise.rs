//! Exceptions that nothing looks at, as plain jumps.
//!
//! If the clause that catches an exception is in the unit and ignores it (see `bytecode/clauses.rs`), the raise and
//! the clause are translated as one step. No traceback and no frame object is made, and inlined callees are simply
//! left. All guards come first, so that after an exit the interpreter raises as usual.

use super::continuation::Sequel;
use super::prelude::*;
use super::ref_counting::References;
use super::routines::IS_FRESH_EXCEPTION;
use crate::bytecode::Instruction;
use crate::bytecode::clauses::Body;
use crate::jit::{FrameNote, HEADER, local_slot};
use jitd_agent::build::Label;

/// The activation that catches an exception, by its depth.
pub struct Catcher {
    depth: usize,
    /// The depth of the stack that stays.
    kept: u32,
    /// None for the `StopIteration` that ends a loop.
    body: Option<Body>,
}

/// A raise in an inlined callee, which waits for the translation to get back to its catcher.
pub struct Unwinding {
    label: Label,
    catcher: Catcher,
    /// The exception, and the frames that its traceback would have kept until the clause's end.
    dropped: References,
}

impl Translator<'_, '_> {
    /// None unless an exception of the class, raised here, would go to a clause that ignores it.
    pub fn catcher_of(&mut self, class: Class) -> Option<Catcher> {
        if !self.b.may_speculate(Reason::Override) || !self.depend_on(class) {
            return None;
        }
        let handling = self.activations.iter().rposition(|it| it.i.handler.is_some());
        let iterating = self.activations.iter().rposition(|it| it.sequel == Some(Sequel::Next));
        if let Some(callee) = iterating.filter(|&it| Some(it) > handling)
            && class.is_subclass_of(Class::stop_iteration())
        {
            let depth = callee - 1;
            return Some(Catcher { depth, kept: self.activations[depth].i.depth, body: None });
        }
        let (depth, activation) = (handling?, &self.activations[handling?]);
        let (record, handler) = (activation.record, activation.i.handler?);
        let clauses = activation.analysis.bytecode.clauses(handler);
        for clause in clauses {
            let named =
                |i: &Instruction| self.constant_global(depth, record.name_of(i)?)?.as_class();
            let classes: Vec<Class> = clause.classes.iter().map(named).collect::<Option<_>>()?;
            if !classes.iter().all(|it| it.is_subclass_of(Class::base_exception())) {
                return None;
            } else if classes.is_empty() || classes.iter().any(|&it| class.is_subclass_of(it)) {
                return Some(Catcher { depth, kept: handler.depth, body: Some(clause.body?) });
            }
        }
        None
    }

    /// Ends the path with a raise for which [`Translator::catcher_of`] has found a clause.
    pub fn raise_silently(&mut self, catcher: Catcher, exception: Option<Value>) {
        let stores = catcher.body.as_ref().map_or(&[][..], |it| &it.stores);
        let (mut early, mut late, mut lasting) =
            (Vec::new(), Vec::from_iter(exception), Vec::new());
        for depth in (catcher.depth..self.activations.len()).rev() {
            let activation = &self.activations[depth];
            let locals = activation.record.code.locals();
            let kept = if depth == catcher.depth { catcher.kept } else { 0 };
            let (frame, stack): (Vec<_>, Vec<_>) = self
                .b
                .values_in(depth, HEADER)
                .into_iter()
                .partition(|it| it.0 < local_slot(locals + kept));
            early.extend(stack.into_iter().map(|it| it.1).filter(|&it| Some(it) != exception));
            let is_assigned = |slot| stores.iter().any(|it| local_slot(it.1) == slot);
            match depth == catcher.depth {
                true => {
                    for (slot, value) in frame {
                        if is_assigned(slot) { early.push(value) } else { lasting.push(value) }
                    }
                }
                // A frame object releases its function first.
                false => late
                    .extend(frame.iter().take(1).chain(frame.iter().skip(1).rev()).map(|it| it.1)),
            }
        }
        // What the interpreter releases before the clause ends must run no finalizer, which could tell.
        let mut early = self.in_order_of_release(&early);
        let lasting = self.in_order_of_release(&[lasting, late.clone()].concat());
        early.retain(|it| self.b.is_owned(*it) && !lasting.contains(it));
        if catcher.depth == 0 && self.needs_real_frame {
            early.extend(stores.iter().map(|it| self.local_in_memory(it.1)));
        }
        self.require_survivors(&early, Otherwise::Exit(Reason::Override));
        let unwinding =
            Unwinding { label: self.b.label(), dropped: self.in_order_of_release(&late), catcher };
        self.b.goto(unwinding.label, &[]);
        self.unwind(unwinding);
    }

    /// Runs the clause if the current function has it, and else leaves that to a caller.
    pub fn unwind(&mut self, unwinding: Unwinding) {
        if unwinding.catcher.depth + 1 < self.activations.len() {
            return self.current_mut().unwindings.push(unwinding);
        }
        let Unwinding { label, catcher: Catcher { kept, body, .. }, dropped } = unwinding;
        let (i, Some(_)) = (self.i(), self.b.bind(label)) else { return };
        self.link_published_frame();
        let first = self.stack(kept);
        self.b.forget_from(first);
        let others = std::mem::take(&mut self.current_mut().dropped);
        let Some(body) = body else {
            self.current_mut().dropped = dropped.into();
            return self.go_to(self.jump_pc());
        };
        for &(load, local) in &body.stores {
            let value = self.loaded_by(load);
            self.set_local(local, value);
        }
        let result = body.result.map(|it| self.loaded_by(it));
        self.set_slots(first, result);
        self.current_mut().dropped.order.extend(dropped);

        // Finalizers see the frame at the clause's end.
        self.current_mut().i = body.last;
        self.set_note(FrameNote::AFTER_CLAUSE);
        self.go_to(self.pc_at(body.last.end));
        self.set_note(FrameNote::empty());
        (self.current_mut().i, self.current_mut().dropped) = (i, others);
    }

    fn loaded_by(&mut self, load: Instruction) -> Value {
        match self.current().record.constant_of(&load) {
            Some(constant) => self.rooted_constant(constant),
            None => self.local(load.arg, true),
        }
    }

    /// `raise` of a builtin class, or of an instance that nothing else refers to.
    pub fn raise(&mut self) {
        if self.i().arg != 1 {
            return self.b.fall_back();
        }
        let raised = self.operand(0);
        if let Some(class) = self.constant_of(raised).and_then(Object::as_class) {
            let is_plain = class.is_plain_exception();
            return match is_plain.then(|| self.catcher_of(class)).flatten() {
                Some(catcher) => self.raise_silently(catcher, None),
                None => self.b.fall_back(),
            };
        } else if !self.b.is_owned(raised) || self.is_in_local(raised) {
            return self.b.fall_back();
        }
        let plan = |this: &mut Self, class: Class| {
            class.is_subclass_of(Class::base_exception()).then(|| this.catcher_of(class))?
        };
        self.by_class(raised, plan, |this, _, catcher| {
            let is_fresh = this.b.call_routine(&IS_FRESH_EXCEPTION, &[raised]);
            this.require_unequal(is_fresh, 0, Otherwise::Exit(Reason::Override));
            this.raise_silently(catcher, Some(raised));
        });
    }

    /// Whether the exception that is about to be raised is also in a local, and so would be seen with its traceback.
    fn is_in_local(&mut self, raised: Value) -> bool {
        let all = (0..self.activations.len()).flat_map(|depth| self.b.values_in(depth, HEADER));
        let held = Vec::from_iter(all.map(|it| it.1));
        self.in_order_of_release(&held).iter().filter(|&&it| it == raised).count() > 1
    }
}
