//! One walk down the layout that folds, numbers values, forwards loads and removes guards.
//!
//! Whatever was computed, loaded, stored or checked in a dominating place is not done again. A
//! branch or guard that is decided is resolved, and the blocks that nothing reaches are dropped.

use super::fold::{fold, guard_outcome, into_exit};
use super::memory_versions::{MemoryVersions, Version};
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Only the latest few places where a thing was learned are searched, to keep the walk linear.
const PLACES_SEARCHED: usize = 8;

#[derive(PartialEq, Eq, Hash)]
enum Question {
    Result(Op, Imm, SmallVec<[Value; 4]>, Version),
    Content(Value, Access, Version),
    /// What a narrow store was given, before it dropped the high bits.
    Truncated(Value, Access, Version),
    /// The constant that a condition equals.
    Truth(Value),
    /// The narrowest form of a guest value.
    Refinement(Value),
}

struct Simplifier<'a> {
    graph: &'a mut Graph,
    schema: &'a Schema,
    cfg: Cfg,
    block: Block,
    substitution: Substitution,
    answers: FxHashMap<Question, SmallVec<[(Block, Value); 1]>>,
    memory: MemoryVersions,
    clock: Version,
    written_in_loop: SecondaryMap<Block, MemoryVersions>,
    /// The memory on entry to each block that has been reached.
    incoming: SecondaryMap<Block, Option<MemoryVersions>>,
}

pub(super) fn run(unit: &mut Unit) {
    let mut layout = unit.graph.layout.clone();
    let (graph, cfg) = (&unit.graph, Cfg::new(&unit.graph));
    let written_in_loop = MemoryVersions::written_in_loops(graph, &cfg);
    let mut simplifier = Simplifier {
        cfg,
        written_in_loop,
        graph: &mut unit.graph,
        schema: &unit.schema,
        block: layout[0],
        substitution: Substitution::default(),
        answers: FxHashMap::default(),
        memory: MemoryVersions::default(),
        clock: 0,
        incoming: SecondaryMap::new(),
    };
    simplifier.incoming[layout[0]] = Some(MemoryVersions::default());
    layout.retain(|&block| simplifier.visit_block(block));
    unit.graph.layout = layout;
}

impl Simplifier<'_> {
    fn tick(&mut self) -> Version {
        self.clock += 1;
        self.clock
    }

    fn recall(&self, question: &Question) -> Option<Value> {
        let mut places = self.answers.get(question)?.iter().rev().take(PLACES_SEARCHED);
        places.find(|(block, _)| self.cfg.dominates(*block, self.block)).map(|&(_, value)| value)
    }

    fn learn(&mut self, block: Block, question: Question, answer: Value) {
        self.answers.entry(question).or_default().push((block, answer));
    }

    fn learn_truth(&mut self, block: Block, condition: Value, truth: bool) {
        let answer = self.graph.bool(truth);
        self.learn(block, Question::Truth(condition), answer);
        if self.graph[condition].op == Op::Not {
            let opposite = self.graph.bool(!truth);
            self.learn(block, Question::Truth(self.graph[condition].args[0]), opposite);
        }
    }

    /// Returns whether the block is reached.
    fn visit_block(&mut self, block: Block) -> bool {
        let Some(memory) = self.incoming[block].take() else { return false };
        (self.block, self.memory) = (block, memory);
        let fresh = self.tick();
        self.memory.record_all(&self.written_in_loop[block], fresh);
        for value in std::mem::take(&mut self.graph.blocks[block].nodes) {
            if self.visit(value) {
                self.graph.blocks[block].nodes.push(value);
                if self.graph[value].op.is(Traits::TERMINATOR) {
                    break;
                }
            }
        }
        for successor in SmallVec::<[Block; 2]>::from_slice(self.graph.successors(block)) {
            let fresh = self.tick();
            match &mut self.incoming[successor] {
                Some(memory) => memory.merge(&self.memory, fresh),
                unreached => *unreached = Some(self.memory.clone()),
            }
        }
        true
    }

    /// The most that is known of an operand here.
    fn improve(&self, operand: Value, user: Op) -> Value {
        let operand = self.substitution.resolve(operand);
        let better = match self.graph[operand].ty {
            Type::Bool => self.recall(&Question::Truth(operand)),
            // Refining a loop's own parameter on its back edge would hide that it never changes.
            Type::Guest(_) if user == Op::Jump && self.graph[operand].op == Op::Param => None,
            Type::Guest(kinds) if kinds.single().is_none() => {
                let refined = self.recall(&Question::Refinement(self.graph.unrefined(operand)));
                refined.filter(|&refined| self.graph[refined].ty.kinds().is_within(kinds))
            }
            _ => None,
        };
        better.unwrap_or(operand)
    }

    /// Returns whether the node stays.
    fn visit(&mut self, value: Value) -> bool {
        let mut node = self.graph[value].clone();
        for arg in &mut node.args {
            *arg = self.improve(*arg, node.op);
        }
        match guard_outcome(self.graph, &node) {
            Some(false) => into_exit(&mut node),
            Some(true) if node.ty == Type::Void => return false,
            Some(true) => {
                let twin = self.question_for(&node).and_then(|question| self.recall(&question));
                node = Node::plain(Op::Pin, &[twin.unwrap_or(node.args[2])]).at(node.site);
            }
            None => {}
        }
        self.forward_narrow_store(&mut node);
        let mut equal = fold(self.graph, &mut node);
        if equal.is_none() && self.graph.would_be_constant(&node) {
            equal = Some(self.graph.add(node.clone()));
        }
        let question = self.question_for(&node);
        let recalled = || question.as_ref().and_then(|question| self.recall(question));
        let fits = |&known: &Value| self.graph[known].ty.join(node.ty) == Some(node.ty);
        if let Some(equal) = equal.or_else(|| recalled().filter(fits)) {
            self.substitution.replace(value, equal);
            return false;
        }
        if let Some(question) = question {
            self.learn(self.block, question, value);
        }
        self.learn_from(value, &mut node);
        self.graph[value] = node;
        true
    }

    /// What the node computes, if an equal node can stand in for it.
    fn question_for(&self, node: &Node) -> Option<Question> {
        match node.imm {
            Imm::Access(access) if node.op == Op::Load => {
                self.about_place(Question::Content, node.args[0], access)
            }
            Imm::Callee(callee) | Imm::HostOp(_, callee)
                if self.schema.has_volatile(callee.reads) =>
            {
                None
            }
            Imm::Callee(callee) | Imm::HostOp(_, callee) if callee.only_reads() => {
                let version = self.memory.of_classes(callee.reads);
                Some(Question::Result(node.op, node.imm, node.args.clone(), version))
            }
            _ if node.op.is(Traits::NUMBERED) => {
                // Where a guard resumes makes no difference to what it yields.
                let operands = &node.args[usize::from(node.op.is(Traits::GUARD))..];
                Some(Question::Result(node.op, node.imm, SmallVec::from_slice(operands), 0))
            }
            _ => None,
        }
    }

    /// Turns a load of what a narrow store has left into a mask.
    fn forward_narrow_store(&mut self, node: &mut Node) {
        if let (Op::Load, Imm::Access(access)) = (node.op, node.imm)
            && access.width != Width::U64
            && let Some(question) = self.about_place(Question::Truncated, node.args[0], access)
            && let Some(stored) = self.recall(&question)
        {
            let mask = self.graph.int((1 << (8 * access.width.bytes())) - 1);
            *node = Node::plain(Op::Iand, &[stored, mask]).at(node.site);
        }
    }

    fn about_place(
        &self,
        ask: fn(Value, Access, Version) -> Question,
        address: Value,
        access: Access,
    ) -> Option<Question> {
        let version = match self.schema.mutability(access.class) {
            Mutability::Mutable => self.memory.of_access(access),
            Mutability::Immutable => 0,
            Mutability::Volatile => return None,
        };
        Some(ask(self.graph.unrefined(address), access, version))
    }

    fn learn_from(&mut self, value: Value, node: &mut Node) {
        let fresh = self.tick();
        self.memory.record(node, fresh);
        match (node.op, node.imm) {
            (Op::Store | Op::Initialize, Imm::Access(access)) => {
                let ask = if access.width == Width::U64 {
                    Question::Content
                } else {
                    Question::Truncated
                };
                if let Some(question) = self.about_place(ask, node.args[0], access) {
                    self.learn(self.block, question, node.args[1]);
                }
            }
            (Op::Guard | Op::GuardValue | Op::GuardTag, _) => {
                self.learn_truth(self.block, node.args[1], true);
            }
            (Op::Narrow | Op::GuardKind, imm) => {
                let operand = node.args[node.args.len() - 1];
                node.ty = Type::Guest(self.graph[operand].ty.kinds() & imm.kinds());
                self.learn(self.block, Question::Refinement(self.graph.unrefined(operand)), value);
            }
            (Op::Branch, Imm::Targets([yes, no])) => match self.graph.as_bool(node.args[0]) {
                Some(truth) => {
                    (node.op, node.args) = (Op::Jump, smallvec![]);
                    node.imm = Imm::Target(if truth { yes } else { no });
                }
                None => {
                    self.learn_truth(yes, node.args[0], true);
                    self.learn_truth(no, node.args[0], false);
                }
            },
            _ => {}
        }
    }
}
