//! The ways between the interpreter and compiled code.

use crate::bytecode::{Instruction, Source, analyze};
use crate::interpreter::{Fault, Frame, Machine};
use crate::translate::translate;
use crate::value::{self, Value};
use jitd_agent::build::Flow;
use jitd_agent::ir::{AliasClass, Callee, Mutability, Operand, Pc, Schema, Slot, Type};
use jitd_agent::{
    Agent, Assumption, Entry, Exit, Function, FunctionInfo, Host, Outcome, Routine, Tick, Vm,
};
use std::cell::Cell;
use std::rc::Rc;

pub const GLOBALS: AliasClass = AliasClass(1);
/// A global counts as a constant until it has changed this often.
const CHANGES_TO_STOP_WATCHING: u32 = 4;

/// What a unit returns.
pub const RETURNED: i64 = 0;
pub const FAULTED: i64 = -1;
const EXITED: i64 = 1;

/// Has the interpreter run one instruction. This is the generic path of all of them.
pub const STEP: Routine = Routine {
    name: "step",
    address: step as *const (),
    params: &[Operand::Int; 4],
    callee: Callee::new(Type::Int),
};

pub struct Record {
    pub function: Function,
    pub flow: Rc<Flow>,
    cold_count: Cell<Option<u32>>,
}

/// A frame of compiled code, on its way to the interpreter.
struct Exited {
    function: usize,
    base: Slot,
    pc: Pc,
    slots: Vec<(Slot, Value)>,
}

pub struct Jit {
    vm: Vm,
    pub records: Vec<Record>,
    global_changes: Vec<Cell<u32>>,
    exited: Rc<Cell<Vec<Exited>>>,
    fault: Cell<Option<Fault>>,
    /// The most frames that one exit has handed over.
    pub deepest_exit: Cell<usize>,
}

#[derive(PartialEq, Eq)]
pub enum Next {
    Interpret,
    Return,
}

struct CollectFrames(Rc<Cell<Vec<Exited>>>);

impl Host for CollectFrames {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        let frames = exit.frames().map(|frame| Exited {
            function: frame.function.token(),
            base: frame.base,
            pc: frame.pc,
            slots: frame.slots().map(|(slot, value)| (slot, value.into())).collect(),
        });
        self.0.set(frames.collect());
        Outcome::Leave(EXITED as u64)
    }
}

impl Jit {
    pub fn new(agent: &Agent, functions: &[Source], globals: usize) -> Jit {
        let exited = Rc::new(Cell::default());
        let schema = Schema::new(value::model(), &[("globals", Mutability::Mutable)]);
        let vm = Vm::new(agent, schema, CollectFrames(exited.clone()));
        let record = |(token, (name, code)): (usize, &Source)| {
            let (name, file, lines) =
                (name.to_string(), "tiny".into(), (0..code.len() as u32).collect());
            let function = Function::new(FunctionInfo { token, name, file, line: 0, lines });
            Record { function, flow: analyze(code).into(), cold_count: vm.cold_count().into() }
        };
        let records = functions.iter().enumerate().map(record).collect();
        let (global_changes, (fault, deepest_exit)) =
            (vec![Cell::new(0); globals], Default::default());
        Jit { vm, records, global_changes, exited, fault, deepest_exit }
    }
}

impl Machine {
    /// Counts a call or a back edge, and runs compiled code if there is some.
    pub fn tick(&self, frame: &mut Frame) -> Result<Next, Fault> {
        let (vm, Record { function, cold_count, .. }) =
            (&self.jit.vm, &self.jit.records[frame.function]);
        if cold_count.get() != Some(0) {
            cold_count.set(cold_count.get().map(|left| left - 1));
            return Ok(Next::Interpret);
        }
        loop {
            match vm.tick(function, frame.pc) {
                Tick::Compile => vm.compile(function, frame.pc, |request| {
                    translate(self, request, frame.function, frame.pc);
                }),
                Tick::Enter(entry) => return self.enter(entry, frame),
                tick => {
                    frame.profiling = tick == Tick::Profile;
                    return Ok(Next::Interpret);
                }
            }
        }
    }

    pub fn profile(&self, frame: Frame) {
        let site = &self.jit.records[frame.function].function.profile()[frame.pc as usize];
        site.record_run();
        match self.instruction(frame.function, frame.pc) {
            Instruction::Binary(_, _, left, right) => {
                site.operands[0].record(self.slot(frame, left).get().kind());
                site.operands[1].record(self.slot(frame, right).get().kind());
            }
            Instruction::Call(callee) => {
                if let Some(function) = self.slot(frame, callee).get().as_function() {
                    site.targets.record(function);
                }
            }
            _ => {}
        }
    }

    fn enter(&self, entry: Entry, frame: &mut Frame) -> Result<Next, Fault> {
        let (slots, context) = (self.stack[frame.base..].as_ptr(), &raw const *self);
        // SAFETY: the entry is this VM's, and `translate` makes units that take the address of the
        // frame's slots, with the machine as context.
        match unsafe { jitd_agent::enter(slots as usize, context as usize, entry) } as i64 {
            RETURNED => Ok(Next::Return),
            FAULTED => Err(self.jit.fault.take().expect("`step` left its fault")),
            _ => self.take_over(frame).map(|()| Next::Interpret),
        }
    }

    /// Finishes the inlined calls of an exit, innermost first, and moves `outer` to what follows.
    fn take_over(&self, outer: &mut Frame) -> Result<(), Fault> {
        let (exited, deepest) = (self.jit.exited.take(), &self.jit.deepest_exit);
        deepest.set(deepest.get().max(exited.len()));
        let mut frames = Vec::new();
        for (depth, Exited { function, base, pc, slots }) in exited.iter().enumerate() {
            let (base, waits) = (outer.base + base.index(), depth + 1 < exited.len());
            // The next compile has to know what made this one fail.
            let frame =
                Frame { function: *function, base, pc: pc + Pc::from(waits), profiling: true };
            slots.iter().for_each(|&(slot, value)| self.slot(frame, slot.0).set(value));
            frames.push(frame);
        }
        *outer = frames[0];
        frames[1..].iter().rev().try_for_each(|&frame| self.run(frame, false))
    }

    /// The assumption that a global keeps its value, unless it has changed too often for that.
    pub fn constancy(&self, global: usize) -> Option<Assumption> {
        let is_watched = self.jit.global_changes[global].get() < CHANGES_TO_STOP_WATCHING;
        is_watched.then(|| Assumption::new(self.globals.as_ptr() as usize, global))
    }

    pub fn global_changed(&self, global: usize) {
        if let Some(assumption) = self.constancy(global) {
            self.jit.global_changes[global].update(|changes| changes + 1);
            self.jit.vm.agent().invalidate(assumption, || format!("global {global} changed"));
        }
    }
}

extern "C" fn step(machine: &Machine, slots: usize, function: usize, pc: usize) -> i64 {
    let base = (slots - machine.stack.as_ptr() as usize) / size_of::<Value>();
    let fault = machine.step(Frame { function, base, pc: pc as Pc, profiling: false }).err();
    machine.jit.fault.set(fault);
    if fault.is_some() { FAULTED } else { 0 }
}
