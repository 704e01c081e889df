//! Lifts out of a loop the guards, loads and costly operations that each iteration would repeat.
//!
//! A lifted guard resumes where the loop starts, at a copy of the state of the header's first guard.
//! It can fail earlier than it would have, but only where the interpreter can take over.
//!
//! A load may rest on a test without using its value: a bounds check yields nothing for a constant
//! index. So of the tests that stay in the loop, a load passes only kind guards, and those that
//! depend on a loop variable or on volatile memory.

use super::copier::Copier;
use super::memory_versions::MemoryVersions;
use crate::ir::*;
use crate::x64::REGISTERS_ACROSS_A_LOOP;
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// An inner loop is searched again with each around it. This bounds the work in a deep nest.
const SEARCHES_PER_NODE: usize = 4;
/// How many nodes may be copied to make the state at the loop's start.
const MAX_STATE_NODES: usize = 32;

/// Of a node that depends on no loop variable and no volatile memory.
#[derive(Clone, Copy, PartialEq)]
enum Motion {
    Free,
    Stuck,
}

/// What lies between the loop's start and a node, and will stay there.
#[derive(Default)]
struct Passed {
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
    can_resume: bool,
    passed: Passed,
    motions: FxHashMap<Value, Motion>,
    /// The free nodes in order, each with whether every iteration runs it.
    free: Vec<(Value, bool)>,
}

pub(super) fn run(unit: &mut Unit) {
    let (graph, schema) = (&mut unit.graph, &*unit.schema);
    let (cfg, mut headers) = (Cfg::new(graph), graph.layout.clone());
    headers.retain(|&block| cfg.is_header(block));
    if headers.is_empty() {
        return;
    }
    let written = MemoryVersions::written_in_loops(graph, &cfg);
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &graph.layout {
        let BlockData { params, nodes, .. } = &graph.blocks[block];
        params.iter().chain(nodes).for_each(|&value| homes[value] = Some(block));
    }
    let mut fuel = SEARCHES_PER_NODE * graph.nodes.len();

    for &header in headers.iter().rev() {
        let mut entries =
            cfg.predecessors(header).iter().filter(|&&it| !cfg.is_back_edge(it, header));
        let (Some(&before), None) = (entries.next(), entries.next()) else { continue };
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
            is_outside: &|value| homes[value].is_none_or(|home| cfg.position(home) < start),
            can_resume: opening.is_some(),
            passed: Passed::default(),
            motions: FxHashMap::default(),
            free: Vec::new(),
        };
        for &block in blocks.iter().filter(|&&block| cfg.dominates(header, block)) {
            search.visit_block(block, cfg.dominates(block, last));
        }
        let lifted = search.choose(graph.blocks[header].params.len());
        lift(graph, header, before, &lifted, opening.unwrap_or_default(), &mut homes);
    }
}

/// Provided that the header has a guard, and does nothing before it that could be seen.
fn nodes_before_first_guard(graph: &Graph, header: Block) -> Option<usize> {
    let nodes = &graph.blocks[header].nodes;
    let count = nodes.iter().take(MAX_STATE_NODES).position(|&it| !graph[it].is_removable())?;
    graph[nodes[count]].op.is(Traits::GUARD).then_some(count)
}

/// Without a guard's state.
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
            let motion = self.motion(node, always_runs);
            self.motions.extend(motion.map(|motion| (value, motion)));
            match node.op {
                _ if motion == Some(Motion::Free) => self.free.push((value, always_runs)),
                Op::GuardKind => self.passed.any_test = true,
                Op::Branch | Op::Guard | Op::GuardValue | Op::GuardTag => {
                    self.passed.any_test = true;
                    self.passed.invariant_test |= motion.is_some();
                }
                // One that follows no call in the loop tests what was assumed before the loop.
                Op::Patchpoint => self.passed.invariant_test |= !self.passed.call,
                Op::Initialize => {
                    self.passed.invariant_test |= self.of_operand(node.args[0]).is_some()
                }
                Op::Call => {
                    self.passed.call = true;
                    self.passed.hot_call |= !self.graph.blocks[block].cold;
                }
                _ => {}
            }
        }
    }

    fn of_operand(&self, value: Value) -> Option<Motion> {
        if (self.is_outside)(value) {
            Some(Motion::Free)
        } else {
            self.motions.get(&value).copied()
        }
    }

    /// None if the node varies.
    fn motion(&self, node: &Node, always_runs: bool) -> Option<Motion> {
        let is_safe = always_runs && !self.passed.invariant_test;
        let mut is_free = match (node.op, node.imm) {
            (op, _) if op.is(Traits::MOVABLE) => true,
            (Op::Load, Imm::Access(access)) => match self.schema.mutability(access.class) {
                Mutability::Volatile => return None,
                Mutability::Mutable if self.written.of_access(access) > 0 => false,
                _ => is_safe,
            },
            // The host hears only of failed speculations, and so stops making them.
            (Op::Guard | Op::GuardValue | Op::GuardKind, Imm::Exit(reason, _)) => {
                always_runs && self.can_resume && reason.is_failed_speculation()
            }
            (Op::Pin | Op::Narrow | Op::Sdiv | Op::Srem | Op::Udiv, _) => {
                is_safe && !self.passed.any_test
            }
            (Op::Branch | Op::GuardTag | Op::Call | Op::HostOp, _) => false,
            _ => return None,
        };
        for &operand in operands(node) {
            is_free &= self.of_operand(operand)? == Motion::Free;
        }
        Some(if is_free { Motion::Free } else { Motion::Stuck })
    }

    /// Each guard, as many costly nodes as there are registers for, and all that these need.
    fn choose(&self, params: usize) -> Vec<Value> {
        // A call would put a lifted value on the stack, and save nothing.
        let mut spare = match self.passed.hot_call {
            true => 0,
            false => REGISTERS_ACROSS_A_LOOP.saturating_sub(params),
        };
        let (mut needed, mut chosen) = (FxHashSet::default(), Vec::new());
        for &(value, always_runs) in self.free.iter().rev() {
            let node = &self.graph[value];
            let is_required = needed.contains(&value) || node.op.is(Traits::GUARD);
            let is_worthwhile = always_runs && spare > 0 && is_worth_a_register(node.op);
            if is_required || is_worthwhile {
                spare -= usize::from(!is_required);
                needed.extend(operands(node).iter().copied());
                chosen.push(value);
            }
        }
        chosen.reverse();
        chosen
    }
}

/// `opening` is how many of the header's nodes precede its first guard.
fn lift(
    graph: &mut Graph,
    header: Block,
    before: Block,
    lifted: &[Value],
    opening: usize,
    homes: &mut SecondaryMap<Value, Option<Block>>,
) {
    let Some(jump) = graph.blocks[before].nodes.pop() else { return };
    let first_new = graph.blocks[before].nodes.len();
    if lifted.iter().any(|&value| graph[value].op.is(Traits::GUARD)) {
        let mut copier = Copier::entering(graph, header, jump);
        for index in 0..opening {
            copier.append(graph, before, graph.blocks[header].nodes[index]);
        }
        let state = copier.copy_of(graph[graph.blocks[header].nodes[opening]].args[0]);
        for &guard in lifted {
            if graph[guard].op.is(Traits::GUARD) {
                graph[guard].args[0] = state;
            }
        }
    }
    let left: FxHashSet<Block> = lifted.iter().filter_map(|&value| homes[value]).collect();
    graph.blocks[before].nodes.extend(lifted.iter().chain([&jump]));
    graph.blocks[before].nodes[first_new..].iter().for_each(|&value| homes[value] = Some(before));
    for block in left {
        graph.blocks[block].nodes.retain(|&value| homes[value] == Some(block));
    }
}
