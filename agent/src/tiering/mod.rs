//! The one policy: when to profile, compile, inline, enter and discard. Hosts report what they see, and have no
//! thresholds of their own. `docs/tiering.md` gives the whole picture.
//!
//! An *entry point* is the start of a function or the head of a loop. `entry` has its states, and `policy` moves
//! it through them at each *tick*, which is a call or a back edge that the interpreter reports. `deopts`,
//! `unprofitable` and `eviction` take its code away again. A translation asks `inlining` and `watchpoint` what to speculate on.
//! `demand` hastens a function that compiled code wants to call. `budget` keeps compiles from taking more time than they
//! give. `sampling`, `cost_model` and `recording` serve a host whose interpreter is slow at counting and profiling, and
//! `deferral` serves any other.
//!
//! Recompiles converge for three reasons. The profile only widens. A speculation that has cost its unit twice is
//! not made again. And an entry that keeps losing its code waits ever longer, and at last speculates on nothing.
//! The last two are penalties, which decay, since programs have phases.

mod budget;
mod churn;
pub(crate) mod cost_model;
mod deferral;
mod demand;
pub(crate) mod deopts;
pub(crate) mod entry;
mod eviction;
pub(crate) mod inlining;
pub(crate) mod policy;
mod projection;
pub(crate) mod recording;
pub(crate) mod sampling;
mod state;
mod thresholds;
mod unprofitable;
pub(crate) mod watchpoint;
