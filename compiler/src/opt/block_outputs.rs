//! Makes blocks pass on their values as arguments, so that they can be copied without breaking SSA.
//!
//! A use below such a block, the *source*, lies under one of its children in the dominator tree.
//! That child gets a parameter for the value. A state cannot be a parameter, so it is made again.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

struct Renamer<'a> {
    graph: &'a mut Graph,
    cfg: &'a Cfg,
    /// For each successor of a source, the new block on the edge to it.
    bridges: SecondaryMap<Block, Option<Block>>,
    /// For a value of a source: that block, and the value's place in it.
    origins: SecondaryMap<Value, Option<(Block, usize)>>,
    children: SecondaryMap<Block, Vec<Block>>,
    stand_ins: FxHashMap<(Value, Block), Value>,
    /// The states that each child makes again, with the places of their originals.
    restated: SecondaryMap<Block, Vec<(usize, Value)>>,
    users: Vec<(Block, Value)>,
}

/// Each source gets new successors, which hold only a jump with the values.
///
/// No source is a child of another, or has a `virtual`. No successor has another predecessor.
pub(super) fn pass_on(graph: &mut Graph, cfg: &Cfg, sources: &[Block]) {
    let (bridges, origins, children, stand_ins, restated, users) = Default::default();
    let mut renamer =
        Renamer { graph, cfg, bridges, origins, children, stand_ins, restated, users };
    sources.iter().for_each(|&source| renamer.add_source(source));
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

    let Renamer { graph, bridges, mut restated, .. } = renamer;
    for block in layout {
        graph.layout.extend(bridges[block].into_iter().chain([block]));
        restated[block].sort_unstable();
        graph.blocks[block].nodes.splice(..0, restated[block].iter().map(|&(_, state)| state));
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
                self.graph[user].args[index] = self.stand_in(operand, place, child);
            }
        }
    }

    fn stand_in(&mut self, value: Value, place: usize, child: Block) -> Value {
        if let Some(&known) = self.stand_ins.get(&(value, child)) {
            return known;
        }
        let stand_in = if self.graph[value].ty == Type::State {
            let state = self.graph.add(self.graph[value].clone());
            self.restated[child].push((place, state));
            self.users.push((child, state));
            state
        } else {
            self.pass_to(child, value);
            self.graph.add_param(child, self.graph[value].ty)
        };
        self.stand_ins.insert((value, child), stand_in);
        stand_in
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
