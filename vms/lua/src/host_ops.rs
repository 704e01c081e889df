//! Short sequences with branches, which the optimizer sees as one operation each.

use crate::abi;
use crate::routines::{BARRIER_BACK, BARRIER_FORWARD, CLOSE_UPVALUES, REFILL};
use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::build::{Builder, HostOp, Label, Otherwise};
use jitd_agent::ir::Operand::{Guest, Int};
use jitd_agent::ir::{Access, AliasClass, Callee, Effects, Op, Type, Value, Width};

const LINK: Access = Access::new(AliasClass::FRAME, Width::U64, 0);

/// `luaJ_newobject`. Takes the address of [`REFILL`], the type and the size.
pub const NEW_OBJECT: HostOp = HostOp {
    name: "new_object",
    params: &[Int, Int, Int],
    callee: Callee::pure(Type::Int).writing(&[AliasClass::FRAME]).with(Effects::ALLOCATE),
    template: |b, args| {
        let (&[refill, tag, size], state) = (args.as_array()?, b.op(Op::Context, &[]));
        let global = b.load(state, at::GLOBAL);
        let (lists, rounded) =
            (b.load(global, at::FREE_LISTS), b.op_int(Op::Iadd, size, abi::GRAIN - 1));
        let class = b.op_int(Op::Shr, rounded, abi::GRAIN.ilog2().into());
        let offset = b.op_int(Op::Imul, class, size_of::<usize>() as i64);
        let list = b.op(Op::Iadd, &[lists, offset]);

        let (empty, taken, first) = (b.label(), b.label(), b.load(list, LINK));
        let is_empty = b.op_int(Op::Ieq, first, 0);
        b.require_not(is_empty, Otherwise::Cold(empty));
        let second = b.load(first, LINK);
        b.store(list, LINK, second);
        b.goto(taken, &[first]);
        b.bind(empty);
        let block = call(b, &REFILL, refill, &[global, size]);
        let object = b.join(taken, block);

        let debt = b.load(global, at::GC_DEBT);
        let debt = b.op(Op::Iadd, &[debt, size]);
        b.store(global, at::GC_DEBT, debt);
        let (newest, colors) =
            (b.load(global, at::NEWEST_OBJECT), b.load(global, at::CURRENT_WHITE));
        let white = b.op_int(Op::Iand, colors, abi::WHITE_BITS.into());
        b.initialize(object, LINK, newest);
        b.initialize(object, at::TYPE, tag);
        b.initialize(object, at::MARKED, white);
        b.store(global, at::NEWEST_OBJECT, object);
        Some(object)
    },
};

/// Each barrier takes the address of its routine, the parent, and the value that it now has.
pub const TABLE_BARRIER: HostOp = HostOp {
    name: "table_barrier",
    params: &[Int, Int, Guest],
    callee: BARRIER_BACK.callee,
    template: |b, args| barrier(b, args, &BARRIER_BACK),
};

pub const UPVALUE_BARRIER: HostOp = HostOp {
    name: "upvalue_barrier",
    params: &[Int, Int, Guest],
    callee: BARRIER_FORWARD.callee,
    template: |b, args| barrier(b, args, &BARRIER_FORWARD),
};

/// Takes the address of [`CLOSE_UPVALUES`] and the level. Often no closure was ever made.
pub const CLOSE: HostOp = HostOp {
    name: "close",
    params: &[Int, Int],
    callee: CLOSE_UPVALUES.callee,
    template: |b, args| {
        let (&[routine, level], state) = (args.as_array()?, b.op(Op::Context, &[]));
        let (done, highest) = (b.label(), b.load(state, at::OPEN_UPVALUE));
        let is_none = b.op_int(Op::Ieq, highest, 0);
        let is_some = b.not(is_none);
        let highest = b.require_for(highest, is_some, Otherwise::Goto(done));
        let place = b.load(highest, at::UPVALUE_PLACE);
        let is_below = b.op(Op::Ult, &[place, level]);
        b.require_not(is_below, Otherwise::Goto(done));
        call(b, &CLOSE_UPVALUES, routine, &[state, level]);
        b.rejoin(done);
        None
    },
};

pub fn call(b: &mut Builder, routine: &Routine, address: Value, args: &[Value]) -> Value {
    b.call(routine.callee, address, routine.params, args)
}

fn lacks_marks(b: &mut Builder, object: Value, marks: u8) -> Value {
    let all = b.load(object, at::MARKED);
    let masked = b.op_int(Op::Iand, all, marks.into());
    b.op_int(Op::Ieq, masked, 0)
}

/// Calls the routine if a black object now refers to a white one.
fn barrier(b: &mut Builder, args: &[Value], routine: &Routine) -> Option<Value> {
    let &[address, parent, value] = args.as_array()?;
    let [is_black, done]: [Label; 2] = [b.label(), b.label()];
    let is_safe = lacks_marks(b, parent, abi::BLACK);
    b.require(is_safe, Otherwise::Cold(is_black));
    b.goto(done, &[]);
    b.bind(is_black);
    let child = b.require_kind(value, COLLECTABLE, Otherwise::Goto(done));
    let is_safe = lacks_marks(b, child, abi::WHITE_BITS);
    b.require_not(is_safe, Otherwise::Goto(done));
    let args = [b.op(Op::Context, &[]), parent, child];
    call(b, routine, address, &args[..routine.params.len()]);
    b.rejoin(done);
    None
}
