//! Facts that hold in the blocks that some block dominates.
//!
//! A pass that walks down the layout learns something in one block, and may use it only where that
//! block dominates. All the facts about one thing form a list, latest first, and all lists share one
//! pool, so learning a fact seldom allocates.

use crate::ir::{Block, Cfg};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};

/// Only the latest few facts of a list are searched, to keep a walk linear.
const FACTS_SEARCHED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
struct FactId(u32);
entity_impl!(FactId);

/// The facts about one thing. The pass keeps this, in whatever table suits the thing.
#[derive(Clone, Copy, Default)]
pub(super) struct FactList(PackedOption<FactId>);

struct Fact<T> {
    block: Block,
    content: T,
    earlier: FactList,
}

pub(super) struct DominatingFacts<T>(PrimaryMap<FactId, Fact<T>>);

impl<T: Copy> DominatingFacts<T> {
    pub fn with_capacity(facts: usize) -> DominatingFacts<T> {
        DominatingFacts(PrimaryMap::with_capacity(facts))
    }

    /// Adds a fact that holds from here on in `block`, and in all that it dominates.
    #[inline]
    pub fn add(&mut self, list: &mut FactList, block: Block, content: T) {
        *list = FactList(self.0.push(Fact { block, content, earlier: *list }).into());
    }

    /// The latest fact of the list that holds in `block`.
    #[inline]
    pub fn find(&self, mut list: FactList, cfg: &Cfg, block: Block) -> Option<T> {
        for _ in 0..FACTS_SEARCHED {
            let fact = &self.0[list.0.expand()?];
            if cfg.dominates(fact.block, block) {
                return Some(fact.content);
            }
            list = fact.earlier;
        }
        None
    }
}
