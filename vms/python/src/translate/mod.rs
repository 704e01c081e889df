//! Turns Python bytecode and its profile into a unit.
//!
//! An instruction has fast paths for what the profile saw. Where their conditions fail, control
//! either exits or, if the profile or an earlier exit showed the need, goes to the instruction's
//! general case. That is a *loud* call into the runtime: one that may run guest code, and so needs
//! the frames written out. Whatever emits a case also ends its path.

mod advice;
mod calls;
mod checks;
mod constants;
mod direct;
mod entry;
mod exceptions;
pub mod flow;
mod frames;
mod general;
mod greenlets;
mod host_ops;
mod inline;
mod instructions;
mod numbers;
mod references;
mod routines;
mod samplers;
pub mod schema;
mod shapes;

pub use inline::is_inlinable;
pub use instructions::arith::has_fast_path;
pub use instructions::loops::has_inline_iteration;

use crate::bytecode::{Instruction, Opcode::*, Operator};
use crate::cpython::layout::Layout;
use crate::cpython::{Code, Dict, Frame, Object, runtime};
use crate::jit::Jit;
use crate::jit::frame_state::local_slot;
use crate::jit::record::{Analysis, Record};
use crate::jit::site::Site;
use frames::FramePlace;
use jitd_agent::Request;
use jitd_agent::build::{Flow, Label, Shape};
use jitd_agent::ir::{Pc, Reason, Slot, Symbol, Value};
use references::{RefCounting, References};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// Loops up to this many instructions have their first iteration peeled, which is also what lets
/// their numbers go without boxes.
const LONGEST_PEELED_LOOP: Pc = 200;

/// A function being translated: the unit's own, or an inlined one.
struct Activation<'a> {
    record: &'a Record,
    analysis: &'a Analysis,
    place: Rc<FramePlace>,
    /// None for the unit's own.
    function: Option<Value>,
    /// Its globals and builtins, and whether the code can take those for granted.
    namespaces: Option<([Dict; 2], bool)>,
    /// What one run in its profile counts for in the unit.
    frequency_per_run: f32,
    flow: Rc<Flow>,
    pc: Pc,
    i: Instruction,
    /// What the current instruction may let go of, in the order in which the interpreter would.
    dropped: References,
    returns: Vec<(Label, References)>,
}

struct Translator<'a, 'vm> {
    b: &'a mut Request<'vm>,
    jit: &'a Jit,
    activations: Vec<Activation<'a>>,
    /// The index of the innermost one that [`samplers`] can see.
    published: usize,
    thread: Value,
    /// Where the unit counts its suspended frames, if there are greenlets.
    frame_count: Option<Symbol>,
    /// The outermost frame keeps its locals in memory.
    needs_real_frame: bool,
    /// It is that of a module.
    has_globals_for_locals: bool,
    /// Those of its locals that never change, and so need no slot.
    readonly_locals: FxHashMap<u32, Value>,
    /// The most words of data stack, and the most frames, that the unit puts above it.
    stack_words: u32,
    depth: u32,
    counter: Rc<RefCounting>,
    constants: FxHashMap<Value, Object>,
    /// The constants that only a loud call can take from their holders.
    rooted: FxHashSet<Value>,
    /// The numbers and short strings that the unit keeps alive.
    kept: FxHashSet<Object>,
    /// Calls must allocate and poll as the interpreter's do. See `csrc/collector.c`.
    is_collector_eager: bool,
    /// A function's `vectorcall` and closure can change unseen. See `csrc/extensions.c`.
    may_patch_functions: bool,
    /// The code that each was made with.
    new_functions: FxHashMap<Value, Code>,
    /// Tagged integers or NULL, which need no release.
    indices: FxHashSet<Value>,
    /// The condition behind each bool.
    truths: FxHashMap<Value, Value>,
    shapes: FxHashMap<Layout, Rc<dyn Shape>>,
}

/// Builds the unit that enters the frame's code at `pc`. Its argument is the frame.
pub fn unit(jit: &Jit, b: &mut Request, frame: Frame, pc: Pc) {
    let record = jit.record_of(frame.code()).expect("only warm code is compiled");
    b.peel_loops_up_to(LONGEST_PEELED_LOOP);
    // Even a unit that makes no loud call has to ask, or else it would never be freed.
    let frame_count = b.frame_count();
    let (thread, stack_words, depth) = (b.context(), b.unsettled(), b.unsettled());
    let (activations, readonly_locals, counter, constants, rooted, truths, shapes) =
        Default::default();
    let mut translator = Translator {
        b,
        jit,
        activations,
        published: 0,
        thread,
        frame_count,
        needs_real_frame: record.needs_real_frame.get(),
        has_globals_for_locals: frame.has_globals_for_locals(),
        readonly_locals,
        stack_words: 0,
        depth: 0,
        counter,
        constants,
        rooted,
        kept: FxHashSet::default(),
        is_collector_eager: runtime::jitd_is_collector_eager(),
        may_patch_functions: runtime::jitd_may_patch_functions(),
        indices: FxHashSet::default(),
        new_functions: FxHashMap::default(),
        truths,
        shapes,
    };
    translator.enter(record, frame, pc, [stack_words, depth]);
    translator.walk();
    record.stack_words.update(|words| words.max(translator.stack_words));
    translator.b.settle(stack_words, i64::from(translator.stack_words) * crate::abi::WORD as i64);
    translator.b.settle(depth, translator.depth.into());
}

impl<'a> Translator<'a, '_> {
    fn current(&self) -> &Activation<'a> {
        &self.activations[self.activations.len() - 1]
    }

    fn current_mut(&mut self) -> &mut Activation<'a> {
        self.activations.last_mut().expect("there is always the outermost function")
    }

    fn is_outermost(&self) -> bool {
        self.activations.len() == 1
    }

    fn i(&self) -> Instruction {
        self.current().i
    }

    fn site(&self) -> Site<'a> {
        self.current().analysis.site(self.current().pc)
    }

    fn pc_at(&self, offset: u32) -> Pc {
        self.current().analysis.bytecode.pc_at(offset).expect("a successor has been ranked")
    }

    fn next_pc(&self) -> Pc {
        self.pc_at(self.i().end)
    }

    fn name(&self) -> Object {
        self.current().record.name_of(&self.i()).expect("the instruction has a name")
    }

    fn stack(&self, depth: u32) -> Slot {
        local_slot(self.current().record.code.locals() + depth)
    }

    /// Counted from the lowest.
    fn operand_slot(&self, index: u32) -> Slot {
        self.stack(self.i().depth - self.i().popped + index)
    }

    fn operand(&mut self, index: u32) -> Value {
        let slot = self.operand_slot(index);
        self.b.get(slot)
    }

    fn operands_from(&mut self, first: u32) -> Vec<Value> {
        (first..self.i().popped).map(|index| self.operand(index)).collect()
    }

    /// Takes the operands that do not stay. The instruction can no longer exit.
    fn pop_operands(&mut self) {
        let first = self.operand_slot(self.i().staying());
        self.b.forget_from(first);
    }

    /// Puts results in the place of those operands.
    fn replace_operands(&mut self, results: &[Value]) {
        self.pop_operands();
        for (index, &result) in (self.i().staying()..).zip(results) {
            let slot = self.operand_slot(index);
            self.b.set(slot, result);
        }
    }

    /// Ends the instruction on this path.
    fn complete(&mut self, results: &[Value]) {
        self.replace_operands(results);
        self.go_to(self.next_pc());
    }

    /// Translates every instruction of the current function that control reaches.
    fn walk(&mut self) {
        while let Some(position) = self.b.next_instruction() {
            let activation = self.current_mut();
            (activation.pc, activation.i) =
                (position.pc, activation.analysis.bytecode.at(position.pc));
            if position.starts_loop {
                self.forget_changeable_classes();
                self.poll();
            }
            if !self.is_worth_code(position.pc) {
                self.b.exit(Reason::Unreached);
                continue;
            }
            let operands = self.operands_from(self.i().staying());
            self.current_mut().dropped = self.in_order_of_release(operands.into_iter().rev());
            self.fast_paths();
            if self.b.bind_general_case() {
                self.try_in_place();
                self.general_case();
            }
        }
    }

    fn fast_paths(&mut self) {
        let i = self.i();
        match i.op {
            NOP | NOT_TAKEN | RESUME | POP_TOP | POP_ITER | END_FOR => self.complete(&[]),
            PUSH_NULL => {
                let absent = self.absent();
                self.complete(&[absent]);
            }
            COPY | END_SEND => {
                let value = self.operand(if i.op == COPY { 0 } else { i.popped - 1 });
                self.complete(&[value]);
            }
            SWAP => {
                let mut values = self.operands_from(0);
                values.swap(0, i.popped as usize - 1);
                self.complete(&values);
            }
            LOAD_CONST | LOAD_SMALL_INT | LOAD_COMMON_CONSTANT => self.load_constant(),

            LOAD_FAST
            | LOAD_FAST_BORROW
            | LOAD_FAST_LOAD_FAST
            | LOAD_FAST_BORROW_LOAD_FAST_BORROW
            | LOAD_FAST_CHECK
            | LOAD_FAST_AND_CLEAR
            | STORE_FAST
            | STORE_FAST_LOAD_FAST
            | STORE_FAST_STORE_FAST
            | DELETE_FAST => self.move_locals(),
            MAKE_CELL => self.make_cell(),
            LOAD_DEREF => self.load_cell(),
            STORE_DEREF => self.store_cell(),
            LOAD_GLOBAL | LOAD_NAME => self.load_global(),
            STORE_GLOBAL | STORE_NAME => self.store_global(),
            LOAD_ATTR => self.load_attribute(),
            LOAD_SUPER_ATTR => self.load_super_attribute(),
            STORE_ATTR => self.store_attribute(),

            BINARY_OP => match Operator::of(i.arg) {
                Operator::Subscript => self.load_item(),
                operator => self.arithmetic(operator),
            },
            UNARY_NEGATIVE | UNARY_INVERT => self.unary(),
            STORE_SUBSCR => self.store_item(),
            CONTAINS_OP => self.contains(),
            COMPARE_OP => self.compare(),
            IS_OP => self.compare_identities(),
            TO_BOOL => self.convert_to_bool(),
            UNARY_NOT => self.logical_not(),
            BUILD_TUPLE => self.build_tuple(),
            BUILD_LIST => self.build_list(),
            LIST_APPEND => self.list_append(),
            UNPACK_SEQUENCE => self.unpack(),

            JUMP_FORWARD | JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT => self.go_to(self.jump_pc()),
            POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE | POP_JUMP_IF_NONE | POP_JUMP_IF_NOT_NONE => {
                self.branch()
            }
            GET_ITER => self.get_iterator(),
            GET_AWAITABLE => self.get_awaitable(),
            FOR_ITER => self.iterate(),
            MAKE_FUNCTION => self.make_function(),
            SET_FUNCTION_ATTRIBUTE => self.set_function_attribute(),
            CALL | CALL_KW if !self.is_collector_eager => self.call(),
            RETURN_VALUE => self.return_value(),
            YIELD_VALUE => self.yield_value(),
            _ => self.b.fall_back(),
        }
    }
}
