//! Removes a store that a later one in its block overwrites before anything can see it.
//!
//! This is common after inlining, where frames are set up again and again, and after
//! `lower_values`, where a tag is stored beside each payload. Each block is walked backwards with a
//! list of the places that will be overwritten. A node that may read a place takes it off the list.
//!
//! Invariant: a guard counts as reading all of memory, since the interpreter may take over there.

use crate::ir::*;

/// At most this many places are tracked at once, to keep the walk linear.
const MAX_PLACES: usize = 16;

struct Place {
    address: Value,
    access: Access,
}

pub(super) fn run(unit: &mut Unit) {
    let (graph, schema) = (&mut unit.graph, &*unit.schema);
    let mut overwritten = Vec::<Place>::new();
    for position in 0..graph.layout.len() {
        let block = graph.layout[position];
        let mut nodes = std::mem::take(&mut graph.blocks[block].nodes);
        overwritten.clear();
        nodes.reverse();
        nodes.retain(|&mut value| {
            let Some(place) = stored_place(graph, schema, &graph[value]) else {
                overwritten.retain(|place| !may_see(schema, &graph[value], place.access));
                return true;
            };
            let is_dead = overwritten.iter().any(|later| later.covers(&place));
            if !is_dead && overwritten.len() < MAX_PLACES {
                overwritten.push(place);
            }
            !is_dead
        });
        nodes.reverse();
        graph.blocks[block].nodes = nodes;
    }
}

impl Place {
    fn covers(&self, other: &Place) -> bool {
        let start = |place: &Place| i64::from(place.access.offset);
        let end = |place: &Place| start(place) + place.access.width.bytes() as i64;
        (self.address, self.access.class) == (other.address, other.access.class)
            && start(self) <= start(other)
            && end(other) <= end(self)
    }
}

/// The place that a store writes, if the store may be removed.
///
/// One to volatile memory may not, since another thread may watch it; frames are the exception. Nor
/// may one of a guest value, since the bytes that it fills are known only once it is lowered.
fn stored_place(graph: &Graph, schema: &Schema, node: &Node) -> Option<Place> {
    let (Op::Store | Op::Initialize, Imm::Access(access)) = (node.op, node.imm) else {
        return None;
    };
    let is_private = access.class == AliasClass::FRAME
        || schema.mutability(access.class) != Mutability::Volatile;
    (is_private && !graph[node.args[1]].ty.is_guest())
        .then(|| Place { address: node.args[0], access })
}

/// Whether `node` may read what was stored.
fn may_see(schema: &Schema, node: &Node, stored: Access) -> bool {
    // A guest's references can lead into a frame, and a volatile read may look anywhere.
    let may_overlap = |class| {
        class == stored.class
            || stored.class == AliasClass::FRAME
            || schema.has_volatile(ClassSet::of(&[class]))
    };
    match node.imm {
        Imm::Access(read) if node.op.is(Traits::READS) => {
            let has_other_key = read.key.zip(stored.key).is_some_and(|(a, b)| a != b);
            may_overlap(read.class) && !(read.class == stored.class && has_other_key)
        }
        Imm::Callee(callee) | Imm::HostOp(_, callee) => {
            !callee.only_reads() || callee.reads.iter().any(may_overlap)
        }
        _ => node.op.is(Traits::GUARD),
    }
}
