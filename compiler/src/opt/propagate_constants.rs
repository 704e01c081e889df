//! Sparse conditional constant propagation (Wegman and Zadeck), extended to kinds.
//!
//! Folding alone learns nothing about a loop variable, since that depends on itself. This analysis
//! is optimistic: it assumes that no block is reached and that no derived value has any kind, and
//! retracts only what the reachable code contradicts. So a variable that starts as an integer or a
//! constant, and stays one on the paths that can run, is found to be one.
//!
//! Invariants:
//! - A value only moves up the [`Lattice`] and only gains kinds, so the analysis ends.
//! - Kinds are worked out in place, in the nodes' types, which are true only once it has ended.

use super::fold::fold;
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::{EntityList, EntitySet, ListPool, SecondaryMap};

/// What is known of a value, from most to least.
#[derive(Clone, Copy, Default, PartialEq)]
enum Lattice {
    #[default]
    Unseen,
    Constant(Value),
    Varies,
}

struct Propagator<'a> {
    graph: &'a mut Graph,
    facts: SecondaryMap<Value, Lattice>,
    reached: EntitySet<Block>,
    /// The nodes to visit again when a value is widened.
    users: SecondaryMap<Value, EntityList<Value>>,
    user_lists: ListPool<Value>,
    new_blocks: Vec<Block>,
    worklist: Vec<Value>,
}

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let (entry, facts, users) = (graph.layout[0], graph.value_table(), graph.value_table());
    let (reached, user_lists, new_blocks, worklist) = Default::default();
    let mut propagator =
        Propagator { graph, facts, reached, users, user_lists, new_blocks, worklist };
    propagator.reach(entry);
    propagator.widen(propagator.graph.blocks[entry].params[0], Lattice::Varies, KindSet::EMPTY);
    loop {
        if let Some(block) = propagator.new_blocks.pop() {
            propagator.visit_block(block);
        } else if let Some(value) = propagator.worklist.pop() {
            propagator.visit(value);
        } else {
            return propagator.rewrite();
        }
    }
}

/// Whether the op's kinds follow from its operands, as opposed to being declared by the host.
fn derives_kinds(op: Op) -> bool {
    matches!(op, Op::Param | Op::Narrow | Op::GuardKind | Op::Select)
}

/// Whether what is known of its operands tells anything about the node.
fn follows_operands(node: &Node) -> bool {
    matches!(node.op, Op::Jump | Op::Branch)
        || node.op.is(Traits::REFINES)
        || node.op.is(Traits::NUMBERED) && !node.op.is(Traits::READS)
}

impl Propagator<'_> {
    fn fact(&self, value: Value) -> Lattice {
        match self.facts[value] {
            // Operands are visited before their users, so this one is a constant, which has no
            // block.
            Lattice::Unseen => Lattice::Constant(value),
            fact => fact,
        }
    }

    fn constant(&self, value: Value) -> Option<Value> {
        if let Lattice::Constant(constant) = self.fact(value) { Some(constant) } else { None }
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        self.graph.as_bool(self.constant(condition)?)
    }

    fn forget_kinds(&mut self, value: Value) {
        if self.graph[value].ty.is_guest() && derives_kinds(self.graph[value].op) {
            self.graph[value].ty = Type::Guest(KindSet::EMPTY);
        }
    }

    fn reach(&mut self, block: Block) {
        if self.reached.insert(block) {
            self.new_blocks.push(block);
            for index in 0..self.graph.blocks[block].params.len() {
                self.forget_kinds(self.graph.blocks[block].params[index]);
            }
        }
    }

    fn visit_block(&mut self, block: Block) {
        for index in 0..self.graph.blocks[block].nodes.len() {
            let value = self.graph.blocks[block].nodes[index];
            if !follows_operands(&self.graph[value]) {
                self.facts[value] = Lattice::Varies;
                continue;
            }
            for &arg in &self.graph[value].args {
                let can_change = match self.facts[arg] {
                    Lattice::Varies => {
                        self.graph[arg].ty.is_guest() && derives_kinds(self.graph[arg].op)
                    }
                    fact => fact != Lattice::Unseen,
                };
                if can_change {
                    self.users[arg].push(value, &mut self.user_lists);
                }
            }
            self.forget_kinds(value);
            self.visit(value);
        }
    }

    fn visit(&mut self, value: Value) {
        let node = &self.graph[value];
        let kinds_of = |index: usize| self.graph[node.args[index]].ty.kinds();
        let kinds = match (node.op, node.imm) {
            (_, Imm::Target(target)) => return self.visit_jump(value, target),
            (_, Imm::Targets(targets)) => {
                let truth = self.truth(node.args[0]);
                for (target, taken_if) in targets.into_iter().zip([true, false]) {
                    if truth.is_none_or(|truth| truth == taken_if) {
                        self.reach(target);
                    }
                }
                return;
            }
            (Op::Narrow | Op::GuardKind, imm) => kinds_of(node.args.len() - 1) & imm.kinds(),
            (Op::Select, _) => kinds_of(1) | kinds_of(2),
            _ => KindSet::EMPTY,
        };
        let fact = self.evaluate(value).map_or(Lattice::Varies, Lattice::Constant);
        self.widen(value, fact, kinds);
    }

    fn visit_jump(&mut self, jump: Value, target: Block) {
        self.reach(target);
        for index in 0..self.graph[jump].args.len() {
            let (arg, param) =
                (self.graph[jump].args[index], self.graph.blocks[target].params[index]);
            self.widen(param, self.fact(arg), self.graph[arg].ty.kinds());
        }
    }

    /// The constant that a node yields, given what is known of its operands so far.
    fn evaluate(&mut self, value: Value) -> Option<Value> {
        let node = &self.graph[value];
        if node.op == Op::IsKind {
            let (kinds, wanted) = (self.graph[node.args[0]].ty.kinds(), node.imm.kinds());
            let is_decided = kinds.is_within(wanted) || !kinds.intersects(wanted);
            return is_decided.then(|| self.graph.bool(kinds.is_within(wanted)));
        }
        node.args.iter().find_map(|&arg| self.constant(arg))?;
        let mut node = node.clone();
        node.args.iter_mut().for_each(|arg| *arg = self.constant(*arg).unwrap_or(*arg));
        if self.graph.would_be_constant(&node) {
            return Some(self.graph.add(node));
        }
        fold(self.graph, &mut node).filter(|&equal| self.graph.is_constant(equal))
    }

    /// Joins `fact` and `kinds` into what the value can be, and queues its users if that changes
    /// it.
    fn widen(&mut self, value: Value, fact: Lattice, kinds: KindSet) {
        let (known, known_kinds) = (self.facts[value], self.graph[value].ty.kinds());
        self.facts[value] =
            if known == Lattice::Unseen || known == fact { fact } else { Lattice::Varies };
        let gains_kinds = !kinds.is_within(known_kinds);
        if gains_kinds {
            self.graph[value].ty = Type::Guest(known_kinds | kinds);
        }
        if known != Lattice::Unseen && (gains_kinds || self.facts[value] != known) {
            self.worklist.extend(self.users[value].as_slice(&self.user_lists));
        }
    }

    /// Drops the unreached blocks, substitutes the constants, and resolves the decided branches.
    fn rewrite(self) {
        let Propagator { graph, facts, reached, .. } = self;
        graph.layout.retain(|&block| reached.contains(block));
        let mut substitution = Substitution::new(graph);
        for (value, &fact) in facts.iter() {
            if let Lattice::Constant(constant) = fact {
                substitution.replace(value, constant);
            }
        }
        substitution.apply(graph);
        for position in 0..graph.layout.len() {
            let Some(end) = graph.terminator(graph.layout[position]) else { continue };
            if let Imm::Targets(targets) = graph[end].imm
                && let Some(truth) = graph.as_bool(graph[end].args[0])
            {
                graph[end] = Node::jump(targets[usize::from(!truth)]).at(graph[end].site);
            }
        }
    }
}
