//! Alias analysis, in the form of a version number for each part of memory.
//!
//! A pass must know whether a write between two loads may have changed their place. The host
//! divides memory into alias classes, and a class further by keys. Each write gives a new version
//! to all that it may touch.
//!
//! Invariant: two loads of one place at one version give the same value.

use crate::ir::*;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub(super) type Version = u32;

/// The versions are copied along each edge, so their number is bounded. Past this many, a store
/// under a new key counts as a write to its whole class.
const MAX_PARTS: usize = 64;

/// A sort of write whose latest version is tracked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Written {
    /// A write that may touch any key of the class: a store without a key, or a call.
    Whole(AliasClass),
    /// A store under this key.
    Key(AliasClass, Symbol),
    /// Any write to the class, with or without a key.
    Any(AliasClass),
}

/// The latest write of each sort. Versions only grow, so the highest that applies decides.
#[derive(Default)]
pub(super) struct MemoryVersions {
    /// The latest write that may have touched all of memory.
    everything: Version,
    /// Few are written between two calls, so a list is quicker than a hash table.
    parts: SmallVec<[(Written, Version); 6]>,
}

impl Clone for MemoryVersions {
    fn clone(&self) -> MemoryVersions {
        let parts =
            if self.parts.is_empty() { SmallVec::new() } else { SmallVec::from_slice(&self.parts) };
        MemoryVersions { everything: self.everything, parts }
    }
}

impl MemoryVersions {
    /// What each loop may write, by the loop's header. Such memory has a version above zero.
    pub fn written_in_loops(graph: &Graph, cfg: &Cfg) -> SecondaryMap<Block, MemoryVersions> {
        Loops::new(graph, cfg).summarize(
            graph,
            |writes: &mut MemoryVersions, block| {
                graph.blocks[block].nodes.iter().for_each(|&value| writes.record(&graph[value], 1))
            },
            |writes, inner| writes.record_all(inner, 1),
        )
    }

    fn find(&self, written: Written) -> Option<Version> {
        self.parts.iter().find(|part| part.0 == written).map(|part| part.1)
    }

    fn get(&self, written: Written) -> Version {
        self.find(written).map_or(self.everything, |version| version.max(self.everything))
    }

    fn set(&mut self, written: Written, version: Version) {
        match self.parts.iter_mut().find(|part| part.0 == written) {
            Some(part) => part.1 = version,
            None => self.parts.push((written, version)),
        }
    }

    fn write_everything(&mut self, fresh: Version) {
        self.everything = fresh;
        self.parts.clear();
    }

    pub fn of_access(&self, access: Access) -> Version {
        match access.key {
            Some(key) => self
                .get(Written::Whole(access.class))
                .max(self.get(Written::Key(access.class, key))),
            None => self.get(Written::Any(access.class)),
        }
    }

    pub fn of_classes(&self, classes: ClassSet) -> Version {
        classes.iter().map(|class| self.get(Written::Any(class))).max().unwrap_or(0)
    }

    /// Applies whatever `node` writes. `fresh` is higher than any version so far.
    pub fn record(&mut self, node: &Node, fresh: Version) {
        match node.imm {
            _ if !node.op.is(Traits::WRITES) || node.op == Op::Initialize => {}
            Imm::Access(access) => self.write(access.class, access.key, fresh),
            Imm::Callee(callee) | Imm::HostOp(_, callee) if callee.writes != ClassSet::ALL => {
                callee.writes.iter().for_each(|class| self.write(class, None, fresh));
            }
            _ => self.write_everything(fresh),
        }
    }

    fn write(&mut self, class: AliasClass, key: Option<Symbol>, fresh: Version) {
        // Most writes go to frames. Those are volatile, so nothing asks for their version.
        if class == AliasClass::FRAME {
            return;
        }
        let key = key.map(|key| Written::Key(class, key));
        let key = key.filter(|&key| self.parts.len() < MAX_PARTS || self.find(key).is_some());
        self.set(key.unwrap_or(Written::Whole(class)), fresh);
        self.set(Written::Any(class), fresh);
    }

    /// Applies each write that `other` has recorded.
    pub fn record_all(&mut self, other: &MemoryVersions, fresh: Version) {
        if other.everything > 0 {
            self.write_everything(fresh);
        }
        for &(written, _) in &other.parts {
            match written {
                Written::Whole(class) => self.write(class, None, fresh),
                Written::Key(class, key) => self.write(class, Some(key), fresh),
                Written::Any(_) => {}
            }
        }
    }

    /// Keeps the versions on which both paths agree, and gives all others the version `fresh`.
    pub fn merge(&mut self, other: &MemoryVersions, fresh: Version) {
        if self.everything != other.everything {
            return self.write_everything(fresh);
        }
        for (written, version) in &mut self.parts {
            if other.find(*written) != Some(*version) {
                *version = fresh;
            }
        }
        for &(written, _) in &other.parts {
            if self.find(written).is_none() {
                self.parts.push((written, fresh));
            }
        }
    }
}
