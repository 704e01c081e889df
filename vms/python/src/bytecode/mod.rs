//! Decodes a code object into instructions, each with its stack depth and its successors.
//!
//! Units of code are named by their *offset*. The builder wants forward edges to go up, which
//! handlers and cold blocks do not, so an instruction's *pc* is its rank in [`crate::bytecode::order`].

mod order;

use crate::abi::opcode::*;
use crate::cpython::{Code, runtime};
use crate::translate::Operator;
use jitd_agent::ir::Pc;
use std::ops::Range;

/// The runtime takes one bit for each operand.
const MAX_OPERANDS: u32 = 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    pub target: u32,
    pub depth: u32,
    /// The offset of the instruction that raised goes on the stack, below the exception.
    pub pushes_lasti: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Instruction {
    pub op: u8,
    pub arg: u32,
    /// The offset of its first `EXTENDED_ARG`, or else its own.
    pub start: u32,
    pub offset: u32,
    /// The offset of the instruction that follows.
    pub end: u32,
    pub depth: u32,
    /// Both count the operands that stay.
    pub popped: u32,
    pub pushed: u32,
    pub handler: Option<Handler>,
}

impl Instruction {
    pub fn depth_after(&self) -> u32 {
        self.depth - self.popped + self.pushed
    }

    /// How many of its operands, from the lowest, are left as they are.
    pub fn staying(&self) -> u32 {
        match self.op {
            DICT_MERGE | DICT_UPDATE | LIST_APPEND | LIST_EXTEND | MAP_ADD | RERAISE | SET_ADD
            | SET_UPDATE => self.pushed,
            COPY | FOR_ITER | GET_ANEXT | GET_LEN | IMPORT_FROM | MATCH_KEYS | MATCH_MAPPING
            | MATCH_SEQUENCE | WITH_EXCEPT_START => self.popped,
            CHECK_EXC_MATCH | SEND => self.popped - 1,
            _ => 0,
        }
    }

    pub fn always_raises(&self) -> bool {
        matches!(self.op, RAISE_VARARGS | RERAISE)
    }

    pub fn falls_through(&self) -> bool {
        let jumps = matches!(self.op, JUMP_FORWARD | JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT);
        !(jumps || self.always_raises() || self.op == RETURN_VALUE)
    }

    /// The offset that it may jump to, and the depth there.
    pub fn jump(&self) -> Option<(u32, u32)> {
        let forward = self.end.checked_add(self.arg)?;
        match self.op {
            JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT => {
                Some((self.end.checked_sub(self.arg)?, self.depth))
            }
            // It passes over the END_FOR.
            FOR_ITER => Some((forward.checked_add(1)?, self.depth)),
            JUMP_FORWARD | SEND | POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE | POP_JUMP_IF_NONE
            | POP_JUMP_IF_NOT_NONE => Some((forward, self.depth_after())),
            _ => None,
        }
    }

    /// The locals that it assigns or unbinds.
    pub fn assigned(&self) -> impl Iterator<Item = u32> + use<> {
        let (first, second) = match self.op {
            STORE_FAST | DELETE_FAST | LOAD_FAST_AND_CLEAR | MAKE_CELL => (Some(self.arg), None),
            STORE_FAST_LOAD_FAST => (Some(self.arg >> 4), None),
            STORE_FAST_STORE_FAST => (Some(self.arg >> 4), Some(self.arg & 15)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Each offset that can come next, with the depth there. The handler is last.
    fn edges(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let next = self.falls_through().then(|| (self.end, self.depth_after()));
        let handled = self.handler.map(|it| (it.target, it.depth + 1 + u32::from(it.pushes_lasti)));
        next.into_iter().chain(self.jump()).chain(handled)
    }
}

pub struct Bytecode {
    /// By pc. The first is the RESUME at which the code starts to be traced.
    pub instructions: Vec<Instruction>,
    /// The locals that are put in cells before that. None if anything else happens there, other
    /// than the copying of free variables.
    pub cells: Option<Vec<u32>>,
    /// It returns a generator before it does anything but that copying.
    pub is_plain_generator: bool,
    /// Where a generator goes on: after a yield, and when its delegate has returned.
    pub resumptions: Vec<Pc>,
    /// The targets of back edges, in order.
    loop_headers: Vec<Pc>,
    pcs: Vec<Option<Pc>>,
}

impl Bytecode {
    /// None for code that CPython's own compiler would not have made.
    pub fn of(code: Code) -> Option<Bytecode> {
        let mut all = decode(&code.bytecode()?, &handlers(&code.exception_table()))?;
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
        order::rank(&usual, entry, without_handlers).into_iter().for_each(|it| usual[it] = true);
        let ranked = order::rank(&usual, entry, |index| {
            let edges = all[index].edges().filter(|_| all[index].op != YIELD_VALUE);
            let resumed = resumptions.iter().copied().filter(|_| index == entry);
            edges.filter_map(|(offset, _)| index_at(offset)).chain(resumed).collect()
        });
        let mut pcs = vec![None; indices.len()];
        for (pc, &index) in (0..).zip(&ranked) {
            pcs[all[index].start as usize..all[index].end as usize].fill(Some(pc));
        }
        let prologue = all[..entry].iter().filter(|i| i.op != COPY_FREE_VARS);
        let back_edges = ranked.iter().map(|&index| all[index]).filter(|i| i.op == JUMP_BACKWARD);
        let mut loop_headers: Vec<Pc> =
            back_edges.filter_map(|i| pcs[i.jump()?.0 as usize]).collect();
        loop_headers.sort_unstable();
        Some(Bytecode {
            loop_headers,
            is_plain_generator: prologue.clone().map(|i| i.op).eq([RETURN_GENERATOR, POP_TOP])
                && all[entry].start <= 3,
            cells: prologue.map(|i| (i.op == MAKE_CELL).then_some(i.arg)).collect(),
            resumptions: resumptions.iter().filter_map(|&it| pcs[all[it].start as usize]).collect(),
            instructions: ranked.into_iter().map(|index| all[index]).collect(),
            pcs,
        })
    }

    pub fn at(&self, pc: Pc) -> Instruction {
        self.instructions[pc as usize]
    }

    pub fn has_loop(&self) -> bool {
        !self.loop_headers.is_empty()
    }

    pub fn starts_loop(&self, pc: Pc) -> bool {
        self.loop_headers.binary_search(&pc).is_ok()
    }

    pub fn pc_at(&self, offset: u32) -> Option<Pc> {
        *self.pcs.get(offset as usize)?
    }

    /// For a `+` or a `+=` whose result goes straight into a local: that local.
    pub fn local_of_sum(&self, pc: Pc) -> Option<u32> {
        let i = self.at(pc);
        if i.op != BINARY_OP || Operator::of(i.arg) != Operator::Add {
            return None;
        }
        let next = self.at(self.pc_at(i.end)?);
        next.assigned().next().filter(|_| matches!(next.op, STORE_FAST | STORE_FAST_LOAD_FAST))
    }

    /// Whether each of its returns comes straight from loading a constant that `is_wanted`.
    pub fn only_returns(&self, is_wanted: impl Fn(&Instruction) -> bool) -> bool {
        let returns = |&(offset, _): &(u32, u32)| {
            self.pc_at(offset).is_some_and(|pc| self.at(pc).op == RETURN_VALUE)
        };
        self.instructions.iter().filter(|i| i.edges().any(|it| returns(&it))).all(is_wanted)
    }
}

/// Each entry is four numbers, in groups of six bits with the highest first.
pub fn handlers(table: &[u8]) -> Vec<(Range<u32>, Handler)> {
    let numbers = table.split_inclusive(|byte| byte & 64 == 0);
    let numbers =
        numbers.map(|bytes| bytes.iter().fold(0, |all: u32, byte| all << 6 | u32::from(byte & 63)));
    let numbers: Vec<u32> = numbers.collect();
    let entry = |&[start, length, target, depth]: &[u32; 4]| {
        let handler = Handler { target, depth: depth >> 1, pushes_lasti: depth & 1 != 0 };
        (start..start.saturating_add(length), handler)
    };
    numbers.as_chunks().0.iter().map(entry).collect()
}

pub fn handler_at(handlers: &[(Range<u32>, Handler)], offset: u32) -> Option<Handler> {
    let (range, handler) = handlers.get(handlers.partition_point(|(it, _)| it.end <= offset))?;
    range.contains(&offset).then_some(*handler)
}

fn decode(bytes: &[u8], handlers: &[(Range<u32>, Handler)]) -> Option<Vec<Instruction>> {
    let (mut all, mut start, mut offset, mut arg) = (Vec::new(), 0, 0, 0u32);
    while let Some(&[op, low]) = bytes.as_chunks().0.get(offset as usize) {
        arg = arg.checked_mul(256).filter(|&it| it <= i32::MAX as u32 / 4)? | u32::from(low);
        let end = offset + 1 + runtime::jitd_cache_units(op) as u32;
        if op != EXTENDED_ARG {
            let popped = runtime::jitd_popped(op, arg)
                .try_into()
                .ok()
                .filter(|&it| it <= MAX_OPERANDS || op == COPY || op == SWAP)?;
            let pushed = runtime::jitd_pushed(op, arg).try_into().ok()?;
            let handler = handler_at(handlers, offset);
            all.push(Instruction {
                op,
                arg,
                start,
                offset,
                end,
                depth: 0,
                popped,
                pushed,
                handler,
            });
            (start, arg) = (end, 0);
        }
        offset = end;
    }
    Some(all)
}

/// Returns which instructions can run at all.
fn find_depths(
    all: &mut [Instruction],
    index_at: impl Fn(u32) -> Option<usize>,
) -> Option<Vec<bool>> {
    let (mut is_known, mut work) = (vec![false; all.len()], vec![(0, 0)]);
    while let Some((offset, depth)) = work.pop() {
        let index = index_at(offset).filter(|&index| all[index].start == offset)?;
        let i = &mut all[index];
        if std::mem::replace(&mut is_known[index], true) {
            (i.depth == depth).then_some(())?;
        } else {
            i.depth = Some(depth).filter(|&depth| depth >= i.popped)?;
            work.extend(i.edges());
        }
    }
    Some(is_known)
}
