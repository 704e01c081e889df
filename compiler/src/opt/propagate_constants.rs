//! Sparse conditional propagation of constants and kinds.
//!
//! It starts from the hope that no block is reached and that no derived value has any kind, and
//! gives up only as much as it must. So a loop variable that starts as an integer, or as a
//! constant, and stays so on the paths that can run, is found to be one.

use super::fold::fold;
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fact {
    #[default]
    Unseen,
    Constant(Value),
    Varies,
}

struct Propagator<'a> {
    graph: &'a mut Graph,
    facts: SecondaryMap<Value, Fact>,
    reached: EntitySet<Block>,
    /// The nodes to look at again when more is admitted of a value.
    users: SecondaryMap<Value, SmallVec<[Value; 4]>>,
    new_blocks: Vec<Block>,
    outdated: Vec<Value>,
}

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let (entry, (facts, reached, users, new_blocks, outdated)) =
        (graph.layout[0], Default::default());
    let mut propagator = Propagator { graph, facts, reached, users, new_blocks, outdated };
    propagator.reach(entry);
    propagator.admit(propagator.graph.blocks[entry].params[0], Fact::Varies, KindSet::EMPTY);
    loop {
        if let Some(block) = propagator.new_blocks.pop() {
            propagator.visit_block(block);
        } else if let Some(value) = propagator.outdated.pop() {
            propagator.visit(value);
        } else {
            return propagator.rewrite();
        }
    }
}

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
    fn fact(&self, value: Value) -> Fact {
        match self.facts[value] {
            // Operands are seen before their users, unless they stand in no block.
            Fact::Unseen => Fact::Constant(value),
            fact => fact,
        }
    }

    fn constant(&self, value: Value) -> Option<Value> {
        if let Fact::Constant(constant) = self.fact(value) { Some(constant) } else { None }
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
                self.facts[value] = Fact::Varies;
                continue;
            }
            for &arg in &self.graph[value].args {
                let can_change = match self.facts[arg] {
                    Fact::Varies => {
                        self.graph[arg].ty.is_guest() && derives_kinds(self.graph[arg].op)
                    }
                    fact => fact != Fact::Unseen,
                };
                if can_change {
                    self.users[arg].push(value);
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
                let arms = targets.into_iter().zip([false, true]);
                return arms.filter(|arm| truth != Some(arm.1)).for_each(|arm| self.reach(arm.0));
            }
            (Op::Narrow | Op::GuardKind, imm) => kinds_of(node.args.len() - 1) & imm.kinds(),
            (Op::Select, _) => kinds_of(1) | kinds_of(2),
            _ => KindSet::EMPTY,
        };
        let fact = self.evaluate(value).map_or(Fact::Varies, Fact::Constant);
        self.admit(value, fact, kinds);
    }

    fn visit_jump(&mut self, jump: Value, target: Block) {
        self.reach(target);
        for index in 0..self.graph[jump].args.len() {
            let (arg, param) =
                (self.graph[jump].args[index], self.graph.blocks[target].params[index]);
            self.admit(param, self.fact(arg), self.graph[arg].ty.kinds());
        }
    }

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

    /// Adds to what the value can be. That only grows, so the work ends.
    fn admit(&mut self, value: Value, fact: Fact, kinds: KindSet) {
        let (known, known_kinds) = (self.facts[value], self.graph[value].ty.kinds());
        self.facts[value] =
            if known == Fact::Unseen || known == fact { fact } else { Fact::Varies };
        let gains_kinds = !kinds.is_within(known_kinds);
        if gains_kinds {
            self.graph[value].ty = Type::Guest(known_kinds | kinds);
        }
        if known != Fact::Unseen && (gains_kinds || self.facts[value] != known) {
            self.outdated.extend(&self.users[value]);
        }
    }

    fn rewrite(self) {
        let Propagator { graph, facts, reached, .. } = self;
        graph.layout.retain(|&block| reached.contains(block));
        let mut substitution = Substitution::default();
        for (value, &fact) in facts.iter() {
            if let Fact::Constant(constant) = fact {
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
