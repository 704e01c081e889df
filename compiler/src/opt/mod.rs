//! The optimization passes. [`PIPELINE`] lists them in the order in which they run.
//!
//! A pass is a file with a function `run(&mut Unit)`. The other files are what passes share:
//! `fold`, `substitution`, `copier`, `block_outputs`, `dominating_facts`, `memory_versions`,
//! `interval`, `induction` and `value_encoding`. No analysis is kept from one pass to the next.
//!
//! Invariants:
//! - A pass takes a unit that passes the verifier, and leaves one that passes it and means the
//!   same.
//! - Any pass but the required ones can be skipped, so none may rely on an optional one having run.
//! - A pass takes time that is about linear in the unit's size. Each search has a bound for that.

mod block_outputs;
mod copier;
mod dominating_facts;
mod expand_divisions;
mod expand_host_ops;
pub(crate) mod fold;
mod hoist_invariants;
mod induction;
mod infer_ranges;
mod interval;
mod lower_values;
mod memory_versions;
mod merge_blocks;
mod propagate_constants;
mod remove_dead_code;
mod remove_dead_stores;
mod remove_trivial_params;
mod simplify;
mod substitution;
mod thread_jumps;
mod unbox_params;
mod value_encoding;

use crate::Unit;

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Unit),
}

/// The passes that remove the ops for which the back end has no instructions.
const REQUIRED: &[&str] = &["expand_host_ops", "lower_values"];

impl Pass {
    pub fn is_required(&self) -> bool {
        REQUIRED.contains(&self.name)
    }
}

macro_rules! passes {
    ($($pass:ident),* $(,)?) => { &[$(Pass { name: stringify!($pass), run: $pass::run }),*] };
}

pub const PIPELINE: &[Pass] = passes![
    remove_trivial_params,
    propagate_constants,
    simplify,
    merge_blocks,
    thread_jumps,
    // Forwarded loads, folded branches and threaded jumps leave more to learn.
    remove_trivial_params,
    propagate_constants,
    simplify,
    hoist_invariants,
    unbox_params,
    expand_host_ops,
    lower_values,
    remove_trivial_params,
    infer_ranges,
    expand_divisions,
    simplify,
    merge_blocks,
    remove_dead_stores,
    remove_dead_code,
];
