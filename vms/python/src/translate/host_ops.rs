//! Short sequences with branches, which the optimizer sees as one operation each.
//!
//! A debug build of CPython keeps a total of all counts, so there the runtime does the counting.

use super::routines::{self, ALLOCATES, COUNTS};
use super::schema::{at, private};
use crate::abi::{self, TOTALS_REFERENCES};
use crate::cpython::{Object, runtime};
use jitd_agent::Routine;
use jitd_agent::build::{Builder, HostOp, Label, Otherwise};
use jitd_agent::ir::Operand::Int;
use jitd_agent::ir::{Callee, Op, Type, Value};

pub const DIGIT_BITS: i64 = 30;
/// An int's tag has its sign in the low bits, and its number of digits above these.
pub const TAG_FLAG_BITS: i64 = 3;

/// For an address that lasts as long as the process.
pub fn call(b: &mut Builder, routine: &Routine, args: &[Value]) -> Value {
    let address = b.int(routine.address() as i64);
    b.call(routine.callee(), address, routine.params(), args)
}

macro_rules! host_ops {
    ($($(#[$doc:meta])* $constant:ident = $name:literal ($($arg:ident),*): $callee:expr, |$b:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        pub const $constant: HostOp = HostOp::new($name, &[$({ _ = stringify!($arg); Int }),*], $callee, |$b, args| {
                let &[$($arg),*] = args.as_array()?;
                Some($body)
            });
    )*};
}

host_ops! {
    RETAIN = "retain"(object): COUNTS, |b| retain(b, object);
    /// For a value that may be no object.
    RETAIN_ANY = "retain_any"(value): COUNTS, |b| if_object(b, value, retain);
    /// The value of a stack reference, with a count even if that had none.
    TAKE = "take"(bits): COUNTS, |b| take(b, bits);
    /// Nonzero if an object now waits to be freed.
    RELEASE = "release"(object): COUNTS, |b| release(b, object);
    RELEASE_ANY = "release_any"(value): COUNTS, |b| if_object(b, value, release);

    RELEASE_FLOAT = "release_float"(object): COUNTS, |b| release_number(b, object, false);
    RELEASE_INT = "release_int"(object): COUNTS, |b| release_number(b, object, true);

    NEW_INT = "new_int"(number): ALLOCATES, |b| new_int(b, number);
    NEW_FLOAT = "new_float"(bits): ALLOCATES, |b| new_float(b, bits);
    /// Gives the constant that the number came from, unless that is zero.
    INT_OR_ORIGIN = "int_or_origin"(number, origin): ALLOCATES, |b| or_origin(b, number, origin, new_int);
    FLOAT_OR_ORIGIN = "float_or_origin"(bits, origin): ALLOCATES, |b| or_origin(b, bits, origin, new_float);
    /// Trades a count on one number for a count on another, in the same object if it can.
    REBOX_INT = "rebox_int"(old, number): ALLOCATES, |b| rebox_int(b, old, number);
    REBOX_FLOAT = "rebox_float"(old, bits): ALLOCATES, |b| rebox_float(b, old, bits);

    /// The lowest integer for an int that is too large.
    WIDE_INT = "wide_int"(object): Callee::pure(Type::Int), |b| wide_int(b, object);
    /// For a value that may be no object.
    IMMORTAL_BIT = "immortal_bit"(value): Callee::pure(Type::Int), |b| if_object(b, value, immortal_bit);
}

fn if_object(b: &mut Builder, value: Value, work: fn(&mut Builder, Value) -> Value) -> Value {
    let (other, done, low_bit) = (b.label(), b.label(), b.op_int(Op::Iand, value, 1));
    let is_object = b.op_int(Op::Ieq, low_bit, 0);
    let object = b.require_for(value, is_object, Otherwise::Goto(other));
    let result = work(b, object);
    b.goto(done, &[result]);
    b.bind(other);
    let zero = b.int(0);
    b.join(done, zero)
}

pub fn immortal_bit(b: &mut Builder, object: Value) -> Value {
    let flags = b.load(object, at::FLAGS);
    b.op_int(Op::Iand, flags, 1)
}

/// An immortal object has the top bit of its count set.
fn retain(b: &mut Builder, object: Value) -> Value {
    if TOTALS_REFERENCES {
        return call(b, &routines::RETAIN, &[object]);
    }
    let count = b.load(object, at::COUNT);
    let (immortal, more) = (b.op_int(Op::Shr, count, 31), b.op_int(Op::Iadd, count, 1));
    let count = b.op(Op::Isub, &[more, immortal]);
    b.store(object, at::COUNT, count);
    b.int(0)
}

fn take(b: &mut Builder, bits: Value) -> Value {
    let (odd, done, low_bit) = (b.label(), b.label(), b.op_int(Op::Iand, bits, 1));
    let is_owned = b.op_int(Op::Ieq, low_bit, 0);
    b.require(is_owned, Otherwise::Goto(odd));
    b.goto(done, &[bits]);
    b.bind(odd);
    let (borrowed, address) = (b.label(), b.op_int(Op::Ixor, bits, 1));
    let mark = b.op_int(Op::Iand, address, 2);
    let (is_null, is_int) = (b.op_int(Op::Ieq, address, 0), b.op_int(Op::Ieq, mark, 2));
    let is_other = b.op(Op::Or, &[is_null, is_int]);
    b.require(is_other, Otherwise::Goto(borrowed));
    b.goto(done, &[bits]);
    b.bind(borrowed);
    let object = b.op(Op::Pin, &[address]);
    retain(b, object);
    b.join(done, object)
}

fn release(b: &mut Builder, object: Value) -> Value {
    let (last, done, count) = (b.label(), b.label(), b.load(object, at::COUNT));
    let is_last = if TOTALS_REFERENCES { b.bool(true) } else { b.op_int(Op::Ieq, count, 1) };
    b.require_not(is_last, Otherwise::Cold(last));
    let (immortal, less) = (b.op_int(Op::Shr, count, 31), b.op_int(Op::Iadd, count, -1));
    let (count, zero) = (b.op(Op::Iadd, &[less, immortal]), b.int(0));
    b.store(object, at::COUNT, count);
    b.goto(done, &[zero]);
    b.bind(last);
    let has_deferred = call(b, &routines::RELEASE_OR_DEFER, &[object]);
    b.join(done, has_deferred)
}

/// The last count on a float, or on an int of one digit, puts it on its free list.
fn release_number(b: &mut Builder, object: Value, is_int: bool) -> Value {
    let (other, done, zero) = (b.label(), b.label(), b.int(0));
    if TOTALS_REFERENCES {
        return release(b, object);
    }
    require_last_count(b, object, other);
    if is_int {
        let tag = b.load(object, at::INT_TAG);
        let is_compact = b.op_int(Op::Ult, tag, 2 << TAG_FLAG_BITS);
        b.require(is_compact, Otherwise::Goto(other));
    }
    let list = free_list(b, is_int);
    let (size, first) =
        (b.load(list, private(abi::FREE_LIST_SIZE)), b.load(list, private(abi::FREE_LIST_FIRST)));
    let has_room = b.op_int(Op::Ult, size, abi::FREE_LIST_LIMIT);
    b.require(has_room, Otherwise::Goto(other));
    let size = b.op_int(Op::Iadd, size, 1);
    b.store(object, private(0), first);
    b.store(list, private(abi::FREE_LIST_FIRST), object);
    b.store(list, private(abi::FREE_LIST_SIZE), size);
    b.goto(done, &[]);
    b.bind(other);
    release(b, object);
    b.rejoin(done);
    zero
}

fn free_list(b: &mut Builder, is_int: bool) -> Value {
    // SAFETY: both are set before anything is compiled.
    b.int(unsafe { if is_int { runtime::jitd_free_ints } else { runtime::jitd_free_floats } } as i64)
}

fn or_origin(
    b: &mut Builder,
    number: Value,
    origin: Value,
    make: fn(&mut Builder, Value) -> Value,
) -> Value {
    let (constant, done, is_computed) = (b.label(), b.label(), b.op_int(Op::Ieq, origin, 0));
    b.require(is_computed, Otherwise::Goto(constant));
    let made = make(b, number);
    b.goto(done, &[made]);
    b.bind(constant);
    let origin = b.op(Op::Pin, &[origin]);
    if_object(b, origin, retain);
    b.join(done, origin)
}

pub fn small_int_address(number: i64) -> Option<i64> {
    let is_small = (abi::SMALL_INTS_START..abi::SMALL_INTS_END).contains(&number);
    is_small.then(|| Object::small_int(0).address() as i64 + number * abi::INT_SIZE)
}

fn is_small(b: &mut Builder, number: Value) -> Value {
    let index = b.op_int(Op::Iadd, number, -abi::SMALL_INTS_START);
    b.op_int(Op::Ult, index, abi::SMALL_INTS_END - abi::SMALL_INTS_START)
}

/// The tag and the digit of a number that is not zero. It goes to `wide` if one digit is too few.
fn compact_parts(b: &mut Builder, number: Value, wide: Label) -> [Value; 2] {
    let sign = b.op_int(Op::Sar, number, 63);
    let flipped = b.op(Op::Ixor, &[number, sign]);
    let digit = b.op(Op::Isub, &[flipped, sign]);
    let fits = b.op_int(Op::Ult, digit, 1 << DIGIT_BITS);
    b.require(fits, Otherwise::Cold(wide));
    let negative = b.op_int(Op::Iand, sign, 2);
    [b.op_int(Op::Ior, negative, 1 << TAG_FLAG_BITS), digit]
}

fn write_int(b: &mut Builder, object: Value, [tag, digit]: [Value; 2]) {
    b.initialize(object, at::INT_TAG, tag);
    b.initialize(object, at::DIGIT, digit);
}

/// An object that has its class, and a count of one.
fn take_free(b: &mut Builder, is_int: bool, empty: Label) -> Value {
    let list = free_list(b, is_int);
    let first = b.load(list, private(abi::FREE_LIST_FIRST));
    let is_empty = if TOTALS_REFERENCES { b.bool(true) } else { b.op_int(Op::Ieq, first, 0) };
    b.require_not(is_empty, Otherwise::Cold(empty));
    let (second, size) = (b.load(first, private(0)), b.load(list, private(abi::FREE_LIST_SIZE)));
    let (size, one) = (b.op_int(Op::Iadd, size, -1), b.int(1));
    b.store(list, private(abi::FREE_LIST_SIZE), size);
    b.store(list, private(abi::FREE_LIST_FIRST), second);
    b.store(first, private(0), one);
    first
}

fn new_int(b: &mut Builder, number: Value) -> Value {
    let ([large, slow, done], is_small) = ([(); 3].map(|()| b.label()), is_small(b, number));
    b.require(is_small, Otherwise::Goto(large));
    let offset = b.op_int(Op::Imul, number, abi::INT_SIZE);
    let cached = b.op_int(Op::Iadd, offset, Object::small_int(0).address() as i64);
    b.goto(done, &[cached]);
    b.bind(large);
    let parts = compact_parts(b, number, slow);
    let object = take_free(b, true, slow);
    write_int(b, object, parts);
    b.goto(done, &[object]);
    b.bind(slow);
    let made = call(b, &routines::NEW_INT, &[number]);
    b.join(done, made)
}

fn new_float(b: &mut Builder, bits: Value) -> Value {
    let (slow, done) = (b.label(), b.label());
    let object = take_free(b, false, slow);
    b.initialize(object, at::FLOAT_BITS, bits);
    b.goto(done, &[object]);
    b.bind(slow);
    let made = call(b, &routines::NEW_FLOAT, &[bits]);
    b.join(done, made)
}

fn require_last_count(b: &mut Builder, object: Value, shared: Label) {
    let count = b.load(object, at::COUNT);
    let is_last = b.op_int(Op::Ieq, count, 1);
    b.require(is_last, Otherwise::Goto(shared));
}

fn rebox_int(b: &mut Builder, old: Value, number: Value) -> Value {
    let (other, done) = (b.label(), b.label());
    require_last_count(b, old, other);
    let is_small = is_small(b, number);
    b.require_not(is_small, Otherwise::Goto(other));
    let parts = compact_parts(b, number, other);
    write_int(b, old, parts);
    b.goto(done, &[old]);
    b.bind(other);
    release(b, old);
    let made = new_int(b, number);
    b.join(done, made)
}

fn rebox_float(b: &mut Builder, old: Value, bits: Value) -> Value {
    let (other, done) = (b.label(), b.label());
    require_last_count(b, old, other);
    b.initialize(old, at::FLOAT_BITS, bits);
    b.goto(done, &[old]);
    b.bind(other);
    release(b, old);
    let made = new_float(b, bits);
    b.join(done, made)
}

/// One, zero or minus one.
pub fn sign_of(b: &mut Builder, tag: Value) -> Value {
    let (one, bits) = (b.int(1), b.op_int(Op::Iand, tag, 3));
    b.op(Op::Isub, &[one, bits])
}

fn wide_int(b: &mut Builder, object: Value) -> Value {
    let [longer, longest, done] = [(); 3].map(|()| b.label());
    let (tag, low) = (b.load(object, at::INT_TAG), b.load(object, at::DIGIT));
    let (sign, has_one) = (sign_of(b, tag), b.op_int(Op::Ult, tag, 2 << TAG_FLAG_BITS));
    b.require(has_one, Otherwise::Goto(longer));
    let number = b.op(Op::Imul, &[low, sign]);
    b.goto(done, &[number]);
    b.bind(longer);
    let has_two = b.op_int(Op::Ult, tag, 3 << TAG_FLAG_BITS);
    let two_digits = b.require_for(object, has_two, Otherwise::Cold(longest));
    let high = b.load(two_digits, at::DIGIT.plus(4));
    let high = b.op_int(Op::Shl, high, DIGIT_BITS);
    let magnitude = b.op(Op::Ior, &[low, high]);
    let number = b.op(Op::Imul, &[magnitude, sign]);
    b.goto(done, &[number]);
    b.bind(longest);
    let number = call(b, &routines::WIDE_INT, &[object]);
    b.join(done, number)
}
