//! New functions, whose code is known wherever the unit calls them, and new generators.

use crate::abi;
use crate::jit::HEADER;
use crate::translate::prelude::*;
use crate::translate::routines::{NEW_FUNCTION, NEW_GENERATOR};

impl Translator<'_, '_> {
    pub fn make_function(&mut self) {
        let (value, frame) = (self.operand(0), self.b.argument());
        let Some(code) = self.constant_of(value).and_then(Object::as_code) else {
            return self.b.fall_back();
        };
        let globals = if self.is_outermost() {
            self.b.load(frame, private(abi::FRAME_GLOBALS))
        } else {
            let parent = self.b.get(HEADER);
            self.b.load(parent, at::FUNCTION_GLOBALS)
        };
        let address = self.b.call_routine(&NEW_FUNCTION, &[value, globals]);
        self.require_unequal(address, 0, Reason::Override);
        let function = self.owned_instance_at(address, Some(Class::function()));
        self.new_functions.insert(function, code);
        self.complete(&[function]);
    }

    /// Completes a call of a generator's function, which runs none of its code.
    pub fn new_generator(&mut self, function: Value, parameters: Vec<Value>) {
        let address = self.b.call_routine(&NEW_GENERATOR, &[self.thread, function]);
        self.require_unequal(address, 0, Reason::Override);
        let generator = self.owned_object_at(address);
        for (index, value) in (0..).zip(parameters) {
            let given = self.b.give(value);
            let reference = self.stack_reference(given);
            self.b.store(generator, private(abi::GENERATOR_FRAME + Frame::place(index)), reference);
        }
        self.complete(&[generator]);
    }

    pub fn set_function_attribute(&mut self) {
        let (cells, function) = (self.operand(0), self.operand(1));
        if self.i().arg != abi::SETS_CLOSURE || !self.new_functions.contains_key(&function) {
            return self.b.fall_back();
        }
        let given = self.b.give(cells);
        let address = self.b.unboxed(given);
        let field = self.closure_field();
        self.b.initialize(function, field, address);
        self.complete(&[function]);
    }
}
