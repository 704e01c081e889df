//! The layout of a virtual table or closure: what must be stored where to materialize it.
//!
//! A table gets the very nodes that `ltable.c` would have given it, so that `next` visits its keys
//! in the same order. Its array and its nodes lie in the table's own block, so one allocation makes
//! it.

use crate::abi::{self, MAX_VIRTUAL_BLOCK, Node, TValue, Table};
use crate::heap::{Proto, Str};
use crate::schema::*;
use jitd_agent::ir::{Kind, Slot, Width};
use std::mem::offset_of;

const MAX_UPVALUES: usize = 8;

// Neighbouring fields are written by one store. These are their positions in its bits.
const LOG_SIZE_SHIFT: usize = 8 * (offset_of!(Table, lsizenode) - offset_of!(Table, flags));
const KEY_TAG_SHIFT: usize = 8 * (offset_of!(Node, key_tag) - offset_of!(Node, tag));
const STAMP_SHIFT: usize = 8 * (offset_of!(Node, stamp) - offset_of!(Node, tag));
const NEXT_SHIFT: usize = 8 * (offset_of!(Node, next) - offset_of!(Node, tag));
const _: () = assert!(LOG_SIZE_SHIFT == 8 && KEY_TAG_SHIFT == 8 && NEXT_SHIFT == 32);

/// What the word that starts at a node's tag holds past that tag, if the node has this key.
pub fn key_bits(key: Str) -> u64 {
    u64::from(tag_of(STRING)) << KEY_TAG_SHIFT | u64::from(key.stamp()) << STAMP_SHIFT
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Layout {
    Table(TableLayout),
    /// Its one field is the closure that it inherits upvalues from, or nil. `frame` is the base of
    /// the function that made it, counted from the unit's own.
    Closure {
        proto: Proto,
        frame: Slot,
    },
}

/// A virtual table's fields are its metatable or nil, its elements, and then a value for each key.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct TableLayout {
    pub has_metatable: bool,
    pub elements: usize,
    /// Constants of the unit's functions, which outlive every frame that has such a table.
    keys: Vec<Str>,
    nodes: Vec<Link>,
    /// No node from here on is free.
    last_free: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Link {
    key: Option<usize>,
    next: Option<usize>,
}

/// What goes into one place of a new table.
#[derive(Clone, Copy)]
pub enum Content {
    Bits(Width, u64),
    /// The address of a part, by its offset in the block.
    Part(usize),
    Key(Str),
    DummyNode,
    Metatable,
    Field(usize),
}

impl Layout {
    pub fn closure(proto: Proto, frame: Slot) -> Option<Layout> {
        (proto.upvalue_sources().len() <= MAX_UPVALUES).then_some(Layout::Closure { proto, frame })
    }

    pub fn kind(&self) -> Kind {
        if let Layout::Table(_) = self { TABLE } else { FUNCTION }
    }

    pub fn size(&self) -> usize {
        match self {
            Layout::Table(table) => table.size(),
            Layout::Closure { proto, .. } => {
                size_of::<abi::LClosure>() + proto.upvalue_sources().len() * size_of::<usize>()
            }
        }
    }
}

impl TableLayout {
    pub const METATABLE: usize = 0;

    /// `nodes` is zero or a power of two.
    pub fn new(elements: usize, nodes: usize) -> Option<TableLayout> {
        if elements.max(nodes) > MAX_VIRTUAL_BLOCK {
            return None;
        }
        let links = vec![Link::default(); nodes];
        TableLayout { elements, nodes: links, last_free: nodes, ..TableLayout::default() }
            .if_small()
    }

    fn if_small(self) -> Option<TableLayout> {
        (self.size() <= MAX_VIRTUAL_BLOCK).then_some(self)
    }

    fn size(&self) -> usize {
        self.node_offset(self.nodes.len())
    }

    fn node_offset(&self, index: usize) -> usize {
        size_of::<Table>() + self.elements * size_of::<TValue>() + index * size_of::<Node>()
    }

    pub fn is_empty(&self) -> bool {
        self.elements == 0 && self.keys.is_empty()
    }

    pub fn keys(&self) -> &[Str] {
        &self.keys
    }

    pub fn field_of_element(&self, index: i64) -> Option<usize> {
        (1..=self.elements as i64).contains(&index).then_some(index as usize)
    }

    pub fn field_of_key(&self, key: Str) -> Option<usize> {
        Some(1 + self.elements + self.keys.iter().position(|&known| known == key)?)
    }

    /// Resizes the array part. It fails if there are keys, which a resize would move to other
    /// nodes.
    pub fn with_elements(&self, elements: usize) -> Option<TableLayout> {
        self.keys.is_empty().then(|| TableLayout { elements, ..self.clone() })?.if_small()
    }

    /// Adds a key, as `luaH_newkey` would. Its value becomes the last field.
    pub fn with_key(&self, key: Str) -> Option<TableLayout> {
        let mut grown = self.clone();
        grown.keys.push(key);
        if self.keys.len() == self.nodes.len() {
            // A rehash would also count the elements, whose kinds may not be known.
            if self.elements != 0 {
                return None;
            }
            grown.last_free = grown.keys.len().next_power_of_two();
            grown.nodes = vec![Link::default(); grown.last_free];
            self.nodes.iter().filter_map(|node| node.key).for_each(|old| grown.insert(old));
        }
        grown.insert(self.keys.len());
        grown.if_small()
    }

    fn main_position(&self, key: usize) -> usize {
        self.keys[key].hash() as usize & (self.nodes.len() - 1)
    }

    /// A key takes its main position, unless that holds another key whose main position it is.
    fn insert(&mut self, key: usize) {
        let (main, key) = (self.main_position(key), Some(key));
        let Some(holder) = self.nodes[main].key else { return self.nodes[main].key = key };
        let is_free = |node: &Link| node.key.is_none();
        let free = self.nodes[..self.last_free].iter().rposition(is_free).expect("there is room");
        self.last_free = free;
        if self.main_position(holder) == main {
            self.nodes[free] = Link { key, next: self.nodes[main].next.replace(free) };
        } else {
            let previous = self.nodes.iter_mut().find(|node| node.next == Some(main));
            previous.expect("a displaced key is in a chain").next = Some(free);
            self.nodes[free] = std::mem::replace(&mut self.nodes[main], Link { key, next: None });
        }
    }

    /// Every store that a new table needs past its header, by offset and in order. `events` are
    /// the names of the metamethods whose absence a table caches.
    pub fn contents(&self, events: &[Str]) -> Vec<(usize, Content)> {
        use Content::*;
        let (null, inside) = (Bits(Width::U64, 0), self.size() - size_of::<Table>());
        let absent = (0..).zip(events).filter(|(_, event)| !self.keys.contains(event));
        let flags = absent.fold(0, |flags, (bit, _)| flags | 1 << bit);
        let log_size = self.nodes.len().checked_ilog2().map_or(0, u64::from);
        let in_nodes =
            |index, none| if self.nodes.is_empty() { none } else { Part(self.node_offset(index)) };
        let mut contents = vec![
            (offset_of!(Table, flags), Bits(Width::U16, flags | log_size << LOG_SIZE_SHIFT)),
            (offset_of!(Table, alimit), Bits(Width::U32, self.elements as u64)),
            (
                offset_of!(Table, array),
                if self.elements == 0 { null } else { Part(size_of::<Table>()) },
            ),
            (offset_of!(Table, node), in_nodes(0, DummyNode)),
            (offset_of!(Table, lastfree), in_nodes(self.last_free, null)),
            (offset_of!(Table, metatable), if self.has_metatable { Metatable } else { null }),
            (offset_of!(Table, inside), Bits(Width::U64, inside as u64)),
        ];
        let element = |index| (size_of::<Table>() + index * size_of::<TValue>(), Field(1 + index));
        contents.extend((0..self.elements).map(element));
        for (index, &Link { key, next }) in self.nodes.iter().enumerate() {
            let at = self.node_offset(index);
            let key_bits = key.map_or(0, |key| key_bits(self.keys[key]));
            let distance = next.map_or(0, |next| next.wrapping_sub(index) as u64);
            let tags_and_link = u64::from(tag_of(EMPTY)) | key_bits | distance << NEXT_SHIFT;
            contents.push((at + offset_of!(Node, tag), Bits(Width::U64, tags_and_link)));
            contents
                .push((at + offset_of!(Node, key), key.map_or(null, |key| Key(self.keys[key]))));
            contents.extend(key.map(|key| (at, Field(1 + self.elements + key))));
        }
        contents
    }
}
