//! Turns bytecode into units. All that it does about moving is to use
//! handles for constants, and to get a slot again after a call that can collect.

use crate::heap::{FUNCTION, INT, OBJECT, OBJECT_BYTES, OBJECT_WORDS, ORIGIN};
use crate::interpreter::{Machine, RETURNED};
use crate::program::Instruction::*;
use crate::program::{CALLEE, LARGEST_INT};
use jitd_agent::build::{FrameSpec, Label, Otherwise};
use jitd_agent::ir::*;
use jitd_agent::{GuestValue, Request, Routine, SiteProfile};
use std::cell::Cell;

jitd_agent::alias_classes! {
    CLASSES:
    FIELDS "fields" Mutable,
    GLOBALS "globals" Mutable,
    ALLOCATOR "allocator" Mutable,
    FIXED "fixed" Immutable,
}

/// It declares the least that it can, so that the builder has to work out the rest.
const COLLECT: Routine = Routine::new(
    "collect",
    Machine::collect_for_frame as *const (),
    &[Operand::Int; 2],
    Callee::pure(Type::Void).with(Effects::COLLECT).by(Convention::Cold),
);

const CALL: Routine = Routine::new(
    "call",
    Machine::call_from_frame as *const (),
    &[Operand::Int; 3],
    Callee::new(Type::Void),
);

fn word_of_object(word: usize) -> Access {
    Access::new(if word > ORIGIN { FIELDS } else { FIXED }, Width::U64, word * 8)
}

struct Translator<'a, 'vm> {
    machine: &'a Machine,
    b: &'a mut Request<'vm>,
    function: usize,
    pc: Pc,
    /// Where an inlined frame returns to.
    caller: Option<Label>,
}

pub fn translate(machine: &Machine, b: &mut Request, function: usize, pc: Pc) {
    Translator { machine, b, function, pc, caller: None }.frame(Slot(0));
}

impl<'a> Translator<'a, '_> {
    fn frame(&mut self, base: Slot) {
        let code = &self.machine.code[self.function];
        self.b.push_frame(FrameSpec::new(&code.function, &code.flow).based_at(base));
        while let Some(position) = self.b.next_instruction() {
            self.pc = position.pc;
            if self.site().runs() == 0 && self.b.may_speculate(Reason::Unreached) {
                self.b.exit(Reason::Unreached);
            }
            self.instruction();
            self.b.continue_at(self.pc + 1);
        }
        self.b.pop_frame();
    }

    fn site(&self) -> &'a SiteProfile {
        &self.machine.code[self.function].function.profile()[self.pc as usize]
    }

    fn instruction(&mut self) {
        let any = self.b.any_kind();
        let (to, value) = match self.machine.code[self.function].instructions[self.pc as usize] {
            Int(to, number) => (to, self.b.int(number as i64)),
            Literal(to, index) => (to, self.literal(index)),
            Move(to, from) => (to, self.b.get(Slot(from))),
            Add(to, left, right) => {
                let numbers = [self.field(0, left, FUNCTION), self.field(1, right, FUNCTION)];
                let sum = self.b.op(Op::Iadd, &numbers);
                (to, self.b.op_int(Op::Iand, sum, LARGEST_INT as i64))
            }
            New(to, function, origin) => (to, self.allocate(function, origin)),
            Get(to, from, word) => (to, self.field(0, from, word)),
            Set(to, word, from) => return self.set_field(to, word, from),
            GetGlobal(to, global) => {
                let (address, access) = self.place(&self.machine.globals[global], GLOBALS);
                (to, self.b.load_value(address, access, any))
            }
            SetGlobal(global, from) => {
                let (address, access) = self.place(&self.machine.globals[global], GLOBALS);
                let value = self.b.get(Slot(from));
                return self.b.store_value(address, access, value);
            }
            Call => return self.call(),
            Collect => return self.collect(),
            CollectIfDue => {
                let is_due = self.is_collection_due();
                self.b.resume_at(self.pc + 1);
                return self.b.pause_if(is_due, Reason::Collect);
            }
            SkipIfSame(left, right, target) => return self.skip_if_same([left, right], target),
            Repeat(counter, target) => return self.repeat(Slot(counter), target),
            Return(from) => return self.leave(Slot(from)),
        };
        self.b.set(Slot(to), value);
    }

    /// A word of the machine, which stays where it is.
    fn place<T>(&mut self, word: &Cell<T>, class: AliasClass) -> (Value, Access) {
        let symbol = self.b.symbol(word.as_ptr() as usize, || "word".into());
        (self.b.address_of(symbol), Access::new(class, Width::U64, 0).keyed(symbol))
    }

    /// Takes turns between the two ways to get at a constant.
    fn literal(&mut self, index: usize) -> Value {
        let literal = &self.machine.literals[index];
        if self.pc.is_multiple_of(2) {
            let (address, access) = self.place(literal, FIXED);
            return self.b.load_value(address, access, OBJECT.into());
        }
        let address = literal.get().address().expect("it is an object");
        self.b.constant(GuestValue { kind: OBJECT, payload: address as u64 })
    }

    /// Guards for the operand's kind, if it has only had one.
    fn operand(&mut self, index: usize, slot: u32) -> Value {
        let value = self.b.get(Slot(slot));
        match self.site().operands[index].only().filter(|_| self.b.may_speculate(Reason::Type)) {
            Some(kind) => self.b.require_kind(value, kind, Otherwise::Exit(Reason::Type)),
            None => value,
        }
    }

    fn field(&mut self, index: usize, slot: u32, word: usize) -> Value {
        let (value, is_int, done) = (self.operand(index, slot), self.b.label(), self.b.label());
        let object = self.b.require_kind(value, OBJECT, Otherwise::Goto(is_int));
        let kinds = if word == FUNCTION { INT.into() } else { self.b.any_kind() };
        let field = self.b.load_value(object, word_of_object(word), kinds);
        self.b.goto(done, &[field]);
        self.b.bind(is_int);
        let number = self.b.narrow(value, INT.into());
        self.b.join(done, number)
    }

    fn set_field(&mut self, to: u32, word: usize, from: u32) {
        let (target, done) = (self.operand(0, to), self.b.label());
        let object = self.b.require_kind(target, OBJECT, Otherwise::Goto(done));
        let value = self.b.get(Slot(from));
        self.b.store_value(object, word_of_object(word), value);
        self.b.rejoin(done);
    }

    fn is_collection_due(&mut self) -> Value {
        let limit_and_end = [&self.machine.heap.limit, &self.machine.heap.end].map(|word| {
            let (address, access) = self.place(word, ALLOCATOR);
            self.b.load(address, access)
        });
        self.b.op(Op::Ile, &limit_and_end)
    }

    fn collect(&mut self) {
        let args = [self.b.context(), self.b.slot_address(Slot(0))];
        self.b.call_routine(&COLLECT, &args);
    }

    fn allocate(&mut self, function: usize, origin: u32) -> Value {
        let (full, has_room, is_due) = (self.b.label(), self.b.label(), self.is_collection_due());
        self.b.require_not(is_due, Otherwise::Cold(full));
        self.b.goto(has_room, &[]);
        self.b.bind(full);
        self.collect();
        self.b.rejoin(has_room);

        let (end, access) = self.place(&self.machine.heap.end, ALLOCATOR);
        let object = self.b.load(end, access);
        let next = self.b.op_int(Op::Iadd, object, OBJECT_BYTES as i64);
        self.b.store(end, access, next);
        let mut words = [self.b.int(0); OBJECT_WORDS];
        (words[FUNCTION], words[ORIGIN]) = (self.b.int(function as i64), self.b.get(Slot(origin)));
        for (word, value) in words.into_iter().enumerate() {
            self.b.store_value(object, word_of_object(word), value);
        }
        self.b.boxed(OBJECT, object)
    }

    fn skip_if_same(&mut self, slots: [u32; 2], target: Pc) {
        let (values, differ) = ([0, 1].map(|it| self.operand(it, slots[it])), self.b.label());
        for kind in [INT, OBJECT] {
            let other = self.b.label();
            let left = self.b.require_kind(values[0], kind, Otherwise::Goto(other));
            let right = self.b.require_kind(values[1], kind, Otherwise::Goto(differ));
            let is_same = self.b.op(Op::Ieq, &[left, right]);
            self.b.require(is_same, Otherwise::Goto(differ));
            self.b.continue_at(target);
            self.b.bind(other);
        }
        self.b.rejoin(differ);
    }

    fn repeat(&mut self, counter: Slot, target: Pc) {
        let (count, done) = (self.b.get(counter), self.b.label());
        let count = self.b.require_kind(count, INT, Otherwise::Exit(Reason::Type));
        let left = self.b.op_int(Op::Iadd, count, -1);
        self.b.set(counter, left);
        let is_last = self.b.op_int(Op::Ieq, left, 0);
        self.b.require_not(is_last, Otherwise::Goto(done));
        self.b.continue_at(target);
        self.b.bind(done);
    }

    /// The handle of the one object that the site has called, and the function that it runs.
    fn usual_callee(&self) -> Option<(usize, usize)> {
        let handle = self.site().targets.only().filter(|_| self.b.may_speculate(Reason::Target))?;
        let object = crate::heap::Value::object(self.machine.vm.locate(handle)?);
        Some((handle, self.machine.function_of(object).filter(|&it| it > self.function)?))
    }

    fn call(&mut self) {
        let Some((handle, function)) = self.usual_callee() else {
            let (context, slots) = (self.b.context(), self.b.slot_address(Slot(0)));
            let caller = self.b.int(self.function as i64);
            self.b.call_routine(&CALL, &[context, slots, caller]);
            return self.b.forget_from(Slot(CALLEE));
        };
        let (b, otherwise) = (&mut *self.b, Otherwise::Exit(Reason::Target));
        let (callee, usual) = (b.get(Slot(CALLEE)), b.moving_object(OBJECT, handle, String::new));
        let callee = b.require_kind(callee, OBJECT, otherwise);
        let is_usual = b.op(Op::Ieq, &[callee, usual]);
        b.require(is_usual, otherwise);

        let (machine, returned) = (self.machine, b.label());
        Translator { machine, b, function, pc: 0, caller: Some(returned) }.frame(Slot(CALLEE));
        if let Some(results) = b.bind(returned) {
            b.set(Slot(CALLEE), results[0]);
        }
    }

    fn leave(&mut self, from: Slot) {
        let result = self.b.get(from);
        if let Some(caller) = self.caller {
            self.b.forget_from(Slot(0));
            return self.b.goto(caller, &[result]);
        }
        let (base, returned) = (self.b.frame_base(), self.b.int(RETURNED as i64));
        self.b.store_value(base, Access::new(AliasClass::FRAME, Width::U64, 0), result);
        self.b.ret(returned);
    }
}
