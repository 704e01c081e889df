//! Lua's values and memory, described to the compiler.
//!
//! A kind is a tag of a `TValue`. An alias class is a set of places in memory, and a store or a
//! call only invalidates the loads of the classes that it writes.

pub use crate::abi::VALUE_SIZE;
use crate::abi::{self, Tag};
use jitd_agent::ir::*;
use std::mem::offset_of;

pub const fn collectable(tag: Tag) -> u16 {
    tag as u16 | abi::COLLECTABLE_BIT as u16
}

jitd_agent::kinds! {
    KINDS:
    NIL "nil" Unit Tag::Nil as u16,
    FALSE "false" Unit Tag::False as u16,
    TRUE "true" Unit Tag::True as u16,
    INTEGER "integer" Int Tag::NumInt as u16,
    FLOAT "float" Float Tag::NumFlt as u16,
    LIGHT_USERDATA "light_userdata" Int Tag::LightUserdata as u16,
    C_FUNCTION "c_function" Pointer Tag::Lcf as u16,
    STRING "string" Pointer collectable(Tag::ShrStr),
    LONG_STRING "long_string" Pointer collectable(Tag::LngStr),
    TABLE "table" Pointer collectable(Tag::Table),
    FUNCTION "function" Pointer collectable(Tag::Lcl),
    C_CLOSURE "c_closure" Pointer collectable(Tag::Ccl),
    USERDATA "userdata" Pointer collectable(Tag::Userdata),
    THREAD "thread" Pointer collectable(Tag::Thread),
    /// A nil that is only found inside tables.
    EMPTY "empty" Unit Tag::Empty as u16,
}

pub const FALSY: KindSet = KindSet::of(&[NIL, FALSE]);
pub const BOOLEANS: KindSet = KindSet::of(&[FALSE, TRUE]);
pub const NUMBERS: KindSet = KindSet::of(&[INTEGER, FLOAT]);
pub const STRINGS: KindSet = KindSet::of(&[STRING, LONG_STRING]);
pub const FUNCTIONS: KindSet = KindSet::of(&[FUNCTION, C_FUNCTION, C_CLOSURE]);
/// The keys, besides short strings, that compiled code looks up in a hash part by itself.
pub const HASHED_KEYS: KindSet = KindSet::of(&[INTEGER, TABLE, FUNCTION, USERDATA, THREAD]);
pub const COLLECTABLE: KindSet =
    KindSet::of(&[STRING, LONG_STRING, TABLE, FUNCTION, C_CLOSURE, USERDATA, THREAD]);

/// What a table can hold.
pub fn entry_kinds() -> KindSet {
    value_kinds() | EMPTY
}

/// What a register or an upvalue can hold.
pub fn value_kinds() -> KindSet {
    non_nil() | NIL
}

pub fn non_nil() -> KindSet {
    COLLECTABLE | BOOLEANS | NUMBERS | LIGHT_USERDATA | C_FUNCTION
}

pub fn tag_of(kind: Kind) -> u8 {
    KINDS[usize::from(kind.0)].tag as u8
}

pub fn name_of(kind: Kind) -> &'static str {
    &KINDS[usize::from(kind.0)].name
}

pub fn repr_of(kind: Kind) -> Repr {
    KINDS[usize::from(kind.0)].repr
}

/// Every variant of nil is [`NIL`].
pub fn kind_of(tag: u8) -> Kind {
    const BY_TAG: [Kind; 128] = {
        let (mut by_tag, mut index) = ([NIL; 128], 0);
        while index < EMPTY.0 {
            by_tag[KINDS[index as usize].tag as usize] = Kind(index);
            index += 1;
        }
        by_tag
    };
    BY_TAG[usize::from(tag & 0x7F)]
}

jitd_agent::alias_classes! {
    CLASSES:
    CONSTANT "constant" Immutable,
    /// What the collector or a signal changes, and what no other class describes.
    RUNTIME "runtime" Volatile,
    /// The values of upvalues, and the registers that open ones point to.
    UPVALUES "upvalues" Mutable,
    /// Which upvalues a closure has, and where each keeps its value.
    CELLS "cells" Mutable,
    /// The values in hash parts, keyed by their string.
    FIELDS "fields" Mutable,
    /// Where hash parts are, and their keys.
    NODES "nodes" Mutable,
    ELEMENTS "elements" Mutable,
    ARRAYS "arrays" Mutable,
    /// A table's `alimit`, which even a read may change. A stale value is still safe to use.
    LIMITS "limits" Mutable,
    METATABLES "metatables" Mutable,
    /// A metatable's cache of the metamethods that it lacks.
    ABSENCES "absences" Mutable,
    /// Whether a table or an upvalue is watched, which only changes under a call.
    WATCHES "watches" Mutable,
}

pub fn schema() -> Schema {
    Schema::new(Encoding::Pair, KINDS, CLASSES)
}

pub const NODE_SIZE: i64 = size_of::<abi::Node>() as i64;

/// The fields that compiled code reads and writes.
pub mod at {
    use super::*;
    const FRAME: AliasClass = AliasClass::FRAME;

    const fn width_of<Owner, Field>(_: fn(&Owner) -> &Field) -> Width {
        [Width::U8, Width::U16, Width::U32, Width::U64][size_of::<Field>().ilog2() as usize]
    }

    /// A row has the constant, its alias class, and the field that gives its offset and width.
    macro_rules! fields {
        ($($name:ident: $class:ident $owner:ident.$field:ident;)*) => {$(
            pub const $name: Access =
                Access::new($class, width_of(|it: &abi::$owner| &it.$field), offset_of!(abi::$owner, $field));
        )*};
    }

    // These are not one whole field: several that are used at once, and the first items of arrays.
    const _: () = assert!(CI_STATUS.offset == CI_RESULTS_AND_STATUS.offset + 2);
    jitd_agent::fields! {
        CI_RESULTS_AND_STATUS: FRAME U32 offset_of!(abi::CallInfo, nresults);
        NODE_TAGS: NODES U32 offset_of!(abi::Node, tag);
        FIRST_UPVALUE: CELLS U64 offset_of!(abi::LClosure, upvals);
        BYTE: CONSTANT U8 offset_of!(abi::TString, contents);
        CHARACTERS: CONSTANT U64 offset_of!(abi::GlobalState, jitcharacters);
        NAMES: CONSTANT U64 offset_of!(abi::GlobalState, jitnames);
    }

    fields! {
        TYPE: RUNTIME Header.tt;
        MARKED: RUNTIME Header.marked;
        TOP: FRAME LuaState.top;
        CALL_INFO: FRAME LuaState.ci;
        GLOBAL: CONSTANT LuaState.global;
        STACK_LAST: RUNTIME LuaState.stack_last;
        TO_BE_CLOSED: RUNTIME LuaState.tbclist;
        HOOK_MASK: RUNTIME LuaState.hookmask;
        HOOK_COUNT: FRAME LuaState.hookcount;
        LAST_TRACED_PC: FRAME LuaState.oldpc;
        GC_DEBT: FRAME GlobalState.gc_debt;
        VIRTUAL_DEBT: FRAME GlobalState.jitvirtualdebt;
        NEWEST_OBJECT: FRAME GlobalState.allgc;
        CURRENT_WHITE: RUNTIME GlobalState.currentwhite;
        FREE_LISTS: CONSTANT GlobalState.jitfreelists;
        OPEN_UPVALUE: RUNTIME LuaState.openupval;
        NATIVE_STACK_LIMIT: RUNTIME GlobalState.jitstacklimit;

        CI_FUNC: FRAME CallInfo.func;
        CI_TOP: FRAME CallInfo.top;
        CI_NEXT: FRAME CallInfo.next;
        CI_SAVED_PC: FRAME CallInfo.savedpc;
        CI_EXTRA_ARGS: FRAME CallInfo.nextraargs;
        CI_STATUS: FRAME CallInfo.callstatus;
        SLOT: FRAME TValue.payload;
        SLOT_TAG: FRAME TValue.tag;

        PROTO: CONSTANT LClosure.p;
        PARAMETER_COUNT: CONSTANT Proto.numparams;
        FRAME_SIZE: CONSTANT Proto.maxstacksize;
        ENTRY: RUNTIME Proto.jitentry;
        UPVALUE_PLACE: CELLS UpVal.v;
        UPVALUE_WATCH: WATCHES UpVal.watch;
        UPVALUE: UPVALUES TValue.payload;
        SHORT_LENGTH: CONSTANT TString.shrlen;
        LONG_LENGTH: CONSTANT TString.lnglen;
        HASH: CONSTANT TString.hash;

        TABLE_WATCH: WATCHES Table.flags;
        TABLE_ABSENCES: ABSENCES Table.flags;
        TABLE_LIMIT_FLAG: LIMITS Table.flags;
        METATABLE: METATABLES Table.metatable;
        ARRAY: ARRAYS Table.array;
        ARRAY_LIMIT: LIMITS Table.alimit;
        ELEMENT: ELEMENTS TValue.payload;
        NODE_VECTOR: NODES Table.node;
        LOG_NODE_COUNT: NODES Table.lsizenode;
        LAST_FREE: RUNTIME Table.lastfree;
        NODE_KEY: NODES Node.key;
        NODE_KEY_TAG: NODES Node.key_tag;
        CURRENT_KEY_TAG: RUNTIME Node.key_tag;
        NODE_NEXT: NODES Node.next;
        FIELD: FIELDS Node.payload;
        ANY_VALUE: RUNTIME TValue.payload;
    }
}
