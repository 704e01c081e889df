//! Jump threading: sends an edge into a merge straight to the outcome of the test that follows it.
//!
//! An inlined predicate, or a comparison that yields a guest boolean, merges `true` and `false`
//! only for the next instruction to branch on the result. If an edge's arguments decide that branch
//! or guard, the edge gets its own copy of the nodes up to the test, and jumps to the outcome.
//!
//! A round plans the merges to thread, splits each after its test, has `block_outputs` make it safe
//! to copy, and then copies it onto the edges.
//!
//! Invariants:
//! - A loop's header is never threaded, since that would give the loop a second entry.
//! - No merge of one round is the immediate dominator of another, as `block_outputs` requires.

use super::block_outputs;
use super::copier::Copier;
use super::fold::{fold, guard_outcome};
use crate::ir::*;
use cranelift_entity::EntitySet;

/// Threading makes new merges, which can be threaded in turn when predicates are nested.
const ROUNDS: usize = 3;
/// The most nodes, and operands of them, that are copied onto one edge.
const MAX_NODES: usize = 16;
const MAX_OPERANDS: usize = 96;

/// How many of a merge's nodes lead up to a decided test, and the successor that is then taken.
#[derive(Clone, Copy)]
struct Outcome {
    length: usize,
    successor: usize,
}

struct Plan {
    merge: Block,
    length: usize,
    /// Each jump to thread, and the successor that it leads to.
    edges: Vec<(Value, usize)>,
}

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    for _ in 0..ROUNDS {
        let plans = find_plans(graph);
        if plans.is_empty() {
            return;
        }
        end_at_tests(graph, &plans);
        let (cfg, merges) = (Cfg::new(graph), Vec::from_iter(plans.iter().map(|it| it.merge)));
        block_outputs::pass_on(graph, &cfg, &merges);
        for plan in &plans {
            thread(graph, &cfg, plan);
        }
        graph.drop_unreached_blocks();
    }
}

fn find_plans(graph: &mut Graph) -> Vec<Plan> {
    let (cfg, mut planned, mut plans) = (Cfg::new(graph), EntitySet::new(), Vec::new());
    for merge in graph.layout.clone() {
        if graph.blocks[merge].params.is_empty()
            || cfg.predecessors(merge).len() < 2
            || cfg.is_header(merge)
            || cfg.dominator(merge).is_some_and(|above| planned.contains(above))
        {
            continue;
        }
        if let Some(plan) = plan_for(graph, &cfg, merge) {
            planned.insert(merge);
            plans.push(plan);
        }
    }
    plans
}

fn plan_for(graph: &mut Graph, cfg: &Cfg, merge: Block) -> Option<Plan> {
    let nodes = nodes_up_to_last_test(graph, merge)?;
    let decided = cfg.predecessors(merge).iter().filter_map(|&from| {
        let jump = graph.terminator(from)?;
        Some((jump, last_outcome(graph, merge, jump, &nodes)?))
    });
    let decided: Vec<_> = decided.collect();
    let length = decided.iter().map(|(_, outcome)| outcome.length).max()?;
    let edges = decided.into_iter().filter(|(_, outcome)| outcome.length == length);
    Some(Plan { merge, length, edges: edges.map(|(jump, it)| (jump, it.successor)).collect() })
}

/// The block's nodes up to the last test among the first few, which are cheap to copy.
fn nodes_up_to_last_test(graph: &Graph, merge: Block) -> Option<Vec<Value>> {
    let mut operands = 0;
    let nodes = &graph.blocks[merge].nodes;
    let cheap = nodes.iter().take(MAX_NODES).take_while(|&&value| {
        let Node { op, imm, args, .. } = &graph[value];
        operands += args.len();
        operands <= MAX_OPERANDS && *op != Op::Virtual && imm.callee().is_none()
    });
    let is_test = |&value: &Value| {
        matches!(graph[value].op, Op::Branch | Op::Guard | Op::GuardValue | Op::GuardKind)
    };
    let last = nodes[..cheap.count()].iter().rposition(is_test)?;
    Some(nodes[..=last].to_vec())
}

/// The last test among `nodes` that is decided when the merge is entered by `jump`. It folds
/// copies, and changes no node.
fn last_outcome(graph: &mut Graph, merge: Block, jump: Value, nodes: &[Value]) -> Option<Outcome> {
    let (mut copier, mut outcome) = (Copier::entering(graph, merge, jump), None);
    for (&value, length) in nodes.iter().zip(1..) {
        if graph[value].ty == Type::State {
            continue;
        }
        let mut node = copier.node(graph, value);
        let equal = fold(graph, &mut node);
        if let Some(equal) = equal {
            copier.set_copy(value, equal);
        }
        let passes = match node.op {
            Op::Branch => {
                let successor = graph.as_bool(node.args[0]).map(|truth| usize::from(!truth));
                return successor.map(|successor| Outcome { length, successor }).or(outcome);
            }
            Op::GuardKind if equal.is_some() => Some(true),
            _ => guard_outcome(graph, &node),
        };
        outcome = passes.map(|_| Outcome { length, successor: 0 }).or(outcome);
        if passes == Some(false) {
            break;
        }
    }
    outcome
}

/// Moves whatever follows a decided guard to a block of its own.
fn end_at_tests(graph: &mut Graph, plans: &[Plan]) {
    let mut plans = plans.iter().peekable();
    for block in std::mem::take(&mut graph.layout) {
        graph.layout.push(block);
        let Some(plan) = plans.next_if(|plan| plan.merge == block) else { continue };
        let nodes = BlockNodes::from_iter(graph.blocks[block].nodes.drain(plan.length..));
        if let Some(&first) = nodes.first() {
            let cold = graph.blocks[block].cold;
            let rest = graph.blocks.push(BlockData { params: Vec::new(), nodes, cold });
            graph.append(block, Node::jump(rest).at(graph[first].site));
            graph.layout.push(rest);
        }
    }
}

/// Replaces each planned jump with a copy of the merge, and of the jump on from its outcome.
fn thread(graph: &mut Graph, cfg: &Cfg, Plan { merge, edges, .. }: &Plan) {
    let mut body = graph.blocks[*merge].nodes.clone();
    body.pop();
    let mut edges = edges.iter().peekable();
    for &from in cfg.predecessors(*merge) {
        let end = graph.terminator(from);
        let Some(&(jump, successor)) = edges.next_if(|edge| Some(edge.0) == end) else { continue };
        let bridge = graph.terminator(graph.successors(*merge)[successor]);
        let mut copier = Copier::entering(graph, *merge, jump);
        graph.blocks[from].nodes.pop();
        for &value in body.iter().chain(&bridge) {
            copier.append(graph, from, value);
        }
    }
}
