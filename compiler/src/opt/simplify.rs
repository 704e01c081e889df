//! Global value numbering, with folding, load forwarding and the removal of redundant guards.
//!
//! Bytecode is translated one instruction at a time, so a unit repeats many guards, loads and
//! computations. One walk down the layout keeps a table of what each block has computed, loaded,
//! stored or checked. A node whose [`Key`] has an entry from a dominating block is replaced by that
//! entry's value. A branch or guard whose condition becomes constant is resolved, and the blocks
//! that nothing reaches any more are dropped.
//!
//! Invariants:
//! - The layout is a reverse postorder, so a block is visited after all its forward predecessors.
//! - The key of a load has the version of its memory, so an entry stops matching after a write that
//!   may alias it. A loop's header renews the version of all that the loop writes.

use super::fold::{fold, guard_outcome, into_exit};
use super::memory_versions::{MemoryVersions, Version};
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Only the latest few entries for a key are searched, to keep the walk linear.
const ENTRIES_SEARCHED: usize = 8;

/// Something whose value may be known already.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The result of an op. The version is that of the memory that it reads, or zero.
    Expression(Op, Imm, SmallVec<[Value; 4]>, Version),
    /// What a place in memory holds.
    Content(Value, Access, Version),
    /// The value that a narrow store was given, before it dropped the high bits.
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
    /// Each value holds in the blocks that its block dominates.
    table: FxHashMap<Key, SmallVec<[(Block, Value); 1]>>,
    /// The versions at the current node.
    memory: MemoryVersions,
    last_version: Version,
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
        table: FxHashMap::default(),
        memory: MemoryVersions::default(),
        last_version: 0,
        incoming: SecondaryMap::new(),
    };
    simplifier.incoming[layout[0]] = Some(MemoryVersions::default());
    layout.retain(|&block| simplifier.visit_block(block));
    unit.graph.layout = layout;
}

impl Simplifier<'_> {
    fn next_version(&mut self) -> Version {
        self.last_version += 1;
        self.last_version
    }

    fn lookup(&self, key: &Key) -> Option<Value> {
        let mut entries = self.table.get(key)?.iter().rev().take(ENTRIES_SEARCHED);
        entries.find(|(block, _)| self.cfg.dominates(*block, self.block)).map(|&(_, value)| value)
    }

    fn record(&mut self, block: Block, key: Key, value: Value) {
        self.table.entry(key).or_default().push((block, value));
    }

    fn record_truth(&mut self, block: Block, condition: Value, truth: bool) {
        let value = self.graph.bool(truth);
        self.record(block, Key::Truth(condition), value);
        if self.graph[condition].op == Op::Not {
            let opposite = self.graph.bool(!truth);
            self.record(block, Key::Truth(self.graph[condition].args[0]), opposite);
        }
    }

    /// Returns whether the block is reached.
    fn visit_block(&mut self, block: Block) -> bool {
        let Some(memory) = self.incoming[block].take() else { return false };
        (self.block, self.memory) = (block, memory);
        let fresh = self.next_version();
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
            let fresh = self.next_version();
            match &mut self.incoming[successor] {
                Some(memory) => memory.merge(&self.memory, fresh),
                unreached => *unreached = Some(self.memory.clone()),
            }
        }
        true
    }

    /// The operand, or a constant or a narrower form that it is known to equal here.
    fn best_operand(&self, operand: Value, user: Op) -> Value {
        let operand = self.substitution.resolve(operand);
        let better = match self.graph[operand].ty {
            Type::Bool => self.lookup(&Key::Truth(operand)),
            // Refining a loop's own parameter on its back edge would hide that it never changes.
            Type::Guest(_) if user == Op::Jump && self.graph[operand].op == Op::Param => None,
            Type::Guest(kinds) if kinds.single().is_none() => {
                let refined = self.lookup(&Key::Refinement(self.graph.unrefined(operand)));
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
            *arg = self.best_operand(*arg, node.op);
        }
        match guard_outcome(self.graph, &node) {
            Some(false) => into_exit(&mut node),
            Some(true) if node.ty == Type::Void => return false,
            Some(true) => {
                // The guard goes, but its users must stay below the test that decided it.
                let earlier = self.key_for(&node).and_then(|key| self.lookup(&key));
                node = Node::plain(Op::Pin, &[earlier.unwrap_or(node.args[2])]).at(node.site);
            }
            None => {}
        }
        self.forward_narrow_store(&mut node);
        let mut equal = fold(self.graph, &mut node);
        if equal.is_none() && self.graph.would_be_constant(&node) {
            equal = Some(self.graph.add(node.clone()));
        }
        let key = self.key_for(&node);
        let available = || key.as_ref().and_then(|key| self.lookup(key));
        let fits = |&known: &Value| self.graph[known].ty.join(node.ty) == Some(node.ty);
        if let Some(equal) = equal.or_else(|| available().filter(fits)) {
            self.substitution.replace(value, equal);
            return false;
        }
        if let Some(key) = key {
            self.record(self.block, key, value);
        }
        self.record_effects(value, &mut node);
        self.graph[value] = node;
        true
    }

    /// The key of the node's result, if an equal node can replace it.
    fn key_for(&self, node: &Node) -> Option<Key> {
        match node.imm {
            Imm::Access(access) if node.op == Op::Load => {
                self.memory_key(Key::Content, node.args[0], access)
            }
            Imm::Callee(callee) | Imm::HostOp(_, callee)
                if self.schema.has_volatile(callee.reads) =>
            {
                None
            }
            Imm::Callee(callee) | Imm::HostOp(_, callee) if callee.only_reads() => {
                let version = self.memory.of_classes(callee.reads);
                Some(Key::Expression(node.op, node.imm, node.args.clone(), version))
            }
            _ if node.op.is(Traits::NUMBERED) => {
                // Where a guard resumes makes no difference to what it yields.
                let operands = &node.args[usize::from(node.op.is(Traits::GUARD))..];
                Some(Key::Expression(node.op, node.imm, SmallVec::from_slice(operands), 0))
            }
            _ => None,
        }
    }

    /// Turns a load of what a narrow store has left into a mask.
    fn forward_narrow_store(&mut self, node: &mut Node) {
        if let (Op::Load, Imm::Access(access)) = (node.op, node.imm)
            && access.width != Width::U64
            && let Some(key) = self.memory_key(Key::Truncated, node.args[0], access)
            && let Some(stored) = self.lookup(&key)
        {
            let mask = self.graph.int((1 << (8 * access.width.bytes())) - 1);
            *node = Node::plain(Op::Iand, &[stored, mask]).at(node.site);
        }
    }

    /// The key for a place in memory as it is now. Volatile memory has none.
    fn memory_key(
        &self,
        variant: fn(Value, Access, Version) -> Key,
        address: Value,
        access: Access,
    ) -> Option<Key> {
        let version = match self.schema.mutability(access.class) {
            Mutability::Mutable => self.memory.of_access(access),
            Mutability::Immutable => 0,
            Mutability::Volatile => return None,
        };
        Some(variant(self.graph.unrefined(address), access, version))
    }

    /// Records what is known after a node that stays, and resolves it if it is a decided branch.
    fn record_effects(&mut self, value: Value, node: &mut Node) {
        let fresh = self.next_version();
        self.memory.record(node, fresh);
        match (node.op, node.imm) {
            (Op::Store | Op::Initialize, Imm::Access(access)) => {
                let variant =
                    if access.width == Width::U64 { Key::Content } else { Key::Truncated };
                if let Some(key) = self.memory_key(variant, node.args[0], access) {
                    self.record(self.block, key, node.args[1]);
                }
            }
            (Op::Guard | Op::GuardValue | Op::GuardTag, _) => {
                self.record_truth(self.block, node.args[1], true);
            }
            (Op::Narrow | Op::GuardKind, imm) => {
                let operand = node.args[node.args.len() - 1];
                node.ty = Type::Guest(self.graph[operand].ty.kinds() & imm.kinds());
                self.record(self.block, Key::Refinement(self.graph.unrefined(operand)), value);
            }
            (Op::Branch, Imm::Targets([yes, no])) => match self.graph.as_bool(node.args[0]) {
                Some(truth) => {
                    (node.op, node.args) = (Op::Jump, smallvec![]);
                    node.imm = Imm::Target(if truth { yes } else { no });
                }
                None => {
                    self.record_truth(yes, node.args[0], true);
                    self.record_truth(no, node.args[0], false);
                }
            },
            _ => {}
        }
    }
}
