//! Mirrors of Lua's structures, as far as the JIT reads them, and the C functions that it calls.

use crate::heap::thread::Thread;
use crate::heap::{self, Global};
use std::ffi::{c_char, c_int, c_void};

/// What compiled code returns instead of a number of results. See `csrc/ljit.h`.
pub const RESUME: i64 = -2;
pub const NO_MEMORY: i64 = -3;

pub const CIST_C: u16 = 1 << 1;
pub const CIST_FRESH: u16 = 1 << 2;
pub const CIST_FINISH: u16 = 1;
pub const CIST_TAIL: u16 = 1 << 5;
pub const MASK_COUNT: c_int = 1 << 3;
pub const CIST_HOOKYIELD: u16 = 1 << 6;
pub const CIST_PROFILE: u16 = 1 << 14;
pub const CIST_RESUMED: u16 = 1 << 15;

/// Bits of `marked`.
pub const WHITE_BITS: u8 = 0b11 << 3;
pub const BLACK: u8 = 1 << 5;
pub const KNOWN: u8 = 1 << 7;

/// Bits of a table's `flags`.
pub const WATCHED: u8 = 1 << 6;
pub const LIMIT_IS_NOT_SIZE: u8 = 1 << 7;

/// Values of an upvalue's `watch`.
pub const UPVALUE_CONSTANT: u8 = 1;
pub const UPVALUE_WRITTEN: u8 = 2;

/// The step between the sizes of small blocks.
pub const GRAIN: i64 = 16;

pub const COLLECTABLE_BIT: u8 = 0x40;
/// The part of a tag that tells the types apart.
pub const TYPE_BITS: u8 = 0x0F;
pub const PROTO_TYPE: u8 = 10;
pub const NUMBER_TYPE: usize = 3;
pub const STRING_TYPE: usize = 4;
pub const MULTRET: i32 = -1;
pub const CHUNK_ID_SIZE: usize = 60;

pub const CALL_EVENT: usize = 23;

/// The metamethods whose absence a metatable caches in its `flags`.
#[derive(Clone, Copy)]
pub enum Event {
    Index = 0,
    NewIndex = 1,
    Gc = 2,
    Len = 4,
    Eq = 5,
}

/// The strings in `jitnames` that follow the names of the types.
#[derive(Clone, Copy)]
pub enum Name {
    Empty = 9,
    Integer,
    Float,
    Metatable,
    Pairs,
    ToString,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct TValue {
    pub payload: u64,
    pub tag: u8,
}

#[repr(C)]
pub struct Header {
    pub next: *mut Header,
    pub tt: u8,
    pub marked: u8,
}

/// Declares a collectable structure. Its fields follow the header with no padding between.
macro_rules! collectable {
    ($name:ident { $($field:ident: $ty:ty),* $(,)? }) => {
        #[repr(C)]
        pub struct $name { next: *mut Header, tt: u8, marked: u8, $(pub $field: $ty,)* }
    };
}

#[repr(C)]
pub struct Node {
    pub payload: u64,
    pub tag: u8,
    pub key_tag: u8,
    pub next: i32,
    pub key: u64,
}

collectable!(Table {
    flags: u8,
    lsizenode: u8,
    alimit: u32,
    array: *mut TValue,
    node: *mut Node,
    lastfree: *mut Node,
    metatable: *mut Table,
    gclist: *mut Header,
    inside: usize,
});

collectable!(TString { extra: u8, shrlen: u8, hash: u32, lnglen: usize, contents: [u8; 0] });

collectable!(UpVal {
    watch: u8,
    v: *mut TValue,
    closed: TValue,
});

collectable!(LClosure {
    nupvalues: u8,
    gclist: *mut Header,
    p: *mut Proto,
    upvals: [*mut UpVal; 0],
});

#[repr(C)]
pub struct Upvaldesc {
    name: *mut TString,
    pub instack: u8,
    pub idx: u8,
}

#[repr(C)]
pub struct LocVar {
    name: *mut TString,
    pub startpc: c_int,
    pub endpc: c_int,
}

collectable!(Proto {
    numparams: u8,
    is_vararg: u8,
    maxstacksize: u8,
    sizeupvalues: c_int,
    sizek: c_int,
    sizecode: c_int,
    sizelineinfo: c_int,
    sizep: c_int,
    sizelocvars: c_int,
    sizeabslineinfo: c_int,
    linedefined: c_int,
    lastlinedefined: c_int,
    k: *mut TValue,
    code: *mut u32,
    p: *mut *mut Proto,
    upvalues: *mut Upvaldesc,
    lineinfo: *mut i8,
    abslineinfo: *mut c_void,
    locvars: *mut LocVar,
    source: *mut TString,
    gclist: *mut Header,
    jitcount: c_int,
    jitlater: c_int,
    jitowed: c_int,
    nclosures: u8,
    jitentry: usize,
    jitdata: *mut c_void,
    jitname: *mut TString,
});

#[repr(C)]
pub struct CallInfo {
    pub func: *mut TValue,
    pub top: *mut TValue,
    pub previous: *mut CallInfo,
    pub next: *mut CallInfo,
    pub savedpc: *const u32,
    pub trap: c_int,
    pub nextraargs: c_int,
    rest_of_union: usize,
    u2: c_int,
    pub nresults: i16,
    pub callstatus: u16,
}

collectable!(LuaState {
    status: u8,
    allowhook: u8,
    nci: u16,
    top: *mut TValue,
    global: *mut GlobalState,
    ci: *mut CallInfo,
    stack_last: *mut TValue,
    stack: *mut TValue,
    openupval: *mut UpVal,
    tbclist: *mut TValue,
    links: [usize; 3],
    base_ci: CallInfo,
    hook_and_errfunc: [usize; 2],
    c_calls: u32,
    oldpc: c_int,
    basehookcount: c_int,
    hookcount: u32,
    hookmask: c_int,
});

#[repr(C)]
pub struct GlobalState {
    pub jit: *mut c_void,
    pub jitstacklimit: usize,
    pub jitcold: c_int,
    pub jitlater: c_int,
    jitdisturbances: u32,
    jitinline: u32,
    pub jitlists: usize,
    jitallocates: c_int,
    jitisbusy: c_int,
    pub jitdeferred: isize,
    jitslack: isize,
    jitfinalizes: c_int,
    jitminors: u32,
    pub jitmeters: c_int,
    allocator: [usize; 2],
    totalbytes: isize,
    pub gc_debt: isize,
    estimates: [usize; 2],
    strings: [usize; 2],
    registry_and_nil: [TValue; 2],
    seed: u32,
    pub currentwhite: u8,
    collector_settings: [u8; 10],
    pub allgc: *mut Header,
    other_lists: [usize; 16],
    twups_and_panic: [usize; 2],
    pub mainthread: *mut LuaState,
    memerrmsg: *mut TString,
    pub tmname: [*mut TString; 25],
    pub mt: [*mut Table; 9],
    pub jitcharacters: [*mut TString; 256],
    pub jitnames: [*mut TString; 15],
}

unsafe extern "C" {
    pub safe fn luaL_newstate() -> *mut LuaState;
    pub safe fn luaJ_standalone();
    pub safe fn luaJ_uncompiled() -> isize;
    pub fn luaE_extendCI(state: *mut LuaState, raise: c_int) -> *mut CallInfo;
    pub fn luaG_getfuncline(proto: *const Proto, pc: c_int) -> c_int;
    pub fn luaO_chunkid(out: *mut c_char, source: *const u8, length: usize);
    pub fn luaV_finishOp(state: *mut LuaState);
    pub fn luaJ_whereis(
        state: *mut LuaState,
        line: &mut c_int,
        name: &mut *const c_char,
    ) -> Option<crate::heap::Proto>;
    pub fn luaJ_calledas(state: *mut LuaState) -> *const c_char;
    pub fn luaJ_collect(state: *mut LuaState) -> c_int;
    pub fn luaJ_makeroom(state: *mut LuaState, slots: c_int, frames: c_int);
    pub fn luaJ_reserve(global: Global) -> c_int;
    pub fn luaJ_newobject(global: Global, tag: c_int, size: usize) -> usize;
    pub fn luaJ_fillclosure(
        thread: Thread,
        closure: u64,
        proto: heap::Proto,
        parent: u64,
        registers: *mut TValue,
    );
    pub safe static luaJ_dummynode: usize;
    pub fn luaJ_findbuiltins(chunk: *const c_char, found: *mut usize, count: c_int);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::mem::offset_of;

    unsafe extern "C" {
        safe static luaJ_layout: [usize; 10];
    }

    #[test]
    fn mirrors_match_the_c_structures() {
        let mirrored = [
            size_of::<TValue>(),
            offset_of!(Node, key),
            offset_of!(Table, inside),
            offset_of!(TString, contents),
            offset_of!(UpVal, closed),
            offset_of!(LClosure, upvals),
            offset_of!(Proto, jitname),
            offset_of!(CallInfo, callstatus),
            offset_of!(LuaState, hookmask),
            offset_of!(GlobalState, jitnames),
        ];
        assert_eq!(mirrored, luaJ_layout);
    }
}
