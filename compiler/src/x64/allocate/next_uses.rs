//! Liveness, and the distance to each value's next use in a register.
//!
//! A distance counts instructions. A call, an edge to a cold block and the exit of a loop each count
//! as very many, so that a value that is needed only beyond them is the first to be evicted. A guard
//! keeps its values alive, but needs none of them in a register.
//!
//! One walk up the layout finds the live values of a graph without loops. A loop's header then also
//! gets those of the header around it, and a second walk carries them across the back edges
//! (Boissinot and others, "Computing Liveness Sets for SSA-Form Programs", 2011).

use super::assignment::{Register, Registers};
use crate::ir::Convention;
use crate::x64::mir::{Clobbers, Instruction, Program};
use crate::x64::span::Span;
use regalloc2::{Inst, OperandConstraint, OperandKind, VReg};

/// The distance from the start of the layout to an instruction.
pub(super) type Position = u32;

/// What a call adds to a distance.
pub(super) const CALL: u32 = 1 << 8;
/// What an edge to a cold block, or out of a loop, adds.
pub(super) const SELDOM: u32 = 1 << 18;
/// The next use of a live value that no instruction needs in a register.
pub(super) const NEVER: Position = u32::MAX - 1;
pub(super) const DEAD: Position = u32::MAX;

/// The most entries in the blocks' lists of live values, for each instruction of the program. A
/// block in a loop gets a list from each walk, and both count.
const MAX_LIVE_PER_INSTRUCTION: usize = 64;

/// Where a value would best be.
#[derive(Clone, Copy, Default)]
pub(super) enum Hint {
    #[default]
    None,
    In(Register),
    /// Where this parameter is, to which a jump passes it.
    Like(VReg),
}

/// What the hot part of a block or a loop asks of the registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// The most values that are live at once, by register class.
    pub pressure: [u32; 2],
    pub clobbered: Registers,
}

pub(super) struct NextUses {
    /// By instruction, and one more for the end.
    positions: Vec<Position>,
    /// By operand: the value's next use after that instruction.
    pub after_operand: Vec<Position>,
    /// By block: its part of `live_in`.
    live_spans: Vec<Span>,
    /// The values that are live at a block's start, without its parameters, and their distances.
    live_in: Vec<(VReg, u32)>,
    /// By virtual register. For a parameter, the distance from its block's start.
    pub param_distance: Vec<u32>,
    pub hints: Vec<Hint>,
    /// By virtual register: whether it is live across a C call in a hot block.
    pub crosses_call: Vec<bool>,
    /// By virtual register: the last instruction of the layout at which it is live.
    pub last_live: Vec<u32>,
    /// By block. That of a header is the whole loop's.
    pub demands: Vec<Demand>,
}

/// The values that are live at some point of a walk, each with its next use.
struct LiveSet {
    next_use: Vec<Position>,
    values: Vec<VReg>,
    /// By virtual register: its index in `values`.
    indices: Vec<u32>,
    count: [u32; 2],
    /// The hot C calls that the walk has passed, and by virtual register how many it had when the
    /// value became live.
    calls: u32,
    calls_before: Vec<u32>,
}

/// Adds to a distance or a position, and leaves [`NEVER`] and [`DEAD`] as they are.
pub(super) fn further(distance: u32, by: u32) -> u32 {
    if distance >= NEVER { distance } else { distance.saturating_add(by).min(NEVER - 1) }
}

/// Likewise subtracts.
fn nearer(position: Position, by: u32) -> u32 {
    if position >= NEVER { position } else { position.saturating_sub(by) }
}

pub(super) fn clobbered_by(instruction: &Instruction) -> Registers {
    match instruction.clobbers {
        Clobbers::Nothing => Registers::NONE,
        Clobbers::ByCall(Convention::Compiled) => Registers::ALL,
        Clobbers::ByCall(_) => Registers::ALL - Registers::PRESERVED,
    }
}

impl LiveSet {
    /// Returns whether the value was dead.
    #[inline]
    fn add_use(&mut self, value: VReg, position: Position) -> bool {
        let next_use = &mut self.next_use[value.vreg()];
        let was_dead = *next_use == DEAD;
        *next_use = position.min(*next_use);
        if was_dead {
            self.indices[value.vreg()] = self.values.len() as u32;
            self.calls_before[value.vreg()] = self.calls;
            self.values.push(value);
            self.count[value.class() as usize] += 1;
        }
        was_dead
    }

    fn has_crossed_call(&self, value: VReg) -> bool {
        self.next_use[value.vreg()] != DEAD && self.calls > self.calls_before[value.vreg()]
    }

    /// Returns the value's first use.
    #[inline]
    fn define(&mut self, value: VReg) -> Position {
        let first_use = std::mem::replace(&mut self.next_use[value.vreg()], DEAD);
        if first_use != DEAD {
            let index = self.indices[value.vreg()];
            self.values.swap_remove(index as usize);
            if let Some(moved) = self.values.get(index as usize) {
                self.indices[moved.vreg()] = index;
            }
            self.count[value.class() as usize] -= 1;
        }
        first_use
    }
}

impl NextUses {
    /// Returns `None` if the lists of live values would be too long.
    pub fn new(program: &Program) -> Option<NextUses> {
        let (values, blocks) = (program.register_count, program.blocks.len());
        let (mut positions, mut position) = (Vec::with_capacity(program.instructions.len() + 1), 0);
        for instruction in &program.instructions {
            positions.push(position);
            let is_call = !matches!(instruction.clobbers, Clobbers::Nothing);
            position = further(position, if is_call { CALL } else { 1 });
        }
        positions.push(position);
        let mut uses = NextUses {
            positions,
            after_operand: vec![DEAD; program.operands.len()],
            live_spans: vec![Span::default(); blocks],
            live_in: Vec::with_capacity(8 * blocks),
            param_distance: vec![NEVER; values],
            hints: vec![Hint::None; values],
            crosses_call: vec![false; values],
            last_live: vec![0; values],
            demands: vec![Demand::default(); blocks],
        };
        let mut live = LiveSet {
            next_use: vec![DEAD; values],
            values: Vec::new(),
            indices: vec![0; values],
            count: [0; 2],
            calls: 0,
            calls_before: vec![0; values],
        };
        uses.walk(program, &mut live, 0..blocks)?;
        // The list of a block outside all loops is complete after the first walk.
        let in_loops = (0..blocks).filter(|&block| program.blocks[block].loop_depth > 0);
        uses.complete_headers(program, &mut live)?;
        uses.walk(program, &mut live, in_loops)?;
        uses.sum_demands(program);
        Some(uses)
    }

    pub fn start_of(&self, program: &Program, block: usize) -> Position {
        self.positions[program.blocks[block].instructions.start]
    }

    pub fn position_of(&self, inst: Inst) -> Position {
        self.positions[inst.index()]
    }

    pub fn live_in(&self, block: usize) -> &[(VReg, u32)] {
        &self.live_in[self.live_spans[block].range()]
    }

    fn walk(
        &mut self,
        program: &Program,
        live: &mut LiveSet,
        blocks: impl DoubleEndedIterator<Item = usize>,
    ) -> Option<()> {
        for block in blocks.rev() {
            self.add_live_out(program, block, live);
            let data = &program.blocks[block];
            self.demands[block].pressure = live.count;
            for index in data.instructions.clone().rev() {
                self.visit_instruction(program, block, index, live);
            }
            let start = self.start_of(program, block);
            for &value in &live.values {
                self.crosses_call[value.vreg()] |= live.has_crossed_call(value);
            }
            for &param in &data.params {
                self.param_distance[param.vreg()] = nearer(live.define(param), start);
            }
            self.set_live_in(program, block, live, start)?;
        }
        Some(())
    }

    /// Empties `live` into the block's list.
    fn set_live_in(
        &mut self,
        program: &Program,
        block: usize,
        live: &mut LiveSet,
        start: Position,
    ) -> Option<()> {
        let first = self.live_in.len();
        self.live_in.extend(live.values.drain(..).map(|value| {
            (value, nearer(std::mem::replace(&mut live.next_use[value.vreg()], DEAD), start))
        }));
        live.count = [0; 2];
        self.live_spans[block] = Span::since(first, &self.live_in);
        (self.live_in.len() <= MAX_LIVE_PER_INSTRUCTION * program.instructions.len()).then_some(())
    }

    fn add_live_out(&mut self, program: &Program, block: usize, live: &mut LiveSet) {
        let data = &program.blocks[block];
        let (end, last) = (self.positions[data.instructions.end], data.instructions.end as u32 - 1);
        for successor in &data.successors {
            let target = &program.blocks[successor.index()];
            let is_seldom = target.cold && !data.cold || target.loop_depth < data.loop_depth;
            let start = further(end, if is_seldom { SELDOM } else { 0 });
            for &(value, distance) in &self.live_in[self.live_spans[successor.index()].range()] {
                live.add_use(value, further(distance, start));
            }
            for (&arg, &param) in data.jump_args.iter().zip(&target.params) {
                // An argument is live even if its parameter is not, which the first walk may not know.
                live.add_use(arg, further(self.param_distance[param.vreg()].min(NEVER), start));
                self.hints[arg.vreg()] = Hint::Like(param);
            }
        }
        for value in &live.values {
            self.last_live[value.vreg()] = last.max(self.last_live[value.vreg()]);
        }
    }

    #[inline]
    fn visit_instruction(
        &mut self,
        program: &Program,
        block: usize,
        index: usize,
        live: &mut LiveSet,
    ) {
        let instruction = &program.instructions[index];
        let operands = &program.operands[instruction.operands.range()];
        let after = &mut self.after_operand[instruction.operands.range()];
        let demand = &mut self.demands[block];
        for (operand, after) in operands.iter().zip(after) {
            let value = operand.vreg();
            *after = match operand.kind() {
                OperandKind::Def => {
                    self.crosses_call[value.vreg()] |= live.has_crossed_call(value);
                    live.define(value)
                }
                OperandKind::Use => live.next_use[value.vreg()],
            };
            if let OperandConstraint::Reuse(input) = operand.constraint() {
                let input = operands[input].vreg().vreg();
                if live.next_use[input] == DEAD {
                    self.hints[input] = self.hints[value.vreg()];
                    self.crosses_call[input] = self.crosses_call[value.vreg()];
                }
            }
        }
        let clobbered = clobbered_by(instruction);
        if clobbered != Registers::NONE && !program.blocks[block].cold {
            demand.clobbered |= clobbered;
            live.calls += u32::from(clobbered != Registers::ALL);
        }
        for operand in operands.iter().filter(|operand| operand.kind() == OperandKind::Use) {
            let value = operand.vreg();
            let position = match operand.constraint() {
                OperandConstraint::Any => NEVER,
                OperandConstraint::FixedReg(register) => {
                    self.hints[value.vreg()] = Hint::In(Register::of(register));
                    self.positions[index]
                }
                _ => self.positions[index],
            };
            if live.add_use(value, position) {
                self.last_live[value.vreg()] = self.last_live[value.vreg()].max(index as u32);
            }
        }
        demand.pressure = [0, 1].map(|class| demand.pressure[class].max(live.count[class]));
    }

    /// What is live at a loop's header is live in all of the loop, and so at the headers inside it.
    fn complete_headers(&mut self, program: &Program, live: &mut LiveSet) -> Option<()> {
        for (block, data) in program.blocks.iter().enumerate() {
            let Some(outer) = data.enclosing_loop.filter(|_| data.is_header) else { continue };
            for &(value, distance) in self.live_in(block) {
                live.add_use(value, distance);
            }
            for &(value, distance) in self.live_in(outer.index()) {
                live.add_use(value, further(distance, SELDOM));
            }
            self.set_live_in(program, block, live, 0)?;
        }
        Some(())
    }

    fn sum_demands(&mut self, program: &Program) {
        // A header comes before the rest of its loop.
        for (block, data) in program.blocks.iter().enumerate().rev() {
            let Some(header) = data.enclosing_loop.filter(|_| !data.cold) else { continue };
            let (part, sum) = (self.demands[block], &mut self.demands[header.index()]);
            sum.pressure = [0, 1].map(|class| sum.pressure[class].max(part.pressure[class]));
            sum.clobbered |= part.clobbered;
        }
    }
}
