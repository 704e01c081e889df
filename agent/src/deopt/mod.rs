//! Deoptimization: turns the state of stopped machine code back into the interpreter's frames.
//!
//! **Problem.** Compiled code keeps guest values unboxed in registers, has no frames for the calls that it has
//! inlined, and may not have allocated some objects at all. The interpreter needs all of those.
//!
//! **Approach.** For each side exit, the compiler leaves a table that says where each live value is. An
//! [`Exit`](exit::Exit) reads that table against the saved registers. `objects` materializes the virtual objects,
//! and then the host writes its frames, or `frames` does that for it. `vm/exits.rs` takes one exit through
//! these steps.
//!
//! **Invariant.** An exit can be the answer to a lack of memory. So what it needs is allocated at install, and
//! what it can do without is allocated fallibly. Only `frames`, and an event for the log or an observer, are not.

pub(crate) mod exit;
pub(crate) mod frames;
pub(crate) mod objects;
