//! Loop predication: makes the bounds checks of a counted loop once, before the loop.
//!
//! A loop is counted if a parameter goes down by one, and the loop repeats only while that is not
//! zero. If an index moves by one in each iteration, and its limit does not change, then the count
//! tells whether every iteration would pass the check. Two guards before the loop replace it: the
//! first index is inside, and there is room for as many steps as the count allows.
//!
//! Invariants:
//! - A check is replaced only if every iteration that repeats would run it, and only the count or a
//!   side exit can end the loop. So the new guards seldom fail where the check would not have.
//! - A load that took its address from the check is no longer tied to it. So no pass that moves
//!   loads may follow this one.

use super::copier::Copier;
use super::induction::step;
use super::loop_entry::{nodes_before_first_guard, preheader, state_on_entry};
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::SecondaryMap;

/// How deep the sums may nest that an index is made of.
const MAX_INDEX_DEPTH: usize = 3;

struct Loop<'a> {
    cfg: &'a Cfg,
    header: Block,
    /// The position in the layout of the block of each node and parameter.
    positions: &'a SecondaryMap<Value, u32>,
}

/// A guard of the form `index < limit`, unsigned.
struct Check {
    block: Block,
    guard: Value,
    index: Value,
    limit: Value,
    ascends: bool,
}

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let cfg = Cfg::new(graph);
    if !cfg.has_loops() {
        return;
    }
    let mut positions = graph.value_table();
    for &block in &graph.layout {
        let BlockData { params, nodes, .. } = &graph.blocks[block];
        params.iter().chain(nodes).for_each(|&value| positions[value] = cfg.position(block));
    }
    let mut substitution = Substitution::new(graph);
    let loops = Loops::new(graph, &cfg);
    for header in graph.layout.clone().into_iter().filter(|&block| cfg.is_header(block)) {
        let this = Loop { cfg: &cfg, header, positions: &positions };
        this.predicate(graph, &loops, &mut substitution);
    }
    substitution.apply(graph);
}

impl Loop<'_> {
    fn predicate(
        &self,
        graph: &mut Graph,
        loops: &Loops,
        results: &mut Substitution,
    ) -> Option<()> {
        let (cfg, header) = (self.cfg, self.header);
        let (preheader, opening) =
            (preheader(cfg, header)?, nodes_before_first_guard(graph, header)?);
        let last = cfg.latches(header).reduce(|a, b| cfg.common_dominator(a, b))?;
        // Each iteration that repeats runs these.
        let spine: Vec<Block> = std::iter::successors(Some(last), |&block| cfg.dominator(block))
            .take_while(|&block| cfg.position(block) >= cfg.position(header))
            .filter(|&block| loops.innermost(block) == Some(header))
            .collect();
        let count = spine.iter().find_map(|&block| self.countdown_tested_in(graph, block, last))?;
        let guards =
            spine.iter().flat_map(|&it| graph.blocks[it].nodes.iter().map(move |&node| (it, node)));
        let checks: Vec<Check> =
            guards.filter_map(|(block, it)| self.as_check(graph, block, it)).collect();
        if checks.is_empty() || self.count_ways_out(graph, loops) > 1 {
            return None;
        }

        let jump = graph.blocks[preheader].nodes.pop()?;
        let mut copier = Copier::entering(graph, header, jump);
        let state = state_on_entry(graph, &mut copier, header, preheader, opening);
        for Check { block, guard, index, limit, ascends } in checks {
            let Node { op, imm, site, .. } = graph[guard];
            let first = self.on_entry(graph, &mut copier, preheader, index);
            let room = match ascends {
                true => Node::plain(Op::Isub, &[limit, first]),
                false => Node::plain(Op::Iadd, &[first, graph.int(1)]),
            };
            let room = graph.append(preheader, room.at(site));
            for operands in [[first, limit], [copier.copy_of(count), room]] {
                let holds = graph.append(preheader, Node::plain(Op::Ult, &operands).at(site));
                graph.append(
                    preheader,
                    Node::new(Op::Guard, Type::Void, imm, &[state, holds]).at(site),
                );
            }
            if op == Op::GuardValue {
                results.replace(guard, graph[guard].args[2]);
            }
            graph.blocks[block].nodes.retain(|&mut node| node != guard);
        }
        graph.blocks[preheader].nodes.push(jump);
        Some(())
    }

    /// The edges that leave the loop, other than for a side exit.
    fn count_ways_out(&self, graph: &Graph, loops: &Loops) -> usize {
        let is_inside = |block| {
            std::iter::successors(loops.innermost(block), |&it| loops.enclosing(it))
                .any(|header| header == self.header)
        };
        let exits = |block| graph.terminator(block).is_some_and(|it| graph[it].op == Op::Exit);
        let start = self.cfg.position(self.header);
        let end = self.cfg.latches(self.header).map(|it| self.cfg.position(it)).max();
        let blocks = &graph.layout[start as usize..=end.unwrap_or(start) as usize];
        let edges = blocks.iter().filter(|&&it| is_inside(it)).flat_map(|&it| graph.successors(it));
        edges.filter(|&&to| !is_inside(to) && !exits(to)).count()
    }

    /// The parameter that counts the loop, if the block's branch leads to `last` only while that is not zero.
    fn countdown_tested_in(&self, graph: &Graph, block: Block, last: Block) -> Option<Value> {
        let branch = &graph[graph.terminator(block)?];
        let mut condition = &graph[*branch.args.first().filter(|_| branch.op == Op::Branch)?];
        let is_negated = condition.op == Op::Not;
        if is_negated {
            condition = &graph[condition.args[0]];
        }
        let &[count, zero] = condition.args.as_slice() else { return None };
        let if_not_zero = graph.successors(block)[usize::from(!is_negated)];
        let is_countdown = condition.op == Op::Ieq
            && graph.as_int(zero) == Some(0)
            && self.step_of(graph, count) == Some(-1)
            && self.cfg.predecessors(if_not_zero).len() == 1
            && self.cfg.dominates(if_not_zero, last);
        is_countdown.then_some(count)
    }

    fn as_check(&self, graph: &Graph, block: Block, guard: Value) -> Option<Check> {
        let Node {
            op: Op::Guard | Op::GuardValue, imm: Imm::Exit(Reason::Bounds, _), args, ..
        } = &graph[guard]
        else {
            return None;
        };
        let (Op::Ult, &[index, limit]) = (graph[args[1]].op, graph[args[1]].args.as_slice()) else {
            return None;
        };
        let slope = self.slope(graph, index, MAX_INDEX_DEPTH)?;
        (slope.abs() == 1 && self.is_invariant(limit)).then_some(Check {
            block,
            guard,
            index,
            limit,
            ascends: slope > 0,
        })
    }

    /// Constants and the nodes that this pass adds have no position, and are not in this loop.
    fn is_invariant(&self, value: Value) -> bool {
        self.positions[value] < self.cfg.position(self.header)
    }

    fn step_of(&self, graph: &Graph, value: Value) -> Option<i128> {
        let index = graph.blocks[self.header].params.iter().position(|&it| it == value)?;
        step(graph, self.cfg, self.header, index)
    }

    /// How much a value grows from one iteration to the next, if it is a sum of parameters and invariants.
    fn slope(&self, graph: &Graph, value: Value, depth: usize) -> Option<i128> {
        let term =
            |index: usize| self.slope(graph, graph[value].args[index], depth.checked_sub(1)?);
        match graph[value].op {
            _ if self.is_invariant(value) => Some(0),
            Op::Param => self.step_of(graph, value),
            Op::Iadd => Some(term(0)? + term(1)?),
            Op::Isub => Some(term(0)? - term(1)?),
            _ => None,
        }
    }

    /// What such a sum is in the first iteration.
    fn on_entry(
        &self,
        graph: &mut Graph,
        copier: &mut Copier,
        preheader: Block,
        value: Value,
    ) -> Value {
        if !self.is_invariant(value) && copier.copy_of(value) == value {
            for term in graph[value].args.clone() {
                self.on_entry(graph, copier, preheader, term);
            }
            copier.append(graph, preheader, value);
        }
        copier.copy_of(value)
    }
}
