//! The state of a translation, and access to the current instruction and its operands.

use super::consumers::Consumer;
use super::continuation::Sequel;
use super::frame_place::FramePlace;
use super::host_ops::HostOp;
use super::ref_counting::{RefCounting, References};
use super::shapes::{self, PythonShape};
use super::silent_raise::Unwinding;
use super::symbols::Symbols;
use crate::bytecode::{Bytecode, Instruction};
use crate::cpython::{Code, Dict, Layout, Object, PyFunction};
use crate::jit::{Analysis, Jit, Record, Site, local_slot};
use jitd_agent::Request;
use jitd_agent::build::{Flow, Label, Shape};
use jitd_agent::ir::{Pc, Slot, Symbol, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// The references that the current instruction may drop.
#[derive(Clone, Default)]
pub struct Dropped {
    /// In the order in which the interpreter would.
    pub order: References,
    /// There has been a reentrant call since, so those that the unit does not own may be gone.
    pub follows_call: bool,
}

impl From<References> for Dropped {
    fn from(order: References) -> Dropped {
        Dropped { order, follows_call: false }
    }
}

/// A function that is being translated: the unit's own, which is the *outermost*, or an inlined one.
pub struct Activation<'a> {
    pub record: &'a Record,
    pub analysis: &'a Analysis,
    pub place: Rc<FramePlace>,
    /// The function object, if it is inlined and a constant.
    pub function: Option<PyFunction>,
    /// Its globals and builtins, and whether those need no guard.
    pub namespaces: Option<([Dict; 2], bool)>,
    pub flow: Rc<Flow>,
    pub pc: Pc,
    pub i: Instruction,
    pub dropped: Dropped,
    /// For an inlined special method, what its caller does with the result.
    pub sequel: Option<Sequel>,
    /// For an inlined function, where each return goes on, and the references that it drops.
    pub returns: Vec<(Label, References)>,
    /// For a fused generator, what takes its items, and where each yield that suspends it goes on.
    pub consumer: Option<Consumer>,
    pub yields: Vec<Label>,
    pub unwindings: Vec<Unwinding>,
}

pub struct Translator<'a, 'vm> {
    pub b: &'a mut Request<'vm>,
    pub jit: &'a Jit,
    /// Outermost first.
    pub activations: Vec<Activation<'a>>,
    /// The index of the innermost activation that [`super::samplers`] has published.
    pub published: usize,
    /// The `PyThreadState`.
    pub thread: Value,
    /// Where the unit counts its suspended frames, if there are greenlets.
    pub frame_count: Option<Symbol>,
    /// The outermost function keeps its locals in the interpreter's frame.
    pub needs_real_frame: bool,
    /// The outermost function is the body of a module.
    pub has_globals_for_locals: bool,
    /// Those of its locals that never change, and so need no slot, by their index.
    pub readonly_locals: FxHashMap<u32, Value>,
    /// The most words of data stack, and the most frames, that the unit puts above its own frame.
    pub stack_words: u32,
    pub depth: u32,
    pub symbols: Rc<Symbols>,
    pub counting: Rc<RefCounting>,
    pub constants: FxHashMap<Value, Object>,
    /// The constants that only guest code can take from their holders, so that no release frees them.
    pub rooted: FxHashSet<Value>,
    /// The numbers and short strings that the unit keeps alive.
    pub kept: FxHashSet<Object>,
    /// Calls must allocate and poll as the interpreter's do. See `csrc/collector.c`.
    pub is_collector_eager: bool,
    /// A function's `vectorcall` and closure can change unseen. See `csrc/extensions.c`.
    pub may_patch_functions: bool,
    /// Values from the cells of known functions, each with the function that its cell holds now.
    pub likely_callees: FxHashMap<Value, Object>,
    /// Values that are tagged integers or NULL, and so need no release.
    pub indices: FxHashSet<Value>,
    /// The condition that each bool was made from.
    pub truths: FxHashMap<Value, Value>,
    pub shapes: FxHashMap<Layout, Rc<dyn Shape>>,
}

impl<'a> Translator<'a, '_> {
    pub fn current(&self) -> &Activation<'a> {
        &self.activations[self.activations.len() - 1]
    }

    pub fn current_mut(&mut self) -> &mut Activation<'a> {
        self.activations.last_mut().expect("there is always the outermost function")
    }

    pub fn is_outermost(&self) -> bool {
        self.activations.len() == 1
    }

    pub fn code(&self) -> Code {
        self.current().record.code
    }

    pub fn bytecode(&self) -> &'a Bytecode {
        &self.current().analysis.bytecode
    }

    pub fn place(&self) -> Rc<FramePlace> {
        self.current().place.clone()
    }

    pub fn i(&self) -> Instruction {
        self.current().i
    }

    pub fn site(&self) -> Site<'a> {
        self.current().analysis.site(self.current().pc)
    }

    pub fn pc_at(&self, offset: u32) -> Pc {
        self.bytecode().pc_at(offset).expect("a successor has been ranked")
    }

    pub fn next_pc(&self) -> Pc {
        self.pc_at(self.i().end)
    }

    pub fn name(&self) -> Object {
        self.current().record.name_of(&self.i()).expect("the instruction has a name")
    }

    pub fn stack(&self, depth: u32) -> Slot {
        local_slot(self.code().locals() + depth)
    }

    /// Operand 0 is the deepest on the stack.
    pub fn operand_slot(&self, index: u32) -> Slot {
        self.stack(self.i().depth - self.i().popped + index)
    }

    pub fn operand(&mut self, index: u32) -> Value {
        let slot = self.operand_slot(index);
        self.b.get(slot)
    }

    /// Sets the slots from `first` on.
    pub fn set_slots(&mut self, first: Slot, values: impl IntoIterator<Item = Value>) {
        for (index, value) in (0..).zip(values) {
            self.b.set(first + index, value);
        }
    }

    pub fn operands_from(&mut self, first: u32) -> Vec<Value> {
        (first..self.i().popped).map(|index| self.operand(index)).collect()
    }

    /// Pops the operands that do not stay. The instruction can no longer exit, since the interpreter
    /// would need them to run it again.
    pub fn pop_operands(&mut self) {
        let first = self.operand_slot(self.i().staying());
        self.b.forget_from(first);
    }

    /// Puts results in the place of those operands.
    pub fn replace_operands(&mut self, results: &[Value]) {
        self.pop_operands();
        self.set_slots(self.operand_slot(self.i().staying()), results.iter().copied());
    }

    /// Pushes the instruction's results, and ends this path with a jump to the next instruction.
    pub fn complete(&mut self, results: &[Value]) {
        self.replace_operands(results);
        self.go_to(self.next_pc());
    }

    pub fn host_op(&mut self, op: &HostOp, args: &[Value]) -> Value {
        op.emit(self.b, &self.symbols, args)
    }

    pub fn shape(&mut self, layout: Layout) -> Rc<dyn Shape> {
        let make = |layout: &Layout| PythonShape::declare(self.b, &self.symbols, layout.clone());
        self.shapes.entry(layout).or_insert_with_key(make).clone()
    }

    pub fn new_object(&mut self, layout: Layout, fields: &[Value]) -> Value {
        let shape = self.shape(layout);
        self.b.new_object(shape, fields)
    }

    /// Replaces one field of a virtual object.
    pub fn set_field(&mut self, object: Value, index: usize, value: Value) {
        if let Some((layout, mut fields)) = self.parts_of(object) {
            self.note_dropped(&fields[index..=index]);
            fields[index] = value;
            let shape = self.shape((*layout).clone());
            self.b.update_object(object, shape, &fields);
        }
    }

    /// The layout of a virtual object, or the one that a materialized object had.
    pub fn layout_of(&self, value: Value) -> Option<Rc<Layout>> {
        shapes::layout_of(self.b, value)
    }

    /// The layout and the fields of a virtual object.
    pub fn parts_of(&self, value: Value) -> Option<(Rc<Layout>, Vec<Value>)> {
        self.layout_of(value).zip(self.b.virtual_object(value).map(|object| object.fields.clone()))
    }
}
