//! The instructions of a code object as a control-flow graph, numbered for the builder.
//!
//! The builder walks instructions by rising *pc*, and takes a jump to a lower one for a loop. Offsets
//! cannot serve as pcs, since CPython puts handlers and cold blocks last, and they jump back from there.
//! So an instruction's pc is its rank in the order that [`super::order`] finds.
//!
//! Only instructions that can run from the first `RESUME` have a pc, and each of them is reached with
//! one stack depth. A yield ends its path: a generator's one unit dispatches to each resumption.

use super::exception_table::ExceptionTable;
use super::instruction::{self, Instruction, InstructionSet};
use super::listing::Listing;
use super::opcode::{Opcode::*, Operator};
use super::order;
use jitd_agent::ir::Pc;

const NO_PC: Pc = Pc::MAX;

/// What a call does before the first `RESUME`, besides copying the free variables.
#[derive(Debug, PartialEq, Eq)]
pub struct Prologue {
    /// The locals that it puts in cells.
    pub cells: Vec<u32>,
    pub returns_generator: bool,
    /// The generator starts with an iterator over its argument on the stack, as 3.15's generator expressions do.
    pub iterates_argument: bool,
}

impl Prologue {
    fn of(instructions: &[Instruction]) -> Option<Prologue> {
        let (cells, rest): (Vec<&Instruction>, Vec<_>) =
            instructions.iter().filter(|i| i.op != COPY_FREE_VARS).partition(|i| i.op == MAKE_CELL);
        let (returns_generator, iterates_argument) =
            match rest.iter().map(|i| i.op).collect::<Vec<_>>()[..] {
                [] => (false, false),
                [RETURN_GENERATOR, POP_TOP] => (true, false),
                [RESUME, LOAD_FAST, GET_ITER, RETURN_GENERATOR, POP_TOP]
                    if rest[1].arg == 0 && rest[2].arg == 0 =>
                {
                    (true, true)
                }
                _ => return None,
            };
        Some(Prologue {
            cells: cells.iter().map(|i| i.arg).collect(),
            returns_generator,
            iterates_argument,
        })
    }
}

pub struct Bytecode {
    /// Indexed by pc.
    listing: Listing,
    /// None if the instructions before that do anything unusual.
    pub prologue: Option<Prologue>,
    /// Where a generator resumes: after a yield, and when the generator it delegates to has returned.
    pub resumptions: Vec<Pc>,
    /// The targets of back edges, in order.
    loop_headers: Vec<Pc>,
    /// Indexed by offset, with [`NO_PC`] where no instruction can run.
    pcs: Box<[Pc]>,
    /// Indexed by pc. See [`Bytecode::is_silent`].
    silent: Box<[bool]>,
}

impl Bytecode {
    /// None for code that CPython's own compiler would not have made.
    pub fn decode(bytes: &[u8], table: &ExceptionTable, set: InstructionSet) -> Option<Bytecode> {
        let mut all = instruction::decode(bytes, table, set)?;
        let mut indices = vec![None; all.last()?.end as usize];
        for (index, i) in all.iter().enumerate() {
            indices[i.start as usize..i.end as usize].fill(Some(index));
        }
        let index_at = |offset: u32| *indices.get(offset as usize)?;
        let is_reached = find_depths(&mut all, index_at)?;

        let entry = all.iter().position(|i| i.op == RESUME && i.arg == 0)?;
        let is_resumed = |&index: &usize| {
            is_reached[index] && (all[index - 1].op == YIELD_VALUE || all[index].op == END_SEND)
        };
        let resumptions: Vec<usize> = (entry + 1..all.len()).filter(is_resumed).collect();
        let mut usual = vec![false; all.len()];
        let without_handlers = |index: usize| {
            let edges = Instruction { handler: None, ..all[index] }.edges();
            edges.filter_map(|(offset, _)| index_at(offset)).collect()
        };
        for index in order::rank(&usual, entry, without_handlers) {
            usual[index] = true;
        }
        let ranked = order::rank(&usual, entry, |index| {
            let edges = all[index].edges().filter(|_| all[index].op != YIELD_VALUE);
            let resumed = resumptions.iter().copied().filter(|_| index == entry);
            edges.filter_map(|(offset, _)| index_at(offset)).chain(resumed).collect()
        });
        let mut pcs = vec![None; indices.len()];
        for (pc, &index) in (0..).zip(&ranked) {
            pcs[all[index].start as usize..all[index].end as usize].fill(Some(pc));
        }
        let back_edges = ranked.iter().map(|&index| all[index]).filter(|i| i.op == JUMP_BACKWARD);
        let mut loop_headers: Vec<Pc> =
            back_edges.filter_map(|i| pcs[i.jump()?.0 as usize]).collect();
        loop_headers.sort_unstable();
        Some(Bytecode {
            silent: find_silent(&all, &is_reached, &ranked, index_at),
            loop_headers,
            prologue: Prologue::of(&all[..entry]),
            resumptions: resumptions.iter().filter_map(|&it| pcs[all[it].start as usize]).collect(),
            listing: Listing::new(ranked.into_iter().map(|index| all[index]))?,
            pcs: pcs.iter().map(|pc| pc.unwrap_or(NO_PC)).collect(),
        })
    }

    pub fn at(&self, pc: Pc) -> Instruction {
        self.listing.at(pc as usize)
    }

    /// In the order of their pcs. The first is the `RESUME` that follows the prologue.
    pub fn instructions(&self) -> impl ExactSizeIterator<Item = Instruction> {
        self.listing.iter()
    }

    /// The locals that start in cells.
    pub fn cells(&self) -> &[u32] {
        self.prologue.as_ref().map_or(&[], |it| &it.cells)
    }

    /// Whether a call only makes a generator, in a way that compiled code knows.
    pub fn returns_generator(&self) -> bool {
        self.prologue.as_ref().is_some_and(|it| it.returns_generator)
    }

    /// Where a generator goes on once it has dropped the None that it is sent at this `RESUME`. None if it uses that.
    pub fn pc_after_resume(&self, offset: u32) -> Option<Pc> {
        let mut rest = self.starting_at(offset);
        let (resume, pop, next) = (rest.next()?, rest.next()?, rest.next()?);
        let target = next.jump().filter(|_| next.op == JUMP_BACKWARD).map_or(pop.end, |it| it.0);
        self.pc_at(target).filter(|_| resume.op == RESUME && pop.op == POP_TOP)
    }

    /// For a generator expression, the `FOR_ITER` over its argument.
    pub fn argument_loop(&self) -> Option<Instruction> {
        let uses_argument =
            |i: &&Instruction| matches!(i.op, LOAD_FAST | LOAD_FAST_BORROW) && i.arg == 0;
        let first =
            self.starting_at(self.at(0).end).find(|i| !uses_argument(&i) && i.op != GET_ITER);
        first.filter(|i| i.op == FOR_ITER && self.returns_generator())
    }

    pub fn has_loop(&self) -> bool {
        !self.loop_headers.is_empty()
    }

    pub fn starts_loop(&self, pc: Pc) -> bool {
        self.loop_headers.binary_search(&pc).is_ok()
    }

    /// Whether the instruction is trivial, and runs exactly when the next one does. Profiling it would show nothing.
    pub fn is_silent(&self, pc: Pc) -> bool {
        self.silent[pc as usize]
    }

    pub fn pc_at(&self, offset: u32) -> Option<Pc> {
        self.pcs.get(offset as usize).copied().filter(|&pc| pc != NO_PC)
    }

    /// Whether the attribute that an instruction loads is called at once, with a place on the stack for its receiver.
    /// CPython's compiler does not say so itself for an attribute of a name that was imported.
    pub fn loads_callee(&self, load: Instruction) -> bool {
        let mut rest = self.starting_at(load.end);
        let takes_it = |i: &Instruction| i.depth - i.popped < load.depth;
        load.pushed == 2
            || (load.op == LOAD_ATTR
                && rest.next().is_some_and(|i| i.op == PUSH_NULL && i.start == load.end)
                && rest.find(takes_it).is_some_and(|i| matches!(i.op, CALL | CALL_KW)))
    }

    /// The local that the result goes straight into, if the instruction is a `+` or a `+=`.
    pub fn local_of_sum(&self, pc: Pc) -> Option<u32> {
        let i = self.at(pc);
        if i.op != BINARY_OP || Operator::of(i.arg) != Operator::Add {
            return None;
        }
        let next = self.at(self.pc_at(i.end)?);
        next.assigned().next().filter(|_| matches!(next.op, STORE_FAST | STORE_FAST_LOAD_FAST))
    }

    /// Whether `is_wanted` holds for every instruction that leads straight to a return.
    pub fn only_returns(&self, is_wanted: impl Fn(&Instruction) -> bool) -> bool {
        let returns = |&(offset, _): &(u32, u32)| {
            self.pc_at(offset).is_some_and(|pc| self.at(pc).op == RETURN_VALUE)
        };
        self.instructions().filter(|i| i.edges().any(|it| returns(&it))).all(|i| is_wanted(&i))
    }
}

/// The first instruction of a handler is not silent, since its run shows that another has raised.
fn find_silent(
    all: &[Instruction],
    is_reached: &[bool],
    ranked: &[usize],
    index_at: impl Fn(u32) -> Option<usize>,
) -> Box<[bool]> {
    let (mut is_target, mut is_handler) = (vec![false; all.len()], vec![false; all.len()]);
    for (i, _) in all.iter().zip(is_reached).filter(|&(_, &is_reached)| is_reached) {
        if let Some(target) = i.jump().and_then(|(offset, _)| index_at(offset)) {
            is_target[target] = true;
        }
        if let Some(target) = i.handler.and_then(|it| index_at(it.target)) {
            (is_target[target], is_handler[target]) = (true, true);
        }
    }
    let is_silent = |(pc, &index): (usize, &usize)| {
        let leads_to_next = ranked.get(pc + 1) == Some(&(index + 1)) && !is_target[index + 1];
        all[index].is_trivial() && leads_to_next && !is_handler[index]
    };
    ranked.iter().enumerate().map(is_silent).collect()
}

/// Sets the stack depths, and returns which instructions can run. None if a jump leads into an
/// instruction or out of the code, the stack underflows, or two paths disagree on a depth.
fn find_depths(
    all: &mut [Instruction],
    index_at: impl Fn(u32) -> Option<usize>,
) -> Option<Vec<bool>> {
    let (mut is_known, mut work) = (vec![false; all.len()], vec![(0, 0)]);
    while let Some((offset, depth)) = work.pop() {
        let index = index_at(offset).filter(|&index| all[index].start == offset)?;
        let i = &mut all[index];
        if std::mem::replace(&mut is_known[index], true) {
            if i.depth != depth {
                return None;
            }
        } else {
            i.depth = Some(depth).filter(|&depth| depth >= i.popped)?;
            work.extend(i.edges());
        }
    }
    Some(is_known)
}
