//! The interpreter. The JIT is in each line that has `jit` in it.

use crate::bytecode::{Code, GLOBALS, Instruction, Operator};
use crate::jit::Jit;
use crate::value::Value;
use std::cell::Cell;

/// No frame starts above this slot, and there are as many more for the frames that are inlined there.
const STACK_LIMIT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub problem: &'static str,
    pub function: usize,
    pub pc: u32,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub function: usize,
    /// Where slot 0 is in the stack. The result goes just below it.
    pub base: usize,
    /// Where the next operand goes.
    pub top: usize,
    pub pc: u32,
}

#[derive(PartialEq, Eq)]
pub enum Next {
    Instruction,
    Return,
}

pub struct Machine {
    pub functions: Vec<Code>,
    pub stack: Box<[Cell<Value>; 2 * STACK_LIMIT]>,
    pub globals: Box<[Cell<Value>; GLOBALS]>,
    pub jit: Option<Jit>,
}

impl Machine {
    pub fn new(functions: Vec<Code>, jit: Option<Jit>) -> Machine {
        let [stack, globals] = [Value::int(0); 2];
        let (stack, globals) = ([stack; _].map(Cell::new), [globals; _].map(Cell::new));
        Machine { functions, stack: stack.into(), globals: globals.into(), jit }
    }

    /// Calls the program's first function.
    pub fn main(&self, argument: Value) -> Result<Value, Fault> {
        self.stack[1].set(argument);
        self.call(0, 1)?;
        Ok(self.stack[0].get())
    }

    pub fn frame_at(&self, function: usize, base: usize, pc: u32) -> Frame {
        let top = base + self.functions[function].heights[pc as usize] as usize;
        Frame { function, base, top, pc }
    }

    fn call(&self, function: usize, base: usize) -> Result<(), Fault> {
        let mut frame = self.frame_at(function, base, 0);
        if let Some(jit) = &self.jit
            && jit.enter(self, &mut frame)? == Next::Return
        {
            return Ok(());
        }
        self.finish(frame)
    }

    /// Runs a frame to its end.
    pub fn finish(&self, mut frame: Frame) -> Result<(), Fault> {
        let instructions = &self.functions[frame.function].instructions[..];
        loop {
            let (pc, instruction) = (frame.pc, instructions[frame.pc as usize]);
            if let Some(jit) = &self.jit {
                jit.profile(self, &frame, instruction);
            }
            if self.step(&mut frame, instruction)? == Next::Return {
                return Ok(());
            }
            if let Some(jit) = &self.jit
                && frame.pc <= pc
                && jit.enter_loop(self, &mut frame)? == Next::Return
            {
                return Ok(());
            }
        }
    }

    fn push(&self, frame: &mut Frame, value: Value) {
        self.stack[frame.top].set(value);
        frame.top += 1;
    }

    fn pop(&self, frame: &mut Frame) -> Value {
        frame.top -= 1;
        self.stack[frame.top].get()
    }

    /// Runs one instruction.
    #[inline(always)]
    pub fn step(&self, frame: &mut Frame, instruction: Instruction) -> Result<Next, Fault> {
        let Frame { function, base, pc, .. } = *frame;
        let fault = |problem| Fault { problem, function, pc };
        frame.pc += 1;
        match instruction {
            Instruction::Const(value) => self.push(frame, value),
            Instruction::Load(local) => self.push(frame, self.stack[base + local as usize].get()),
            Instruction::Store(local) => self.stack[base + local as usize].set(self.pop(frame)),
            Instruction::GetGlobal(global) => self.push(frame, self.globals[global].get()),
            Instruction::SetGlobal(global) => {
                let old = self.globals[global].replace(self.pop(frame));
                if let Some(jit) = self.jit.as_ref().filter(|_| old != self.globals[global].get()) {
                    jit.global_changed(global);
                }
            }
            Instruction::Binary(operator) => {
                let (right, left) = (self.pop(frame), self.pop(frame));
                self.push(frame, apply(operator, left, right).map_err(fault)?);
            }
            Instruction::JumpIfFalse(_) if self.pop(frame) != Value::FALSE => {}
            Instruction::Jump(target) | Instruction::JumpIfFalse(target) => frame.pc = target,
            Instruction::Call => {
                frame.top -= 1;
                let callee = self.stack[frame.top - 1].get().as_function();
                if frame.top > STACK_LIMIT {
                    return Err(fault("stack overflow"));
                }
                self.call(callee.ok_or(fault("not a function"))?, frame.top)?;
            }
            Instruction::Return => {
                self.stack[base - 1].set(self.pop(frame));
                return Ok(Next::Return);
            }
        }
        Ok(Next::Instruction)
    }
}

#[inline(always)]
fn apply(operator: Operator, left: Value, right: Value) -> Result<Value, &'static str> {
    if let Some((a, b)) = left.as_int().zip(right.as_int()) {
        let exact = match operator {
            Operator::Add => a.checked_add(b),
            Operator::Sub => a.checked_sub(b),
            Operator::Mul => a.checked_mul(b),
            Operator::Less => return Ok(Value::bool(a < b)),
            Operator::Rem => Some(a.checked_rem(b).ok_or("no remainder")?),
        };
        if let Some(exact) = exact {
            return Ok(Value::int(exact));
        }
    }
    let (x, y) = left.as_number().zip(right.as_number()).ok_or("not a number")?;
    Ok(match operator {
        Operator::Add => Value::float(x + y),
        Operator::Sub => Value::float(x - y),
        Operator::Mul => Value::float(x * y),
        Operator::Less => Value::bool(x < y),
        Operator::Rem => return Err("not an integer"),
    })
}
