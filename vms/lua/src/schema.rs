//! Lua's values and memory, described to the compiler.

use crate::abi::{self, TValue};
use jitd_agent::ir::*;
use std::mem::offset_of;

jitd_agent::kinds! {
    KINDS:
    NIL "nil" Unit 0x00,
    FALSE "false" Unit 0x01,
    TRUE "true" Unit 0x11,
    INTEGER "integer" Int 0x03,
    FLOAT "float" Float 0x13,
    LIGHT_USERDATA "light_userdata" Int 0x02,
    C_FUNCTION "c_function" Pointer 0x16,
    STRING "string" Pointer 0x44,
    LONG_STRING "long_string" Pointer 0x54,
    TABLE "table" Pointer 0x45,
    FUNCTION "function" Pointer 0x46,
    C_CLOSURE "c_closure" Pointer 0x66,
    USERDATA "userdata" Pointer 0x47,
    THREAD "thread" Pointer 0x48,
    /// A nil that is only found inside tables.
    EMPTY "empty" Unit 0x10,
}

pub const FALSY: KindSet = KindSet::of(&[NIL, FALSE]);
pub const BOOLEANS: KindSet = KindSet::of(&[FALSE, TRUE]);
pub const NUMBERS: KindSet = KindSet::of(&[INTEGER, FLOAT]);
pub const STRINGS: KindSet = KindSet::of(&[STRING, LONG_STRING]);
pub const FUNCTIONS: KindSet = KindSet::of(&[FUNCTION, C_FUNCTION, C_CLOSURE]);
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
    /// `alimit`, which even reads move. An old value is still safe.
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

pub const VALUE_SIZE: i64 = size_of::<TValue>() as i64;
pub const NODE_SIZE: i64 = size_of::<abi::Node>() as i64;

/// The fields that compiled code reads and writes.
pub mod at {
    use super::*;
    const FRAME: AliasClass = AliasClass::FRAME;

    macro_rules! fields {
        ($($name:ident: $class:ident $width:ident $owner:ident.$field:ident;)*) => {
            jitd_agent::fields! { $($name: $class $width offset_of!(abi::$owner, $field);)* }
        };
    }

    fields! {
        TYPE: RUNTIME U8 Header.tt;
        MARKED: RUNTIME U8 Header.marked;
        TOP: FRAME U64 LuaState.top;
        CALL_INFO: FRAME U64 LuaState.ci;
        GLOBAL: CONSTANT U64 LuaState.global;
        STACK_LAST: RUNTIME U64 LuaState.stack_last;
        TO_BE_CLOSED: RUNTIME U64 LuaState.tbclist;
        HOOK_MASK: RUNTIME U32 LuaState.hookmask;
        HOOK_COUNT: FRAME U32 LuaState.hookcount;
        LAST_TRACED_PC: FRAME U32 LuaState.oldpc;
        GC_DEBT: FRAME U64 GlobalState.gc_debt;
        DEFERRED_DEBT: FRAME U64 GlobalState.jitdeferred;
        NEWEST_OBJECT: FRAME U64 GlobalState.allgc;
        CURRENT_WHITE: RUNTIME U8 GlobalState.currentwhite;
        FREE_LISTS: CONSTANT U64 GlobalState.jitlists;
        OPEN_UPVALUE: RUNTIME U64 LuaState.openupval;
        NATIVE_STACK_LIMIT: RUNTIME U64 GlobalState.jitstacklimit;

        CI_FUNC: FRAME U64 CallInfo.func;
        CI_TOP: FRAME U64 CallInfo.top;
        CI_NEXT: FRAME U64 CallInfo.next;
        CI_SAVED_PC: FRAME U64 CallInfo.savedpc;
        CI_EXTRA_ARGS: FRAME U32 CallInfo.nextraargs;
        CI_RESULTS_AND_STATUS: FRAME U32 CallInfo.nresults;
        CI_STATUS: FRAME U16 CallInfo.callstatus;
        SLOT: FRAME U64 TValue.payload;
        SLOT_TAG: FRAME U8 TValue.tag;

        PROTO: CONSTANT U64 LClosure.p;
        FIRST_UPVALUE: CELLS U64 LClosure.upvals;
        PARAMETER_COUNT: CONSTANT U8 Proto.numparams;
        FRAME_SIZE: CONSTANT U8 Proto.maxstacksize;
        ENTRY: RUNTIME U64 Proto.jitentry;
        UPVALUE_PLACE: CELLS U64 UpVal.v;
        UPVALUE_WATCH: WATCHES U8 UpVal.watch;
        UPVALUE: UPVALUES U64 TValue.payload;
        SHORT_LENGTH: CONSTANT U8 TString.shrlen;
        LONG_LENGTH: CONSTANT U64 TString.lnglen;
        HASH: CONSTANT U32 TString.hash;
        BYTE: CONSTANT U8 TString.contents;
        CHARACTERS: CONSTANT U64 GlobalState.jitcharacters;
        NAMES: CONSTANT U64 GlobalState.jitnames;

        TABLE_WATCH: WATCHES U8 Table.flags;
        TABLE_ABSENCES: ABSENCES U8 Table.flags;
        TABLE_LIMIT_FLAG: LIMITS U8 Table.flags;
        METATABLE: METATABLES U64 Table.metatable;
        ARRAY: ARRAYS U64 Table.array;
        ARRAY_LIMIT: LIMITS U32 Table.alimit;
        ELEMENT: ELEMENTS U64 TValue.payload;
        NODE_VECTOR: NODES U64 Table.node;
        LOG_NODE_COUNT: NODES U8 Table.lsizenode;
        LAST_FREE: RUNTIME U64 Table.lastfree;
        NODE_KEY: NODES U64 Node.key;
        NODE_KEY_TAG: NODES U8 Node.key_tag;
        CURRENT_KEY_TAG: RUNTIME U8 Node.key_tag;
        NODE_NEXT: NODES U32 Node.next;
        FIELD: FIELDS U64 Node.payload;
        ANY_VALUE: RUNTIME U64 TValue.payload;
    }
}
