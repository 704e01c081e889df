//! Prepares blocks to be duplicated without breaking SSA.
//!
//! Once a block is copied, its values no longer dominate their uses below it. So such a block, a
//! *source*, is first made to pass its values on as arguments. Each use below a source lies under
//! one of the source's children in the dominator tree, and that child gets a parameter for the
//! value. A frame state cannot be a parameter, so the child gets a clone of it.
//!
//! A `branch` carries no arguments, so each edge out of a source gets a *bridge*: a new block with
//! nothing but a jump.
//!
//! Invariant: afterwards, only a source and its bridges use the source's values.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

struct Renamer<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    /// For each successor of a source, the new block on the edge to it.
    bridges: SecondaryMap<Block, Option<Block>>,
    /// For each value of a source: that block, and the value's position in it.
    origins: SecondaryMap<Value, Option<(Block, usize)>>,
    /// Each block's children in the dominator tree.
    children: SecondaryMap<Block, Vec<Block>>,
    /// The name of a source's value under one of the source's children.
    new_names: FxHashMap<(Value, Block), Value>,
    /// The states that each child starts with, each with the position of its original.
    cloned_states: SecondaryMap<Block, Vec<(usize, Value)>>,
    /// The nodes whose operands have yet to be renamed.
    users: Vec<(Block, Value)>,
}

/// Has each of `sources` pass its values on through bridges.
///
/// No source may be a child of another in the dominator tree, or have a `virtual` node. No
/// successor of a source may have another predecessor.
pub(super) fn pass_on(graph: &mut Graph, cfg: &Cfg, sources: &[Block]) {
    let (bridges, origins, children) =
        (graph.block_table(), graph.value_table(), graph.block_table());
    let (cloned_states, (new_names, users)) = (graph.block_table(), Default::default());
    let mut renamer =
        Renamer { graph, cfg, bridges, origins, children, new_names, cloned_states, users };
    for &source in sources {
        renamer.add_source(source);
    }
    let layout = std::mem::take(&mut renamer.graph.layout);
    for &block in &layout {
        if let Some(dominator) = cfg.dominator(block) {
            renamer.children[dominator].push(block);
        }
        renamer.users.extend(renamer.graph.blocks[block].nodes.iter().map(|&user| (block, user)));
    }
    while let Some((block, user)) = renamer.users.pop() {
        renamer.rename_operands(block, user);
    }

    let Renamer { graph, bridges, mut cloned_states, .. } = renamer;
    for block in layout {
        graph.layout.extend(bridges[block].into_iter().chain([block]));
        cloned_states[block].sort_unstable();
        graph.blocks[block]
            .nodes
            .insert_many(0, cloned_states[block].iter().map(|&(_, state)| state));
    }
}

impl Renamer<'_> {
    fn add_source(&mut self, source: Block) {
        let BlockData { params, nodes, .. } = &self.graph.blocks[source];
        for (place, &value) in params.iter().chain(nodes).enumerate() {
            self.origins[value] = Some((source, place));
        }
        let Some(end) = self.graph.terminator(source) else { return };
        let site = self.graph[end].site;
        let bridge = |graph: &mut Graph, target: Block| {
            let cold = graph.blocks[source].cold || graph.blocks[target].cold;
            let bridge = graph.blocks.push(BlockData { cold, ..BlockData::default() });
            graph.append(bridge, Node::jump(target).at(site));
            bridge
        };
        let targets = self.graph[end].imm;
        let mut bridge = |target| *self.bridges[target].insert(bridge(self.graph, target));
        self.graph[end].imm = match targets {
            Imm::Targets(targets) => Imm::Targets(targets.map(bridge)),
            Imm::Target(target) => Imm::Target(bridge(target)),
            other => other,
        };
    }

    fn rename_operands(&mut self, block: Block, user: Value) {
        for index in 0..self.graph[user].args.len() {
            let operand = self.graph[user].args[index];
            let Some((source, place)) = self.origins[operand] else { continue };
            let mut children = self.children[source].iter().copied();
            if let Some(child) = children.find(|&child| self.cfg.dominates(child, block)) {
                self.graph[user].args[index] = self.renamed(operand, place, child);
            }
        }
    }

    fn renamed(&mut self, value: Value, place: usize, child: Block) -> Value {
        if let Some(&known) = self.new_names.get(&(value, child)) {
            return known;
        }
        let renamed = if self.graph[value].ty == Type::State {
            let state = self.graph.add(self.graph[value].clone());
            self.cloned_states[child].push((place, state));
            self.users.push((child, state));
            state
        } else {
            self.pass_to(child, value);
            self.graph.add_param(child, self.graph[value].ty)
        };
        self.new_names.insert((value, child), renamed);
        renamed
    }

    fn pass_to(&mut self, child: Block, value: Value) {
        for &from in self.cfg.predecessors(child) {
            let Some(jump) = self.graph.terminator(self.bridges[child].unwrap_or(from)) else {
                continue;
            };
            self.graph[jump].args.push(value);
            self.users.push((from, jump));
        }
    }
}
