//! All that is known at one point on one path: the state of the abstract interpretation.
//!
//! Each part keeps its own invariants. The methods here are the events that concern several parts
//! at once, such as a change in ownership, which also outdates the captured frame state.
//!
//! Invariant: every value that a path mentions dominates the point that it describes.

use super::emitter::Emitter;
use super::escape::{Incoming, VirtualObjects};
use super::facts::Facts;
use super::frame_states::{Extras, FrameStates};
use super::frames::Frames;
use super::gc_pacing::GcPacing;
use super::moving_gc::{self, GcEpoch};
use super::refcounts::{CountedValues, OwnedReferences, References};
use super::slots::Slots;
use super::tally::Tally;
use crate::ir::*;
use smallvec::SmallVec;

#[derive(Clone)]
pub(super) struct Path {
    pub slots: Slots,
    pub states: FrameStates,
    pub epoch: GcEpoch,
    pub pacing: GcPacing,
    pub objects: VirtualObjects,
    pub owned: OwnedReferences,
    pub facts: Facts,
    /// `None` if the unit keeps no tally.
    pub tally: Option<Tally>,
    /// The unit may have been invalidated since the last patchpoint, so the next boundary between
    /// instructions needs one.
    pub needs_patchpoint: bool,
}

impl Path {
    /// A path on which nothing is known but the address of the frames.
    pub fn new(frame_base: Value) -> Path {
        Path {
            slots: Slots::new(frame_base),
            states: FrameStates::default(),
            epoch: GcEpoch::default(),
            pacing: GcPacing::default(),
            objects: VirtualObjects::default(),
            owned: OwnedReferences::default(),
            facts: Facts::default(),
            tally: None,
            needs_patchpoint: true,
        }
    }

    /// Emits a node on this path. The virtual objects that it needs must have been materialized.
    pub fn emit(&self, emitter: &mut Emitter, node: Node) -> Value {
        self.epoch.reject_stale(emitter, node.op, &node.args);
        emitter.emit(node)
    }

    /// Captures the state of each frame that waits on an inlined call, unless it has one.
    pub fn capture_callers(&mut self, emitter: &mut Emitter, frames: &Frames) {
        self.states.forget_callers_from(frames.callers());
        for depth in self.states.captured_callers()..frames.callers() {
            let (graph, extras) = (emitter.graph_mut(), Extras::default());
            let node = self.states.describe(graph, frames, &self.slots, depth, extras);
            let state = self.emit(emitter, node);
            self.states.push_caller(state);
        }
    }

    /// Captures the state for a guard, after `capture_callers`. `tally` is boxed.
    pub fn capture(
        &mut self,
        emitter: &mut Emitter,
        frames: &Frames,
        tally: Option<Value>,
    ) -> Value {
        let objects = self.objects.describe(|node| {
            self.epoch.reject_stale(emitter, node.op, &node.args);
            emitter.emit(node)
        });
        let extras = Extras { tally, owned_references: self.owned.as_slice(), objects: &objects };
        let node = self.states.describe(
            emitter.graph_mut(),
            frames,
            &self.slots,
            frames.callers(),
            extras,
        );
        let state = self.emit(emitter, node);
        self.states.set_captured(state);
        state
    }

    /// Moves to the boundary before the instruction at `next_pc`, once the dead slots are dropped.
    pub fn complete_instruction(&mut self, frames: &Frames, counted: &CountedValues, next_pc: Pc) {
        if let Some(tally) = &mut self.tally {
            tally.complete_instruction();
        }
        self.owned.complete_instruction();
        self.objects.drop_unreachable(&self.slots);
        // An exempt value is typically a constant, which the host can name again without a slot.
        self.facts.retain(|value, _| counted.is_exempt(value) || self.slots.holds(value));
        self.states.forget_callers_from(frames.callers());
        self.states.complete_instruction(next_pc);
    }

    /// Puts a newly allocated object wherever its virtual name stands.
    pub fn replace_virtual_object(&mut self, name: Value, real: Value) {
        self.objects.mark_materialized(name, real);
        self.slots.replace(name, real);
        self.states.note_materialization();
    }

    /// Whether a slot has the value, or a virtual object that a slot leads to.
    pub fn holds(&self, value: Value) -> bool {
        self.holds_unresolved(self.objects.resolve(value))
    }

    fn holds_unresolved(&self, value: Value) -> bool {
        let has_it =
            |name: Value| self.objects.get(name).is_some_and(|it| it.fields.contains(&value));
        self.slots.holds(value)
            || (self.objects.names().any(has_it)
                && self.objects.reachable_from(self.slots.values()).into_iter().any(has_it))
    }

    /// Each counted reference that the path holds, once.
    pub fn references(&self, graph: &Graph, counted: &CountedValues) -> References {
        counted.held_by(graph, &self.slots, &self.objects)
    }

    /// The owned references that nothing on the path needs.
    pub fn dead_references(&self, graph: &Graph, counted: &CountedValues) -> References {
        if self.owned.as_slice().is_empty() {
            return References::new();
        }
        // A direct-mapped table has most of the slots' values, and spares a search for each of those.
        const PLACES: usize = 128;
        let (mut in_slots, place) =
            ([u32::MAX; PLACES], |value: Value| value.as_u32() as usize % PLACES);
        self.slots.values().for_each(|value| in_slots[place(value)] = value.as_u32());
        let is_held =
            |value| in_slots[place(value)] == value.as_u32() || self.holds_unresolved(value);
        self.owned.dead(|value| is_held(value) && counted.contains(graph, value))
    }

    /// Records that the code owns a reference to `value`, if that is counted.
    pub fn own(&mut self, graph: &Graph, counted: &CountedValues, value: Value) {
        if counted.contains(graph, value) {
            self.owned.add(value);
            self.states.note_ownership_change();
        }
    }

    /// Gives up one owned reference to `value`, and returns whether there was one.
    pub fn disown(&mut self, value: Value) -> bool {
        let was_owned = self.owned.remove(value);
        if was_owned {
            self.states.note_ownership_change();
        }
        was_owned
    }

    /// Makes all references so far stale, if the collector moves objects.
    pub fn start_gc_epoch(&mut self, emitter: &Emitter) {
        if moving_gc::objects_move(emitter.unit()) {
            self.epoch = GcEpoch::starting_now(emitter);
            self.states.note_objects_moved();
        }
    }

    /// Applies what a call that has just been emitted may have done.
    pub fn note_effects(&mut self, emitter: &Emitter, effects: Effects) {
        if effects.contains(Effects::COLLECT) {
            moving_gc::evict_references(emitter, &mut self.slots);
            self.start_gc_epoch(emitter);
        }
        if effects.contains(Effects::RUN_GUEST) {
            self.states.note_visible_effect();
        }
        // A collection invalidates the code that embeds the address of an object that it frees.
        self.needs_patchpoint |= effects.intersects(Effects::INVALIDATE | Effects::COLLECT);
    }
}

/// The values that go along with a jump to a label.
pub(super) type Passed = SmallVec<[Value; 2]>;

/// A path that is suspended until the other paths to its target are known.
pub(super) struct Edge {
    /// Its last block, which has no terminator yet.
    pub block: Block,
    pub path: Path,
    pub passed: Passed,
    /// The number of frames when it was suspended.
    pub frames: usize,
    /// The instruction that suspended it.
    pub site: Site,
}

impl Incoming for Edge {
    fn slots(&self) -> &Slots {
        &self.path.slots
    }

    fn objects(&self) -> &VirtualObjects {
        &self.path.objects
    }

    fn passed(&self) -> &[Value] {
        &self.passed
    }
}
