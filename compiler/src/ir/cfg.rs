//! Predecessors and dominators.
//!
//! The layout is a reverse postorder and every loop is reducible, so one pass over the forward
//! edges finds the dominators, with no iteration. The dominator tree is then numbered in preorder,
//! which makes a dominance query a range check.
//!
//! A [`Cfg`] is a snapshot: a pass that changes edges must make a new one.

use super::{Block, Graph};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

#[derive(Clone, Default)]
struct BlockInfo {
    predecessors: SmallVec<[Block; 2]>,
    position: u32,
    dominator: Option<Block>,
    /// The blocks that this one dominates are numbered `first..first + count`.
    first: u32,
    count: u32,
}

pub(crate) struct Cfg {
    blocks: SecondaryMap<Block, BlockInfo>,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let mut cfg = Cfg { blocks: SecondaryMap::with_capacity(graph.blocks.len()) };
        for (position, &block) in graph.layout.iter().enumerate() {
            cfg.blocks[block].position = position as u32;
            // Only forward edges are known by now, and only they decide dominance.
            // Latest first, so that the walks up the tree add up to one.
            let forward = cfg.predecessors(block).iter().rev().copied();
            cfg.blocks[block].dominator = forward.reduce(|a, b| cfg.common_dominator(a, b));
            for &successor in graph.successors(block) {
                cfg.blocks[successor].predecessors.push(block);
            }
        }
        cfg.number_dominator_tree(&graph.layout);
        cfg
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            match self.blocks[*later].dominator {
                Some(dominator) => *later = dominator,
                None => return *later,
            }
        }
        a
    }

    fn number_dominator_tree(&mut self, layout: &[Block]) {
        for &block in layout.iter().rev() {
            self.blocks[block].count += 1;
            if let Some(dominator) = self.blocks[block].dominator {
                self.blocks[dominator].count += self.blocks[block].count;
            }
        }
        let mut next_free = SecondaryMap::<Block, u32>::new();
        for &block in layout {
            if let Some(dominator) = self.blocks[block].dominator {
                self.blocks[block].first = next_free[dominator];
                next_free[dominator] += self.blocks[block].count;
            }
            next_free[block] = self.blocks[block].first + 1;
        }
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.blocks[block].predecessors
    }

    /// The block's index in the layout.
    pub fn position(&self, block: Block) -> u32 {
        self.blocks[block].position
    }

    /// The immediate dominator.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.blocks[block].dominator
    }

    /// The blocks with a back edge to this one. Only a loop's header has any.
    pub fn latches(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block).iter().copied().filter(move |&from| self.is_back_edge(from, block))
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.latches(block).next().is_some()
    }

    /// A block dominates itself.
    pub fn dominates(&self, above: Block, below: Block) -> bool {
        let BlockInfo { first, count, .. } = self.blocks[above];
        (first..first + count).contains(&self.blocks[below].first)
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(from) >= self.position(to)
    }
}
