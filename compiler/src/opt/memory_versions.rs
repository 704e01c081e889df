//! Gives each part of memory a version that changes whenever the part may have been written.
//! Two loads from one address at one version give the same value.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub(super) type Version = u32;

/// Each edge copies the parts. Past this many, a store under a new key writes its whole class.
const MAX_PARTS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Written {
    /// By a store with no key, or a call.
    Whole(AliasClass),
    Key(AliasClass, Symbol),
    /// By any write to the class.
    Part(AliasClass),
}

/// The latest write of each sort. Versions only grow, so the highest that applies decides.
#[derive(Clone, Default)]
pub(super) struct MemoryVersions {
    everything: Version,
    parts: FxHashMap<Written, Version>,
}

impl MemoryVersions {
    /// By header. Whatever a loop may write has a version above zero.
    pub fn written_in_loops(graph: &Graph, cfg: &Cfg) -> SecondaryMap<Block, MemoryVersions> {
        Loops::new(graph, cfg).summarize(
            graph,
            |writes: &mut MemoryVersions, block| {
                graph.blocks[block].nodes.iter().for_each(|&value| writes.record(&graph[value], 1))
            },
            |writes, inner| writes.record_all(inner, 1),
        )
    }

    fn get(&self, written: Written) -> Version {
        self.parts.get(&written).map_or(self.everything, |&version| version.max(self.everything))
    }

    pub fn of_access(&self, access: Access) -> Version {
        match access.key {
            Some(key) => self
                .get(Written::Whole(access.class))
                .max(self.get(Written::Key(access.class, key))),
            None => self.get(Written::Part(access.class)),
        }
    }

    pub fn of_classes(&self, classes: ClassSet) -> Version {
        classes.iter().map(|class| self.get(Written::Part(class))).max().unwrap_or(0)
    }

    /// Applies whatever `node` writes. `fresh` is higher than any version so far.
    pub fn record(&mut self, node: &Node, fresh: Version) {
        match node.imm {
            _ if !node.op.is(Traits::WRITES) || node.op == Op::Initialize => {}
            Imm::Access(access) => self.write(access.class, access.key, fresh),
            Imm::Callee(callee) | Imm::HostOp(_, callee) if callee.writes != ClassSet::ALL => {
                callee.writes.iter().for_each(|class| self.write(class, None, fresh));
            }
            _ => *self = MemoryVersions { everything: fresh, parts: FxHashMap::default() },
        }
    }

    fn write(&mut self, class: AliasClass, key: Option<Symbol>, fresh: Version) {
        let key = key.map(|key| Written::Key(class, key));
        let key = key.filter(|key| self.parts.len() < MAX_PARTS || self.parts.contains_key(key));
        self.parts.insert(key.unwrap_or(Written::Whole(class)), fresh);
        self.parts.insert(Written::Part(class), fresh);
    }

    /// Applies each write that `other` has recorded.
    pub fn record_all(&mut self, other: &MemoryVersions, fresh: Version) {
        if other.everything > 0 {
            *self = MemoryVersions { everything: fresh, parts: FxHashMap::default() };
        }
        for &written in other.parts.keys() {
            match written {
                Written::Whole(class) => self.write(class, None, fresh),
                Written::Key(class, key) => self.write(class, Some(key), fresh),
                Written::Part(_) => {}
            }
        }
    }

    /// Keeps only the versions on which both paths agree.
    pub fn merge(&mut self, other: &MemoryVersions, fresh: Version) {
        if self.everything != other.everything {
            *self = MemoryVersions { everything: fresh, parts: FxHashMap::default() };
            return;
        }
        for (written, version) in &mut self.parts {
            if other.parts.get(written) != Some(version) {
                *version = fresh;
            }
        }
        for &written in other.parts.keys() {
            self.parts.entry(written).or_insert(fresh);
        }
    }
}
