//! What is known along one path through the code, and how paths merge.

use super::object_merges::Column;
use super::objects::Fate;
use super::tally::Tally;
use super::{Builder, References};
use crate::ir::*;
use smallvec::SmallVec;
use std::ops::Deref;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct SlotState {
    /// None if the slot is dead, or only memory has its value.
    pub value: Option<Value>,
    /// Memory does not have the value.
    pub dirty: bool,
    /// The kinds of a value that is only in memory because its object may have moved.
    pub moved: Option<KindSet>,
    /// Its value was dropped as dead, and memory never got it.
    pub is_lost: bool,
}

impl SlotState {
    pub fn holding(value: Value, dirty: bool) -> SlotState {
        SlotState { value: Some(value), dirty, ..SlotState::default() }
    }
}

/// The state at which a guard in the current instruction resumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resume {
    /// Nothing has changed yet, so it can be captured when a guard needs it.
    Uncaptured,
    Captured(Value),
    /// Captured, and slots have changed since, so it cannot be captured again.
    Kept(Value),
    /// The instruction can no longer be run again.
    Lost,
}

#[derive(Clone)]
pub(super) struct Path {
    /// The slots of all frames, counted from the outermost frame's slot 0.
    pub slots: Vec<SlotState>,
    /// The address of that slot.
    pub base: Value,
    pub resume: Resume,
    /// Where guards resume, once the current instruction is complete on this path.
    pub resumed_at: Option<Pc>,
    /// The states of the frames that wait on an inlined call, as far as they are captured.
    pub caller_states: SmallVec<[Value; 4]>,
    pub needs_patchpoint: bool,
    /// References with a lower number are stale.
    pub first_fresh: u32,
    /// By name, oldest first.
    pub objects: Vec<(Value, Fate)>,
    pub allocations_until_test: u32,
    /// One entry for each count that the code has.
    pub owned: References,
    /// A result may have come with a count that the host has yet to own, and that an exit would lose.
    pub has_loose_result: bool,
    pub facts: Vec<(Value, u64)>,
    pub tally: Option<Tally>,
}

impl Path {
    pub fn new(base: Value) -> Path {
        let (slots, caller_states) = (Vec::new(), SmallVec::new());
        Path {
            slots,
            base,
            resume: Resume::Uncaptured,
            resumed_at: None,
            caller_states,
            needs_patchpoint: true,
            first_fresh: 0,
            objects: Vec::new(),
            allocations_until_test: 0,
            owned: References::new(),
            has_loose_result: false,
            facts: Vec::new(),
            tally: None,
        }
    }

    pub fn slot(&self, index: usize) -> SlotState {
        self.slots.get(index).copied().unwrap_or_default()
    }

    pub fn set_slot(&mut self, index: usize, state: SlotState) {
        if self.slots.len() <= index {
            self.slots.resize(index + 1, SlotState::default());
        }
        self.slots[index] = state;
    }

    pub fn note_visible_effect(&mut self) {
        self.resume = Resume::Lost;
    }
}

/// A block that still lacks its jump.
pub(super) struct Edge {
    block: Block,
    pub path: Path,
    pub values: SmallVec<[Value; 2]>,
    /// How many frames there were.
    pub depth: usize,
    pub site: Site,
}

/// A block that is getting its parameters.
pub(super) struct Merging {
    target: Block,
    /// For each edge.
    args: Vec<SmallVec<[Value; 8]>>,
    /// The objects that stay virtual, each with its name from here on.
    pub objects: Vec<(Column, Value)>,
    first_fresh: u32,
}

/// A place that paths go forward to, possibly with values. It is bound once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(#[doc(hidden)] pub usize);

/// The head of a loop inside one instruction, which changes no slot and moves no object.
#[derive(Clone, Copy, Debug)]
pub struct LoopLabel {
    header: Option<Block>,
    first_fresh: u32,
}

impl Builder {
    pub(super) fn new_block(&mut self, cold: bool) -> Block {
        let block = self.unit.graph.blocks.push(BlockData { cold, ..BlockData::default() });
        self.unit.graph.layout.push(block);
        block
    }

    pub(super) fn jump(&mut self, target: Block, args: &[Value]) {
        self.push(Node::new(Op::Jump, Type::Void, Imm::Target(target), args));
    }

    /// Ends the current path for now.
    pub(super) fn suspend(&mut self, values: &[Value]) -> Option<Edge> {
        let block = self.block.take()?;
        let base = self.path.base;
        Some(Edge {
            block,
            path: std::mem::replace(&mut self.path, Path::new(base)),
            values: SmallVec::from_slice(values),
            depth: self.frames.len(),
            site: self.site,
        })
    }

    /// Adds to a path that was suspended, while there is no current one.
    pub(super) fn extend_edge(&mut self, edge: &mut Edge, build: impl FnOnce(&mut Builder)) {
        self.block = Some(edge.block);
        std::mem::swap(&mut self.path, &mut edge.path);
        build(self);
        std::mem::swap(&mut self.path, &mut edge.path);
        self.block = None;
    }

    /// A new label, which must be bound after each path has gone to it.
    pub fn label(&mut self) -> Label {
        self.labels.push(Vec::new());
        Label(self.labels.len() - 1)
    }

    /// Ends the current path with a jump to `label`. Each jump there passes as many values.
    pub fn goto(&mut self, label: Label, values: &[Value]) {
        let edge = self.suspend(values);
        self.labels[label.0].extend(edge);
    }

    /// Goes on from the paths that went to `label`, and returns their values. If none did, the
    /// path is dead. The current path must have ended.
    pub fn bind(&mut self, label: Label) -> Option<impl Deref<Target = [Value]> + use<>> {
        if self.is_reachable() {
            self.misuse("bind", "the current path has not ended");
        }
        let mut edges = std::mem::take(&mut self.labels[label.0]);
        // An exit after an inlined call has returned would make that call again.
        let returns = edges.iter_mut().filter(|edge| edge.depth > self.frames.len());
        returns.for_each(|Edge { path, .. }| (path.resume, path.resumed_at) = (Resume::Lost, None));
        self.merge(edges)
    }

    /// Goes to `label` with one value, binds it, and returns the merged value.
    pub fn join(&mut self, label: Label, value: Value) -> Value {
        self.goto(label, &[value]);
        self.bind(label).map_or(value, |values| values[0])
    }

    /// Goes to `label` and binds it.
    pub fn rejoin(&mut self, label: Label) {
        self.goto(label, &[]);
        self.bind(label);
    }

    /// Starts a loop with one integer variable, and returns that variable.
    pub fn start_loop(&mut self, initial: Value) -> (LoopLabel, Value) {
        let label = LoopLabel { header: None, first_fresh: self.path.first_fresh };
        let Some(from) = self.block else { return (label, initial) };
        let initial = self.coerce("start_loop", initial, Operand::Int);
        let header = self.new_block(self.unit.graph.blocks[from].cold);
        self.jump(header, &[initial]);
        self.block = Some(header);
        (LoopLabel { header: Some(header), ..label }, self.unit.graph.add_param(header, Type::Int))
    }

    /// Ends the current path with the next iteration of a [`Builder::start_loop`].
    pub fn repeat(&mut self, label: LoopLabel, next: Value) {
        if self.is_reachable() && self.path.first_fresh != label.first_fresh {
            self.misuse("repeat", "objects may move in a loop inside one instruction");
        }
        if let Some(header) = label.header {
            let next = self.coerce("repeat", next, Operand::Int);
            self.jump(header, &[next]);
        }
    }

    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) -> Option<SmallVec<[Value; 2]>> {
        if edges.iter().any(|edge| edge.values.len() != edges[0].values.len()) {
            self.misuse("bind", "paths went to one label with different numbers of values");
        }
        if edges.is_empty() || self.error.is_some() {
            return None;
        }
        if edges.len() == 1 {
            return edges.pop().map(|edge| self.follow(edge));
        }

        self.reload_for_merge(&mut edges);
        let columns = self.reconcile_objects(&mut edges);
        let target =
            self.new_block(edges.iter().all(|edge| self.unit.graph.blocks[edge.block].cold));
        let mut merged = merge_facts(&edges);
        let mut merging = Merging {
            target,
            args: vec![SmallVec::new(); edges.len()],
            objects: self.name_columns(columns, target),
            first_fresh: merged.first_fresh,
        };
        merged.base = self.merge_column(&mut merging, edges.iter().map(|edge| edge.path.base));
        merged.tally = self.merge_tallies(&mut merging, &edges);
        for (index, slot) in merged.slots.iter_mut().enumerate() {
            let column = edges.iter().filter_map(|edge| edge.path.slot(index).value);
            let is_plain = |&value: &Value| {
                merging.objects.is_empty()
                    && !self.objects_move()
                    && column.clone().all(|other| other == value)
            };
            if slot.value.is_some_and(|value| !is_plain(&value)) {
                slot.value = Some(self.merge_column(&mut merging, column));
            }
        }
        let passed = |index: usize| edges.iter().map(move |it| it.path.resolve(it.values[index]));
        let values: SmallVec<_> = (0..edges[0].values.len())
            .map(|index| self.merge_column(&mut merging, passed(index)))
            .collect();
        merged.objects = self.merge_objects(&edges, &mut merging);
        if merging.objects.iter().any(|(column, name)| column[0] != *name) {
            merged.caller_states.clear();
        }

        let params = self.unit.graph.blocks[target].params.clone();
        let source = |args: &[Value], value: Value| {
            params.iter().position(|&param| param == value).map_or(value, |index| args[index])
        };
        let on_edge = |edge: usize, value| source(&merging.args[edge], value);
        if self.counting.is_some() {
            self.merge_counts(&mut merged, &edges, &values, on_edge);
        }
        if !merged.facts.is_empty() {
            merged.merge_host_facts(&edges, on_edge);
        }

        for (edge, mut args) in edges.into_iter().zip(merging.args) {
            (self.block, self.path) = (Some(edge.block), edge.path);
            let counts: References = merged.owned.iter().map(|&it| source(&args, it)).collect();
            self.settle_counts(&counts);
            self.write_out_where(|index| merged.slot(index).value.is_none());
            if self.path.resume == Resume::Lost {
                // The write may have replaced a value that the kept state expects in memory.
                merged.resume = Resume::Lost;
            }
            for (index, arg) in args.iter_mut().enumerate() {
                *arg = self.convert(
                    *arg,
                    self.unit.graph[self.unit.graph.blocks[target].params[index]].ty,
                );
            }
            self.jump(target, &args);
        }
        (self.block, self.path) = (Some(target), merged);
        Some(values)
    }

    /// Goes on from a path that meets no other. Only the last block of the layout may grow.
    fn follow(&mut self, Edge { block, path, mut values, .. }: Edge) -> SmallVec<[Value; 2]> {
        (self.block, self.path) = (Some(block), path);
        if self.unit.graph.layout.last() != Some(&block) {
            let target = self.new_block(self.unit.graph.blocks[block].cold);
            self.jump(target, &[]);
            self.block = Some(target);
            values.iter_mut().for_each(|value| *value = self.path.resolve(*value));
        }
        values
    }

    /// The one value that stands for what each edge has in some place.
    pub(super) fn merge_column(
        &mut self,
        merging: &mut Merging,
        column: impl Iterator<Item = Value> + Clone,
    ) -> Value {
        let is_it = |(known, _): &&(Column, Value)| known.iter().copied().eq(column.clone());
        let object = merging.objects.iter().find(is_it).map(|&(_, name)| name);
        let common = || {
            self.common_form(column.clone()).filter(|&it| !self.is_stale(it, merging.first_fresh))
        };
        object.or_else(common).unwrap_or_else(|| {
            let ty = self.common_type(column.clone());
            column.zip(&mut merging.args).for_each(|(value, args)| args.push(value));
            self.unit.graph.add_param(merging.target, ty)
        })
    }

    /// The narrowest value that all of `values` are, or refine.
    fn common_form(&self, mut values: impl Iterator<Item = Value> + Clone) -> Option<Value> {
        let graph = &self.unit.graph;
        let mut candidates = graph.refinements(values.next()?);
        candidates.find(|&form| {
            values.clone().all(|value| graph.refinements(value).any(|other| other == form))
        })
    }
}

/// Everything about the merged path that needs no block parameter.
fn merge_facts(edges: &[Edge]) -> Path {
    let mut merged = edges[0].path.clone();
    for Edge { path, .. } in &edges[1..] {
        for (index, slot) in merged.slots.iter_mut().enumerate() {
            let other = path.slot(index);
            slot.value = slot.value.and(other.value);
            slot.dirty = slot.value.is_some() && (slot.dirty || other.dirty);
            slot.is_lost |= other.is_lost;
            slot.moved = slot.moved.zip(other.moved).map(|(kinds, others)| kinds | others);
        }
        merged.resume = match (merged.resume, path.resume) {
            _ if merged.resumed_at != path.resumed_at => Resume::Lost,
            (a, b) if a == b => a,
            (
                Resume::Uncaptured | Resume::Captured(_),
                Resume::Uncaptured | Resume::Captured(_),
            ) => Resume::Uncaptured,
            _ => Resume::Lost,
        };
        let agreed = merged
            .caller_states
            .iter()
            .zip(&path.caller_states)
            .take_while(|(a, b)| a == b)
            .count();
        merged.caller_states.truncate(agreed);
        merged.has_loose_result |= path.has_loose_result;
        merged.needs_patchpoint |= path.needs_patchpoint;
        merged.allocations_until_test =
            merged.allocations_until_test.min(path.allocations_until_test);
        merged.first_fresh = merged.first_fresh.max(path.first_fresh);
    }
    merged
}
