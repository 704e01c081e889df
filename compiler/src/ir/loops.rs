//! The nest of natural loops. A loop is named by its header.
//!
//! Headers are taken from the last to the first, so inner loops come before outer ones. A loop's
//! blocks are found by walking back from its latches, and an inner loop is passed over in one step.

use super::{Block, Cfg, Graph};
use cranelift_entity::SecondaryMap;

pub(crate) struct Loops<'a> {
    cfg: &'a Cfg,
    /// The innermost loop around each block. For a header, that is the loop around its own.
    enclosing: SecondaryMap<Block, Option<Block>>,
}

impl<'a> Loops<'a> {
    pub fn new(graph: &Graph, cfg: &'a Cfg) -> Loops<'a> {
        if !cfg.has_loops() {
            return Loops { cfg, enclosing: SecondaryMap::new() };
        }
        let mut enclosing = graph.block_table();
        // Leads to the outermost loop found so far, so that no inner loop is walked twice.
        let mut shortcuts = graph.block_table::<Option<Block>>();
        let mut work = Vec::new();
        for &header in graph.layout.iter().rev().filter(|&&block| cfg.is_header(block)) {
            work.extend(cfg.latches(header));
            while let Some(reached) = work.pop() {
                let mut block: Block = reached;
                while let Some(outer) = shortcuts[block] {
                    shortcuts[block] = shortcuts[outer].or(Some(outer));
                    block = outer;
                }
                if block != header {
                    (enclosing[block], shortcuts[block]) = (Some(header), Some(header));
                    work.extend(cfg.predecessors(block));
                }
            }
        }
        Loops { cfg, enclosing }
    }

    /// Like `innermost`, but for a header it is the loop around its own.
    pub fn enclosing(&self, block: Block) -> Option<Block> {
        self.enclosing[block]
    }

    pub fn innermost(&self, block: Block) -> Option<Block> {
        if self.cfg.is_header(block) { Some(block) } else { self.enclosing[block] }
    }

    /// Computes a summary of each loop, by its header. `add_block` adds a block to the summary of
    /// its innermost loop, and `add_sum` adds the summary of an inner loop to that of the loop
    /// around it.
    pub fn summarize<T: Clone + Default>(
        &self,
        graph: &Graph,
        mut add_block: impl FnMut(&mut T, Block),
        mut add_sum: impl FnMut(&mut T, &T),
    ) -> SecondaryMap<Block, T> {
        let mut sums = SecondaryMap::<Block, T>::new();
        // A header comes before the rest of its loop.
        for &block in graph.layout.iter().rev() {
            let Some(header) = self.innermost(block) else { continue };
            add_block(&mut sums[header], block);
            if let Some(outer) = self.enclosing[block].filter(|_| block == header) {
                let inner = std::mem::take(&mut sums[header]);
                add_sum(&mut sums[outer], &inner);
                sums[header] = inner;
            }
        }
        sums
    }
}
