//! Short sequences with branches, which the optimizer sees as one operation each and expands late.
//!
//! A host op has no symbols, so it takes the address of any routine that it calls as an argument.

use super::routines::{BARRIER_BACK, BARRIER_FORWARD, BORDER, CLOSE_UPVALUES, REFILL};
use crate::abi;
use crate::schema::*;
use jitd_agent::Routine;
use jitd_agent::build::{Builder, HostOp, Otherwise};
use jitd_agent::ir::Operand::{Guest, Int};
use jitd_agent::ir::{Access, AliasClass, Callee, Effects, Op, Type, Value, Width};

const LINK: Access = Access::new(AliasClass::FRAME, Width::U64, 0);

/// Allocates as `luaJ_newobject` does. Takes the address of [`REFILL`], the type and the size.
pub const NEW_OBJECT: HostOp = HostOp::new(
    "new_object",
    &[Int, Int, Int],
    Callee::pure(Type::Int).writing(&[AliasClass::FRAME]).with(Effects::ALLOCATE),
    |b, args| {
        let (&[refill, tag, size], state) = (args.as_array()?, b.context());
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
        let block = call_at(b, &REFILL, refill, &[global, tag, size]);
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
);

/// Walks the chain of a short string. Takes the table, the key, its hash, and what to give if no
/// node has it.
pub const FIND_NODE: HostOp = HostOp::new("find_node", &[Int; 4], FIND_NODE_EFFECTS, |b, args| {
    let &[table, key, hash, none] = args.as_array()?;
    let (first, tag) = (main_position(b, table, hash), b.int(tag_of(STRING).into()));
    Some(walk_chain(b, first, none, |b, node, other| require_key(b, node, [key, tag], other)))
});

/// Likewise for a name with a stamp, for which it takes what [`has_stamped_key`] does in place of the key.
pub const FIND_STAMPED_NODE: HostOp =
    HostOp::new("find_stamped_node", &[Int; 4], FIND_NODE_EFFECTS, |b, args| {
        let &[table, key_bits, hash, none] = args.as_array()?;
        Some(find_stamped(b, table, key_bits, hash, none))
    });

/// Likewise, but it first tries one node of tables of one size. It takes the logarithm of that size
/// and the node's offset last.
pub const GUESS_STAMPED_NODE: HostOp =
    HostOp::new("guess_stamped_node", &[Int; 6], FIND_NODE_EFFECTS, |b, args| {
        let &[table, key_bits, hash, none, log_size, offset] = args.as_array()?;
        let (elsewhere, done) = (b.label(), b.label());
        let (nodes, log_count) =
            (b.load(table, at::NODE_VECTOR), b.load(table, at::LOG_NODE_COUNT));
        let has_size = b.op(Op::Ieq, &[log_count, log_size]);
        let nodes = b.require_for(nodes, has_size, Otherwise::Goto(elsewhere));
        let node = b.op(Op::Iadd, &[nodes, offset]);
        let is_ours = has_stamped_key(b, node, key_bits);
        b.require(is_ours, Otherwise::Goto(elsewhere));
        b.goto(done, &[node]);
        b.bind(elsewhere);
        let found = find_stamped(b, table, key_bits, hash, none);
        Some(b.join(done, found))
    });

/// Likewise for an integer or an object, whose hash is taken modulo an odd number. The key's tag comes last.
pub const FIND_HASHED_NODE: HostOp =
    HostOp::new("find_hashed_node", &[Int; 5], FIND_NODE_EFFECTS, |b, args| {
        let &[table, key, hash, none, tag] = args.as_array()?;
        let last = last_node_index(b, table);
        let divisor = b.op_int(Op::Ior, last, 1);
        let quotient = b.op(Op::Udiv, &[hash, divisor]);
        let multiple = b.op(Op::Imul, &[quotient, divisor]);
        let index = b.op(Op::Isub, &[hash, multiple]);
        let nodes = b.load(table, at::NODE_VECTOR);
        let first = node_past(b, nodes, index);
        Some(walk_chain(b, first, none, |b, node, other| require_key(b, node, [key, tag], other)))
    });

const FIND_NODE_EFFECTS: Callee = Callee::pure(Type::Int).reading(&[NODES]);

fn last_node_index(b: &mut Builder, table: Value) -> Value {
    let (one, log_count) = (b.int(1), b.load(table, at::LOG_NODE_COUNT));
    let count = b.op(Op::Shl, &[one, log_count]);
    b.op_int(Op::Iadd, count, -1)
}

/// A node takes three words, and x86 can multiply by three, and then by eight, in addresses.
fn node_past(b: &mut Builder, node: Value, count: Value) -> Value {
    let words = b.op_int(Op::Imul, count, NODE_SIZE / 8);
    let bytes = b.op_int(Op::Shl, words, 3);
    b.op(Op::Iadd, &[node, bytes])
}

fn main_position(b: &mut Builder, table: Value, hash: Value) -> Value {
    let mask = last_node_index(b, table);
    let (index, nodes) = (b.op(Op::Iand, &[mask, hash]), b.load(table, at::NODE_VECTOR));
    node_past(b, nodes, index)
}

/// The condition that a node's key has this tag and stamp, which are the upper bytes of a word. The back
/// end merges a guard on it with one on the value's tag, which is that word's lowest byte.
pub fn has_stamped_key(b: &mut Builder, node: Value, key_bits: Value) -> Value {
    let tags = b.load(node, at::NODE_TAGS);
    let of_key = b.op_int(Op::Shr, tags, 8);
    b.op(Op::Ieq, &[of_key, key_bits])
}

fn find_stamped(b: &mut Builder, table: Value, key_bits: Value, hash: Value, none: Value) -> Value {
    let first = main_position(b, table, hash);
    walk_chain(b, first, none, |b, node, other| {
        let is_ours = has_stamped_key(b, node, key_bits);
        b.require(is_ours, other);
    })
}

/// Takes the key's payload and its tag.
fn require_key(b: &mut Builder, node: Value, key: [Value; 2], otherwise: Otherwise) {
    for (part, expected) in [at::NODE_KEY, at::NODE_KEY_TAG].into_iter().zip(key) {
        let actual = b.load(node, part);
        let is_ours = b.op(Op::Ieq, &[actual, expected]);
        b.require(is_ours, otherwise);
    }
}

fn walk_chain(
    b: &mut Builder,
    first: Value,
    none: Value,
    require_ours: impl FnOnce(&mut Builder, Value, Otherwise),
) -> Value {
    let [other, is_last, found, done] = [(); 4].map(|()| b.label());
    let (again, node) = b.start_loop(first);
    require_ours(b, node, Otherwise::Goto(other));
    b.goto(found, &[]);
    b.bind(other);
    let link = b.load(node, at::NODE_NEXT);
    let ends = b.op_int(Op::Ieq, link, 0);
    b.require_not(ends, Otherwise::Goto(is_last));
    let raised = b.op_int(Op::Shl, link, 32);
    let signed = b.op_int(Op::Sar, raised, 32);
    let next = node_past(b, node, signed);
    b.repeat(again, next);
    b.bind(is_last);
    b.goto(done, &[none]);
    b.bind(found);
    b.join(done, node)
}

/// Finds a table's length. Takes the address of [`BORDER`] and the table, and calls that routine
/// unless `alimit` is the answer.
pub const FIND_BORDER: HostOp =
    HostOp::new("find_border", &[Int, Int], BORDER.callee(), |b, args| {
        let &[routine, table] = args.as_array()?;
        let [search, has_spare, ends_array, done] = [(); 4].map(|()| b.label());
        let limit = b.load(table, at::ARRAY_LIMIT);
        let is_empty = b.op_int(Op::Ieq, limit, 0);
        let has_last = b.not(is_empty);
        let count = b.require_for(limit, has_last, Otherwise::Goto(ends_array));
        let (array, bytes) = (b.load(table, at::ARRAY), b.op_int(Op::Imul, count, VALUE_SIZE));
        let end = b.op(Op::Iadd, &[array, bytes]);
        let last = b.load_value(end, at::ELEMENT.plus(-VALUE_SIZE as i32), entry_kinds());
        b.require_kind(last, non_nil(), Otherwise::Goto(search));
        let is_full = lacks_bits(b, table, at::TABLE_LIMIT_FLAG, abi::LIMIT_IS_NOT_SIZE);
        b.require(is_full, Otherwise::Goto(has_spare));
        b.rejoin(ends_array);
        let last_free = b.load(table, at::LAST_FREE);
        let has_no_hash_part = b.op_int(Op::Ieq, last_free, 0);
        b.require(has_no_hash_part, Otherwise::Goto(search));
        b.goto(done, &[limit]);

        b.bind(has_spare);
        // Whatever the flag says, a power of two is the array's real size.
        let is_size = is_power_of_two(b, limit);
        b.require_not(is_size, Otherwise::Goto(search));
        let next = b.load_value(end, at::ELEMENT, entry_kinds());
        b.require_kind(next, entry_kinds() - non_nil(), Otherwise::Goto(search));
        b.goto(done, &[limit]);

        b.bind(search);
        let border = call_at(b, &BORDER, routine, &[table]);
        Some(b.join(done, border))
    });

/// Each write barrier takes the address of its routine, the parent, and the value that was stored.
pub const TABLE_BARRIER: HostOp =
    HostOp::new("table_barrier", &[Int, Int, Guest], BARRIER_BACK.callee(), |b, args| {
        barrier(b, args, &BARRIER_BACK)
    });

pub const UPVALUE_BARRIER: HostOp =
    HostOp::new("upvalue_barrier", &[Int, Int, Guest], BARRIER_FORWARD.callee(), |b, args| {
        barrier(b, args, &BARRIER_FORWARD)
    });

/// Closes the open upvalues, if there are any. Takes the address of [`CLOSE_UPVALUES`] and the
/// level.
pub const CLOSE: HostOp = HostOp::new("close", &[Int, Int], CLOSE_UPVALUES.callee(), |b, args| {
    let (&[routine, level], state) = (args.as_array()?, b.context());
    let (done, highest) = (b.label(), b.load(state, at::OPEN_UPVALUE));
    let is_none = b.op_int(Op::Ieq, highest, 0);
    let is_some = b.not(is_none);
    let highest = b.require_for(highest, is_some, Otherwise::Goto(done));
    let place = b.load(highest, at::UPVALUE_PLACE);
    let is_below = b.op(Op::Ult, &[place, level]);
    b.require_not(is_below, Otherwise::Goto(done));
    call_at(b, &CLOSE_UPVALUES, routine, &[state, level]);
    b.rejoin(done);
    None
});

/// Takes a tally from `L->hookcount`. With no hook it writes nothing, since that could undo a
/// signal handler's `lua_sethook`.
pub const SPEND_BUDGET: HostOp = HostOp::new(
    "spend_budget",
    &[Int],
    Callee::pure(Type::Void).writing(&[AliasClass::FRAME]),
    |b, args| {
        let (&[tally], state, done) = (args.as_array()?, b.context(), b.label());
        let hooks = b.load(state, at::HOOK_MASK);
        let has_none = b.op_int(Op::Ieq, hooks, 0);
        b.require_not(has_none, Otherwise::Goto(done));
        let (budget, one) = (b.load(state, at::HOOK_COUNT), b.int(1));
        let left = b.op(Op::Isub, &[budget, tally]);
        let is_overdrawn = b.op(Op::Ilt, &[left, one]);
        let left = b.select(is_overdrawn, one, left);
        b.store(state, at::HOOK_COUNT, left);
        b.rejoin(done);
        None
    },
);

pub fn call_at(b: &mut Builder, routine: &Routine, address: Value, args: &[Value]) -> Value {
    b.call(routine.callee(), address, routine.params(), args)
}

/// The condition that a byte of an object has none of `bits` set.
pub fn lacks_bits(b: &mut Builder, object: Value, byte: Access, bits: u8) -> Value {
    let all = b.load(object, byte);
    let masked = b.op_int(Op::Iand, all, bits.into());
    b.op_int(Op::Ieq, masked, 0)
}

/// The condition that a number is a power of two, or zero.
pub fn is_power_of_two(b: &mut Builder, number: Value) -> Value {
    let below = b.op_int(Op::Iadd, number, -1);
    let other_bits = b.op(Op::Iand, &[number, below]);
    b.op_int(Op::Ieq, other_bits, 0)
}

/// Calls the routine if a black object now refers to a white one.
fn barrier(b: &mut Builder, args: &[Value], routine: &Routine) -> Option<Value> {
    let &[address, parent, value] = args.as_array()?;
    let (is_black, done) = (b.label(), b.label());
    let is_safe = lacks_bits(b, parent, at::MARKED, abi::BLACK);
    b.require(is_safe, Otherwise::Cold(is_black));
    b.goto(done, &[]);
    b.bind(is_black);
    let child = b.require_kind(value, COLLECTABLE, Otherwise::Goto(done));
    let is_safe = lacks_bits(b, child, at::MARKED, abi::WHITE_BITS);
    b.require_not(is_safe, Otherwise::Goto(done));
    let args = [b.context(), parent, child];
    call_at(b, routine, address, &args[..routine.params().len()]);
    b.rejoin(done);
    None
}
