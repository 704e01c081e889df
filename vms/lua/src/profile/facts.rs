//! What this host keeps in the `flags` and `shapes` of a site's profile.

use crate::heap::{Str, Table};

bitflags::bitflags! {
    /// The cases that an instruction has met. Most are about table accesses.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Seen: u16 {
        /// The table itself had a value, as an element or under a short string.
        const VALUE = 1;
        /// It had an element or a node for the key, but no value there.
        const VACANT = 1 << 1;
        const NO_PLACE = 1 << 2;
        /// This and the next three say what an access did that found no value.
        const NO_METATABLE = 1 << 3;
        const NO_METAMETHOD = 1 << 4;
        const INDEX_TABLE = 1 << 5;
        /// It met a metamethod that is no `__index` table.
        const HANDLER = 1 << 6;
        /// The `__index` table was not the metatable itself.
        const SEPARATE_INDEX = 1 << 7;
        const WATCHED = 1 << 8;
        /// The value was not always the same.
        const CHANGING = 1 << 9;
        /// A call went to `pcall` or to `xpcall`. Its targets are the functions that those have called.
        const PCALL = 1 << 10;
        const XPCALL = 1 << 11;
        /// The function of such a call needs its frames, as a translation has found, and so cannot be inlined.
        const NEEDS_FRAMES = 1 << 12;
        /// The key was no string, and had to be looked for in the hash part.
        const HASHED = 1 << 13;
        /// A call was not of the form `f(s, i, i)`, as a `string.sub` of one character is.
        const RANGE = 1 << 15;
        const METATABLE = Self::NO_METAMETHOD.bits() | Self::INDEX_TABLE.bits() | Self::HANDLER.bits();
    }
}

/// Where a short string was found in a table with `1 << log_size` nodes, or how it was missed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyPosition {
    At {
        log_size: u8,
        node: u32,
    },
    /// The key's chain ended at its first node, or at this second one.
    Missing {
        log_size: u8,
        second: Option<u32>,
    },
    Irregular,
}

impl KeyPosition {
    const MAX_LOG_SIZE: u8 = 16;

    pub fn of(table: Table, key: Str) -> KeyPosition {
        let log_size = table.log_node_count();
        match table.find(key) {
            _ if log_size > KeyPosition::MAX_LOG_SIZE => KeyPosition::Irregular,
            Some(node) => KeyPosition::At { log_size, node: node as u32 },
            None if table.chain(key).count() > 2 => KeyPosition::Irregular,
            None => KeyPosition::Missing {
                log_size,
                second: table.chain(key).nth(1).map(|node| node as u32),
            },
        }
    }

    pub fn encode(self) -> u32 {
        match self {
            KeyPosition::Irregular => 0,
            KeyPosition::At { log_size, node } => 1 | u32::from(log_size) << 2 | node << 8,
            KeyPosition::Missing { log_size, second } => {
                2 | u32::from(log_size) << 2 | second.map_or(0, |node| node + 1) << 8
            }
        }
    }

    pub fn decode(bits: u32) -> KeyPosition {
        let (log_size, node) = (bits as u8 >> 2, bits >> 8);
        match bits & 3 {
            1 => KeyPosition::At { log_size, node },
            2 => KeyPosition::Missing { log_size, second: node.checked_sub(1) },
            _ => KeyPosition::Irregular,
        }
    }
}
