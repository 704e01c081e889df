//! The C functions that compiled code calls, with the alias classes that each reads and writes.
//!
//! `Callee::new` is a call that may run guest code, and needs the frames written back. The rest are
//! leaf calls, which keep the rules of `csrc/ljit_leaf.c`. The optimizer trusts these effects.

use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::ir::Convention::{Cold, Compiled};
use jitd_agent::ir::Operand::Int;
use jitd_agent::ir::{AliasClass, Callee, Effects, Type};

const VOID: Callee = Callee::pure(Type::Void);
const INT: Callee = Callee::pure(Type::Int);
const REAL: Callee = Callee::pure(Type::Float);
/// The free lists and the collector's debt count as frame memory.
const NEW_STRING: Callee = INT.writing(&[AliasClass::FRAME]).with(Effects::ALLOCATE);
const ARRAY_CHANGE: Callee = INT.reading(TABLES).writing(&[ELEMENTS, LIMITS, AliasClass::FRAME]);
const TABLES: &[AliasClass] = &[FIELDS, NODES, ELEMENTS, ARRAYS, LIMITS, METATABLES, ABSENCES];

/// A call straight to a function's `jitentry`.
pub const COMPILED_CODE: Callee = Callee::new(Type::Int).by(Compiled);

pub const FILL_CLOSURE: Routine = Routine::new(
    "luaJ_fillclosure",
    crate::abi::luaJ_fillclosure as *const (),
    &[Int; 5],
    VOID.reading(&[CELLS]).writing(&[AliasClass::FRAME]),
);

pub const SEARCH: Routine =
    Routine::new("search", super::pattern::search as *const (), &[Int; 3], INT.writing(&[RUNTIME]));

pub const FORMAT: Routine = Routine::new(
    "format",
    super::format::format as *const (),
    &[Int; 4],
    NEW_STRING.reading(&[FIELDS, NODES, AliasClass::FRAME, RUNTIME]),
);

jitd_agent::c_routines! {
    EXECUTE = luaJ_execute(Int): Callee::new(Type::Int);
    CALL = luaJ_call(Int, Int, Int): Callee::new(Type::Void);
    TAIL_CALL = luaJ_tailcall(Int, Int): Callee::new(Type::Int);

    // These are for `call_suspending`.
    FINISH_CALL = luaJ_finishcall(Int, Int, Int): Callee::new(Type::Int);
    YIELD = luaJ_yield(Int, Int, Int): Callee::new(Type::Int);
    PCALL = luaJ_pcall(Int, Int, Int): Callee::new(Type::Int);
    XPCALL = luaJ_xpcall(Int, Int, Int): Callee::new(Type::Int);

    NEW_TABLE = luaJ_newtable(Int, Int, Int): INT.with(Effects::ALLOCATE);
    NEW_CLOSURE = luaJ_newclosure(Int, Int, Int, Int): INT.reading(&[CELLS]).with(Effects::ALLOCATE);
    REFILL = luaJ_refill(Int, Int, Int): INT.writing(&[AliasClass::FRAME]).by(Cold);
    CLOSE_UPVALUES = luaF_closeupval(Int, Int): VOID.reading(&[UPVALUES]).writing(&[UPVALUES, CELLS]);
    FILL_NIL = luaJ_fillnil(Int, Int): VOID.writing(&[AliasClass::FRAME]).by(Cold);
    MOVE_DOWN = luaJ_movedown(Int, Int, Int): INT.reading(&[AliasClass::FRAME]).writing(&[AliasClass::FRAME]);

    GET = luaJ_get(Int, Int, Guest): INT.reading(TABLES).writing(&[LIMITS]);
    SET = luaJ_set(Int, Int, Guest, Guest): INT.reading(TABLES).writing(&[FIELDS, NODES, ELEMENTS, ARRAYS, LIMITS, ABSENCES]);
    RAW_GET = luaJ_rawget(Int, Int, Guest): INT.reading(TABLES).writing(&[LIMITS]);
    RAW_SET = luaJ_rawset(Int, Int, Guest, Guest): SET.callee();
    INSERT = luaJ_insert(Int, Int, Int, Guest): SET.callee();
    REMOVE = luaJ_remove(Int, Int, Int, Int, Int): ARRAY_CHANGE;
    MOVE = luaJ_move(Int, Int, Int, Int, Int, Int): ARRAY_CHANGE;
    SET_LIST = luaJ_setlist(Int, Int, Int, Int, Int): INT.reading(&[AliasClass::FRAME]).writing(&[ELEMENTS, ARRAYS, LIMITS, AliasClass::FRAME]);
    NEXT = luaJ_next(Int, Int, Guest, Int): INT.reading(TABLES).writing(&[AliasClass::FRAME]);
    LACKS_KEY = luaJ_lackskey(Int, Guest): INT.reading(TABLES).writing(&[LIMITS]);
    BORDER = luaH_getn(Int): INT.reading(TABLES).writing(&[LIMITS]);
    SET_METATABLE = luaJ_setmetatable(Int, Int, Int): INT.reading(TABLES).writing(&[METATABLES]);
    HAS_METAMETHOD = luaJ_hasmetamethod(Int, Int, Int): INT.reading(&[FIELDS, NODES]).by(Cold);
    IS_WATCHED_KEY = luaJ_iswatchedkey(Int, Int, Int): INT.reading(&[WATCHES]).by(Cold);
    BARRIER_BACK = luaC_barrierback_(Int, Int): VOID.writing(&[RUNTIME]).by(Cold);
    BARRIER_FORWARD = luaC_barrier_(Int, Int, Int): VOID.writing(&[RUNTIME]).by(Cold);

    EQUAL = luaJ_equal(Int, Guest, Guest): INT.reading(TABLES);
    RAW_EQUAL = luaJ_rawequal(Guest, Guest): INT;

    CONCATENATE = luaJ_concat(Int, Int, Int): NEW_STRING.reading(&[AliasClass::FRAME]);
    TO_STRING = luaJ_tostring(Int, Guest): NEW_STRING.reading(TABLES);
    TO_NUMBER = luaJ_tonumber(Int, Int): VOID.reading(&[RUNTIME]).writing(&[AliasClass::FRAME]);
    REPEAT = luaJ_repeat(Int, Int, Int): NEW_STRING;
    JOIN_ELEMENTS = luaJ_joinelements(Int, Int, Int, Int, Int): NEW_STRING.reading(TABLES).writing(&[LIMITS, AliasClass::FRAME]);
    LOCATE = luaJ_locate(Int, Int, Int, Int): NEW_STRING;
    SUBSTRING = luaJ_substring(Int, Int, Int, Int): NEW_STRING;
    SUBSTRING_IS = luaJ_substringis(Int, Int, Int, Int): INT;
    FIND_SUBSTRING = luaJ_findplainly(Int, Int, Int): INT;
    PRECEDES = luaJ_precedes(Int, Guest, Guest, Int): INT.reading(&[RUNTIME]);

    ACOS = acos(Float): REAL;
    ASIN = asin(Float): REAL;
    ATAN2 = atan2(Float, Float): REAL;
    COS = cos(Float): REAL;
    EXP = exp(Float): REAL;
    FLOAT_REMAINDER = fmod(Float, Float): REAL;
    LOG = log(Float): REAL;
    LOG_TO_BASE = luaJ_log(Float, Float): REAL;
    SIN = sin(Float): REAL;
    TAN = tan(Float): REAL;
    POWER = luaJ_pow(Float, Float): REAL;
    FLOAT_MODULO = luaJ_fmod(Float, Float): REAL;
}
