//! The ways between the interpreter and compiled code.

mod arithmetic;
mod calls;
mod describe;
mod globals;
mod translate;

use crate::Stage;
use crate::bytecode::{Code, GLOBALS, Instruction};
use crate::interpreter::{Fault, Frame, Machine, Next};
use jitd_agent::build::Flow;
use jitd_agent::{Agent, Exited, Function, FunctionInfo, Vm, Watchpoint};
use std::{cell::Cell, rc::Rc};

const RETURNED: u64 = 0;

pub struct Jit {
    stage: Stage,
    vm: Vm,
    functions: Vec<(Function, Rc<Flow>)>,
    watchpoints: [Watchpoint; GLOBALS],
    fault: Cell<Option<Fault>>,
}

impl Jit {
    pub fn new(agent: &Agent, program: &[Code], stage: Stage) -> Jit {
        let functions = program.iter().enumerate().map(|(index, code)| {
            let info = FunctionInfo::new(index, &code.name, 0..code.instructions.len() as u32);
            (Function::new(info.for_stack_machine()), Rc::new(describe::flow(code)))
        });
        let (vm, functions) = (Vm::new(agent, describe::schema(), ()), functions.collect());
        Jit { stage, vm, functions, watchpoints: Default::default(), fault: None.into() }
    }

    #[inline]
    pub fn profile(&self, machine: &Machine, frame: &Frame, instruction: Instruction) {
        let Some(site) = self.functions[frame.function].0.record(frame.pc) else { return };
        let operand = |index: usize| machine.stack[frame.top - 2 + index].get();
        match instruction {
            Instruction::Binary(_) => (0..2).for_each(|index| {
                site.operands[index].record(self.vm.decode(operand(index).0).kind);
            }),
            Instruction::Call => {
                if let Some(callee) = operand(0).as_function() {
                    site.targets.record(callee);
                }
            }
            _ => {}
        }
    }

    /// Counts a call or a back edge, and runs compiled code if there is some.
    #[inline]
    pub fn enter(&self, machine: &Machine, frame: &mut Frame) -> Result<Next, Fault> {
        let Frame { function, base, pc, .. } = *frame;
        let translate = |b: &mut jitd_agent::Request| self.translate(machine, b, function);
        let Some(entry) = self.vm.count(&self.functions[function].0, pc, translate) else {
            return Ok(Next::Instruction);
        };
        #[allow(unsafe_code)]
        // SAFETY: the unit is a translation for these slots and this machine, and the stack has room.
        match unsafe { self.vm.run(entry, machine.stack.as_ptr().add(base), machine) } {
            Ok(RETURNED) => return Ok(Next::Return),
            Ok(_) => return Err(self.fault.take().expect("`interpret` has left its fault")),
            Err(exited) => *frame = take_over(machine, base, exited)?,
        }
        Ok(Next::Instruction)
    }

    #[inline]
    pub fn enter_loop(&self, machine: &Machine, frame: &mut Frame) -> Result<Next, Fault> {
        if self.stage < Stage::Osr { Ok(Next::Instruction) } else { self.enter(machine, frame) }
    }
}

/// Finishes the inlined calls of an exit, innermost first, and returns the frame that made them.
fn take_over(machine: &Machine, base: usize, exited: Exited) -> Result<Frame, Fault> {
    let mut frames = exited.frames.iter().rev().enumerate().map(|(callees, it)| {
        machine.frame_at(it.token, base + it.base.index(), it.pc + u32::from(callees > 0))
    });
    let outermost = frames.next_back().expect("an exit has a frame");
    frames.try_for_each(|callee| machine.finish(callee))?;
    Ok(outermost)
}

/// The general case of every instruction. Returns the next pc, or -1 after a fault.
extern "C" fn interpret(machine: &Machine, slots: usize, function: usize, pc: u32) -> i64 {
    let base = (slots - machine.stack.as_ptr().addr()) / size_of::<u64>();
    let mut frame = machine.frame_at(function, base, pc);
    let fault =
        machine.step(&mut frame, machine.functions[function].instructions[pc as usize]).err();
    if let Some(jit) = &machine.jit {
        jit.fault.set(fault);
    }
    if fault.is_some() { -1 } else { frame.pc.into() }
}
