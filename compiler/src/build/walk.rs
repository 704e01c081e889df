//! Decides which instruction the host translates next.
//!
//! Instructions are taken in ascending order, each once all forward edges to it are known. A loop
//! is *open* while its body is translated under a header block. A back edge to a loop that is not
//! open waits until the walk has passed the loop's end, and then opens it. That one rule makes any
//! entry reducible, whether it is an OSR entry at depth or a `goto` into a loop, and it peels a
//! first iteration when a loop is simply not opened on arrival.
//!
//! Each loop around an entry repeats the ones inside it, which in a deep nest is quadratic. There
//! the unit stops at some outer back edge, and that loop gets an entry of its own when it is hot.

use super::frames::Frame;
use super::object_merges::LoopObjects;
use super::paths::{Edge, Resume, SlotState};
use super::tally::Tally;
use super::{Builder, Flow, FrameSpec, References};
use crate::ir::*;
use crate::skipped::PEEL_LOOPS;
use std::collections::BTreeMap;

/// Innermost loops up to this many instructions have their first iteration peeled, so that its
/// guards and loads make those in the loop redundant.
const LONGEST_PEELED_LOOP: Pc = 48;
/// No loop is peeled once the unit has this many nodes.
const PEELING_BUDGET: usize = 4_000;

/// A frame's walk takes its function's instructions, at most half of them again, and so many more.
const REPEATED_INSTRUCTIONS: Pc = 300;

type Edges = BTreeMap<Pc, Vec<Edge>>;

#[derive(Default)]
pub(super) struct Walk {
    forward: Edges,
    /// Back edges to loops that are not open.
    waiting: Edges,
    open: Vec<OpenLoop>,
    start: Pc,
    instructions: Pc,
}

impl Walk {
    pub fn starting_at(start: Pc) -> Walk {
        Walk { start, ..Walk::default() }
    }

    /// Whether the instruction at `pc` would open a loop that is too long to repeat.
    fn is_out_of_budget(&self, flow: &Flow, pc: Pc) -> bool {
        let is_closed = |&header: &Pc| self.open.iter().all(|open| open.header != header);
        let around_start = flow.back_edge_from(pc).filter(|&header| header < self.start);
        around_start.filter(is_closed).is_some_and(|header| {
            self.instructions + (pc - header) > flow.length() * 3 / 2 + REPEATED_INSTRUCTIONS
        })
    }
}

struct OpenLoop {
    header: Pc,
    end: Pc,
    block: Block,
    /// The slot behind each parameter but the first, which is the frame base.
    carried: Vec<usize>,
    /// The slots that the body expects to find in memory.
    in_memory: Vec<bool>,
    objects: LoopObjects,
    /// The references that every iteration owns, besides the parameters.
    counts: References,
    /// Edges from outside into the middle of the loop, which wait until it is closed.
    set_aside: (Edges, Edges),
}

/// The instruction to translate next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// It can come up more than once, because loops are peeled and entered in the middle.
    pub pc: Pc,
    /// Every iteration of a loop passes here, so this is the place to poll.
    pub starts_loop: bool,
}

fn take_range(edges: &mut Edges, after: Pc, last: Pc) -> Edges {
    edges.extract_if(after + 1..last + 1, |_, _| true).collect()
}

impl Builder {
    /// Ends the current instruction, and with it the current path, with an edge to `pc`.
    pub fn continue_at(&mut self, pc: Pc) {
        if !self.is_reachable() || !self.has_instruction("continue_at", pc) {
            return;
        }
        let from = self.site.pc;
        self.resume_at(pc);
        let open = self.frame().walk.open.iter().position(|open| open.header == pc);
        if let Some(depth) = open {
            return self.close_back_edge(depth);
        }
        let edge = self.suspend(&[]);
        let walk = &mut self.frame().walk;
        let edges = if pc <= from { &mut walk.waiting } else { &mut walk.forward };
        edges.entry(pc).or_default().extend(edge);
    }

    /// Moves to the next instruction of the current frame that some path reaches. On the first
    /// call, the current path goes to the frame's starting pc.
    pub fn next_instruction(&mut self) -> Option<Position> {
        self.check_size();
        if let Some(edge) = self.suspend(&[]) {
            let Builder { frames, site, .. } = self;
            frames.last_mut()?.walk.forward.entry(site.pc).or_default().push(edge);
        }
        while self.error.is_none() {
            let flow = self.frame().spec.flow.clone();
            let walk = &mut self.frame().walk;
            let next = walk.forward.keys().next().copied();
            let is_past = |end: Pc| next.is_none_or(|next| next > end);
            let enclosing = walk.open.last().map(|open| open.header);
            let is_due = |&header: &Pc| {
                Some(header) > enclosing && flow.loop_at(header).is_none_or(|it| is_past(it.end))
            };

            let (pc, edges, must_open) =
                if let Some(header) = walk.waiting.keys().next_back().copied().filter(is_due) {
                    (header, walk.waiting.remove(&header)?, true)
                } else if let Some(closed) = walk.open.pop_if(|open| is_past(open.end)) {
                    walk.forward.extend(closed.set_aside.0);
                    walk.waiting.extend(closed.set_aside.1);
                    continue;
                } else {
                    let (pc, edges) = walk.forward.pop_first()?;
                    (pc, edges, false)
                };

            (self.site.pc, self.frame().spec.pc) = (pc, pc);
            if self.merge(edges).is_none() {
                continue;
            }
            (self.path.resume, self.path.resumed_at) = (Resume::Uncaptured, None);
            self.frame().walk.instructions += 1;
            if self.frame().walk.is_out_of_budget(&flow, pc) {
                self.exit(Reason::Size);
                continue;
            }
            self.limit_dirty_slots();
            let is_worth_peeling = |it: &super::flow::Loop| {
                it.is_innermost
                    && !it.calls
                    && it.end - pc < self.options.longest_peeled_loop.unwrap_or(LONGEST_PEELED_LOOP)
                    && self.size() < PEELING_BUDGET
                    && !self.options.skipped.contains(PEEL_LOOPS)
            };
            let starts_loop = must_open || flow.loop_at(pc).is_some_and(|it| !is_worth_peeling(it));
            if starts_loop {
                self.open_loop(pc);
            }
            return Some(Position { pc, starts_loop });
        }
        None
    }

    fn open_loop(&mut self, header: Pc) {
        let spec = self.frame().spec.clone();
        let Some(this) = spec.flow.loop_at(header) else {
            return self.misuse("continue_at", "no `Step` lists a back edge to here");
        };
        let is_carried =
            |&slot: &Slot| this.assigned.contains(slot) && !spec.flow.shared(header).contains(slot);
        let slots: Vec<Slot> = spec.flow.live(header).iter().filter(is_carried).collect();
        let mut carried: Vec<usize> =
            slots.iter().map(|slot| spec.base.index() + slot.index()).collect();
        let mut objects = self.objects_before_loop();
        carried.retain(|&index| !objects.is_in_slot(index));
        if this.calls {
            // Once before the loop is cheaper than before each call in it.
            self.write_out_where(|index| !carried.contains(&index) && !objects.is_in_slot(index));
        }
        // A collection in the loop changes any reference, in the callers' frames too.
        let (assigned, mut references) = (carried.len(), self.slots_with_references());
        references.retain(|index| !carried.contains(index));
        carried.extend(references);
        let mut args = vec![self.path.base];
        args.extend(carried.iter().map(|&index| self.get_at(index)));
        args.extend(self.objects_at_jump(&objects).unwrap_or_default());
        let slots = self.path.slots.iter().enumerate().filter(|(it, _)| !carried.contains(it));
        let unchanged: Vec<Value> =
            slots.filter_map(|(_, slot)| slot.value).chain(objects.settled_fields()).collect();
        let mut counts = self.references_of(&self.path);
        counts.retain(|value| unchanged.contains(value));
        self.settle_counts(&[&counts, &args[1..]].concat());
        args.extend(self.path.tally.map(|tally| tally.now));
        let block = self.new_block(false);
        self.jump(block, &args);

        self.block = Some(block);
        self.outdate_references();
        self.path.base = self.unit.graph.add_param(block, Type::Int);
        let kinds = if self.frame().storage.is_some() { spec.slot_kinds } else { self.any_kind() };
        for (position, &index) in carried.iter().enumerate() {
            let param = self.unit.graph.add_param(block, Type::Guest(kinds));
            let dirty = position < assigned || self.path.slot(index).dirty;
            self.path.set_slot(index, SlotState::holding(param, dirty));
        }
        self.objects_in_loop(block, &mut objects);
        let params = self.unit.graph.blocks[block].params.clone();
        counts.iter().chain(&params).for_each(|&value| self.own(value));
        let Builder { path, unit, .. } = self;
        path.tally = path.tally.map(|_| Tally::at(unit.graph.add_param(block, Type::Int)));
        self.path.allocations_until_test = 0;
        let in_memory = self.path.slots.iter().map(|slot| !slot.dirty).collect();
        let walk = &mut self.frame().walk;
        let set_aside = (
            take_range(&mut walk.forward, header, this.end),
            take_range(&mut walk.waiting, header, this.end),
        );
        walk.open.push(OpenLoop {
            header,
            end: this.end,
            block,
            carried,
            in_memory,
            objects,
            counts,
            set_aside,
        });
        if self.options.patch_loops {
            self.patchpoint();
        }
    }

    fn close_back_edge(&mut self, depth: usize) {
        let open = &self.frame().walk.open[depth];
        let (block, carried, in_memory, objects) =
            (open.block, open.carried.clone(), open.in_memory.clone(), open.objects.clone());
        let (counts, mut args) = (open.counts.clone(), vec![self.path.base]);
        for index in carried {
            let value = self.get_at(index);
            args.push(self.materialize(value));
        }
        self.write_out_where(|index| in_memory.get(index).is_none_or(|&expected| expected));
        args.extend(self.objects_at_jump(&objects).unwrap_or_default());
        self.settle_counts(&[&counts, &args[1..]].concat());
        args.extend(self.path.tally.map(|tally| tally.now));
        self.jump(block, &args);
    }

    /// A loop carries only the slots that its steps say that it writes. A return may write any.
    pub(super) fn check_write(&mut self, call: &str, slot: Slot) {
        let Frame { spec: FrameSpec { flow, pc, .. }, walk, .. } = self.frame();
        let is_missed = |open: &OpenLoop| {
            flow.live(open.header).contains(slot)
                && flow.loop_at(open.header).is_some_and(|it| !it.assigned.contains(slot))
                && flow.reaches(*pc, open.header)
        };
        if walk.open.iter().any(is_missed) && self.is_reachable() {
            self.misuse(call, format!("no `Step` of the loop says that it writes slot {}", slot.0));
        }
    }
}
