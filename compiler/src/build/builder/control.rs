//! Control flow inside one bytecode instruction: labels, merges and small loops.

use super::Builder;
use crate::build::escape::ObjectMerge;
use crate::build::labels::Label;
use crate::build::merge::Merge;
use crate::build::moving_gc::GcEpoch;
use crate::build::path::{Edge, Passed, Path};
use crate::ir::*;
use std::ops::Deref;

/// The header of a loop inside one instruction, from [`Builder::start_loop`]. The loop's body must
/// not change a slot or make a call that can move objects.
#[derive(Clone, Copy, Debug)]
pub struct LoopLabel {
    /// `None` if the loop was started on a dead path.
    header: Option<Block>,
    epoch: GcEpoch,
}

impl Builder {
    /// A new label. Bind it once, after the last jump to it.
    pub fn label(&mut self) -> Label {
        self.labels.create()
    }

    #[doc(hidden)]
    pub fn label_count(&self) -> usize {
        self.labels.count()
    }

    /// Ends the current path with a jump to `label`. All jumps to one label must pass the same
    /// number of values.
    pub fn goto(&mut self, label: Label, values: &[Value]) {
        if let Some(edge) = self.suspend(values) {
            self.labels.add_edge(label, edge);
        }
    }

    /// Merges the paths that jumped to `label`, continues from there, and returns the merged
    /// values. If none did, the path is dead and the result is `None`. The current path must have
    /// ended.
    pub fn bind(&mut self, label: Label) -> Option<impl Deref<Target = [Value]> + use<>> {
        if self.is_reachable() {
            self.misuse(
                "bind",
                "the current path has not ended; `goto` the label first, to fall into it",
            );
        }
        let mut edges = self.labels.take_edges(label);
        for edge in edges.iter_mut().filter(|edge| edge.frames > self.frames.len()) {
            edge.path.states.note_return();
        }
        self.merge(edges)
    }

    /// Jumps to `label` with one value, binds the label, and returns the merged value.
    pub fn join(&mut self, label: Label, value: Value) -> Value {
        self.goto(label, &[value]);
        self.bind(label).map_or(value, |values| values[0])
    }

    /// Jumps to `label` with no values, and binds it.
    pub fn rejoin(&mut self, label: Label) {
        self.goto(label, &[]);
        self.bind(label);
    }

    /// Starts a loop inside the current instruction, such as a search along a hash chain. Returns
    /// its label and its one integer variable, which starts as `initial`.
    pub fn start_loop(&mut self, initial: Value) -> (LoopLabel, Value) {
        let label = LoopLabel { header: None, epoch: self.path.epoch };
        let Some(from) = self.emitter.current_block() else { return (label, initial) };
        let initial = self.coerce("start_loop", initial, Operand::Int);
        let header = self.emitter.new_block(self.emitter.is_cold(from));
        self.jump(header, &[initial]);
        self.emitter.switch_to(header);
        let variable = self.emitter.graph_mut().add_param(header, Type::Int);
        (LoopLabel { header: Some(header), ..label }, variable)
    }

    /// Ends the current path with a jump back to a [`Builder::start_loop`], whose variable becomes
    /// `next`.
    pub fn repeat(&mut self, label: LoopLabel, next: Value) {
        if self.is_reachable() && self.path.epoch != label.epoch {
            self.misuse(
                "repeat",
                "objects may move in a loop inside one instruction; collect before the loop",
            );
        }
        if let Some(header) = label.header {
            let next = self.coerce("repeat", next, Operand::Int);
            self.jump(header, &[next]);
        }
    }

    pub(super) fn jump(&mut self, target: Block, args: &[Value]) {
        self.emit(Node::new(Op::Jump, Type::Void, Imm::Target(target), args));
    }

    /// Sets the current path aside as an edge, unless it is dead.
    pub(super) fn suspend(&mut self, passed: &[Value]) -> Option<Edge> {
        let block = self.emitter.leave_block()?;
        let dead = Path::new(self.frame_base());
        Some(Edge {
            block,
            path: std::mem::replace(&mut self.path, dead),
            passed: Passed::from_slice(passed),
            frames: self.frames.len(),
            site: self.site(),
        })
    }

    /// Emits straight-line code at the end of an edge, while there is no current path.
    fn extend_edge(&mut self, edge: &mut Edge, build: impl FnOnce(&mut Builder) -> Value) {
        self.emitter.switch_to(edge.block);
        std::mem::swap(&mut self.path, &mut edge.path);
        build(self);
        std::mem::swap(&mut self.path, &mut edge.path);
        self.emitter.leave_block();
    }

    /// Continues from where `edges` meet, and returns the values that they pass.
    pub(super) fn merge(&mut self, mut edges: Vec<Edge>) -> Option<Passed> {
        if edges.iter().any(|edge| edge.passed.len() != edges[0].passed.len()) {
            self.misuse(
                "bind",
                "paths went to one label with different numbers of values; pass as many on each",
            );
        }
        if self.emitter.has_failed() {
            return None;
        }
        if edges.len() <= 1 {
            return edges.pop().map(|edge| self.follow(edge));
        }
        self.reload_evicted_slots(&mut edges);
        let objects = self.reconcile_objects(&mut edges);
        let mut merge = Merge::new(&mut self.emitter, &self.counted, &edges, objects);
        for (index, edge) in edges.into_iter().enumerate() {
            self.jump_to_merge(&mut merge, index, edge);
        }
        self.emitter.switch_to(merge.phis.block());
        self.path = merge.path;
        Some(merge.passed)
    }

    /// Continues from an edge that meets no other.
    fn follow(&mut self, Edge { block, path, mut passed, .. }: Edge) -> Passed {
        self.path = path;
        self.emitter.resume(block);
        if self.emitter.current_block() != Some(block) {
            for value in &mut passed {
                *value = self.path.objects.resolve(*value);
            }
        }
        passed
    }

    /// Has each edge on which a collection evicted a slot load it again, if another edge still has
    /// the slot's value. That other edge is the hot one, and would otherwise have to store the
    /// value.
    fn reload_evicted_slots(&mut self, edges: &mut [Edge]) {
        for this in 0..edges.len() {
            for index in 0..edges[this].path.slots.end() {
                if edges[this].path.slots.evicted_kinds(index).is_some()
                    && edges.iter().any(|edge| edge.path.slots.value(index).is_some())
                {
                    self.extend_edge(&mut edges[this], |builder| builder.get_unshared(index));
                }
            }
        }
    }

    /// Materializes the objects that cannot stay virtual past a merge, and returns the others.
    fn reconcile_objects(&mut self, edges: &mut [Edge]) -> ObjectMerge {
        // Past the return from an inlined call, only slots and results can lead to an object.
        let host_holds_names = edges.iter().all(|edge| edge.frames == self.frames.len());
        loop {
            match ObjectMerge::plan(edges, host_holds_names) {
                Ok(objects) => return objects,
                Err(_) if self.emitter.has_failed() => return ObjectMerge::default(),
                Err(unmatched) => {
                    for (index, name) in unmatched {
                        self.extend_edge(&mut edges[index], |builder| builder.materialize(name));
                    }
                }
            }
        }
    }

    /// Brings the edge with this index to the state that the merged path expects, and ends it.
    fn jump_to_merge(&mut self, merge: &mut Merge, index: usize, edge: Edge) {
        self.emitter.switch_to(edge.block);
        self.path = edge.path;
        self.own_exactly(merge.references_on_edge(self.graph(), index));
        self.write_back_where(|slot| merge.path.slots.value(slot).is_none());
        if self.path.states.is_lost() {
            // A write-back may have replaced a value that a checkpoint expects to find in memory.
            merge.path.states.note_visible_effect();
        }
        let (block, mut args) = (merge.phis.block(), merge.phis.take_arguments(index));
        for (position, arg) in args.iter_mut().enumerate() {
            let param = self.graph().blocks[block].params[position];
            *arg = self.box_for(*arg, self.graph()[param].ty);
        }
        self.jump(block, &args);
    }
}
