//! `for` over the builtin iterators, whose steps are in `iterators.rs`.
//!
//! 3.14 keeps an iterator on the stack. 3.15 keeps two values: a list or a tuple and a tagged index,
//! or else an iterator and NULL.

use super::iterators::simple_layout;
use crate::abi::{self, SINCE_3_15};
use crate::bytecode::{Bytecode, Instruction, Opcode::*};
use crate::translate::continuation::{Continuation, Sequel};
use crate::translate::plans::Action;
use crate::translate::prelude::*;
use crate::translate::routines::ITERATE;

fn is_sequence(class: Class) -> bool {
    matches!(class.instance_tag(), TypeTag::List | TypeTag::Tuple)
}

/// Whether a loop over an instance of the class, or with one as its iterator, is likely to need no reentrant call.
pub fn has_inline_iteration(class: Class) -> bool {
    let others =
        [Class::range, Class::range_iterator, Class::item_iterator, Class::enumerate, Class::zip];
    is_sequence(class)
        || simple_layout(class).is_some()
        || class.dict_iterator().is_some()
        || others.iter().any(|other| other() == class)
}

impl<'a> Translator<'a, '_> {
    /// Whether the current instruction's result goes straight into a loop.
    pub fn is_iterated(&self) -> bool {
        let next = self.bytecode().at(self.next_pc());
        next.op == GET_ITER && next.arg == 0
    }

    /// The FOR_ITER that the current instruction's result goes to, with nothing but the loop's set-up in between.
    pub fn loop_over_result(&self) -> Option<Instruction> {
        // A comprehension first sets its variables aside, and makes its container.
        let is_set_up = |i: &Instruction| {
            matches!(i.op, GET_ITER | LOAD_FAST_AND_CLEAR | MAKE_CELL | SWAP | PUSH_NULL)
                || (matches!(i.op, BUILD_LIST | BUILD_MAP | BUILD_SET) && i.arg == 0)
        };
        self.bytecode()
            .starting_at(self.i().end)
            .find(|i| !is_set_up(i))
            .filter(|i| i.op == FOR_ITER)
    }

    /// The bytecode of the generator expression that the current instruction's result is the argument of.
    fn expression_over_result(&mut self) -> Option<&'a Bytecode> {
        self.bytecode()
            .starting_at(self.i().end)
            .find(|i| i.op != GET_ITER)
            .filter(|i| i.op == CALL && i.arg == 0)?;
        let below = Slot(self.operand_slot(0).0 - 1);
        let function = self.b.get(below);
        let Layout::Function(code) = *self.layout_of(function)? else { return None };
        // No source can name that parameter.
        code.local_names().item(0).filter(|it| it.text() == ".0")?;
        Some(&self.jit.record_of(code)?.analysis()?.bytecode)
    }

    /// Whether the current instruction's result goes straight into a loop that unpacks each item into so many.
    pub fn is_unpacked_by_loop(&mut self, width: usize) -> bool {
        let after_step = match (self.loop_over_result(), self.expression_over_result()) {
            (Some(step), _) => self.bytecode().starting_at(step.end).next(),
            (_, Some(bytecode)) => {
                bytecode.argument_loop().and_then(|it| bytecode.starting_at(it.end).next())
            }
            _ => None,
        };
        after_step.is_some_and(|i| i.op == UNPACK_SEQUENCE && i.arg as usize == width)
    }

    /// Completes a call of `range`, and the GET_ITER after it.
    pub fn start_range(&mut self, start: Value, stop: Value, step: i64) {
        let results = [self.new_object(Layout::Range { step }, &[start, stop]), self.absent()];
        self.replace_operands(&results[..1 + usize::from(SINCE_3_15)]);
        self.go_to(self.pc_at(self.bytecode().at(self.next_pc()).end));
    }

    pub fn get_iterator(&mut self) {
        let iterable = self.operand(0);
        let is_for_loop = self.i().op == GET_ITER && (!SINCE_3_15 || self.i().arg == 0);
        let plan = |this: &mut Self, class: Class| {
            let is_builtin =
                is_sequence(class) || class.is_builtin_iterator() || class.is_builtin_collection();
            match class == Class::generator() || (is_for_loop && is_builtin) {
                true => Some(Action::Plain(())),
                false => is_for_loop.then(|| this.plan_iteration(class))?.map(Action::Call),
            }
        };
        self.by_class(iterable, plan, |this, class, action| {
            if let Action::Call(plan) = action {
                return this.call_known(plan, &[iterable], Continuation::Then(Sequel::Iterator));
            }
            let results = this.start_iteration(iterable, class);
            this.complete(&results[..this.i().pushed as usize]);
        });
    }

    /// What a loop keeps on the stack for an instance of a builtin class. 3.14 has only the first.
    pub fn start_iteration(&mut self, iterable: Value, class: Class) -> [Value; 2] {
        if SINCE_3_15 && is_sequence(class) {
            let (sequence, start) = (self.b.materialize(iterable), self.b.int(0));
            return [sequence, self.new_object(Layout::Index, &[start])];
        }
        let is_virtual = !self.site().saw(Seen::UNUSUAL)
            && class != Class::set()
            && (class != Class::dict_items() || self.is_unpacked_by_loop(2));
        let iterator = if class.is_builtin_collection() && !is_virtual {
            let address = self.b.call_routine(&ITERATE, &[iterable]);
            self.require_allocated(address, None)
        } else {
            self.new_iterator(iterable, class)
        };
        [iterator, self.absent()]
    }

    /// A coroutine is its own awaitable. If it has not started, nothing else can be awaiting it.
    pub fn get_awaitable(&mut self) {
        let awaited = self.operand(0);
        if self
            .generator_state(awaited)
            .is_some_and(|it| it.code.class_of_generator() == Class::coroutine())
        {
            return self.complete(&[awaited]);
        }
        let is_coroutine = |_: &mut Self, class| class == Class::coroutine();
        self.by_class_if(awaited, is_coroutine, |this, _| {
            let state = this.b.load(awaited, at::GENERATOR_STATE);
            this.require_op(state, Op::Ieq, i64::from(abi::GENERATOR_CREATED), Reason::Shape);
            this.complete(&[awaited]);
        });
    }

    pub fn iterate(&mut self) {
        let iterator = self.operand(0);
        let plan = |this: &mut Self, class| match this.can_step(iterator, class)
            || (SINCE_3_15 && is_sequence(class))
        {
            true => Some(Action::Plain(())),
            false => this.plan_method(class, c"__next__", 1).map(Action::Call),
        };
        self.by_class(iterator, plan, |this, class, action| {
            if let Action::Call(plan) = action {
                return this.call_known(plan, &[iterator], Continuation::Then(Sequel::Next));
            } else if is_sequence(class) {
                return this.next_by_index(iterator, class.instance_tag());
            }
            let mut ends = Vec::new();
            let item = this.step(iterator, class, &mut ends);
            this.complete(&[item]);
            for end in ends {
                if this.reach_end(&end) {
                    this.go_to(this.jump_pc());
                }
            }
        });
    }

    fn next_by_index(&mut self, sequence: Value, ty: TypeTag) {
        let (slot, tagged, end) = (self.operand_slot(1), self.operand(1), self.b.label());
        let index = match self.parts_of(tagged) {
            Some((_, fields)) => self.b.unboxed(fields[0]),
            None => self.b.op_int(Op::Sar, tagged, 2),
        };
        let (item, next) =
            (self.item_or_end(sequence, ty, index, end), self.b.op_int(Op::Iadd, index, 1));
        self.indices.insert(tagged);
        let next = self.new_object(Layout::Index, &[next]);
        self.b.set(slot, next);
        self.complete(&[item]);
        self.b.bind(end);
        self.go_to(self.jump_pc());
    }
}
