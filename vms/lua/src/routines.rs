//! The C functions that compiled code calls, with what each may touch.

use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::ir::Convention::{Cold, Compiled};
use jitd_agent::ir::Operand::{Float, Guest, Int};
use jitd_agent::ir::{AliasClass, Callee, Effects, Type};

macro_rules! routines {
    ($($name:ident = $function:ident($($param:ident),*): $callee:expr;)*) => {
        // Only the addresses are used, so the signatures are left out.
        unsafe extern "C" { $(fn $function();)* }
        $(pub const $name: Routine = Routine {
            name: stringify!($function),
            address: $function as *const (),
            params: &[$($param),*],
            callee: $callee,
        };)*
    };
}

const VOID: Callee = Callee::pure(Type::Void);
const INT: Callee = Callee::pure(Type::Int);
const TABLES: &[AliasClass] = &[FIELDS, NODES, ELEMENTS, ARRAYS, LIMITS, METATABLES, ABSENCES];

/// A call straight to a function's `jitentry`.
pub const COMPILED_CODE: Callee = Callee::new(Type::Int).by(Compiled);

pub const FILL_CLOSURE: Routine = Routine {
    name: "luaJ_fillclosure",
    address: crate::abi::luaJ_fillclosure as *const (),
    params: &[Int; 5],
    callee: VOID.reading(&[CELLS]).writing(&[AliasClass::FRAME]),
};

routines! {
    EXECUTE = luaJ_execute(Int): Callee::new(Type::Int);
    CALL = luaJ_call(Int, Int, Int): Callee::new(Type::Void);
    FINISH_CALL = luaJ_finishcall(Int, Int, Int): Callee::new(Type::Int);
    TAIL_CALL = luaJ_tailcall(Int, Int): Callee::new(Type::Int);

    NEW_TABLE = luaJ_newtable(Int, Int, Int): INT.with(Effects::ALLOCATE);
    NEW_CLOSURE = luaJ_newclosure(Int, Int, Int, Int): INT.reading(&[CELLS]).with(Effects::ALLOCATE);
    REFILL = luaJ_refill(Int, Int): INT.writing(&[AliasClass::FRAME]).by(Cold);
    CLOSE_UPVALUES = luaF_closeupval(Int, Int): VOID.reading(&[UPVALUES]).writing(&[UPVALUES, CELLS]);
    FILL_NIL = luaJ_fillnil(Int, Int): VOID.writing(&[AliasClass::FRAME]).by(Cold);
    MOVE_DOWN = luaJ_movedown(Int, Int, Int): INT.writing(&[AliasClass::FRAME]);

    GET = luaJ_get(Int, Int, Guest): INT.reading(TABLES).writing(&[LIMITS]);
    SET = luaJ_set(Int, Int, Guest, Guest): INT.reading(TABLES).writing(&[FIELDS, NODES, ELEMENTS, ARRAYS, LIMITS, ABSENCES]);
    NEXT = luaJ_next(Int, Int, Guest, Int): INT.reading(TABLES).writing(&[AliasClass::FRAME]);
    BORDER = luaH_getn(Int): INT.reading(TABLES).writing(&[LIMITS]);
    SET_METATABLE = luaJ_setmetatable(Int, Int, Int): INT.reading(TABLES).writing(&[METATABLES]);
    HAS_METAMETHOD = luaJ_hasmetamethod(Int, Int, Int): INT.reading(&[FIELDS, NODES]).by(Cold);
    IS_WATCHED_KEY = luaJ_iswatchedkey(Int, Int, Int): INT.reading(&[WATCHES]).by(Cold);
    BARRIER_BACK = luaC_barrierback_(Int, Int): VOID.writing(&[RUNTIME]).by(Cold);
    BARRIER_FORWARD = luaC_barrier_(Int, Int, Int): VOID.writing(&[RUNTIME]).by(Cold);

    EQUAL = luaJ_equal(Int, Guest, Guest): INT.reading(TABLES);
    POWER = luaJ_pow(Float, Float): Callee::pure(Type::Float);
    FLOAT_MODULO = luaJ_fmod(Float, Float): Callee::pure(Type::Float);
}
