//! Constants and enumerations from Lua's headers and `csrc/ljit.h`, which explains the JIT's own.

use super::mirror;
use std::ffi::c_int;

mirror::constants! {
    LUA_OK: c_int = 0;
    LUA_ERRSYNTAX: c_int = 3;
    LUA_MULTRET: c_int = -1;
    LUA_REGISTRYINDEX: c_int = -1_001_000;
    LUA_IDSIZE: usize = 60;
    LUA_TNIL: c_int = 0;
    LUA_TBOOLEAN: c_int = 1;
    LUA_TNUMBER: c_int = 3;
    LUA_TSTRING: c_int = 4;
    LUA_TTABLE: c_int = 5;
    LUA_GCSTOP: c_int = 0;
    LUA_GCRESTART: c_int = 1;
    LUA_GCGEN: c_int = 10;
    LUA_MASKCALL: c_int = 1;
    LUA_MASKRET: c_int = 2;
    LUA_MASKLINE: c_int = 4;
    LUA_MASKCOUNT: c_int = 8;

    ABSOLUTE_LINE as "ABSLINEINFO": i8 = -0x80;

    RESUME as "LUAJ_RESUME": i64 = -2;
    NO_MEMORY as "LUAJ_NOMEMORY": i64 = -3;
    IN_PCALL as "LUAJ_INPCALL": i64 = -2;
    YIELDED as "LUAJ_YIELDED": i64 = -6;
    NOT_SUSPENDED as "LUAJ_NOTSUSPENDED": i64 = -7;
    POSITION as "LUAJ_POSITION": usize = usize::MAX;
    MAX_NUMERAL as "LUAJ_MAXNUMERAL": usize = 44;
    SPARE_FRAMES as "LUAJ_SPARECI": u32 = 12;
    GRAIN as "LUAJ_GRAIN": i64 = 16;
    MAX_VIRTUAL_BLOCK as "LUAJ_MAXVIRTUAL": usize = 512;
    UPVALUE_CONSTANT as "LUAJ_CONSTANT": u8 = 1;
    UPVALUE_WRITTEN as "LUAJ_WRITTEN": u8 = 2;
    VALUE_SIZE as "sizeof(StackValue)": i64 = size_of::<super::structs::TValue>() as i64;

    // Bits of a frame's `callstatus`.
    CIST_FINISH: u16 = 1;
    CIST_C: u16 = 1 << 1;
    CIST_FRESH: u16 = 1 << 2;
    CIST_HOOKED: u16 = 1 << 3;
    CIST_TAIL: u16 = 1 << 5;
    CIST_HOOKYIELD: u16 = 1 << 6;
    CIST_COMPILED: u16 = 1 << 10;
    CIST_PROFILE: u16 = 1 << 14;
    CIST_RESUMED: u16 = 1 << 15;

    // Bits of an object's `marked`, of a table's `flags`, and of a value's tag.
    WHITE_BITS as "WHITEBITS": u8 = 0b11 << 3;
    BLACK as "bitmask(BLACKBIT)": u8 = 1 << 5;
    TRACKED as "LUAJ_TRACKED": u8 = 1 << 7;
    WATCHED_KEY as "LUAJ_WATCHEDKEY": u8 = 1 << 6;
    WATCHED as "LUAJ_WATCHED": u8 = 1 << 6;
    LIMIT_IS_NOT_SIZE as "BITRAS": u8 = 1 << 7;
    COLLECTABLE_BIT as "BIT_ISCOLLECTABLE": u8 = 0x40;
    TYPE_BITS as "novariant(0xFF)": u8 = 0x0F;

    // The fields of an instruction, and the bias of each signed operand.
    OP_BITS as "MASK1(SIZE_OP, POS_OP)": u32 = 0x7F;
    A_BITS as "MASK1(SIZE_A, POS_A)": u32 = 0xFF << 7;
    K_BIT as "MASK1(1, POS_k)": u32 = 1 << 15;
    B_BITS as "MASK1(SIZE_B, POS_B)": u32 = 0xFF << 16;
    C_BITS as "MASK1(SIZE_C, POS_C)": u32 = 0xFF << 24;
    BX_BITS as "MASK1(SIZE_Bx, POS_Bx)": u32 = !0 << 15;
    AX_BITS as "MASK1(SIZE_Ax, POS_Ax)": u32 = !0 << 7;
    JUMP_BITS as "MASK1(SIZE_sJ, POS_sJ)": u32 = !0 << 7;
    BYTE_BIAS as "OFFSET_sC": i64 = 0x7F;
    BX_BIAS as "OFFSET_sBx": i64 = 0xFFFF;
    JUMP_BIAS as "OFFSET_sJ": u32 = 0xFF_FFFF;
}

mirror::enums! {
    enum Opcode as "OP_" {
        Move, LoadI, LoadF, LoadK, LoadKx, LoadFalse, LFalseSkip, LoadTrue, LoadNil,
        GetUpval, SetUpval, GetTabUp, GetTable, GetI, GetField, SetTabUp, SetTable, SetI, SetField,
        NewTable, Method as "SELF",
        AddI, AddK, SubK, MulK, ModK, PowK, DivK, IdivK, BandK, BorK, BxorK, ShrI, ShlI,
        Add, Sub, Mul, Mod, Pow, Div, Idiv, Band, Bor, Bxor, Shl, Shr, MmBin, MmBinI, MmBinK,
        Unm, Bnot, Not, Len, Concat, Close, Tbc, Jmp,
        Eq, Lt, Le, EqK, EqI, LtI, LeI, GtI, GeI, Test, TestSet,
        Call, TailCall, Return, Return0, Return1, ForLoop, ForPrep, TForPrep, TForCall, TForLoop,
        SetList, Closure, Vararg, VarargPrep, ExtraArg,
    }

    /// The type and variant of a value, without [`COLLECTABLE_BIT`].
    enum Tag as "LUA_V" {
        Nil = 0x00, Empty = 0x10, False = 0x01, True = 0x11, LightUserdata = 0x02,
        NumInt = 0x03, NumFlt = 0x13, ShrStr = 0x04, LngStr = 0x14, Table = 0x05,
        Lcl = 0x06, Lcf = 0x16, Ccl = 0x26, Userdata = 0x07, Thread = 0x08, Proto = 0x0A,
    }

    /// What a metamethod overrides. A metatable's `flags` cache the absence of those up to `Eq`.
    enum Event as "TM_" {
        Index, NewIndex, Gc, Mode, Len, Eq, Add, Sub, Mul, Mod, Pow, Div, Idiv,
        Band, Bor, Bxor, Shl, Shr, Unm, Bnot, Lt, Le, Concat, Call, Close,
    }

    /// The strings in `jitnames` that follow the names of the types.
    enum Name as "LUAJ_" {
        Empty = 9, Integer, Float, Metatable, Pairs, ToString,
    }
}
