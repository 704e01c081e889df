//! Tracks the frame state at which a guard on one path would resume.
//!
//! A guard that fails has the interpreter run the current instruction again from its start, so it
//! needs the frames as they were then. Most instructions have no guard, so a state is captured only
//! when the first guard asks for it, and is then shared by the instruction's other guards. The
//! states of the frames that wait on an inlined call are shared by the whole call.
//!
//! Each `note_` method is an event after which a captured state, or a later capture, would be
//! wrong.
//!
//! Invariants:
//! - Resuming at a state that this hands out repeats no effect that the guest can see.
//! - `callers[depth]` is the state of the frame at that depth, and chains to `callers[depth - 1]`.

use super::frames::Frames;
use super::slots::Slots;
use crate::ir::*;
use smallvec::SmallVec;

/// The state at the start of the current instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Start {
    /// No slot has changed yet, so it can be captured when a guard needs it.
    #[default]
    Uncaptured,
    /// It is captured, and could be captured again.
    Captured(Value),
    /// It is captured, but slots have changed since, so it cannot be captured again.
    Checkpoint(Value),
    /// The instruction can no longer be run again.
    Lost,
}

#[derive(Clone, Default)]
pub(super) struct FrameStates {
    start: Start,
    /// The instruction at which guards resume once the current one is complete on this path.
    next_pc: Option<Pc>,
    /// The states of the outermost frames that wait on an inlined call, as far as they are
    /// captured.
    callers: SmallVec<[Value; 4]>,
}

/// What the innermost frame's state lists besides its dirty slots.
#[derive(Default)]
pub(super) struct Extras<'a> {
    pub tally: Option<Value>,
    pub owned_references: &'a [Value],
    /// The `object` nodes that describe the virtual objects of all frames.
    pub objects: &'a [Value],
}

impl FrameStates {
    /// The state for a guard here, if it has been captured already.
    pub fn captured(&self) -> Option<Value> {
        match self.start {
            Start::Captured(state) | Start::Checkpoint(state) => Some(state),
            Start::Uncaptured | Start::Lost => None,
        }
    }

    /// Whether no guard is possible until the next instruction.
    pub fn is_lost(&self) -> bool {
        self.start == Start::Lost
    }

    /// The instruction at which a guard resumes, given the one that is being translated.
    pub fn resume_pc(&self, current: Pc) -> Pc {
        self.next_pc.unwrap_or(current)
    }

    /// The number of callers whose states are captured.
    pub fn captured_callers(&self) -> usize {
        self.callers.len()
    }

    /// The `state` node for the frame at `depth`. The states of its callers must be captured.
    pub fn describe(
        &self,
        graph: &mut Graph,
        frames: &Frames,
        slots: &Slots,
        depth: usize,
        extras: Extras,
    ) -> Node {
        let frame = frames.at(depth);
        let (pc, end) = match depth == frames.callers() {
            true => (self.resume_pc(frame.pc), slots.end()),
            false => (frame.pc, frames.at(depth + 1).base.index()),
        };
        let (mut listed, mut args) = (Vec::new(), SmallVec::<[Value; 16]>::new());
        listed.reserve(end.saturating_sub(frame.base.index()) + extras.owned_references.len());
        for index in frame.base.index()..end {
            if let Some(value) = slots.dirty_value(index).or(slots.filler_for(index)) {
                listed.push(frame.slot_at(index));
                args.push(value);
            }
        }
        if let Some(tally) = extras.tally {
            listed.push(Slot::TALLY);
            args.push(tally);
        }
        listed.extend((0..extras.owned_references.len() as u32).map(|it| Slot::FIRST_COUNT + it));
        args.extend_from_slice(extras.owned_references);
        args.extend(self.callers[..depth].last().copied());
        args.extend_from_slice(extras.objects);

        let (site, note) = (Site { pc, ..frame.site() }, frames.note_at(depth));
        let layout = graph.frames.push(FrameLayout { site, base: frame.base, note, slots: listed });
        Node::new(Op::State, Type::State, Imm::Frame(layout), &args)
    }

    pub fn set_captured(&mut self, state: Value) {
        self.start = Start::Captured(state);
    }

    /// Records the state of the outermost caller that had none.
    pub fn push_caller(&mut self, state: Value) {
        self.callers.push(state);
    }

    /// Forgets the states of the callers at `depth` and further in, to have them captured again.
    pub fn forget_callers_from(&mut self, depth: usize) {
        self.callers.truncate(depth);
    }

    pub fn start_instruction(&mut self) {
        (self.start, self.next_pc) = (Start::Uncaptured, None);
    }

    /// Has later guards resume at `next_pc`, with the slots as they are now.
    pub fn complete_instruction(&mut self, next_pc: Pc) {
        (self.start, self.next_pc) = (Start::Uncaptured, Some(next_pc));
    }

    /// A slot or a virtual object has changed, so only a state from before can serve.
    pub fn note_slot_change(&mut self) {
        self.start = self.captured().map_or(Start::Lost, Start::Checkpoint);
    }

    /// Running the instruction again would repeat something that the guest can see.
    pub fn note_visible_effect(&mut self) {
        self.start = Start::Lost;
    }

    /// An inlined call has returned. An exit would make that call again.
    pub fn note_return(&mut self) {
        (self.start, self.next_pc) = (Start::Lost, None);
    }

    /// A slot of the frame at `depth` has been written back to memory.
    pub fn note_write_back(&mut self, depth: usize) {
        if let Start::Checkpoint(_) = self.start {
            // That state may rely on memory having the slot's old value.
            self.start = Start::Lost;
        }
        // The guest may now change the slot in memory, and a state that lists it would undo that.
        self.forget_callers_from(depth);
    }

    /// A virtual object has been allocated. The states that describe it would allocate a second
    /// one. A checkpoint can stay, since it discards all that its instruction has done.
    pub fn note_materialization(&mut self) {
        self.forget_callers_from(0);
        if let Start::Captured(_) = self.start {
            self.start = Start::Uncaptured;
        }
    }

    /// The set of owned references has changed, and the innermost state lists them.
    pub fn note_ownership_change(&mut self) {
        self.require_new_capture();
    }

    /// Objects may have moved, so any state may hold stale references.
    pub fn note_objects_moved(&mut self) {
        self.forget_callers_from(0);
        self.require_new_capture();
    }

    fn require_new_capture(&mut self) {
        self.start = match self.start {
            Start::Uncaptured | Start::Captured(_) => Start::Uncaptured,
            Start::Checkpoint(_) | Start::Lost => Start::Lost,
        };
    }

    /// Keeps what also holds on another path.
    pub fn intersect(&mut self, other: &FrameStates) {
        use Start::*;
        self.start = match (self.start, other.start) {
            _ if self.next_pc != other.next_pc => Lost,
            (ours, theirs) if ours == theirs => ours,
            (Uncaptured | Captured(_), Uncaptured | Captured(_)) => Uncaptured,
            _ => Lost,
        };
        let shared = self.callers.iter().zip(&other.callers).take_while(|(a, b)| a == b).count();
        self.forget_callers_from(shared);
    }
}
