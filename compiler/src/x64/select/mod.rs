//! Instruction selection: turns each node into x86 instructions over virtual registers.
//!
//! One x86 instruction can do the work of several nodes, such as an address, a load and a
//! comparison. To find those, the walk goes backwards, and so meets a user before its operands. The
//! user matches the operands that it can fold in, and asks for the others in registers. A node
//! without effects is selected only if some user has asked for its register.
//!
//! This file has the walk and the matching of operands. `data`, `memory` and `control` have the
//! rules for each op, and `paired_guards` has one for two nodes at once.
//!
//! Invariants:
//! - A load is folded into a user only if that is its one user and no write lies between them, so
//!   memory is read as often, and with the same result, as the unit says.
//! - The flags are never live from one node to another. Each user of a condition tests it again.

mod control;
mod data;
mod memory;
mod paired_guards;

use super::cpu::CpuFeatures;
use super::deferred::Deferred;
use super::mir::*;
use super::output::Relocation;
use super::registers::{CONTEXT, RDI};
use super::span::Span;
use crate::Error;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use iced_x86::{Code, Register};
use regalloc2::{Operand, RegClass, VReg};

/// An operand of an instruction that is being put together.
#[derive(Clone, Copy)]
enum In {
    Use(VReg, Width),
    Def(VReg, Width),
    /// A two-address destination: reads the first register and defines the second.
    Update(VReg, VReg),
    /// The same register as the instruction's first operand, as in `test rax, rax`.
    Again,
    Memory(Address),
    /// An operand that needs no register from the allocator.
    Ready(Arg),
}

#[derive(Clone, Copy)]
struct Address {
    /// `None` stands for the context register.
    base: Option<VReg>,
    index: Option<(VReg, u32)>,
    offset: i32,
}

const fn imm(number: i64) -> In {
    In::Ready(Arg::Imm(number))
}

const fn fixed(register: Register) -> In {
    In::Ready(Arg::Reg(Reg::Fixed(register), Width::U64))
}

struct Selector<'a> {
    graph: &'a Graph,
    cpu: CpuFeatures,
    /// Its instructions are in reverse order until the walk has ended.
    program: Program,
    /// The register of each node that some user has asked for.
    registers: SecondaryMap<Value, Option<VReg>>,
    uses: SecondaryMap<Value, u32>,
    /// Two nodes with one epoch are in one block, with no write to memory between them.
    epochs: SecondaryMap<Value, u32>,
    /// The node that is being selected.
    current: Value,
    /// Scratch space for the live values of a guard.
    live: Vec<Value>,
    jump_args: Vec<VReg>,
}

pub(super) fn select(graph: &Graph, cpu: CpuFeatures) -> Result<Program, Error> {
    let mut selector = Selector::new(graph, cpu);
    let cfg = Cfg::new(graph);
    let loops = Loops::new(graph, &cfg);
    let number = |block| regalloc2::Block::new(cfg.position(block) as usize);
    let numbered = |blocks: &[Block]| blocks.iter().copied().map(number).collect();
    for &block in graph.layout.iter().rev() {
        let (data, start) = (&graph.blocks[block], selector.program.instructions.len());
        selector.select_nodes(&data.nodes)?;
        let mut params: Vec<VReg> =
            data.params.iter().map(|&param| selector.result(param)).collect();
        if block == graph.layout[0] {
            selector.push(
                Action::Enter,
                params.drain(..).map(|argument| Operand::reg_fixed_def(argument, RDI)),
            );
        }
        selector.program.blocks.push(MachineBlock {
            instructions: start..selector.program.instructions.len(),
            params,
            jump_args: std::mem::take(&mut selector.jump_args),
            successors: numbered(graph.successors(block)),
            predecessors: numbered(cfg.predecessors(block)),
            cold: data.cold,
            is_header: cfg.is_header(block),
            enclosing_loop: loops.enclosing(block).map(number),
            loop_depth: 0,
        });
    }
    let mut program = selector.program;
    program.instructions.reverse();
    program.blocks.reverse();
    let count = program.instructions.len();
    for index in 0..program.blocks.len() {
        let outer = program.blocks[index].enclosing_loop;
        let outer_depth = outer.map_or(0, |header| program.blocks[header.index()].loop_depth);
        let MachineBlock { instructions, is_header, loop_depth, .. } = &mut program.blocks[index];
        *loop_depth = outer_depth + u32::from(*is_header);
        *instructions = count - instructions.end..count - instructions.start;
    }
    Ok(program)
}

impl<'a> Selector<'a> {
    fn new(graph: &'a Graph, cpu: CpuFeatures) -> Selector<'a> {
        let (mut uses, mut epochs) = (graph.value_table::<u32>(), graph.value_table());
        let (mut epoch, mut size) = (1, 0);
        for value in graph.placed() {
            let node = &graph[value];
            node.args.iter().for_each(|&arg| uses[arg] += 1);
            epochs[value] = epoch;
            size += 1;
            epoch += u32::from(
                node.op.is(Traits::WRITES)
                    || node.op.is(Traits::TERMINATOR)
                    || node.op == Op::Pause,
            );
        }
        let mut deferred = Deferred::new(graph);
        for guard in graph.placed().filter(|&value| graph[value].op == Op::GuardTag) {
            let tag = graph[guard].args[2];
            let is_only_tested = uses[tag] == 2 && epochs[tag] == epochs[guard];
            uses[tag] -= u32::from(is_only_tested && deferred.defer_tag(graph, tag));
        }
        // A condition is tested anew at each use, but a load under it must be made only once.
        for value in graph.placed().rev() {
            if uses[value] > 1 && (graph[value].ty == Type::Bool || graph[value].op == Op::Iand) {
                graph[value].args.iter().for_each(|&arg| uses[arg] += 1);
            }
        }
        let program = Program {
            instructions: Vec::with_capacity(size),
            operands: Vec::with_capacity(2 * size),
            args: Vec::with_capacity(2 * size),
            blocks: Vec::with_capacity(graph.layout.len()),
            deferred,
            ..Program::default()
        };
        let (current, registers) = (graph.blocks[graph.layout[0]].params[0], graph.value_table());
        let (live, jump_args) = Default::default();
        Selector { graph, cpu, program, registers, uses, epochs, current, live, jump_args }
    }

    fn select_nodes(&mut self, nodes: &[Value]) -> Result<(), Error> {
        let graph = self.graph;
        let mut paired = None;
        for (index, &value) in nodes.iter().enumerate().rev() {
            let is_needed = self.registers[value].is_some() || !graph[value].is_removable();
            if !is_needed || paired == Some(value) {
                continue;
            }
            let first = self.program.instructions.len();
            self.current = value;
            if graph[value].op == Op::GuardTag
                && let Some(&before) = nodes[..index].iter().rfind(|&&it| !graph[it].is_removable())
                && self.select_pair(before).is_some()
            {
                paired = Some(before);
            } else {
                self.select_node(value)?;
            }
            self.program.instructions[first..].reverse();
        }
        Ok(())
    }

    fn select_node(&mut self, value: Value) -> Result<(), Error> {
        let node = &self.graph[value];
        match (node.op, node.imm) {
            (Op::Store | Op::Initialize, Imm::Access(access)) => {
                self.store(node.args[0], access, node.args[1])
            }
            (Op::CountUp | Op::CountDown, Imm::Access(access)) => {
                self.change_count(node.op, node.args[0], access)
            }
            (Op::Commit, _) => {}
            (Op::Call, Imm::Callee(callee)) => self.call(value, callee)?,
            (op, _) if op.is(Traits::GUARD) || op.is(Traits::TERMINATOR) => self.control(value),
            _ => {
                let result = self.result(value);
                self.compute(value, result)?;
            }
        }
        Ok(())
    }

    fn temporary(&mut self, ty: Type) -> VReg {
        self.program.register_count += 1;
        VReg::new(
            self.program.register_count - 1,
            if ty == Type::Float { RegClass::Float } else { RegClass::Int },
        )
    }

    /// The register that a node defines. Asking for it makes the walk select the node.
    fn result(&mut self, value: Value) -> VReg {
        let register =
            self.registers[value].unwrap_or_else(|| self.temporary(self.graph[value].ty));
        *self.registers[value].insert(register)
    }

    /// A register that holds the value. A constant is loaded anew for each use.
    fn register(&mut self, value: Value) -> VReg {
        let node = &self.graph[value];
        if !node.op.is(Traits::CONSTANT) {
            return self.result(value);
        }
        let register = self.temporary(node.ty);
        let (code, source, width) = match (node.op, node.imm) {
            (Op::Context, _) => (Code::Mov_r64_rm64, fixed(CONTEXT), Width::U64),
            (Op::StackPointer, _) => (Code::Mov_r64_rm64, fixed(Register::RSP), Width::U64),
            (_, Imm::Int(number)) if u32::try_from(number).is_ok() => {
                (Code::Mov_r32_imm32, imm(number), Width::U32)
            }
            (_, Imm::Int(number)) if i32::try_from(number).is_ok() => {
                (Code::Mov_rm64_imm32, imm(number), Width::U64)
            }
            (Op::Fconst, _) => (Code::Movsd_xmm_xmmm64, self.source(value), Width::U64),
            _ => (Code::Mov_r64_rm64, self.source(value), Width::U64),
        };
        self.plain(code, &[In::Def(register, width), source]);
        register
    }

    /// The value as a register operand.
    fn used(&mut self, value: Value) -> In {
        In::Use(self.register(value), Width::U64)
    }

    /// The value as a 32-bit immediate, if it is one.
    fn as_imm32(&self, value: Value) -> Option<i32> {
        self.graph.as_int(value)?.try_into().ok()
    }

    /// The value as an entry in the pool of constants, if it is a constant.
    fn literal(&self, value: Value) -> Option<Arg> {
        Some(Arg::Literal(match self.graph[value].imm {
            Imm::Int(number) => Literal::Bits(number as u64),
            Imm::Float(bits) => Literal::Bits(bits),
            Imm::Symbol(symbol) => Literal::Address(Relocation::Symbol(symbol)),
            _ => return None,
        }))
    }

    fn has_one_use(&self, value: Value) -> bool {
        self.uses[value] == 1
    }

    /// The access of a load that can be folded into the current node.
    fn sinkable_load(&self, value: Value) -> Option<Access> {
        let (Op::Load, Imm::Access(access)) = (self.graph[value].op, self.graph[value].imm) else {
            return None;
        };
        (self.has_one_use(value) && self.epochs[value] == self.epochs[self.current])
            .then_some(access)
    }

    /// The value as a 64-bit register or memory operand.
    fn source(&mut self, value: Value) -> In {
        if let Some(literal) = self.literal(value) {
            return In::Ready(literal);
        }
        match self.sinkable_load(value) {
            Some(access) if access.width == Width::U64 => {
                self.address(self.graph[value].args[0], access.offset)
            }
            _ => self.used(value),
        }
    }

    /// Splits off a constant that is added to the value, if the sum with `offset` stays small.
    fn split_offset(&self, value: Value, scale: i32, offset: &mut i32) -> Value {
        let node = &self.graph[value];
        let addend = (node.op == Op::Iadd).then(|| self.as_imm32(node.args[1])).flatten();
        let Some(sum) = addend.and_then(|addend| offset.checked_add(addend.checked_mul(scale)?))
        else {
            return value;
        };
        *offset = sum;
        node.args[0]
    }

    /// The memory operand for `address + offset`, with as much of the address folded in as x86
    /// allows.
    fn address(&mut self, address: Value, mut offset: i32) -> In {
        let base = self.split_offset(address, 1, &mut offset);
        let node = &self.graph[base];
        if node.op == Op::Iadd && !self.graph.is_constant(node.args[1]) {
            return self.sum(node.args[0], node.args[1], offset);
        }
        let base = (node.op != Op::Context).then(|| self.register(base));
        In::Memory(Address { base, index: None, offset })
    }

    /// The memory operand for `left + right + offset`. A shift by 1 to 3 becomes the scale.
    fn sum(&mut self, left: Value, right: Value, offset: i32) -> In {
        let scaled = |value: Value| {
            let node = &self.graph[value];
            let shift = (node.op == Op::Shl).then(|| self.as_imm32(node.args[1])).flatten()?;
            (1..=3).contains(&shift).then(|| (node.args[0], 1 << shift))
        };
        let (base, (index, scale)) = match (scaled(left), scaled(right)) {
            (Some(index), None) => (right, index),
            (_, index) => (left, index.unwrap_or((right, 1))),
        };
        In::Memory(Address {
            base: Some(self.register(base)),
            index: Some((self.register(index), scale)),
            offset,
        })
    }

    fn push(&mut self, action: Action, operands: impl IntoIterator<Item = Operand>) {
        let start = self.program.operands.len();
        self.program.operands.extend(operands);
        self.push_with_operands_since(action, start);
    }

    fn push_with_operands_since(&mut self, action: Action, start: usize) {
        let (operands, site) =
            (Span::since(start, &self.program.operands), self.graph[self.current].site);
        self.program.instructions.push(Instruction {
            action,
            operands,
            clobbers: Clobbers::Nothing,
            site,
        });
    }

    /// Adds one x86 instruction.
    fn plain(&mut self, code: Code, inputs: &[In]) {
        let Program { operands, args, .. } = &mut self.program;
        let (first_operand, first_arg) = (operands.len(), args.len());
        let mut add = |operand| {
            operands.push(operand);
            Reg::Operand((operands.len() - 1 - first_operand) as u8)
        };
        args.extend(inputs.iter().map(|&input| match input {
            In::Use(register, width) => Arg::Reg(add(Operand::reg_use(register)), width),
            In::Def(register, width) => Arg::Reg(add(Operand::reg_def(register)), width),
            In::Update(old, new) => {
                add(Operand::reg_use(old));
                Arg::Reg(add(Operand::reg_reuse_def(new, 0)), Width::U64)
            }
            In::Again => Arg::Reg(Reg::Operand(0), Width::U64),
            In::Memory(Address { base, index, offset }) => Arg::Memory {
                base: base.map_or(Reg::Fixed(CONTEXT), |base| add(Operand::reg_use(base))),
                index: index.map(|(index, scale)| (add(Operand::reg_use(index)), scale)),
                offset,
            },
            In::Ready(arg) => arg,
        }));
        let action = Action::Plain(code, Span::since(first_arg, args));
        self.push_with_operands_since(action, first_operand);
    }

    /// Gives the last instruction the further operands that its encoding implies.
    fn add_implied(&mut self, implied: impl IntoIterator<Item = Operand>) -> &mut Instruction {
        let Program { instructions, operands, .. } = &mut self.program;
        let last = instructions.last_mut().expect("an instruction has just been added");
        operands.extend(implied);
        last.operands = Span::since(last.operands.range().start, operands);
        last
    }
}
