//! Where the interpreter's frame for an activation lies, and how compiled code writes to it.
//!
//! The outermost frame is the unit's argument. Those of inlined functions follow one another in the
//! free part of the thread's data stack, the *area*, at offsets that are fixed when the unit is built.
//!
//! A fused generator has its frame in the generator object, which the first use of that frame thus materializes. Only
//! the operands that it passes to routines are in the area.

use super::schema::{at, private};
use crate::abi::{self, BORROWED, WORD};
use crate::cpython::{Code, Frame};
use crate::jit::HEADER;
use jitd_agent::build::{Builder, Storage};
use jitd_agent::ir::{Op, Slot, Value};
use std::rc::Rc;

pub struct FramePlace {
    outermost: Value,
    area: Value,
    caller: Option<Rc<FramePlace>>,
    /// How many callers it has in the unit.
    depth: usize,
    /// The words of the area that are in use up to the end of this frame.
    pub end: u32,
    code: Code,
    pub code_address: Value,
}

impl FramePlace {
    pub fn outermost(frame: Value, area: Value, code: Code, code_address: Value) -> Rc<FramePlace> {
        Rc::new(FramePlace {
            outermost: frame,
            area,
            caller: None,
            depth: 0,
            end: 0,
            code,
            code_address,
        })
    }

    /// The place for the frame of a function that this one calls.
    pub fn for_callee(self: Rc<Self>, code: Code, code_address: Value) -> Rc<FramePlace> {
        let end = self.end + code.frame_size();
        Rc::new(FramePlace {
            end,
            code,
            code_address,
            caller: Some(self.clone()),
            depth: self.depth + 1,
            ..*self
        })
    }

    /// The address so many words into the area.
    pub fn word(&self, b: &mut Builder, words: u32) -> Value {
        b.op_int(Op::Iadd, self.area, i64::from(words) * WORD as i64)
    }

    fn is_fused(&self) -> bool {
        self.caller.is_some() && self.code.is_generator()
    }

    /// Where a field is, as a base and an offset from it, so that a store needs no register for the sum.
    fn location(&self, b: &mut Builder, field: usize) -> (Value, usize) {
        let Some(caller) = &self.caller else { return (self.outermost, field) };
        if self.is_fused()
            && field < Frame::place(self.code.locals())
            && let Some(&(_, generator)) = b.values_in(self.depth, HEADER).first()
        {
            return (b.materialize(generator), abi::GENERATOR_FRAME + field);
        }
        (self.area, WORD * caller.end as usize + field)
    }

    pub fn address_of(&self, b: &mut Builder, field: usize) -> Value {
        let (base, offset) = self.location(b, field);
        b.op_int(Op::Iadd, base, offset as i64)
    }

    pub fn address(&self, b: &mut Builder) -> Value {
        self.address_of(b, 0)
    }

    pub fn address_of_unit(&self, b: &mut Builder, offset: u32) -> Value {
        b.op_int(
            Op::Iadd,
            self.code_address,
            (self.code.address_of_unit(offset) - self.code.address()) as i64,
        )
    }

    pub fn read(&self, b: &mut Builder, field: usize) -> Value {
        let (base, offset) = self.location(b, field);
        b.load(base, private(offset))
    }

    pub fn write(&self, b: &mut Builder, field: usize, word: Value) {
        let (base, offset) = self.location(b, field);
        b.store(base, private(offset), word);
    }

    pub fn write_borrowed(&self, b: &mut Builder, field: usize, value: Value) {
        let reference = b.op_int(Op::Ior, value, BORROWED as i64);
        self.write(b, field, reference);
    }

    pub fn write_position(&self, b: &mut Builder, offset: u32) {
        let position = self.address_of_unit(b, offset);
        self.write(b, abi::FRAME_INSTRUCTION, position);
    }

    /// Gives a fused generator's frame its caller. Any other has that in its header.
    pub fn link_if_fused(&self, b: &mut Builder) {
        if let Some(caller) = self.caller.as_ref().filter(|_| self.is_fused()) {
            let previous = caller.address(b);
            self.write(b, abi::FRAME_PREVIOUS, previous);
        }
    }

    /// The part of the header that a sampler reads. It needs no function object, so a closure can stay virtual.
    pub fn write_links(&self, b: &mut Builder) {
        let Some(caller) = &self.caller else { return };
        self.write_borrowed(b, abi::FRAME_CODE, self.code_address);
        let fields = [
            (abi::FRAME_PREVIOUS, caller.address(b)),
            (abi::FRAME_STACK_POINTER, self.address_of(b, Frame::place(self.code.locals()))),
            (abi::FRAME_RETURN_OFFSET, b.int(0)),
        ];
        fields.into_iter().for_each(|(field, word)| self.write(b, field, word));
    }

    pub fn write_header(&self, b: &mut Builder, function: Value) {
        if self.caller.is_none() {
            return;
        }
        self.write_links(b);
        self.write_borrowed(b, abi::FRAME_FUNCTION, function);
        let fields = [
            (abi::FRAME_GLOBALS, b.load(function, at::FUNCTION_GLOBALS)),
            (abi::FRAME_BUILTINS, b.load(function, at::FUNCTION_BUILTINS)),
            (abi::FRAME_NAMESPACE, b.int(0)),
            (abi::FRAME_OBJECT, b.int(0)),
        ];
        fields.into_iter().for_each(|(field, word)| self.write(b, field, word));
    }
}

impl Storage for FramePlace {
    fn is_visible(&self, slot: Slot) -> bool {
        // A fused generator is in that slot, where an exit has to find it.
        slot.0 <= self.code.locals() && !(slot == HEADER && self.is_fused())
    }

    fn store(&self, b: &mut Builder, slot: Slot, value: Value) {
        match slot {
            HEADER => self.write_header(b, value),
            _ => self.write_borrowed(b, Frame::place(slot.0 - 1), value),
        }
    }
}
