//! `for` over the builtin iterators, whose steps are in `iterators.rs`.
//!
//! 3.14 keeps an iterator on the stack. 3.15 keeps two values: a list or a tuple and a tagged index,
//! or else an iterator and NULL.

use super::iterators::simple_layout;
use crate::abi::{self, SINCE_3_15};
use crate::bytecode::Opcode::*;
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

impl Translator<'_, '_> {
    /// Whether the current instruction's result goes straight into a loop.
    pub fn is_iterated(&self) -> bool {
        let next = self.bytecode().at(self.next_pc());
        next.op == GET_ITER && next.arg == 0
    }

    /// Likewise, and whether that loop unpacks each item into so many at once.
    pub fn is_unpacked_by_loop(&self, width: usize) -> bool {
        let bytecode = self.bytecode();
        let following =
            |i: &crate::bytecode::Instruction| Some(bytecode.at(bytecode.pc_at(i.end)?));
        // A comprehension first sets its variables aside, and makes its container.
        let mut rest = std::iter::successors(following(&self.i()), following).skip_while(|i| {
            matches!(i.op, GET_ITER | LOAD_FAST_AND_CLEAR | MAKE_CELL | SWAP)
                || (matches!(i.op, BUILD_LIST | BUILD_MAP | BUILD_SET) && i.arg == 0)
        });
        rest.next().is_some_and(|i| i.op == FOR_ITER)
            && rest.next().is_some_and(|i| i.op == UNPACK_SEQUENCE && i.arg as usize == width)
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
            if SINCE_3_15 && is_sequence(class) {
                let (sequence, start) = (this.b.materialize(iterable), this.b.int(0));
                let index = this.new_object(Layout::Index, &[start]);
                return this.complete(&[sequence, index]);
            }
            let is_virtual = !this.site().saw(Seen::UNUSUAL)
                && class != Class::set()
                && (class != Class::dict_items() || this.is_unpacked_by_loop(2));
            let iterator = if class.is_builtin_collection() && !is_virtual {
                let address = this.b.call_routine(&ITERATE, &[iterable]);
                this.require_allocated(address, None)
            } else {
                this.new_iterator(iterable, class)
            };
            let results = [iterator, this.absent()];
            this.complete(&results[..this.i().pushed as usize]);
        });
    }

    /// A coroutine is its own awaitable. If it has not started, nothing else can be awaiting it.
    pub fn get_awaitable(&mut self) {
        let awaited = self.operand(0);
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
