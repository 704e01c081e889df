//! The interpreter, with the counting and profiling that any host has.

use crate::backend::{self, Code};
use crate::bytecode::Instruction::*;
use crate::bytecode::{INT, Instruction, KINDS, Program, REGISTERS, Value};
use crate::plan::Plan;
use jitd_agent::ir::{Encoding, Pc, Schema};
use jitd_agent::{Agent, Assumption, Function, FunctionInfo, KeyHasher, Request, Vm};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// A global that any thread may clear, and that code has as a constant.
pub struct Flag {
    is_set: AtomicBool,
    agent: Agent,
}

impl Flag {
    pub fn new(agent: &Agent) -> Flag {
        Flag { is_set: true.into(), agent: agent.clone() }
    }

    fn keeps_its_value(&self) -> Assumption {
        Assumption::new(self.is_set.as_ptr().addr(), 0)
    }

    pub fn clear(&self) {
        self.is_set.store(false, SeqCst);
        self.agent.invalidate(self.keeps_its_value(), || "the flag was cleared".into());
    }
}

pub struct Machine<'a> {
    vm: Vm,
    flag: &'a Flag,
    functions: Vec<(Program, Function)>,
}

impl Machine<'_> {
    pub fn new<'a>(
        agent: &Agent,
        flag: &'a Flag,
        programs: impl IntoIterator<Item = Program>,
    ) -> Machine<'a> {
        // Only the profiles use the schema.
        let vm = Vm::new(agent, Schema::new(Encoding::Pair, KINDS, &[]), ());
        let introduce = |(token, program @ Program { name, line, code }): (usize, Program)| {
            let lines = (1..=code.len() as u32).map(|offset| line + offset);
            let function =
                Function::new(FunctionInfo::new(token, name, lines).defined_at("example.vm", line));
            let key = || KeyHasher::new("cranelift-vm 1").add(format!("{code:?}")).finish();
            vm.introduce(&function, key, |_| false);
            (program, function)
        };
        let functions = programs.into_iter().enumerate().map(introduce).collect();
        Machine { vm, flag, functions }
    }

    pub fn call(&self, index: usize, arguments: [Value; 2]) -> Value {
        let (program, function) = &self.functions[index];
        let mut registers = [Value::int(0); REGISTERS];
        registers[..2].copy_from_slice(&arguments);
        let mut pc = self.count(index, 0, &mut registers);
        loop {
            let instruction = program.code[pc as usize];
            if let Some(site) = function.record(pc) {
                for (seen, register) in
                    site.operands.iter().zip(instruction.operands().into_iter().flatten())
                {
                    seen.record(registers[register].kind());
                }
            }
            pc = match instruction {
                Return(result) => return registers[result],
                _ => match self.step(instruction, &mut registers) {
                    Some(target) if target <= pc => self.count(index, target, &mut registers),
                    Some(target) => target,
                    None => pc + 1,
                },
            };
        }
    }

    /// Returns the target of a jump that is taken.
    fn step(&self, instruction: Instruction, registers: &mut [Value; REGISTERS]) -> Option<Pc> {
        let [left, right] = instruction.operands().unwrap_or_default().map(|it| registers[it]);
        let are_ints = [left.kind(), right.kind()] == [INT; 2];
        let (ints, floats) =
            ([left, right].map(|it| it.bits as i64), [left, right].map(Value::as_float));
        let (result, value) = match instruction {
            Int(result, number) => (result, Value::int(number)),
            Add(result, ..) if are_ints => (result, Value::int(ints[0].wrapping_add(ints[1]))),
            Add(result, ..) => (result, Value::float(floats[0] + floats[1])),
            Subtract(result, ..) if are_ints => (result, Value::int(ints[0].wrapping_sub(ints[1]))),
            Subtract(result, ..) => (result, Value::float(floats[0] - floats[1])),
            Power(result, base) => (result, Value::float(registers[base].as_float().powi(2))),
            ReadFlag(result) => (result, Value::int(self.flag.is_set.load(SeqCst).into())),
            JumpIfLess(target, ..) => {
                return (if are_ints { ints[0] < ints[1] } else { floats[0] < floats[1] })
                    .then_some(target);
            }
            Return(_) => return None,
        };
        registers[result] = value;
        None
    }

    /// Counts a call or a back edge, and runs the code for it if there is some. Returns the pc to interpret.
    fn count(&self, index: usize, pc: Pc, registers: &mut [Value; REGISTERS]) -> Pc {
        let (program, function) = &self.functions[index];
        let translate = |request: &mut Request| {
            request.assume(self.flag.keeps_its_value());
            let plan = Plan::new(*program, function, self.flag.is_set.load(SeqCst), request);
            request.compile_with(move || backend::compile(&plan));
        };
        let Some(entry) = self.vm.count(function, pc, translate) else { return pc };
        // SAFETY: the back end has made this code, and the agent keeps it until the next count.
        let code = unsafe { std::mem::transmute::<usize, Code>(entry.address()) };
        let (pc, reason) = backend::decode_exit(code(registers));
        if let Some(reason) = reason {
            self.vm.report_exit(entry, function, pc, reason);
        }
        pc
    }
}
