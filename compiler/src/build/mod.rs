//! Turns a host's walk over its bytecode into a unit in SSA form.
//!
//! A VM author should write only what each bytecode instruction means. So the host reads and writes
//! numbered frame slots, emits ops and guards, and says where each instruction goes next. All else
//! happens during that one walk: SSA construction, frame states, loop peeling, escape analysis,
//! reference counting and support for a moving collector.
//!
//! The walk is an abstract interpretation. A *path* is the route that control has taken to the
//! point that is being built, and `Path` is all that is known there. It is copied at a branch and
//! merged where paths meet. Each concern has a type of its own, whose fields no other can reach. A
//! module imports only from those above it in this table:
//!
//! | Module | Concern | State for the unit | State for each path |
//! |---|---|---|---|
//! | `flow` | liveness and loops of the bytecode | `Flow` | |
//! | `emitter` | appending and folding nodes; errors | `Emitter` | |
//! | `slots` | the SSA value of each slot | | `Slots` |
//! | `frames` | the stack of inlined frames | `Frames` | |
//! | `frame_states` | where a guard resumes | | `FrameStates` |
//! | `moving_gc` | stale references | | `GcEpoch` |
//! | `gc_pacing` | where to test for a collection | | `GcPacing` |
//! | `phis` | the parameters of a merge block | | |
//! | `escape` | virtual objects | `AllocationSites` | `VirtualObjects` |
//! | `refcounts` | reference counts | `CountedValues` | `OwnedReferences` |
//! | `facts`, `tally` | what a host tracks for itself | | `Facts`, `Tally` |
//! | `path` | the last column, as one value | | `Path` |
//! | `labels`, `merge` | forward jumps | `Labels` | |
//! | `loop_header` | back edges | `LoopHeader` | |
//! | `peeling`, `walk` | the order of instructions | `Peeling`, `Walk` | |
//! | `builder` | the public API | `Builder` | |
//!
//! Only [`Builder`] runs a host's code. The traits in `hooks` are how a host is called back to
//! allocate an object, retain a reference or store a slot. They take the builder, and their
//! signatures are the one place where a lower module names it.
//!
//! The agent re-exports this module to hosts, except for the items that are `#[doc(hidden)]`.

#![deny(missing_docs)]

mod builder;
mod emitter;
mod escape;
mod facts;
mod flow;
mod frame_states;
mod frames;
mod gc_pacing;
mod hooks;
mod labels;
mod loop_header;
mod merge;
mod moving_gc;
mod path;
mod peeling;
mod phis;
mod refcounts;
mod slots;
mod tally;
mod walk;

pub use builder::{BuildOptions, Builder, Definition, HostOp, LoopLabel, Otherwise, Position};
pub use emitter::MAX_NODES;
pub use escape::{MAX_OBJECTS, Object};
pub use flow::{Flow, SlotSet, Step};
pub use frames::FrameSpec;
pub use hooks::{Counting, Shape, Storage};
pub use labels::Label;
