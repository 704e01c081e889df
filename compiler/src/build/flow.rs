//! Dataflow analysis of a function's bytecode, which the builder needs before it walks it.
//!
//! The builder makes one forward pass, but must know some things about the code ahead: which slots
//! are live, so that frame states leave out the dead ones; which are *shared*, meaning that other
//! code can reach them through a pointer; and what each loop assigns. The host describes each
//! instruction as a [`Step`], and the sets are found by iterating to a fixed point.
//!
//! Invariant: a loop is a range of instructions, from the target of a back edge to the last
//! instruction that jumps there, extended so that loops nest and never just overlap.

use crate::ir::{Pc, Slot};
use smallvec::SmallVec;
use std::collections::BTreeMap;
use std::ops::Range;

/// A set of the slots of one frame.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SlotSet(SmallVec<[u64; 2]>);

impl SlotSet {
    /// Adds a slot.
    pub fn insert(&mut self, slot: Slot) {
        let word = slot.index() / 64;
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (slot.0 % 64);
    }

    /// Adds each slot of a range.
    pub fn insert_range(&mut self, slots: Range<Slot>) {
        (slots.start.0..slots.end.0).for_each(|slot| self.insert(Slot(slot)));
    }

    /// Whether it has the slot.
    pub fn contains(&self, slot: Slot) -> bool {
        self.0.get(slot.index() / 64).is_some_and(|word| word >> (slot.0 % 64) & 1 != 0)
    }

    /// Its slots, lowest first.
    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        (0..self.0.len() as u32 * 64).map(Slot).filter(|&slot| self.contains(slot))
    }

    /// Adds the slots of `other` that are not in `except`, and returns whether any was new.
    fn add(&mut self, other: &SlotSet, except: &SlotSet) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let mut grew = false;
        for (index, (word, added)) in self.0.iter_mut().zip(&other.0).enumerate() {
            let new = added & !except.0.get(index).unwrap_or(&0) & !*word;
            *word |= new;
            grew |= new != 0;
        }
        grew
    }
}

/// A host's description of one bytecode instruction.
#[derive(Clone, Debug, Default)]
pub struct Step {
    /// The slots that it reads. Include those that the guest language keeps alive here, such as
    /// named locals that a debugger can see.
    pub reads: SlotSet,
    /// The slots that it writes on every path, so that their old values are dead.
    pub writes: SlotSet,
    /// The slots that are written on some paths only.
    pub may_write: SlotSet,
    /// The slots that other code can reach through a pointer afterwards, such as locals that a
    /// closure captures. They stay in memory.
    pub shares: SlotSet,
    /// The slots that other code can no longer reach afterwards.
    pub unshares: SlotSet,
    successors: SmallVec<[Pc; 2]>,
    /// Whether it usually makes a call that needs the frame in memory. A loop with such an
    /// instruction is not peeled, and the slots that it does not change are written back before it.
    pub calls: bool,
}

impl Step {
    /// An instruction that touches no slot and goes nowhere, as a return does.
    pub fn new() -> Step {
        Step::default()
    }

    /// Adds to [`Step::reads`], by number.
    pub fn reading(mut self, slots: impl IntoIterator<Item = u32>) -> Step {
        slots.into_iter().for_each(|slot| self.reads.insert(Slot(slot)));
        self
    }

    /// Adds to [`Step::writes`], by number.
    pub fn writing(mut self, slots: impl IntoIterator<Item = u32>) -> Step {
        slots.into_iter().for_each(|slot| self.writes.insert(Slot(slot)));
        self
    }

    /// Adds instructions that may come next.
    pub fn going_to(mut self, successors: impl IntoIterator<Item = Pc>) -> Step {
        self.successors.extend(successors);
        self
    }

    /// Sets [`Step::calls`].
    pub fn calling(self, calls: bool) -> Step {
        Step { calls, ..self }
    }
}

/// What the agent must know to have the host's interpreter run one instruction for compiled code.
#[derive(Debug)]
struct Outcome {
    written: SlotSet,
    successors: SmallVec<[Pc; 2]>,
}

#[derive(Debug, Default)]
pub(super) struct Loop {
    /// The last instruction. Loops nest: one that starts inside another ends inside it.
    pub end: Pc,
    /// The slots that it may write, inner loops included.
    pub assigned: SlotSet,
    /// Whether it has a step that [calls](Step::calls).
    pub calls: bool,
    pub is_innermost: bool,
}

/// The live slots, shared slots and loops of one function. Make it once, and use it for every unit
/// that compiles or inlines the function.
#[derive(Debug)]
pub struct Flow {
    live: Vec<SlotSet>,
    shared: Vec<SlotSet>,
    outcomes: Vec<Outcome>,
    written_while_shared: SlotSet,
    loops: BTreeMap<Pc, Loop>,
    /// From an instruction to the header that it goes back to.
    back_edges: BTreeMap<Pc, Pc>,
}

impl Flow {
    /// Analyzes a function. `steps` has one entry for each pc.
    pub fn new(steps: &[Step]) -> Flow {
        let shared = find_shared(steps);
        let mut written_while_shared = SlotSet::default();
        for (step, shared) in steps.iter().zip(&shared) {
            let written =
                |&slot: &Slot| step.writes.contains(slot) || step.may_write.contains(slot);
            shared.iter().filter(written).for_each(|slot| written_while_shared.insert(slot));
        }
        let back_edges = edges(steps).filter(|(from, to)| to <= from);
        let back_edges = back_edges.map(|(from, to)| (from as Pc, to as Pc)).collect();
        let (live, loops) = (find_live(steps), find_loops(steps));
        let outcome = |step: &Step| {
            let mut written = step.writes.clone();
            written.add(&step.may_write, &SlotSet::default());
            Outcome { written, successors: step.successors.clone() }
        };
        let outcomes = steps.iter().map(outcome).collect();
        Flow { live, shared, outcomes, written_while_shared, loops, back_edges }
    }

    /// The slots that are live before the instruction at `pc`.
    pub fn live(&self, pc: Pc) -> &SlotSet {
        &self.live[pc as usize]
    }

    /// The slots that other code can reach before the instruction at `pc`.
    pub fn shared(&self, pc: Pc) -> &SlotSet {
        &self.shared[pc as usize]
    }

    /// Whether the function itself may change a slot after it has shared it.
    pub fn is_written_while_shared(&self, slot: Slot) -> bool {
        self.written_while_shared.contains(slot)
    }

    /// Whether an edge leaves the innermost loop around `from`.
    pub fn leaves_loop(&self, from: Pc, to: Pc) -> bool {
        let innermost = self.loops.range(..=from).rev().find(|(_, it)| it.end >= from);
        innermost.is_some_and(|(&header, it)| !(header..=it.end).contains(&to))
    }

    /// Whether a loop starts at `pc` that has a step that [calls](Step::calls).
    pub fn starts_loop_with_calls(&self, pc: Pc) -> bool {
        self.loop_at(pc).is_some_and(|it| it.calls)
    }

    /// The slots that an instruction may write, and where it may go.
    #[doc(hidden)]
    pub fn outcome(&self, pc: Pc) -> (&SlotSet, &[Pc]) {
        let Outcome { written, successors } = &self.outcomes[pc as usize];
        (written, successors)
    }

    /// Where an instruction goes unless it jumps. A pc may be an offset in bytes, so that need not be the next.
    #[doc(hidden)]
    pub fn fall_through(&self, pc: Pc) -> Pc {
        match self.outcome(pc).1 {
            &[only] => only,
            several => several.iter().copied().filter(|&it| it > pc).min().unwrap_or(pc + 1),
        }
    }

    #[doc(hidden)]
    pub fn length(&self) -> Pc {
        self.live.len() as Pc
    }

    /// Whether control can come to `to` after the instruction at `from`.
    pub(super) fn reaches(&self, from: Pc, to: Pc) -> bool {
        let (mut is_seen, mut pending) = (vec![false; self.outcomes.len()], vec![from]);
        while let Some(pc) = pending.pop() {
            let next = self.outcome(pc).1.iter().filter(|&&next| next < self.length());
            pending.extend(next.filter(|&&it| !std::mem::replace(&mut is_seen[it as usize], true)));
        }
        is_seen[to as usize]
    }

    pub(super) fn back_edge_from(&self, pc: Pc) -> Option<Pc> {
        self.back_edges.get(&pc).copied()
    }

    pub(super) fn loop_at(&self, header: Pc) -> Option<&Loop> {
        self.loops.get(&header)
    }
}

fn edges(steps: &[Step]) -> impl DoubleEndedIterator<Item = (usize, usize)> {
    let from_each = steps.iter().enumerate();
    let all = from_each
        .flat_map(|(from, step)| step.successors.iter().map(move |&to| (from, to as usize)));
    all.filter(|&(_, to)| to < steps.len())
}

fn find_live(steps: &[Step]) -> Vec<SlotSet> {
    let mut live: Vec<SlotSet> = steps.iter().map(|step| step.reads.clone()).collect();
    while edges(steps).rev().fold(false, |grew, (from, to)| {
        let after = live[to].clone();
        live[from].add(&after, &steps[from].writes) | grew
    }) {}
    live
}

fn find_shared(steps: &[Step]) -> Vec<SlotSet> {
    let mut shared = vec![SlotSet::default(); steps.len()];
    while edges(steps).fold(false, |grew, (from, to)| {
        let mut after = steps[from].shares.clone();
        after.add(&shared[from], &steps[from].unshares);
        shared[to].add(&after, &SlotSet::default()) | grew
    }) {}
    shared
}

fn find_loops(steps: &[Step]) -> BTreeMap<Pc, Loop> {
    let ends: BTreeMap<usize, usize> =
        edges(steps).filter(|(from, to)| to <= from).map(|(from, to)| (to, from)).collect();
    let mut loops = BTreeMap::<Pc, Loop>::new();
    let none = SlotSet::default();
    // Inner loops come first, so that each instruction is looked at once.
    for (&header, &last_back_edge) in ends.iter().rev() {
        let mut this = Loop { end: last_back_edge as Pc, is_innermost: true, ..Loop::default() };
        let mut pc = header as Pc;
        while pc <= this.end {
            if let Some(inner) = loops.get(&pc) {
                this.assigned.add(&inner.assigned, &none);
                (this.end, this.is_innermost) = (this.end.max(inner.end), false);
                this.calls |= inner.calls;
                pc = inner.end;
            } else {
                let step = &steps[pc as usize];
                this.assigned.add(&step.writes, &none);
                this.assigned.add(&step.may_write, &none);
                this.calls |= step.calls;
            }
            pc += 1;
        }
        loops.insert(header as Pc, this);
    }
    loops
}
