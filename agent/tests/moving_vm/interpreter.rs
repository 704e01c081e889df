//! The interpreter, its roots, and the ways into and out of compiled code.

use crate::heap::{self, FUNCTION, Heap, Value};
use crate::program::Instruction::{self, *};
use crate::program::{CALLEE, FRAME_SIZE, FUNCTIONS, GLOBALS, LARGEST_INT, analyze};
use crate::translate::{self, translate};
use jitd_agent::build::Flow;
use jitd_agent::ir::{Encoding, Pc, Reason, Schema};
use jitd_agent::{Agent, Exit, Function, FunctionInfo, Host, Outcome, Tick, Vm};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// What a unit returns.
pub const RETURNED: u64 = 0;
const EXITED: u64 = 1;

pub struct Code {
    pub instructions: Vec<Instruction>,
    pub function: Function,
    pub flow: Rc<Flow>,
}

#[derive(Clone, Copy)]
struct Frame {
    function: usize,
    /// Where slot 0 is in the stack. The result goes there too.
    base: usize,
    pc: Pc,
}

/// What shows that a run has put the JIT to the test.
#[derive(Default)]
pub struct Evidence {
    pub moves_under_compiled_frames: Cell<u32>,
    pub moves_under_inlined_frames: Cell<u32>,
    pub moves_in_pauses: Cell<u32>,
    pub exits_from_inlined_frames: Cell<u32>,
}

fn count(counter: &Cell<u32>, happened: bool) {
    counter.update(|count| count + u32::from(happened));
}

pub struct Machine {
    pub vm: Vm,
    pub heap: Heap,
    pub code: Vec<Code>,
    pub literals: [Cell<Value>; FUNCTIONS],
    pub globals: [Cell<Value>; GLOBALS],
    pub evidence: Evidence,
    stack: [Cell<Value>; FUNCTIONS * FRAME_SIZE as usize],
    /// The base of each frame that is running compiled code.
    compiled_bases: RefCell<Vec<usize>>,
    exited: Cell<Vec<Frame>>,
}

impl Machine {
    /// It is boxed because compiled code has the addresses of its fields.
    pub fn new(agent: &Agent, program: &[Vec<Instruction>], heap: Heap) -> Box<Machine> {
        let load = |(token, instructions): (usize, &Vec<Instruction>)| {
            let lines = 0..instructions.len() as u32;
            let function = Function::new(FunctionInfo::new(token, format!("f{token}"), lines));
            Code {
                instructions: instructions.clone(),
                function,
                flow: analyze(instructions).into(),
            }
        };
        Box::new(Machine {
            vm: Vm::new(
                agent,
                Schema::new(Encoding::LowBits(1), heap::KINDS, translate::CLASSES)
                    .moving(heap::OBJECT),
                Exits,
            ),
            code: program.iter().enumerate().map(load).collect(),
            literals: std::array::from_fn(|function| heap.allocate(function, Value::ZERO).into()),
            globals: [Value::ZERO; _].map(Cell::new),
            stack: [Value::ZERO; _].map(Cell::new),
            heap,
            evidence: Evidence::default(),
            compiled_bases: RefCell::default(),
            exited: Cell::default(),
        })
    }

    /// Calls the first function, and returns an image of its result and all that is still alive.
    pub fn main(&self, argument: usize) -> Vec<Value> {
        self.stack[0].set(self.literals[0].get());
        self.stack[1].set(Value::int(argument));
        self.run(Frame { function: 0, base: 0, pc: 0 }, true);
        self.collect(1);
        self.heap.image(self.roots(1))
    }

    fn roots(&self, slots: usize) -> impl Iterator<Item = &Cell<Value>> {
        self.stack[..slots].iter().chain(&self.literals).chain(&self.globals)
    }

    /// The slots above those in use are cleared, because a later frame may leave them as they are.
    fn collect(&self, slots_in_use: usize) {
        self.stack[slots_in_use..].iter().for_each(|slot| slot.set(Value::ZERO));
        self.heap.collect(self.roots(slots_in_use), || {
            self.vm.objects_moved(|old| self.heap.forwarding_address(old));
        });
        count(&self.evidence.moves_under_compiled_frames, !self.compiled_bases.borrow().is_empty());
    }

    pub fn function_of(&self, value: Value) -> Option<usize> {
        self.heap.object(value.address()?)[FUNCTION].get().as_int()
    }

    /// Runs a frame to its end. `ticks` says whether it starts with a call or a back edge.
    fn run(&self, mut frame: Frame, mut ticks: bool) {
        while !(ticks && self.returns_from_compiled_code(&mut frame)) {
            let Some(next) = self.step(frame) else { return };
            (ticks, frame.pc) = (next <= frame.pc, next);
        }
    }

    fn call(&self, caller: usize, base: usize) {
        if let Some(function) = self.function_of(self.stack[base].get()).filter(|&it| it > caller) {
            self.run(Frame { function, base, pc: 0 }, true);
        }
    }

    /// Runs and profiles one instruction, and returns the next unless the function has returned.
    fn step(&self, Frame { function, base, pc }: Frame) -> Option<Pc> {
        let site = &self.code[function].function.profile()[pc as usize];
        let slot = |slot: u32| &self.stack[base + slot as usize];
        let operand = |index: usize, from| {
            site.operands[index].record(slot(from).get().kind());
            slot(from).get()
        };
        let number = |value: Value| value.as_int().or_else(|| self.function_of(value));
        let field = |value: Value, word: usize| Some(&self.heap.object(value.address()?)[word]);
        let collect_if = |due: bool| due.then(|| self.collect(base + FRAME_SIZE as usize));
        site.record_run();
        match self.code[function].instructions[pc as usize] {
            Int(to, number) => slot(to).set(Value::int(number)),
            Literal(to, index) => slot(to).set(self.literals[index].get()),
            Move(to, from) => slot(to).set(slot(from).get()),
            Add(to, left, right) => {
                let sum = number(operand(0, left))? + number(operand(1, right))?;
                slot(to).set(Value::int(sum & LARGEST_INT));
            }
            New(to, function, origin) => {
                collect_if(self.heap.is_due());
                slot(to).set(self.heap.allocate(function, slot(origin).get()));
            }
            Get(to, from, word) => {
                slot(to).set(field(operand(0, from), word).unwrap_or(slot(from)).get());
            }
            Set(to, word, from) => {
                if let Some(field) = field(operand(0, to), word) {
                    field.set(slot(from).get());
                }
            }
            GetGlobal(to, global) => slot(to).set(self.globals[global].get()),
            SetGlobal(global, from) => self.globals[global].set(slot(from).get()),
            Call => {
                if let Some(callee) = slot(CALLEE).get().address() {
                    site.targets.record(self.vm.handle(callee));
                }
                self.call(function, base + CALLEE as usize);
            }
            Collect => _ = collect_if(true),
            CollectIfDue => _ = collect_if(self.heap.is_due()),
            SkipIfSame(left, right, target) if operand(0, left) == operand(1, right) => {
                return Some(target);
            }
            SkipIfSame(..) => {}
            Repeat(counter, target) => {
                slot(counter).set(Value::int(number(slot(counter).get())? - 1));
                return Some(if slot(counter).get() == Value::ZERO { pc + 1 } else { target });
            }
            Return(from) => {
                slot(0).set(slot(from).get());
                return None;
            }
        }
        Some(pc + 1)
    }

    /// Runs compiled code if there is some. If that exits, moves the frame to where it did.
    fn returns_from_compiled_code(&self, frame: &mut Frame) -> bool {
        let (Frame { function, base, pc }, record) = (*frame, &self.code[frame.function].function);
        let entry = loop {
            match self.vm.tick(record, pc) {
                Tick::Compile => self.vm.compile(record, pc, |b| translate(self, b, function, pc)),
                Tick::Enter(entry) => break entry,
                _ => return false,
            }
        };
        let (slots, context) = (self.stack[base..].as_ptr(), &raw const *self);
        self.compiled_bases.borrow_mut().push(base);
        // SAFETY: the entry is this VM's, and its unit takes the frame's slots and the machine.
        let outcome = unsafe { jitd_agent::enter(slots as usize, context as usize, entry) };
        self.compiled_bases.borrow_mut().pop();
        if outcome == RETURNED {
            return true;
        }
        let frames = self.exited.take();
        count(&self.evidence.exits_from_inlined_frames, frames.len() > 1);
        frames[1..].iter().rev().for_each(|&callee| self.run(callee, false));
        *frame = frames[0];
        false
    }

    fn index_of(&self, slot: usize) -> usize {
        (slot - self.stack.as_ptr() as usize) / size_of::<Value>()
    }

    pub extern "C" fn collect_for_frame(&self, slots: usize) {
        let base = self.index_of(slots);
        let is_inlined = self.compiled_bases.borrow().last() != Some(&base);
        count(&self.evidence.moves_under_inlined_frames, is_inlined);
        self.collect(base + FRAME_SIZE as usize);
    }

    pub extern "C" fn call_from_frame(&self, slots: usize, caller: usize) {
        self.call(caller, self.index_of(slots) + CALLEE as usize);
    }
}

struct Exits;

impl Host for Exits {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        // SAFETY: compiled code is entered with its machine as the context.
        let machine = unsafe { &*(exit.context() as *const Machine) };
        let outermost = *machine.compiled_bases.borrow().last().expect("code is running");
        let mut frames = Vec::<Frame>::new();
        for frame in exit.frames() {
            let base = outermost + frame.base.index();
            frame.slots().for_each(|(slot, it)| machine.stack[base + slot.index()].set(it.into()));
            if let Some(caller) = frames.last_mut() {
                caller.pc += 1;
            }
            frames.push(Frame { function: frame.function.token(), base, pc: frame.pc });
        }
        if exit.reason() == Reason::Collect {
            machine.collect(frames[frames.len() - 1].base + FRAME_SIZE as usize);
            count(&machine.evidence.moves_in_pauses, true);
        }
        machine.exited.set(frames);
        exit.resume().unwrap_or(Outcome::Leave(EXITED))
    }
}
