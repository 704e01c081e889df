//! Lua's structures, with the fields that `lua.patch` adds. `lobject.h` and `lstate.h` explain them.

use super::mirror;
use std::ffi::{c_int, c_void};
use std::mem::offset_of;

/// The fields of [`Header`], which each collectable structure starts with, without its padding.
type CommonHeader = [u8; 10];

mirror::structs! {
    #[derive(Clone, Copy)]
    struct TValue {
        payload as "value_": u64,
        tag as "tt_": u8,
    }

    struct Header as "GCObject" {
        next: *mut Header,
        tt: u8,
        marked: u8,
    }

    struct Node {
        payload as "u.value_": u64,
        tag as "u.tt_": u8,
        key_tag as "u.key_tt": u8,
        stamp as "u.jitstamp": u16,
        next as "u.next": i32,
        key as "u.key_val": u64,
    }

    struct Table {
        _header: CommonHeader,
        flags: u8,
        lsizenode: u8,
        alimit: u32,
        array: *mut TValue,
        node: *mut Node,
        lastfree: *mut Node,
        metatable: *mut Table,
        _gclist: usize,
        inside: usize,
    }

    struct TString {
        _header_and_extra: [u8; 11],
        shrlen: u8,
        hash: u32,
        lnglen as "u.lnglen": usize,
        contents: [u8; 0],
    }

    struct UpVal {
        _header: CommonHeader,
        watch: u8,
        v as "v.p": *mut TValue,
        closed as "u.value": TValue,
    }

    struct LClosure {
        _header: CommonHeader,
        nupvalues: u8,
        _gclist: usize,
        p: *mut Proto,
        upvals: [*mut UpVal; 0],
    }

    struct Upvaldesc {
        _name: usize,
        instack: u8,
        idx: u8,
    }

    struct LocVar {
        _varname: usize,
        startpc: c_int,
        endpc: c_int,
    }

    struct AbsLineInfo {
        pc: c_int,
        line: c_int,
    }

    struct Proto {
        _header: CommonHeader,
        numparams: u8,
        is_vararg: u8,
        maxstacksize: u8,
        jitframes: u8,
        jitslots: u16,
        sizeupvalues: c_int,
        sizek: c_int,
        sizecode: c_int,
        sizelineinfo: c_int,
        sizep: c_int,
        sizelocvars: c_int,
        _sizeabslineinfo: c_int,
        linedefined: c_int,
        _lastlinedefined: c_int,
        k: *mut TValue,
        code: *mut u32,
        p: *mut *mut Proto,
        upvalues: *mut Upvaldesc,
        lineinfo: *mut i8,
        abslineinfo: *mut AbsLineInfo,
        locvars: *mut LocVar,
        source: *mut TString,
        _gclist: usize,
        jitcountdown: c_int,
        jitremaining: c_int,
        jitskipped: c_int,
        nclosures: u8,
        jitisassigned: u8,
        jitentry: usize,
        jitdata: *mut c_void,
        jitname: *mut TString,
    }

    struct CallInfo {
        func as "func.p": *mut TValue,
        top as "top.p": *mut TValue,
        previous: *mut CallInfo,
        next: *mut CallInfo,
        savedpc as "u.l.savedpc": *const u32,
        trap as "u.l.trap": c_int,
        nextraargs as "u.l.nextraargs": c_int,
        _rest_of_unions: [u8; 12],
        nresults: i16,
        callstatus: u16,
    }

    struct LuaState as "lua_State" {
        _header_and_status: [u8; 11],
        allowhook: u8,
        top as "top.p": *mut TValue,
        global as "l_G": *mut GlobalState,
        ci: *mut CallInfo,
        stack_last as "stack_last.p": *mut TValue,
        stack as "stack.p": *mut TValue,
        openupval: *mut UpVal,
        tbclist as "tbclist.p": *mut TValue,
        _gclist_to_error_jump: [usize; 3],
        base_ci: CallInfo,
        _hook_to_c_calls: [u8; 20],
        oldpc: c_int,
        _basehookcount: c_int,
        hookcount: u32,
        hookmask: c_int,
        _jitsuspended: [usize; 2],
    }

    struct GlobalState as "global_State" {
        jit: *mut c_void,
        jitstacklimit: usize,
        _jitthread: usize,
        jitfirstcountdown: c_int,
        jitremaining: c_int,
        _two_counters: [u32; 2],
        jitfreelists: usize,
        _two_flags: [c_int; 2],
        jitvirtualdebt: isize,
        _pace: [u8; 16],
        jitmeters: c_int,
        _stamps: c_int,
        _strays_to_totalbytes: [usize; 8],
        gc_debt as "GCdebt": isize,
        _estimate_to_seed: [u8; 68],
        currentwhite: u8,
        _collector_settings: [u8; 10],
        allgc: *mut Header,
        _sweepgc_to_panic: [usize; 18],
        mainthread: *mut LuaState,
        _memerrmsg: usize,
        tmname: [*mut TString; 25],
        mt: [*mut Table; 9],
        jitcharacters: [*mut TString; 256],
        jitnames: [*mut TString; 15],
        _rest: (),
    }

    struct JitScope {
        state: *mut LuaState,
        outer: *const JitScope,
    }

    struct JitThread {
        scope: *const JitScope,
        collections: c_int,
        _isknown: c_int,
        _number_and_stack: [usize; 4],
    }

    struct JitMatch {
        start: usize,
        end: usize,
        count: usize,
        captures: [[usize; 2]; 9],
    }

    struct JitEntry {
        name: *const u8,
        namelength: usize,
        lua_type as "type": c_int,
        number: i64,
        text: [u8; 4096],
    }
}
