//! Decides which instruction of one frame the host translates next.
//!
//! The passes need a reducible graph, in which each loop is entered only at its header. But an OSR
//! entry can be deep inside a nest of loops, and a guest's `goto` can jump into one.
//!
//! Instructions are taken in ascending order, each once all forward edges to it are known. A loop
//! is *open* while its body is translated under a header block. A back edge to a loop that is not
//! open waits until the walk has passed the loop's end, and then opens it, so that the body is
//! translated again. That one rule makes any entry reducible. It also peels a first iteration, when
//! a loop is simply not opened on arrival.
//!
//! Each loop around an entry repeats the loops inside it, which is quadratic in a deep nest. There
//! the unit exits at some outer back edge, and that loop gets an entry of its own once it is hot.
//!
//! Invariants:
//! - The open loops are nested, outermost first.
//! - While a loop is open, no edge from outside it is followed into its body.

use super::flow::Flow;
use super::loop_header::LoopHeader;
use super::path::Edge;
use super::peeling::Peeling;
use crate::ir::*;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A walk may take one and a half times its function's instructions, and this many more.
const EXTRA_INSTRUCTIONS: Pc = 300;

/// The edges that have not been followed yet, by the instruction that they go to.
#[derive(Default)]
struct Pending {
    forward: BTreeMap<Pc, Vec<Edge>>,
    /// Back edges to loops that are not open.
    backward: BTreeMap<Pc, Vec<Edge>>,
}

impl Pending {
    /// Removes the edges that go into a loop's body, past its header.
    fn take_into_body(&mut self, header: Pc, end: Pc) -> Pending {
        let take = |edges: &mut BTreeMap<Pc, Vec<Edge>>| {
            edges.extract_if(header + 1..end + 1, |_, _| true).collect()
        };
        Pending { forward: take(&mut self.forward), backward: take(&mut self.backward) }
    }
}

struct OpenLoop {
    start: Pc,
    end: Pc,
    header: Rc<LoopHeader>,
    /// The edges from outside into the middle of the loop, which wait until it is closed.
    side_entries: Pending,
}

/// An instruction that is due, with all the edges that go to it.
pub(super) struct Arrival {
    pub pc: Pc,
    pub edges: Vec<Edge>,
    pub is_by_back_edge: bool,
}

pub(super) struct Walk {
    flow: Rc<Flow>,
    entry: Pc,
    pending: Pending,
    open: Vec<OpenLoop>,
    /// How many instructions have been translated, with each repetition counted.
    translated: Pc,
}

impl Walk {
    pub fn new(flow: Rc<Flow>, entry: Pc) -> Walk {
        Walk { flow, entry, pending: Pending::default(), open: Vec::new(), translated: 0 }
    }

    pub fn add_forward_edge(&mut self, to: Pc, edge: Edge) {
        self.pending.forward.entry(to).or_default().push(edge);
    }

    /// Adds a back edge to a loop that is not open.
    pub fn add_back_edge(&mut self, to: Pc, edge: Edge) {
        self.pending.backward.entry(to).or_default().push(edge);
    }

    /// The next instruction that an edge goes to. Loops that the walk has passed are closed.
    pub fn next_arrival(&mut self) -> Option<Arrival> {
        loop {
            let next = self.pending.forward.keys().next().copied();
            let is_past = |end: Pc| next.is_none_or(|next| next > end);
            let enclosing = self.open.last().map(|open| open.start);
            // The innermost loop that a back edge waits for is the one with the last header.
            if let Some(waiting) = self.pending.backward.last_entry()
                && Some(*waiting.key()) > enclosing
                && self.flow.loop_at(*waiting.key()).is_none_or(|body| is_past(body.end))
            {
                let (pc, edges) = waiting.remove_entry();
                return Some(Arrival { pc, edges, is_by_back_edge: true });
            }
            let Some(closed) = self.open.pop_if(|open| is_past(open.end)) else {
                let (pc, edges) = self.pending.forward.pop_first()?;
                return Some(Arrival { pc, edges, is_by_back_edge: false });
            };
            self.pending.forward.extend(closed.side_entries.forward);
            self.pending.backward.extend(closed.side_entries.backward);
        }
    }

    /// Counts the instruction at `pc`, and returns whether to translate it. The answer is no if its
    /// back edge would open a loop around the entry that is too long to repeat.
    pub fn admit(&mut self, pc: Pc) -> bool {
        self.translated += 1;
        let budget = self.flow.length() * 3 / 2 + EXTRA_INSTRUCTIONS;
        self.flow.back_edge_from(pc).is_none_or(|start| {
            start >= self.entry
                || self.header_at(start).is_some()
                || self.translated + (pc - start) <= budget
        })
    }

    /// Whether a loop starts at `pc` that is opened on arrival, and not after a peeled iteration.
    pub fn opens_on_arrival(&self, pc: Pc, peeling: Peeling, nodes: usize) -> bool {
        self.flow.loop_at(pc).is_some_and(|body| !peeling.applies_to(pc, body, nodes))
    }

    pub fn open_loop(&mut self, start: Pc, end: Pc, header: LoopHeader) {
        let side_entries = self.pending.take_into_body(start, end);
        self.open.push(OpenLoop { start, end, header: Rc::new(header), side_entries });
    }

    /// The header of the loop that starts at `pc`, if that is open.
    pub fn header_at(&self, pc: Pc) -> Option<&Rc<LoopHeader>> {
        self.open.iter().find(|open| open.start == pc).map(|open| &open.header)
    }

    /// Whether a write to `slot` at `pc` would be lost on a back edge, because the host's `Step`s
    /// did not declare it and so the header has no parameter for it. A write on the way out is
    /// harmless.
    pub fn would_lose_write(&self, pc: Pc, slot: Slot) -> bool {
        self.open.iter().any(|open| {
            self.flow.live(open.start).contains(slot)
                && self.flow.loop_at(open.start).is_some_and(|body| !body.assigned.contains(slot))
                && self.flow.reaches(pc, open.start)
        })
    }
}
