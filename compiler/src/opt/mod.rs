//! The optimization passes. [`PIPELINE`] lists them in the order in which they run.
//!
//! A pass is a file with a function `run(&mut Unit)`. The other files are what passes share:
//! `fold`, `substitution`, `copier`, `block_outputs`, `dominating_facts`, `memory_versions`,
//! `interval`, `induction`, `loop_entry` and `value_encoding`. No analysis is kept from one pass to the next.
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
mod loop_entry;
mod lower_values;
mod memory_versions;
mod merge_blocks;
mod predicate_loops;
mod propagate_constants;
mod remove_dead_code;
mod remove_dead_stores;
mod remove_trivial_params;
mod simplify;
mod substitution;
mod thread_jumps;
mod unbox_params;
mod value_encoding;

use crate::ir::{BlockData, Effects, Graph, Unit, Value};

#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    pub run: fn(&mut Unit),
}

/// In nodes.
const SMALL_UNIT: usize = 300;

/// The passes that remove the ops for which the back end has no instructions.
const REQUIRED: &[&str] = &["expand_host_ops", "lower_values"];

impl Pass {
    pub fn is_required(&self) -> bool {
        REQUIRED.contains(&self.name)
    }
}

macro_rules! passes {
    ($($pass:ident $(if $condition:ident)?),* $(,)?) => {
        &[$(Pass {
            name: stringify!($pass),
            run: |unit| {
                $(if !$condition(unit) { return; })?
                $pass::run(unit)
            },
        }),*]
    };
}

/// Whether the unit is small, or has a loop that runs no guest code. In any other the first round leaves next to
/// nothing, and each instruction runs once for an entry or for a call, so the time of further analysis is not won back.
fn is_worth_more(unit: &Unit) -> bool {
    unit.graph.nodes.len() < SMALL_UNIT || has_tight_loop(&unit.graph)
}

/// A loop counts as tight if some way from its header to a back edge runs no guest code outside cold blocks.
fn has_tight_loop(graph: &Graph) -> bool {
    let runs_guest = |&value: &Value| {
        graph[value].imm.callee().is_some_and(|it| it.effects.contains(Effects::RUN_GUEST))
    };
    // By block: its position, and the earliest position from which a way leads to it without such a call.
    let (mut positions, mut tight_since) =
        (graph.block_table(), graph.block_table::<Option<u32>>());
    graph.layout.iter().zip(0..).any(|(&block, position)| {
        let BlockData { nodes, cold, .. } = &graph.blocks[block];
        positions[block] = Some(position);
        if *cold || nodes.iter().any(runs_guest) {
            return false;
        }
        let since = tight_since[block].unwrap_or(position);
        graph.successors(block).iter().any(|&next| {
            tight_since[next] = Some(since.min(tight_since[next].unwrap_or(since)));
            positions[next].is_some_and(|header| since <= header)
        })
    })
}

pub const PIPELINE: &[Pass] = passes![
    remove_trivial_params,
    propagate_constants if is_worth_more,
    simplify,
    merge_blocks,
    thread_jumps,
    // Forwarded loads, folded branches and threaded jumps leave more to learn.
    remove_trivial_params if is_worth_more,
    propagate_constants if is_worth_more,
    simplify if is_worth_more,
    hoist_invariants if is_worth_more,
    unbox_params,
    expand_host_ops,
    lower_values,
    remove_trivial_params,
    infer_ranges if is_worth_more,
    predicate_loops if is_worth_more,
    expand_divisions,
    simplify,
    merge_blocks,
    remove_dead_stores if is_worth_more,
    remove_dead_code,
];
