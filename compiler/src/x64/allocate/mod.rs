//! A register allocator that makes one walk down the layout.
//!
//! **Problem.** A backtracking allocator takes nearly as long as all the rest of a compile. And its
//! live ranges are stretches of the layout, so a call on a cold path disturbs the hot one.
//!
//! **Approach.** This follows Braun and Hack, "Register Spilling and Live-Range Splitting for
//! SSA-Form Programs" (2009), but assigns registers in the same walk.
//!
//! 1. `next_uses` finds how far away each value's next use in a register is.
//! 2. The walk keeps an `Assignment`, which says what each register holds. `instructions` gives an
//!    instruction its registers, and evicts the value that is needed last when none is free. A value
//!    is spilled only then, so a call on a cold path costs the hot path nothing.
//! 3. `merges` chooses the assignment of a block with several predecessors, and adds moves to each
//!    jump there.
//! 4. `spill_slots` lets values share a slot if they are not on the stack at the same time.
//!
//! The result has regalloc2's form, so that its checker can prove it right.
//!
//! Invariants:
//! - A value is in at most one register. A live value that is in none is in its spill slot.
//! - Until the last step, a value's spill slot has the number of its virtual register.

mod assignment;
mod instructions;
mod merges;
mod next_uses;
mod parallel_moves;
mod spill_slots;

use super::mir::{Action, Program};
use assignment::{Assignment, Register};
use next_uses::{NextUses, Position};
use regalloc2::{Allocation, Edit, Inst, Output, ProgPoint, SpillSlot, VReg};

struct Allocator<'a> {
    program: &'a Program,
    uses: NextUses,
    now: Assignment,
    /// By virtual register: the register that it was last put in. It may have been evicted since.
    last_register: Vec<Option<Register>>,
    /// By virtual register: where it is next needed in a register.
    next_use: Vec<Position>,
    /// By virtual register: the last block at whose start it was found to be live.
    live_at: Vec<u32>,
    /// By block: the assignment at its end, and for a loop's header at its start.
    at_end: Vec<Assignment>,
    at_header: Vec<Option<Box<Assignment>>>,
    /// Moves are put before this instruction.
    current: Inst,
    /// The moves that are to happen at once, each from the first place to the second.
    pending_moves: Vec<parallel_moves::Move>,
    edits: Vec<(ProgPoint, Edit)>,
    /// The place of each operand, in the order of [`Program::operands`].
    places: Vec<Allocation>,
}

/// Returns `None` for a program with so many values live at once that the analysis would not fit.
/// The back end then uses regalloc2.
pub(super) fn run(program: &Program) -> Option<Output> {
    let (values, blocks) = (program.register_count, program.blocks.len());
    let mut allocator = Allocator {
        program,
        uses: NextUses::new(program)?,
        now: Assignment::default(),
        last_register: vec![None; values],
        next_use: vec![next_uses::DEAD; values],
        live_at: vec![u32::MAX; values],
        at_end: Vec::with_capacity(blocks),
        at_header: vec![None; blocks],
        current: Inst::new(0),
        pending_moves: Vec::new(),
        edits: Vec::new(),
        places: vec![Allocation::none(); program.operands.len()],
    };
    for block in 0..blocks {
        allocator.visit_block(block);
    }
    Some(allocator.finish())
}

fn spill_slot(value: VReg) -> Allocation {
    Allocation::stack(SpillSlot::new(value.vreg()))
}

impl Allocator<'_> {
    fn visit_block(&mut self, block: usize) {
        let program = self.program;
        let data = &program.blocks[block];
        match data.predecessors[..] {
            [] => {}
            [from] if program.blocks[from.index()].successors.len() > 1 => {
                self.enter_from_branch(from.index(), block)
            }
            _ => self.enter_from_jumps(block),
        }
        for index in data.instructions.clone() {
            self.current = Inst::new(index);
            self.visit_instruction(&program.instructions[index]);
        }
        self.at_end.push(self.now);
        if let Action::Jump = program.instructions[data.instructions.end - 1].action {
            self.leave_by_jump(block);
        }
    }

    fn register_of(&self, value: VReg) -> Option<Register> {
        self.last_register[value.vreg()].filter(|&register| self.now.holds(register, value))
    }

    fn place_of(&self, value: VReg) -> Allocation {
        self.register_of(value).map_or(spill_slot(value), Register::allocation)
    }

    fn assign(&mut self, register: Register, value: VReg, is_spilled: bool) {
        self.now.set(register, value, is_spilled);
        self.last_register[value.vreg()] = Some(register);
    }

    fn add_move(&mut self, from: Allocation, to: Allocation) {
        self.edits.push((ProgPoint::before(self.current), Edit::Move { from, to }));
    }

    fn flush_moves(&mut self) {
        let (edits, point) = (&mut self.edits, ProgPoint::before(self.current));
        parallel_moves::sequence(&mut self.pending_moves, |from, to| {
            edits.push((point, Edit::Move { from, to }))
        });
    }

    fn finish(mut self) -> Output {
        // The moves of a forward jump were added when the walk got to its target.
        self.edits.sort_by_key(|&(point, _)| point);
        let mut output = Output { edits: self.edits, ..Output::default() };
        output.allocs.reserve(self.places.len());
        output.inst_alloc_offsets.reserve(self.program.instructions.len());
        for instruction in &self.program.instructions {
            output.inst_alloc_offsets.push(output.allocs.len() as u32);
            output.allocs.extend(self.places[instruction.operands.range()].iter().copied());
        }
        spill_slots::share(&mut output, &self.uses.last_live);
        output
    }
}
