//! Turns the allocated program into bytes and tables.
//!
//! The hot path should be dense and fall through, so all else is moved out of its way. The layout
//! is: the pool of constants, the hot blocks, the cold blocks, the exit stubs, and the thunk for
//! cold calls. A guard on the hot path is just a conditional jump to its stub, and a stub only
//! pushes its index and joins the code that all exits share.
//!
//! Invariants:
//! - Stub `n` belongs to exit `n` of the tables.
//! - A patchpoint lies inside one aligned 8-byte word.
//! - Each change to the native frame is recorded, so that an unwinder works at any instruction.

use super::abi::{Location, NativeFrame, PATCHPOINT_NOP};
use super::assembler::{Assembler, Label, Place};
use super::exits::TableBuilder;
use super::mir::{Action, Arg, Guard, GuardPair, Literal, Program, Reg};
use super::output::{self, CodeOffset, Patchpoint, Relocation};
use super::registers::{INT_ARGUMENTS, SCRATCH, VOLATILE, named};
use crate::Error;
use crate::ir::{Graph, Op, Site, Value, Width};
use cranelift_entity::SecondaryMap;
use iced_x86::{Code, MemoryOperand, Register};
use regalloc2::{Allocation, Block, Edit, Inst, InstOrEdit, Output, PRegSet, RegClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const RAX: Place = Place::Register(Register::RAX);
const RBP: Place = Place::Register(Register::RBP);
const RSP: Place = Place::Register(Register::RSP);
const R11: Place = Place::Register(SCRATCH);
/// The most operands that the encoding of one instruction has.
const MAX_PLACES: usize = 4;
const HANDLER: Literal = Literal::Address(Relocation::ExitHandler);
const OWNER: Literal = Literal::Address(Relocation::Owner);

/// The out-of-line code of one exit, which is emitted after all blocks.
struct Stub {
    label: Label,
    /// For a pause, where the code continues.
    resume: Option<Label>,
    patchpoint: Option<CodeOffset>,
}

/// The out-of-line code that finds out which guard of a pair has failed.
struct Fork {
    label: Label,
    place: Place,
    upper_bytes: u32,
    stubs: [Label; 2],
}

struct Emitter<'a> {
    graph: &'a Graph,
    program: &'a Program,
    allocation: &'a Output,
    asm: Assembler,
    code: output::Code,
    literals: FxHashMap<Literal, CodeOffset>,
    block_labels: Vec<Label>,
    /// One for each exit.
    stubs: Vec<Stub>,
    forks: Vec<Fork>,
    exits: TableBuilder<'a>,
    /// Scratch space: where each live value of the current guard is.
    locations: SecondaryMap<Value, Option<Allocation>>,
    cold_call_thunk: Option<Label>,
}

pub(super) fn emit(
    graph: &Graph,
    program: &Program,
    allocation: &Output,
) -> Result<output::Code, Error> {
    let mut asm = Assembler::new();
    let block_labels = program.blocks.iter().map(|_| asm.label()).collect();
    let (code, literals, stubs, forks) = Default::default();
    let mut emitter = Emitter {
        graph,
        program,
        allocation,
        asm,
        code,
        literals,
        block_labels,
        stubs,
        forks,
        exits: TableBuilder::new(graph, &program.deferred),
        locations: graph.value_table(),
        cold_call_thunk: None,
    };
    emitter.literal_pool();
    emitter.blocks()?;
    emitter.forks()?;
    emitter.exit_stubs()?;
    emitter.cold_call_thunk()?;
    Ok(output::Code { bytes: emitter.asm.finish(), exits: emitter.exits.finish(), ..emitter.code })
}

fn spill_offset(allocation: Allocation) -> i32 {
    -8 * (allocation.index() as i32 + 1)
}

fn place_of(allocation: Allocation, width: Width) -> Place {
    match allocation.as_reg() {
        Some(register) => Place::Register(named(register, width)),
        None => Place::at(Register::RBP, spill_offset(allocation)),
    }
}

fn location_of(allocation: Allocation) -> Location {
    match allocation.as_reg() {
        Some(register) if register.class() == RegClass::Int => {
            Location::Gpr(register.hw_enc() as u8)
        }
        Some(register) => Location::Xmm(register.hw_enc() as u8),
        None => Location::Stack(spill_offset(allocation)),
    }
}

impl Emitter<'_> {
    fn literal_pool(&mut self) {
        // Selection went backwards, and the constants should lie in the order of their use.
        let used =
            self.program.args.iter().rev().filter_map(|arg| {
                if let Arg::Literal(literal) = arg { Some(*literal) } else { None }
            });
        for literal in [HANDLER, OWNER].into_iter().chain(used) {
            self.literals.entry(literal).or_insert_with(|| {
                let at = self.asm.here();
                match literal {
                    Literal::Bits(bits) => self.asm.bytes(&bits.to_le_bytes()),
                    Literal::Address(relocation) => {
                        self.code.relocations.push((at, relocation));
                        self.asm.bytes(&[0; 8]);
                    }
                }
                at
            });
        }
        self.asm.align(32);
        self.code.entry = self.asm.here();
    }

    fn literal(&self, literal: Literal) -> Place {
        Place::at(Register::RIP, self.literals[&literal].0 as i32)
    }

    fn place(&self, arg: Arg, allocations: &[Allocation]) -> Place {
        let place = |reg, width| match reg {
            Reg::Fixed(register) => Place::Register(register),
            Reg::Operand(index) => place_of(allocations[usize::from(index)], width),
        };
        let register = |reg| {
            if let Place::Register(register) = place(reg, Width::U64) {
                register
            } else {
                Register::None
            }
        };
        match arg {
            Arg::Reg(reg, width) => place(reg, width),
            Arg::Memory { base, index, offset } => {
                let (index, scale) =
                    index.map_or((Register::None, 1), |(index, scale)| (register(index), scale));
                let offset_size = u32::from(offset != 0);
                Place::Memory(MemoryOperand::with_base_index_scale_displ_size(
                    register(base),
                    index,
                    scale,
                    offset.into(),
                    offset_size,
                ))
            }
            Arg::Literal(literal) => self.literal(literal),
            Arg::Imm(number) => Place::Imm(number),
        }
    }

    /// For each block, the one that a jump to it really goes to. A block with nothing but a jump,
    /// as a split edge is if it needs no moves, is left out.
    fn destinations(&self) -> Vec<usize> {
        let mut destinations: Vec<usize> = (0..self.program.blocks.len()).collect();
        for (index, block) in self.program.blocks.iter().enumerate().rev() {
            let is_bare = self
                .allocation
                .block_insts_and_edits(self.program, Block::new(index))
                .nth(1)
                .is_none();
            if let (&[target], true) =
                (block.successors.as_slice(), is_bare && block.predecessors.len() == 1)
            {
                destinations[index] = destinations[target.index()];
            }
        }
        destinations
    }

    fn blocks(&mut self) -> Result<(), Error> {
        let (program, destinations) = (self.program, self.destinations());
        let mut order = super::layout::order(program);
        order.retain(|&index| destinations[index] == index);
        for (position, &index) in order.iter().enumerate() {
            let block = &program.blocks[index];
            if !block.cold && block.predecessors.iter().any(|from| from.index() >= index) {
                self.asm.align(16);
            }
            self.asm.bind(self.block_labels[index]);
            let next = order.get(position + 1).map(|&next| self.block_labels[next]);
            let labels = block
                .successors
                .iter()
                .map(|target| self.block_labels[destinations[target.index()]]);
            let targets: SmallVec<[Label; 2]> = labels.collect();
            for step in self.allocation.block_insts_and_edits(program, Block::new(index)) {
                match step {
                    InstOrEdit::Inst(inst) => self.instruction(inst, &targets, next)?,
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(from, to)?,
                }
            }
        }
        Ok(())
    }

    fn copy(&mut self, from: Allocation, to: Allocation) -> Result<(), Error> {
        let class = |allocation: Allocation| allocation.as_reg().map(|register| register.class());
        let code = match (class(to), class(from)) {
            _ if from == to => return Ok(()),
            (Some(RegClass::Int), _) => Code::Mov_r64_rm64,
            (_, Some(RegClass::Int)) => Code::Mov_rm64_r64,
            (Some(_), Some(_)) => Code::Movaps_xmm_xmmm128,
            (Some(_), None) => Code::Movsd_xmm_xmmm64,
            (None, _) => Code::Movsd_xmmm64_xmm,
        };
        self.asm.emit(code, &[place_of(to, Width::U64), place_of(from, Width::U64)])
    }

    fn goto(&mut self, target: Label, next: Option<Label>) -> Result<(), Error> {
        if Some(target) == next { Ok(()) } else { self.asm.jump(Code::Jmp_rel32_64, target) }
    }

    fn enter_frame(&mut self, bytes: usize) -> Result<(), Error> {
        self.note_frame(NativeFrame::Absent);
        self.asm.emit(Code::Push_r64, &[RBP])?;
        self.note_frame(NativeFrame::Started);
        self.asm.emit(Code::Mov_r64_rm64, &[RBP, RSP])?;
        self.note_frame(NativeFrame::Complete);
        if bytes == 0 {
            return Ok(());
        }
        self.asm.emit(Code::Sub_rm64_imm32, &[RSP, Place::Imm(bytes.next_multiple_of(16) as i64)])
    }

    /// Pops the frame, and emits the instruction that leaves. The code that follows has a frame
    /// again.
    fn leave_frame(&mut self, code: Code, places: &[Place]) -> Result<(), Error> {
        self.asm.emit(Code::Leaveq, &[])?;
        self.note_frame(NativeFrame::Absent);
        self.asm.emit(code, places)?;
        self.note_frame(NativeFrame::Complete);
        Ok(())
    }

    fn return_from_frame(&mut self) -> Result<(), Error> {
        self.leave_frame(Code::Retnq, &[])
    }

    fn note_frame(&mut self, frame: NativeFrame) {
        self.code.frame_changes.push((self.asm.here(), frame));
    }

    fn note_site(&mut self, site: Site) {
        let here = self.asm.here();
        self.code.sites.pop_if(|&mut (at, _)| at == here);
        // The prologue has an entry of its own, which tells a debugger where it ends.
        if self.code.sites.len() < 2 || self.code.sites.last().is_some_and(|last| last.1 != site) {
            self.code.sites.push((here, site));
        }
    }

    fn instruction(
        &mut self,
        inst: Inst,
        targets: &[Label],
        next: Option<Label>,
    ) -> Result<(), Error> {
        let program = self.program;
        let (instruction, allocations) =
            (&program.instructions[inst.index()], self.allocation.inst_allocs(inst));
        self.note_site(instruction.site);
        match instruction.action {
            Action::Plain(code, args) => {
                let mut places = [Place::Imm(0); MAX_PLACES];
                for (index, &arg) in program.args(args).iter().enumerate() {
                    places[index] = self.place(arg, allocations);
                }
                self.asm.emit(code, &places[..program.args(args).len()])
            }
            Action::Enter => self.enter_frame(8 * self.allocation.num_spillslots),
            Action::ExitIf(flags, guard) => {
                let stub = self.stub(guard, allocations, None);
                self.asm.jump(flags.jump(), stub)?;
                if let Some(resume) = self.stubs.last().and_then(|stub| stub.resume) {
                    self.asm.bind(resume);
                }
                Ok(())
            }
            Action::ExitUnlessBoth(index) => {
                self.guard_pair(program.guard_pairs[index as usize], allocations)
            }
            Action::Exit(guard) => {
                let stub = self.stub(guard, allocations, None);
                self.goto(stub, None)
            }
            Action::Patchpoint(guard) => {
                if self.asm.here().bytes() % 8 + PATCHPOINT_NOP.len() > 8 {
                    self.asm.align(8);
                }
                self.stub(guard, allocations, Some(self.asm.here()));
                self.asm.bytes(&PATCHPOINT_NOP);
                Ok(())
            }
            Action::ColdCall(args, result) => {
                self.cold_call(program.args(args), result, allocations)
            }
            Action::Jump => self.goto(targets[0], next),
            Action::Branch(flags) if Some(targets[0]) == next => {
                self.asm.jump(flags.opposite().jump(), targets[1])
            }
            Action::Branch(flags) => {
                self.asm.jump(flags.jump(), targets[0])?;
                self.goto(targets[1], next)
            }
            Action::Return => self.return_from_frame(),
            Action::TailCall => {
                self.leave_frame(Code::Jmp_rm64, &[place_of(allocations[0], Width::U64)])
            }
        }
    }

    /// Adds the guard's exit to the tables, and returns the label of its stub.
    fn stub(
        &mut self,
        guard: Guard,
        allocations: &[Allocation],
        patchpoint: Option<CodeOffset>,
    ) -> Label {
        for (&value, &allocation) in
            self.program.live_values[guard.live.range()].iter().zip(allocations)
        {
            self.locations[value] = Some(allocation);
        }
        let locate =
            |value| location_of(self.locations[value].expect("a live value is an operand"));
        self.exits.add(guard.node, &locate);
        for &value in &self.program.live_values[guard.live.range()] {
            self.locations[value] = None;
        }
        let (label, resume) =
            (self.asm.label(), (self.graph[guard.node].op == Op::Pause).then(|| self.asm.label()));
        self.stubs.push(Stub { label, resume, patchpoint });
        label
    }

    fn guard_pair(&mut self, pair: GuardPair, allocations: &[Allocation]) -> Result<(), Error> {
        let GuardPair { guards: [upper, lowest], offset, word } = pair;
        let base = Reg::Operand(0);
        let place = self.place(
            Arg::Memory { base, index: None, offset },
            &allocations[allocations.len() - 1..],
        );
        let stubs = [
            self.stub(upper, allocations, None),
            self.stub(lowest, &allocations[upper.live.range().len()..], None),
        ];
        let label = self.asm.label();
        self.forks.push(Fork { label, place, upper_bytes: word >> 8, stubs });
        self.asm.emit(Code::Cmp_rm32_imm32, &[place, Place::Imm((word as i32).into())])?;
        self.asm.jump(Code::Jne_rel32_64, label)
    }

    fn forks(&mut self) -> Result<(), Error> {
        let scratch = Place::Register(Register::R11D);
        for Fork { label, place, upper_bytes, stubs } in std::mem::take(&mut self.forks) {
            self.asm.bind(label);
            self.asm.emit(Code::Mov_r32_rm32, &[scratch, place])?;
            self.asm.emit(Code::Shr_rm32_imm8, &[scratch, Place::Imm(8)])?;
            self.asm.emit(Code::Cmp_rm32_imm32, &[scratch, Place::Imm(upper_bytes.into())])?;
            self.asm.jump(Code::Jne_rel32_64, stubs[0])?;
            self.goto(stubs[1], None)?;
        }
        Ok(())
    }

    fn call_exit_handler(&mut self) -> Result<(), Error> {
        self.asm.emit(Code::Mov_r64_rm64, &[R11, self.literal(OWNER)])?;
        self.asm.emit(Code::Call_rm64, &[self.literal(HANDLER)])
    }

    fn exit_stubs(&mut self) -> Result<(), Error> {
        let (exit, leave) = (self.asm.label(), self.asm.label());
        self.asm.bind(exit);
        self.call_exit_handler()?;
        self.asm.bind(leave);
        self.asm.emit(Code::Mov_r64_rm64, &[RAX, R11])?;
        self.return_from_frame()?;

        for (index, stub) in std::mem::take(&mut self.stubs).into_iter().enumerate() {
            self.asm.bind(stub.label);
            self.code
                .patchpoints
                .extend(stub.patchpoint.map(|at| Patchpoint { at, exit: self.asm.here() }));
            self.asm.emit(Code::Pushq_imm32, &[Place::Imm(index as i64)])?;
            if let Some(resume) = stub.resume {
                self.call_exit_handler()?;
                self.asm.emit(Code::Lea_r64_m, &[RSP, Place::at(Register::RSP, 8)])?;
                self.asm.jump(Code::Je_rel32_64, resume)?;
            }
            self.goto(if stub.resume.is_some() { leave } else { exit }, None)?;
        }
        Ok(())
    }

    /// Pushes the arguments, and has the thunk call the target in the scratch register.
    fn cold_call(
        &mut self,
        args: &[Arg],
        result: Option<Reg>,
        allocations: &[Allocation],
    ) -> Result<(), Error> {
        for &arg in args[1..].iter().rev() {
            self.asm.emit(Code::Push_rm64, &[self.place(arg, allocations)])?;
        }
        self.asm.emit(Code::Mov_r64_rm64, &[R11, self.place(args[0], allocations)])?;
        let thunk = *self.cold_call_thunk.get_or_insert_with(|| self.asm.label());
        self.asm.jump(Code::Call_rel32_64, thunk)?;
        self.asm.emit(Code::Add_rm64_imm8, &[RSP, Place::Imm(8 * (args.len() as i64 - 1))])?;
        if let Some(result) = result {
            let result = self.place(Arg::Reg(result, Width::U64), allocations);
            self.asm.emit(Code::Mov_r64_rm64, &[result, R11])?;
        }
        Ok(())
    }

    /// The routine that all cold calls share. It saves the registers that a C call may clobber,
    /// calls the target, and returns its result in the scratch register.
    fn cold_call_thunk(&mut self) -> Result<(), Error> {
        let Some(thunk) = self.cold_call_thunk else { return Ok(()) };
        let moved = self.allocation.edits.iter().map(|(_, Edit::Move { to, .. })| to);
        let in_use =
            self.allocation.allocs.iter().chain(moved).filter_map(|allocation| allocation.as_reg());
        let floats = in_use
            .filter(|register| register.class() == RegClass::Float)
            .fold(PRegSet::empty(), PRegSet::with);
        let saved: Vec<_> = VOLATILE.into_iter().chain(floats).map(Allocation::reg).collect();
        let homes = || {
            saved.iter().enumerate().map(|(index, &register)| {
                (register, Allocation::stack(regalloc2::SpillSlot::new(index)))
            })
        };

        self.asm.bind(thunk);
        self.enter_frame(8 * saved.len())?;
        self.asm.emit(Code::And_rm64_imm8, &[RSP, Place::Imm(-16)])?;
        homes().try_for_each(|(register, home)| self.copy(register, home))?;
        // Registers beyond the callee's arguments get whatever lies above them on the stack.
        for (index, register) in INT_ARGUMENTS.into_iter().enumerate() {
            let pushed = Place::at(Register::RBP, 16 + 8 * index as i32);
            self.asm.emit(
                Code::Mov_r64_rm64,
                &[Place::Register(named(register, Width::U64)), pushed],
            )?;
        }
        self.asm.emit(Code::Call_rm64, &[R11])?;
        self.asm.emit(Code::Mov_r64_rm64, &[R11, RAX])?;
        homes().try_for_each(|(register, home)| self.copy(home, register))?;
        self.return_from_frame()
    }
}
