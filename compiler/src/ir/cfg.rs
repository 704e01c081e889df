//! Predecessors and dominators, from a layout that is a reverse postorder.

use super::{Block, Graph};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

#[derive(Clone, Default)]
struct Facts {
    predecessors: SmallVec<[Block; 2]>,
    position: u32,
    dominator: Option<Block>,
    /// The blocks that this one dominates are numbered `first..first + count`.
    first: u32,
    count: u32,
}

pub(crate) struct Cfg {
    facts: SecondaryMap<Block, Facts>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let mut cfg = Cfg { facts: SecondaryMap::with_capacity(graph.blocks.len()) };
        for (position, &block) in graph.layout.iter().enumerate() {
            cfg.facts[block].position = position as u32;
            // Only forward edges are known by now, and only they decide dominance.
            // Latest first, so that the walks up the tree add up to one.
            let forward = cfg.predecessors(block).iter().rev().copied();
            cfg.facts[block].dominator = forward.reduce(|a, b| cfg.common_dominator(a, b));
            for &successor in graph.successors(block) {
                cfg.facts[successor].predecessors.push(block);
            }
        }
        cfg.number_dominator_tree(&graph.layout);
        cfg
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            match self.facts[*later].dominator {
                Some(dominator) => *later = dominator,
                None => return *later,
            }
        }
        a
    }

    fn number_dominator_tree(&mut self, layout: &[Block]) {
        for &block in layout.iter().rev() {
            self.facts[block].count += 1;
            if let Some(dominator) = self.facts[block].dominator {
                self.facts[dominator].count += self.facts[block].count;
            }
        }
        let mut next_free = SecondaryMap::<Block, u32>::new();
        for &block in layout {
            if let Some(dominator) = self.facts[block].dominator {
                self.facts[block].first = next_free[dominator];
                next_free[dominator] += self.facts[block].count;
            }
            next_free[block] = self.facts[block].first + 1;
        }
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.facts[block].predecessors
    }

    pub fn position(&self, block: Block) -> u32 {
        self.facts[block].position
    }

    /// The nearest block that dominates this one, besides itself.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.facts[block].dominator
    }

    /// The blocks that go back to this one. A loop's header has some.
    pub fn latches(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block).iter().copied().filter(move |&from| self.is_back_edge(from, block))
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.latches(block).next().is_some()
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let Facts { first, count, .. } = self.facts[above];
        (first..first + count).contains(&self.facts[below].first)
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(from) >= self.position(to)
    }
}
