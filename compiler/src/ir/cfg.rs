//! Predecessors and dominators.
//!
//! The layout is a reverse postorder and every loop is reducible, so one pass over the forward
//! edges finds the dominators, with no iteration. The dominator tree is then numbered in preorder,
//! which makes a dominance query a range check.
//!
//! A [`Cfg`] is a snapshot: a pass that changes edges must make a new one.

use super::{Block, Graph};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

#[derive(Clone, Copy, Default)]
struct BlockInfo {
    /// Its part of [`Cfg::predecessors`].
    edges_start: u32,
    edges_end: u32,
    position: u32,
    dominator: PackedOption<Block>,
    /// The blocks that this one dominates are numbered `first..first + count`.
    first: u32,
    count: u32,
    is_header: bool,
}

pub(crate) struct Cfg {
    blocks: SecondaryMap<Block, BlockInfo>,
    /// Those of all blocks, one list after another.
    predecessors: Vec<Block>,
    has_loops: bool,
}

impl Cfg {
    pub fn new(graph: &Graph) -> Cfg {
        let mut cfg = Cfg::without_dominators(graph);
        for &block in &graph.layout {
            // Only forward edges decide dominance. They come first in the list.
            let all = cfg.predecessors(block);
            let forward = all.iter().take_while(|&&from| !cfg.is_back_edge(from, block)).count();
            // Latest first, so that the walks up the tree add up to one.
            let dominator =
                all[..forward].iter().rev().copied().reduce(|a, b| cfg.common_dominator(a, b));
            cfg.blocks[block].dominator = dominator.into();
        }
        cfg.number_dominator_tree(&graph.layout);
        cfg
    }

    /// For a pass that asks only about edges and headers.
    pub fn without_dominators(graph: &Graph) -> Cfg {
        let mut cfg =
            Cfg { blocks: graph.block_table(), predecessors: Vec::new(), has_loops: false };
        cfg.find_predecessors(graph);
        cfg
    }

    /// Sorts the edges by their target, with a counting sort. So each list is in layout order.
    fn find_predecessors(&mut self, graph: &Graph) {
        let mut edges = Vec::with_capacity(2 * graph.layout.len());
        for (&block, position) in graph.layout.iter().zip(0..) {
            self.blocks[block].position = position;
            for &successor in graph.successors(block) {
                edges.push((block, successor));
                self.blocks[successor].edges_end += 1;
            }
        }
        let mut start = 0;
        for info in self.blocks.values_mut() {
            let count = info.edges_end;
            (info.edges_start, info.edges_end) = (start, start);
            start += count;
        }
        self.predecessors.resize(edges.len(), Block::from_u32(0));
        for (from, to) in edges {
            if self.is_back_edge(from, to) {
                (self.blocks[to].is_header, self.has_loops) = (true, true);
            }
            let end = &mut self.blocks[to].edges_end;
            self.predecessors[*end as usize] = from;
            *end += 1;
        }
    }

    pub fn common_dominator(&self, mut a: Block, mut b: Block) -> Block {
        while a != b {
            let later = if self.position(a) > self.position(b) { &mut a } else { &mut b };
            match self.dominator(*later) {
                Some(dominator) => *later = dominator,
                None => return *later,
            }
        }
        a
    }

    fn number_dominator_tree(&mut self, layout: &[Block]) {
        // A block comes after its dominator. So going backwards, its subtree is complete when it is
        // given its offset in the dominator's range.
        for &block in layout.iter().rev() {
            let info = &mut self.blocks[block];
            info.count += 1;
            let count = info.count;
            if let Some(dominator) = info.dominator.expand() {
                self.blocks[block].first = 1 + self.blocks[dominator].count;
                self.blocks[dominator].count += count;
            }
        }
        for &block in layout {
            if let Some(dominator) = self.dominator(block) {
                self.blocks[block].first += self.blocks[dominator].first;
            }
        }
    }

    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        let BlockInfo { edges_start, edges_end, .. } = self.blocks[block];
        &self.predecessors[edges_start as usize..edges_end as usize]
    }

    /// The block's index in the layout.
    pub fn position(&self, block: Block) -> u32 {
        self.blocks[block].position
    }

    /// The immediate dominator.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.blocks[block].dominator.expand()
    }

    /// The blocks with a back edge to this one. Only a loop's header has any.
    pub fn latches(&self, block: Block) -> impl Iterator<Item = Block> {
        self.predecessors(block).iter().copied().filter(move |&from| self.is_back_edge(from, block))
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.blocks[block].is_header
    }

    pub fn has_loops(&self) -> bool {
        self.has_loops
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
