//! The interpreter. All that it does for the JIT is to count, profile, and report changed globals.

use crate::bytecode::{FRAME_SIZE, Instruction, Operator, Source};
use crate::jit::{Jit, Next};
use crate::value::{FALSY, Value};
use jitd_agent::Agent;
use jitd_agent::ir::Pc;
use std::cell::Cell;

const GLOBALS: usize = 8;
/// No frame starts above this slot.
const STACK_LIMIT: usize = 1000;
/// Room above the limit for one frame and those inlined in it.
const STACK_SLACK: usize = FRAME_SIZE as usize * (2 + crate::translate::INLINING_DEPTH);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub problem: &'static str,
    pub function: &'static str,
    pub pc: Pc,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub function: usize,
    /// The index of slot 0 in the stack. The result goes just below it.
    pub base: usize,
    pub pc: Pc,
    pub profiling: bool,
}

pub struct Machine {
    pub functions: Vec<Source>,
    pub stack: Box<[Cell<Value>]>,
    pub globals: Box<[Cell<Value>]>,
    pub jit: Jit,
}

impl Machine {
    pub fn new(agent: &Agent, functions: Vec<Source>) -> Machine {
        let nils = |count| vec![Cell::new(Value::NIL); count].into();
        let jit = Jit::new(agent, &functions, GLOBALS);
        Machine { functions, stack: nils(STACK_LIMIT + STACK_SLACK), globals: nils(GLOBALS), jit }
    }

    /// Calls the program's first function.
    pub fn main(&self, argument: Value) -> Result<Value, Fault> {
        self.stack[1].set(argument);
        self.run(Frame { function: 0, base: 1, pc: 0, profiling: false }, true)?;
        Ok(self.stack[0].get())
    }

    pub fn instruction(&self, function: usize, pc: Pc) -> Instruction {
        self.functions[function].1[pc as usize]
    }

    /// Runs a frame to its end. `ticks` says whether it starts with a call or a back edge.
    pub fn run(&self, mut frame: Frame, mut ticks: bool) -> Result<(), Fault> {
        loop {
            // One instruction is interpreted after each exit, so that the program always advances.
            if ticks && self.tick(&mut frame)? == Next::Return {
                return Ok(());
            }
            if frame.profiling {
                self.profile(frame);
            }
            let Some(next) = self.step(frame)? else { return Ok(()) };
            (ticks, frame.pc) = (next <= frame.pc, next);
        }
    }

    pub fn slot(&self, frame: Frame, slot: u32) -> &Cell<Value> {
        &self.stack[frame.base + slot as usize]
    }

    /// Runs one instruction, and returns the next unless the function has returned.
    pub fn step(&self, frame: Frame) -> Result<Option<Pc>, Fault> {
        let slot = |slot| self.slot(frame, slot);
        let fault =
            |problem| Fault { problem, function: self.functions[frame.function].0, pc: frame.pc };
        match self.instruction(frame.function, frame.pc) {
            Instruction::Const(to, value) => slot(to).set(value),
            Instruction::Move(to, from) => slot(to).set(slot(from).get()),
            Instruction::Binary(operator, to, left, right) => {
                slot(to).set(apply(operator, slot(left).get(), slot(right).get()).map_err(fault)?);
            }
            Instruction::GetGlobal(to, global) => slot(to).set(self.globals[global].get()),
            Instruction::SetGlobal(global, from) => {
                if self.globals[global].replace(slot(from).get()) != slot(from).get() {
                    self.global_changed(global);
                }
            }
            Instruction::JumpUnless(test, _) if !FALSY.contains(slot(test).get().kind()) => {}
            Instruction::Jump(target) | Instruction::JumpUnless(_, target) => {
                return Ok(Some(target));
            }
            Instruction::Call(callee) => {
                let function = slot(callee).get().as_function().ok_or(fault("not a function"))?;
                let base = frame.base + callee as usize + 1;
                if base > STACK_LIMIT {
                    return Err(fault("stack overflow"));
                }
                // A callee that may be inlined needs a profile too.
                self.run(Frame { function, base, pc: 0, profiling: frame.profiling }, true)?;
            }
            Instruction::Return(from) => {
                self.stack[frame.base - 1].set(slot(from).get());
                return Ok(None);
            }
        }
        Ok(Some(frame.pc + 1))
    }
}

fn apply(operator: Operator, left: Value, right: Value) -> Result<Value, &'static str> {
    let (x, y) = left.as_number().zip(right.as_number()).ok_or("not a number")?;
    let ints = left.as_int().zip(right.as_int());
    let either = |checked: fn(i32, i32) -> Option<i32>, float| {
        ints.and_then(|(a, b)| checked(a, b)).map_or(Value::float(float), Value::int)
    };
    Ok(match operator {
        Operator::Add => either(i32::checked_add, x + y),
        Operator::Sub => either(i32::checked_sub, x - y),
        Operator::Mul => either(i32::checked_mul, x * y),
        Operator::Less => Value::bool(x < y),
        Operator::Rem => {
            let (a, b) = ints.ok_or("not an integer")?;
            Value::int(a.checked_rem(b).ok_or("no remainder")?)
        }
    })
}
