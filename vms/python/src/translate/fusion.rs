//! Fusion: translates a generator's code in the place of the instruction that resumes it.
//!
//! That is inlining from the generator's position up to its next yield. Its locals and its stack move from the fields of
//! the virtual generator to slots, and back when it is suspended. A consumer that only sums, collects or searches
//! *drains* it: the yield does that work, and the generator goes on without being suspended.
//!
//! The running generator is in the slot where a function would be. A reentrant call or an exit materializes it, so
//! that guest code sees a real generator's frame. After an exit, `csrc/fusion.c` does the rest of the consumer's work.
//!
//! Invariant: a fused generator runs no exception handler, so its `exc_info` need not be linked until an exit.

use super::consumers::{Consumer, Fusion, Step, closes_plainly};
use super::continuation::{Continuation, Sequel};
use super::plans::Callee;
use super::prelude::*;
use super::routines::{NEW_LIST, TRIM_COLLECTION};
use crate::abi;
use crate::cpython::{GeneratorState, Phase};
use crate::jit::{FrameNote, HEADER, local_slot};

/// The room that `list` makes for an iterator of unknown length, which `sys.getsizeof` shows.
const GUESSED_ITEMS: i64 = 8;

impl<'a> Translator<'a, '_> {
    pub fn fuse(&mut self, Fusion { consumer, record, analysis }: Fusion<'a>) {
        let (slot, continuation) =
            (self.stack(consumer.depth), Continuation::Then(consumer.sequel));
        let generator = self.b.get(slot);
        let sum =
            (consumer.sequel == Sequel::Sum).then(|| self.b.int(0)).map(|zero| self.new_int(zero));
        // That may have left no room for the generator among the virtual objects.
        let Some((state, (_, fields))) =
            self.generator_state(generator).zip(self.parts_of(generator))
        else {
            return self.b.fall_back();
        };
        let start = match state.phase {
            Phase::Suspended => analysis
                .bytecode
                .pc_after_resume(state.offset)
                .expect("it would not have been suspended"),
            _ => 0,
        };
        let (header, values) = fields.split_at(GeneratorState::FIRST_VALUE);
        let running = self.shape(Layout::Generator(GeneratorState {
            phase: Phase::Running,
            offset: 0,
            values: 0,
            ..state
        }));
        self.b.update_object(generator, running, header);
        let base = self.prepare_continuation(continuation);
        self.set_slots(base, [generator].iter().chain(values).copied());
        let items = (consumer.sequel == Sequel::Collection).then(|| self.new_collection());
        self.set_slots(slot, sum.or(items));
        self.set_note(self.note_for(continuation));

        let known =
            self.constant_of(header[GeneratorState::FUNCTION]).and_then(Object::as_function);
        let callee = known.map_or(Callee::WithCode(record.code), Callee::Known);
        let place = self.place_for(record);
        self.publish_call(analysis);
        self.activate(
            record,
            place,
            base,
            start,
            self.namespaces_of(callee, analysis),
            Some(consumer),
        );
        self.walk();
        let (returns, yields) =
            self.activations.pop().map(|it| (it.returns, it.yields)).unwrap_or_default();
        self.b.pop_frame();
        self.set_note(FrameNote::empty());

        for label in yields {
            let Some(results) = self.b.bind(label) else { continue };
            self.current_mut().dropped = Default::default();
            self.b.forget_from(base);
            self.complete_consumer(consumer, results[0]);
            self.go_to(self.next_pc());
        }
        let collected = self.b.label();
        for (label, dropped) in returns {
            let Some(results) = self.b.bind(label) else { continue };
            self.current_mut().dropped = dropped.into();
            self.b.forget_from(base);
            self.note_dropped(&results);
            self.end_consumer(consumer, results[0]);
            self.b.goto(collected, &[]);
        }
        if self.b.bind(collected).is_some() {
            self.current_mut().dropped = Default::default();
            let operands = self.operands_as_dropped(0..self.i().popped);
            self.note_dropped(&operands);
            self.call();
        }
    }

    fn new_collection(&mut self) -> Value {
        let (room, zero) = (self.b.int(GUESSED_ITEMS), self.b.int(0));
        let address = self.b.call_routine(&NEW_LIST, &[room]);
        self.b.store(address, at::LIST_LENGTH, zero);
        self.owned_instance_at(address, Some(Class::list()))
    }

    /// Puts the consumer's result in the place of its operands.
    fn complete_consumer(&mut self, consumer: Consumer, result: Value) {
        self.pop_held_operands(Continuation::Then(consumer.sequel));
        self.push_result(Continuation::Then(consumer.sequel), result);
    }

    /// Goes on from the generator's return. The path goes on only where the callable is still to be called with a list.
    fn end_consumer(&mut self, consumer: Consumer, returned: Value) {
        let (slot, last) = (self.stack(consumer.depth), self.operand(self.i().popped - 1));
        let result = match consumer.sequel {
            Sequel::Next | Sequel::Reply => {
                // The instruction at the target only drops the generator.
                let none = self.constant(Object::none());
                self.b.set(slot, none);
                if consumer.sequel == Sequel::Reply {
                    self.replace_operands(&[returned]);
                }
                return self.go_to(self.jump_pc());
            }
            Sequel::Any | Sequel::All => {
                self.constant(Object::boolean(consumer.sequel == Sequel::All))
            }
            Sequel::Collection => {
                let callable = self.operand(0);
                if self.constant_of(callable) != Some(*Class::list()) {
                    return self.release_before(self.current().pc);
                }
                self.b.call_routine(&TRIM_COLLECTION, &[last]);
                last
            }
            _ => last,
        };
        self.complete_consumer(consumer, result);
        self.go_to(self.next_pc());
    }

    /// The function of the current activation, which is an inlined one.
    pub fn current_function(&mut self) -> Value {
        let header = self.b.get(HEADER);
        match self.parts_of(header) {
            _ if self.current().consumer.is_none() => header,
            Some((_, fields)) => fields[GeneratorState::FUNCTION],
            None => {
                let bits = self.place().read(self.b, abi::FRAME_FUNCTION);
                self.untagged(bits)
            }
        }
    }

    fn value_of_consumer(&self, depth: u32) -> Value {
        let index = self.activations.len() - 2;
        let slot = local_slot(self.activations[index].record.code.locals() + depth);
        self.b.values_in(index, slot)[0].1
    }

    pub fn yield_to(&mut self, consumer: Consumer) {
        let resumption = self
            .bytecode()
            .pc_after_resume(self.i().end)
            .filter(|_| consumer.sequel != Sequel::Reply);
        let Some(resumption) = resumption else { return self.b.exit(Reason::Override) };
        let item = self.operand(0);
        let go_on = |this: &mut Self| {
            this.pop_operands();
            this.go_to(resumption);
        };
        match consumer.step {
            Step::Pass => self.suspend(item),
            Step::Append(depth) => {
                self.append(self.value_of_consumer(depth), item);
                go_on(self);
            }
            Step::Add(depth) => {
                let sum = self.value_of_consumer(depth);
                if self.parts_of(sum).is_none() {
                    return self.b.exit(Reason::Size);
                }
                self.by_type(item, &[TypeTag::Int, TypeTag::Bool], |this, _| {
                    let terms = [sum, item].map(|it| this.int_of(it));
                    let total = this.b.op(Op::Iadd, &terms);
                    this.require_in_range(total);
                    this.set_field(sum, 0, total);
                    go_on(this);
                })
            }
            Step::Search(wanted) => self.by_type(item, &[TypeTag::Bool], |this, _| {
                let (found, truth) = (this.b.label(), this.truth_of(item));
                let is_other = if wanted { this.b.not(truth) } else { truth };
                this.b.require(is_other, Otherwise::Goto(found));
                go_on(this);
                if this.b.bind(found).is_some() {
                    let item = this.constant(Object::boolean(wanted));
                    this.suspend(item);
                }
            }),
        }
    }

    /// Moves the locals and the stack back into the generator, and ends the path with the item.
    fn suspend(&mut self, item: Value) {
        let (i, generator) = (self.i(), self.b.get(HEADER));
        let count = self.code().locals() + i.depth - 1;
        let values = Vec::from_iter((0..count).map(|index| self.b.get(local_slot(index))));
        match self.generator_state(generator).zip(self.parts_of(generator)) {
            Some((state, (_, header))) if closes_plainly(self.bytecode(), &i) => {
                let state = GeneratorState {
                    phase: Phase::Suspended,
                    offset: i.end,
                    values: count,
                    ..state
                };
                let shape = self.shape(Layout::Generator(state));
                self.b.update_object(generator, shape, &[header, values].concat());
            }
            _ => {
                let generator = self.b.materialize(generator);
                for (index, value) in (0..).zip(values) {
                    let given = self.b.give(value);
                    let reference = self.stack_reference(given);
                    self.b.store(generator, private(GeneratorState::offset_of(index)), reference);
                }
                let (place, top) = (
                    self.place(),
                    self.b.op_int(Op::Iadd, generator, GeneratorState::offset_of(count) as i64),
                );
                place.write(self.b, abi::FRAME_STACK_POINTER, top);
                place.write_position(self.b, i.end);
                self.stop_running(generator, abi::GENERATOR_SUSPENDED);
            }
        }
        let label = self.b.label();
        self.b.goto(label, &[item]);
        self.current_mut().yields.push(label);
    }

    fn stop_running(&mut self, generator: Value, state: i64) {
        let (state, null) = (self.b.int(state), self.b.int(0));
        self.b.store(generator, at::GENERATOR_STATE, state);
        self.place().write(self.b, abi::FRAME_PREVIOUS, null);
    }

    /// At the generator's return. It gives the function, which is dropped after the locals.
    pub fn end_generator(&mut self, consumer: Consumer) -> Value {
        let consumer_takes = self.activations[self.activations.len() - 2].i.arg;
        if consumer.sequel == Sequel::First && consumer_takes == 1 {
            // `next` has to raise.
            self.b.exit(Reason::Override);
        }
        let (generator, function) = (self.b.get(HEADER), self.current_function());
        if self.parts_of(generator).is_none() {
            let absent = self.absent();
            self.b.own(function);
            self.place().write(self.b, abi::FRAME_FUNCTION, absent);
            self.stop_running(generator, abi::GENERATOR_CLEARED);
        }
        function
    }
}
