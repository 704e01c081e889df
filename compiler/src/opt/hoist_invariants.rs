//! Loop-invariant code motion, for guards, loads and costly operations.
//!
//! Peeling removes the invariant work from short innermost loops, and this pass serves the others.
//! For each loop, innermost first, it classifies the nodes, chooses those worth a register, and
//! moves them to the preheader. `loop_entry` gives the guards a frame state there.
//!
//! A load may be safe only because of a test whose value it does not use: a bounds check of a
//! constant index, for one. So of the tests that stay in the loop, a load is moved above only kind
//! guards, and tests that depend on a loop variable or on volatile memory. A load that relies on
//! one of those takes its address from the test's result.
//!
//! Invariant: a guard, a load or a division is hoisted only if every iteration that repeats would
//! run it.

use super::copier::Copier;
use super::loop_entry::{nodes_before_first_guard, preheader, state_on_entry};
use super::memory_versions::MemoryVersions;
use crate::ir::*;
use crate::x64::REGISTERS_ACROSS_A_LOOP;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// An inner loop is searched again with each around it. This bounds the work in a deep nest.
const SEARCHES_PER_NODE: usize = 4;

/// The class of a node that depends on no loop variable and on no volatile memory.
#[derive(Clone, Copy, PartialEq)]
enum Invariant {
    Hoistable,
    /// It must stay in the loop, as must a load of memory that the loop writes.
    Pinned,
}

/// What lies between the loop's start and the current node, and will stay in the loop.
#[derive(Default)]
struct Barriers {
    any_test: bool,
    invariant_test: bool,
    call: bool,
    hot_call: bool,
}

struct Search<'a> {
    graph: &'a Graph,
    schema: &'a Schema,
    written: &'a MemoryVersions,
    is_outside: &'a dyn Fn(Value) -> bool,
    /// Whether there is a frame state at the loop's start for hoisted guards.
    can_resume: bool,
    barriers: Barriers,
    invariants: FxHashMap<Value, Invariant>,
    /// In order, each with whether every iteration runs it.
    hoistable: Vec<(Value, bool)>,
}

pub(super) fn run(unit: &mut Unit) {
    let (graph, schema) = (&mut unit.graph, &*unit.schema);
    let (cfg, mut headers) = (Cfg::new(graph), graph.layout.clone());
    headers.retain(|&block| cfg.is_header(block));
    if headers.is_empty() {
        return;
    }
    let written = MemoryVersions::written_in_loops(graph, &cfg);
    let mut block_of = graph.value_table::<Option<Block>>();
    for &block in &graph.layout {
        let BlockData { params, nodes, .. } = &graph.blocks[block];
        params.iter().chain(nodes).for_each(|&value| block_of[value] = Some(block));
    }
    let mut fuel = SEARCHES_PER_NODE * graph.nodes.len();

    for &header in headers.iter().rev() {
        let Some(preheader) = preheader(&cfg, header) else { continue };
        // Each iteration that repeats runs this block, and those that dominate it.
        let Some(last) = cfg.latches(header).reduce(|a, b| cfg.common_dominator(a, b)) else {
            continue;
        };
        let start = cfg.position(header);
        let blocks = &graph.layout[start as usize..=cfg.position(last) as usize];
        let size = blocks.iter().map(|&block| graph.blocks[block].nodes.len()).sum();
        let Some(left) = fuel.checked_sub(size) else { return };
        fuel = left;

        let opening = nodes_before_first_guard(graph, header);
        let mut search = Search {
            graph,
            schema,
            written: &written[header],
            is_outside: &|value| block_of[value].is_none_or(|block| cfg.position(block) < start),
            can_resume: opening.is_some(),
            barriers: Barriers::default(),
            invariants: FxHashMap::default(),
            hoistable: Vec::new(),
        };
        for &block in blocks.iter().filter(|&&block| cfg.dominates(header, block)) {
            search.visit_block(block, cfg.dominates(block, last));
        }
        let hoisted = search.choose(graph.blocks[header].params.len());
        hoist(graph, header, preheader, &hoisted, opening.unwrap_or_default(), &mut block_of);
    }
}

/// The node's operands, without the frame state if it is a guard.
fn operands(node: &Node) -> &[Value] {
    &node.args[usize::from(node.op.is(Traits::GUARD))..]
}

fn is_worth_a_register(op: Op) -> bool {
    use Op::*;
    matches!(op, Load | Imul | Sdiv | Srem | Udiv | Fadd | Fsub | Fmul | Fdiv | Fsqrt | IntToFloat)
}

impl Search<'_> {
    fn visit_block(&mut self, block: Block, always_runs: bool) {
        for &value in &self.graph.blocks[block].nodes {
            let node = &self.graph[value];
            let invariant = self.classify(node, always_runs);
            if let Some(invariant) = invariant {
                self.invariants.insert(value, invariant);
            }
            match node.op {
                _ if invariant == Some(Invariant::Hoistable) => {
                    self.hoistable.push((value, always_runs))
                }
                Op::GuardKind => self.barriers.any_test = true,
                Op::Branch | Op::Guard | Op::GuardValue | Op::GuardTag => {
                    self.barriers.any_test = true;
                    self.barriers.invariant_test |= invariant.is_some();
                }
                // A patchpoint that follows no call in the loop checks an assumption from before
                // it.
                Op::Patchpoint => self.barriers.invariant_test |= !self.barriers.call,
                Op::Initialize => {
                    self.barriers.invariant_test |= self.of_operand(node.args[0]).is_some()
                }
                Op::Call => {
                    self.barriers.call = true;
                    self.barriers.hot_call |= !self.graph.blocks[block].cold;
                }
                _ => {}
            }
        }
    }

    fn of_operand(&self, value: Value) -> Option<Invariant> {
        if (self.is_outside)(value) {
            Some(Invariant::Hoistable)
        } else {
            self.invariants.get(&value).copied()
        }
    }

    /// Returns `None` if the node varies from one iteration to the next.
    fn classify(&self, node: &Node, always_runs: bool) -> Option<Invariant> {
        let is_safe = always_runs && !self.barriers.invariant_test;
        let mut is_hoistable = match (node.op, node.imm) {
            (op, _) if op.is(Traits::MOVABLE) => true,
            (Op::Load, Imm::Access(access)) => match self.schema.mutability(access.class) {
                Mutability::Volatile => return None,
                Mutability::Mutable if self.written.of_access(access) > 0 => false,
                _ => is_safe,
            },
            // A hoisted guard can fail needlessly. Only a failed speculation leads to a recompile
            // without the guard, so any other could go on failing for ever.
            (Op::Guard | Op::GuardValue | Op::GuardKind, Imm::Exit(reason, _)) => {
                always_runs && self.can_resume && reason.is_failed_speculation()
            }
            (Op::Pin | Op::Narrow | Op::Sdiv | Op::Srem | Op::Udiv, _) => {
                is_safe && !self.barriers.any_test
            }
            (Op::Branch | Op::GuardTag | Op::Call | Op::HostOp, _) => false,
            _ => return None,
        };
        for &operand in operands(node) {
            is_hoistable &= self.of_operand(operand)? == Invariant::Hoistable;
        }
        Some(if is_hoistable { Invariant::Hoistable } else { Invariant::Pinned })
    }

    /// The nodes to hoist: each guard, as many costly nodes as there are registers for, and their
    /// operands.
    fn choose(&self, params: usize) -> Vec<Value> {
        // A value that lives across a hot call is spilled, so hoisting it would save nothing.
        let mut free_registers = match self.barriers.hot_call {
            true => 0,
            false => REGISTERS_ACROSS_A_LOOP.saturating_sub(params),
        };
        let (mut needed, mut chosen) = (FxHashSet::default(), Vec::new());
        for &(value, always_runs) in self.hoistable.iter().rev() {
            let node = &self.graph[value];
            let is_required = needed.contains(&value) || node.op.is(Traits::GUARD);
            let is_worthwhile = always_runs && free_registers > 0 && is_worth_a_register(node.op);
            if is_required || is_worthwhile {
                free_registers -= usize::from(!is_required);
                needed.extend(operands(node).iter().copied());
                chosen.push(value);
            }
        }
        chosen.reverse();
        chosen
    }
}

/// Moves nodes to the preheader. `opening` is the position of the header's first guard.
fn hoist(
    graph: &mut Graph,
    header: Block,
    preheader: Block,
    hoisted: &[Value],
    opening: usize,
    block_of: &mut SecondaryMap<Value, Option<Block>>,
) {
    let Some(jump) = graph.blocks[preheader].nodes.pop() else { return };
    let first_new = graph.blocks[preheader].nodes.len();
    if hoisted.iter().any(|&value| graph[value].op.is(Traits::GUARD)) {
        let mut copier = Copier::entering(graph, header, jump);
        let state = state_on_entry(graph, &mut copier, header, preheader, opening);
        for &guard in hoisted {
            if graph[guard].op.is(Traits::GUARD) {
                graph[guard].args[0] = state;
            }
        }
    }
    let left: FxHashSet<Block> = hoisted.iter().filter_map(|&value| block_of[value]).collect();
    graph.blocks[preheader].nodes.extend(hoisted.iter().copied().chain([jump]));
    for &value in &graph.blocks[preheader].nodes[first_new..] {
        block_of[value] = Some(preheader);
    }
    for block in left {
        graph.blocks[block].nodes.retain(|&mut value| block_of[value] == Some(block));
    }
}
