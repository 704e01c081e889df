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

use super::dominating_facts::{DominatingFacts, FactList};
use super::fold::{fold, guard_outcome, into_exit};
use super::memory_versions::{MemoryVersions, Version};
use super::substitution::Substitution;
use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// Something whose value may be known already.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// The result of an op. The version is that of the memory that it reads, or zero.
    Expression(Op, Imm, SmallVec<[Value; 4]>, Version),
    /// What a place in memory holds.
    Content(Value, Access, Version),
    /// The value that a narrow store was given, before it dropped the high bits.
    Truncated(Value, Access, Version),
}

struct Simplifier<'a> {
    graph: &'a mut Graph,
    schema: &'a Schema,
    cfg: Cfg,
    block: Block,
    substitution: Substitution,
    table: FxHashMap<Key, FactList>,
    /// For a condition or a loaded byte such as a tag, the constant that it equals. For a guest value, its
    /// narrowest form.
    better_forms: SecondaryMap<Value, FactList>,
    /// The values of both tables.
    facts: DominatingFacts<Value>,
    /// The constants `false` and `true`.
    truths: [Value; 2],
    /// The versions at the current node.
    memory: MemoryVersions,
    last_version: Version,
    written_in_loop: SecondaryMap<Block, MemoryVersions>,
    /// The memory on entry to each block that has been reached.
    incoming: SecondaryMap<Block, Option<MemoryVersions>>,
}

pub(super) fn run(unit: &mut Unit) {
    let graph = &mut unit.graph;
    let (mut layout, cfg) = (graph.layout.clone(), Cfg::new(graph));
    let size: usize = layout.iter().map(|&block| graph.blocks[block].nodes.len()).sum();
    let mut simplifier = Simplifier {
        written_in_loop: MemoryVersions::written_in_loops(graph, &cfg),
        cfg,
        schema: &unit.schema,
        block: layout[0],
        substitution: Substitution::new(graph),
        // About half of the nodes have a key.
        table: FxHashMap::with_capacity_and_hasher(size / 2, Default::default()),
        better_forms: graph.value_table(),
        facts: DominatingFacts::with_capacity(size),
        truths: [false, true].map(|truth| graph.bool(truth)),
        memory: MemoryVersions::default(),
        last_version: 0,
        incoming: graph.block_table(),
        graph,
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
        self.facts.find(*self.table.get(key)?, &self.cfg, self.block)
    }

    fn better_form(&self, value: Value) -> Option<Value> {
        self.facts.find(self.better_forms[value], &self.cfg, self.block)
    }

    fn record_better_form(&mut self, block: Block, value: Value, better: Value) {
        self.facts.add(&mut self.better_forms[value], block, better);
    }

    fn record_truth(&mut self, block: Block, condition: Value, truth: bool) {
        self.record_better_form(block, condition, self.truths[usize::from(truth)]);
        match (self.graph[condition].op, &self.graph[condition].args[..]) {
            (Op::Not, &[opposite]) => self.record_truth(block, opposite, !truth),
            (Op::Ieq, &[tag, number]) if truth && self.graph.as_int(number).is_some() => {
                if matches!(self.graph[tag].imm, Imm::Access(Access { width: Width::U8, .. })) {
                    self.record_better_form(block, tag, number);
                }
            }
            _ => {}
        }
    }

    /// The known value that can replace `value`, whose key this is. If there is none, `value`
    /// becomes known.
    fn find_or_record(&mut self, key: Key, value: Value, ty: Type) -> Option<Value> {
        let list = self.table.entry(key).or_default();
        let known = self.facts.find(*list, &self.cfg, self.block);
        let fitting = known.filter(|&known| self.graph[known].ty.join(ty) == Some(ty));
        if fitting.is_none() {
            self.facts.add(list, self.block, value);
        }
        fitting
    }

    /// Returns whether the block is reached.
    fn visit_block(&mut self, block: Block) -> bool {
        let Some(memory) = self.incoming[block].take() else { return false };
        (self.block, self.memory) = (block, memory);
        let fresh = self.next_version();
        self.memory.record_all(&self.written_in_loop[block], fresh);
        let (mut nodes, mut has_ended) =
            (std::mem::take(&mut self.graph.blocks[block].nodes), false);
        nodes.retain(|&mut value| {
            let stays = !has_ended && self.visit(value);
            has_ended |= stays && self.graph[value].op.is(Traits::TERMINATOR);
            stays
        });
        self.graph.blocks[block].nodes = nodes;
        for &successor in self.graph.successors(block) {
            self.last_version += 1;
            match &mut self.incoming[successor] {
                Some(memory) => memory.merge(&self.memory, self.last_version),
                unreached => *unreached = Some(self.memory.clone()),
            }
        }
        true
    }

    /// The operand, or a constant or a narrower form that it is known to equal here.
    fn best_operand(&self, operand: Value, user: Op) -> Value {
        let operand = self.substitution.resolve(operand);
        let better = match self.graph[operand].ty {
            Type::Bool => self.better_form(operand),
            // A repeated comparison must stay equal to the first, for `earlier_check`.
            Type::Int if user != Op::Ieq => self.better_form(operand),
            // Refining a loop's own parameter on its back edge would hide that it never changes.
            Type::Guest(_) if user == Op::Jump && self.graph[operand].op == Op::Param => None,
            Type::Guest(kinds) if kinds.single().is_none() => {
                let refined = self.better_form(self.graph.unrefined(operand));
                refined.filter(|&refined| self.graph[refined].ty.kinds().is_within(kinds))
            }
            _ => None,
        };
        better.unwrap_or(operand)
    }

    /// Returns whether the node stays.
    fn visit(&mut self, value: Value) -> bool {
        if let Some(earlier) = self.earlier_check(value) {
            self.substitution.replace(value, earlier);
            return false;
        }
        let (op, mut args) = (self.graph[value].op, std::mem::take(&mut self.graph[value].args));
        for arg in &mut args {
            *arg = self.best_operand(*arg, op);
        }
        self.graph[value].args = args;
        if matches!(op, Op::State | Op::Object | Op::Jump) {
            // These have many operands to copy, and nothing to fold.
            return true;
        }
        let mut node = self.graph[value].clone();
        match guard_outcome(self.graph, &node) {
            Some(false) => into_exit(&mut node),
            Some(true) if node.ty == Type::Void => return false,
            // The guard goes, but its users must stay below the test that decided it.
            Some(true) => node = Node::plain(Op::Pin, &[node.args[2]]).at(node.site),
            None if self.stores_what_is_there(&node) => return false,
            None => {}
        }
        self.forward_narrow_store(&mut node);
        let mut equal = fold(self.graph, &mut node);
        if equal.is_none() && self.graph.would_be_constant(&node) {
            equal = Some(self.graph.add(node.clone()));
        }
        let available = || self.find_or_record(self.key_for(&node)?, value, node.ty);
        if let Some(equal) = equal.or_else(available) {
            self.substitution.replace(value, equal);
            return false;
        }
        self.record_effects(value, &mut node);
        self.graph[value] = node;
        true
    }

    /// A `guard_value` above this one with the same condition and value. It must be looked for
    /// before the condition is replaced with the truth that it has made known.
    fn earlier_check(&self, guard: Value) -> Option<Value> {
        let Node { op: Op::GuardValue, imm, args, .. } = &self.graph[guard] else { return None };
        let (condition, checked) =
            (self.substitution.resolve(args[1]), self.best_operand(args[2], Op::GuardValue));
        self.lookup(&Key::Expression(Op::GuardValue, *imm, smallvec![condition, checked], 0))
    }

    fn stores_what_is_there(&self, node: &Node) -> bool {
        let (Op::Store, Imm::Access(access)) = (node.op, node.imm) else { return false };
        [Key::Content, Key::Truncated].into_iter().any(|variant| {
            let key = self.memory_key(variant, node.args[0], access);
            let content = key.and_then(|key| self.lookup(&key));
            content.is_some_and(|content| self.best_operand(content, Op::Store) == node.args[1])
        })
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
                Some(Key::Expression(node.op, node.imm, copy_operands(operands), 0))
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
                    self.facts.add(self.table.entry(key).or_default(), self.block, node.args[1]);
                }
            }
            (Op::Guard | Op::GuardValue | Op::GuardTag, _) => {
                self.record_truth(self.block, node.args[1], true);
            }
            (Op::Narrow | Op::GuardKind, imm) => {
                let operand = node.args[node.args.len() - 1];
                node.ty = Type::Guest(self.graph[operand].ty.kinds() & imm.kinds());
                self.record_better_form(self.block, self.graph.unrefined(operand), value);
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
