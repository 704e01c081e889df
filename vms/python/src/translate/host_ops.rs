//! Reference counts and boxed numbers, in line.
//!
//! Each of these is a few instructions with a branch or two. As ordinary IR they would split blocks and
//! hide much from the optimizer. So each is a *host op*: one node, whose template is expanded late.
//!
//! A template cannot have symbols, so an op lists the [`Global`]s that it uses, and gets them as further
//! operands. A debug build of CPython keeps a total of all references, so there the runtime does the work.

use super::routines::{ALLOCATES, COUNTS, WORD};
use super::schema::{at, private};
use super::symbols::{Global, Global::*, Symbols};
use crate::abi::{self, TOTALS_REFERENCES};
use jitd_agent::build::{self, Builder, Label, Otherwise};
use jitd_agent::ir::{Op, Operand, Value};
use smallvec::SmallVec;

const DIGIT_BITS: i64 = 30;
/// An int's tag has its sign in the low bits, and its number of digits above these.
const TAG_FLAG_BITS: i64 = 3;
/// An int has at most one digit if its tag is below this.
pub const COMPACT_TAGS: i64 = 2 << TAG_FLAG_BITS;

pub const NOTHING_DEFERRED: i64 = 2;

pub struct HostOp(build::HostOp, &'static [Global]);

impl HostOp {
    pub fn emit(&self, b: &mut Builder, symbols: &Symbols, args: &[Value]) -> Value {
        let mut operands = SmallVec::<[Value; 6]>::from_slice(args);
        operands.extend(self.1.iter().map(|&global| symbols.global(b, global)));
        b.host_op(&self.0, &operands)
    }
}

/// The globals that a template has been given, and the operand for each.
#[derive(Clone, Copy)]
struct Globals<'a>(&'a [Global], &'a [Value]);

impl Globals<'_> {
    fn get(self, global: Global) -> Value {
        self.1[self.0.iter().position(|&it| it == global).expect("the op lists its globals")]
    }

    fn call(self, b: &mut Builder, global: Global, arg: Value) -> Value {
        let routine = global.routine().expect("the global is a routine");
        b.call(routine.callee(), self.get(global), routine.params(), &[arg])
    }
}

/// A row has the op, its operands, its globals, its effects, and then its template.
macro_rules! host_ops {
    ($b:ident, $g:ident: $($(#[$doc:meta])* $name:ident($($arg:ident),*; $($global:ident),*): $callee:expr => $body:expr;)*) => {$(
        $(#[$doc])*
        pub const $name: HostOp = {
            const GLOBALS: &[Global] = &[$($global),*];
            const PARAMS: &[Operand] = &[Operand::Int; [$(stringify!($arg)),*].len() + GLOBALS.len()];
            let op = build::HostOp::new(stringify!($name), PARAMS, $callee, |$b, operands| {
                let (&[$($arg),*], rest) = operands.split_first_chunk()?;
                let $g = Globals(GLOBALS, rest);
                Some($body)
            });
            HostOp(op, GLOBALS)
        };
    )*};
}

host_ops! { b, g:
    RETAIN(object; Retain): COUNTS => retain(b, g, object);
    /// The ops that end in `ANY` also take NULL and tagged integers.
    RETAIN_ANY(value; Retain): COUNTS => if_object(b, g, value, retain);
    /// The value of a stack reference, owned even if that was borrowed.
    TAKE(bits; Retain): COUNTS => take(b, g, bits);
    /// Takes and gives a bound: an object whose count is below that is left to `csrc/release.c`. It is
    /// [`NOTHING_DEFERRED`], or all ones once any further release has to wait its turn.
    RELEASE(object, bound; ReleaseOrDefer): COUNTS => release(b, g, object, bound);
    RELEASE_ANY(value, bound; ReleaseOrDefer): COUNTS => release_any(b, g, value, bound);
    /// These ignore what is deferred.
    RELEASE_LEAF(object; ReleaseOrDefer): COUNTS => release_leaf(b, g, object);
    RELEASE_FLOAT(object; ReleaseOrDefer, FreeFloats): COUNTS => release_number(b, g, object, FreeFloats);
    RELEASE_INT(object; ReleaseOrDefer, FreeInts): COUNTS => release_number(b, g, object, FreeInts);
    /// Not zero if so many releases of a value, or of a stack reference, would run no finalizer.
    OUTLIVES(value, releases; IsLeaf): COUNTS => outlives(b, g, value, releases);
    IMMORTAL_BIT_ANY(value;): WORD => if_object(b, g, value, |b, _, it| immortal_bit(b, it));

    NEW_INT(number; NewInt, FreeInts, SmallInts): ALLOCATES => new_int(b, g, number);
    NEW_FLOAT(bits; NewFloat, FreeFloats): ALLOCATES => new_float(b, g, bits);
    /// Gives `origin`, the constant that the number came from, unless that is zero.
    INT_OR_ORIGIN(number, origin; Retain, NewInt, FreeInts, SmallInts): ALLOCATES => or_origin(b, g, number, origin, new_int);
    FLOAT_OR_ORIGIN(bits, origin; Retain, NewFloat, FreeFloats): ALLOCATES => or_origin(b, g, bits, origin, new_float);
    /// Releases `old` and boxes a number, in the same object if nothing else refers to that.
    REBOX_INT(old, number; ReleaseOrDefer, NewInt, FreeInts, SmallInts): ALLOCATES => rebox_int(b, g, old, number);
    REBOX_FLOAT(old, bits; ReleaseOrDefer, NewFloat, FreeFloats): ALLOCATES => rebox_float(b, g, old, bits);
    /// The value of an int of any size, or `i64::MIN` if it is too large.
    WIDE_INT(object; WideInt): WORD => wide_int(b, g, object);
}

type Body = fn(&mut Builder, Globals, Value) -> Value;

/// Goes on if `word op number` holds, and else jumps to `other`.
fn branch(b: &mut Builder, word: Value, op: Op, number: i64, other: Label) {
    let holds = b.op_int(op, word, number);
    b.require(holds, Otherwise::Goto(other));
}

/// Gives `otherwise` for NULL and for a tagged integer.
fn if_object_or(
    b: &mut Builder,
    value: Value,
    otherwise: Value,
    work: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let (other, done, low_bit) = (b.label(), b.label(), b.op_int(Op::Iand, value, 1));
    let is_object = b.op_int(Op::Ieq, low_bit, 0);
    let object = b.require_for(value, is_object, Otherwise::Goto(other));
    let result = work(b, object);
    b.goto(done, &[result]);
    b.bind(other);
    b.join(done, otherwise)
}

fn if_object(b: &mut Builder, g: Globals, value: Value, work: Body) -> Value {
    let zero = b.int(0);
    if_object_or(b, value, zero, |b, object| work(b, g, object))
}

pub fn immortal_bit(b: &mut Builder, object: Value) -> Value {
    let flags = b.load(object, at::FLAGS);
    b.op_int(Op::Iand, flags, 1)
}

fn retain(b: &mut Builder, g: Globals, object: Value) -> Value {
    if TOTALS_REFERENCES {
        return g.call(b, Retain, object);
    }
    b.add_reference(object, abi::OBJECT_COUNT);
    b.int(0)
}

fn take(b: &mut Builder, g: Globals, bits: Value) -> Value {
    let (odd, done, low_bit) = (b.label(), b.label(), b.op_int(Op::Iand, bits, 1));
    branch(b, low_bit, Op::Ieq, 0, odd);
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
    retain(b, g, object);
    b.join(done, object)
}

fn release(b: &mut Builder, g: Globals, object: Value, bound: Value) -> Value {
    let (last, done, count) = (b.label(), b.label(), b.load(object, at::COUNT));
    let is_last = if TOTALS_REFERENCES { b.bool(true) } else { b.op(Op::Ult, &[count, bound]) };
    b.require_not(is_last, Otherwise::Cold(last));
    b.drop_reference(object, abi::OBJECT_COUNT);
    b.goto(done, &[bound]);
    b.bind(last);
    let (has_deferred, zero) = (g.call(b, ReleaseOrDefer, object), b.int(0));
    let mask = b.op(Op::Isub, &[zero, has_deferred]);
    let bound = b.op_int(Op::Ior, mask, NOTHING_DEFERRED);
    b.join(done, bound)
}

fn release_any(b: &mut Builder, g: Globals, value: Value, bound: Value) -> Value {
    if_object_or(b, value, bound, |b, object| release(b, g, object, bound))
}

/// For an object whose death runs no guest code.
fn release_leaf(b: &mut Builder, g: Globals, object: Value) -> Value {
    let bound = b.int(NOTHING_DEFERRED);
    release(b, g, object, bound);
    b.int(0)
}

/// A float or an int of one digit goes on its free list, which is linked through the objects' first words.
fn release_number(b: &mut Builder, g: Globals, object: Value, free_list: Global) -> Value {
    let (other, done, zero, list) = (b.label(), b.label(), b.int(0), g.get(free_list));
    if TOTALS_REFERENCES {
        return release_leaf(b, g, object);
    }
    require_unshared(b, object, other);
    if free_list == FreeInts {
        let tag = b.load(object, at::INT_TAG);
        branch(b, tag, Op::Ult, COMPACT_TAGS, other);
    }
    let (size, first) = (b.load(list, at::FREE_LIST_SIZE), b.load(list, at::FREE_LIST_FIRST));
    branch(b, size, Op::Ult, abi::FREE_LIST_LIMIT, other);
    let size = b.op_int(Op::Iadd, size, 1);
    b.store(object, private(0), first);
    b.store(list, at::FREE_LIST_FIRST, object);
    b.store(list, at::FREE_LIST_SIZE, size);
    b.goto(done, &[]);
    b.bind(other);
    release_leaf(b, g, object);
    b.rejoin(done);
    zero
}

fn outlives(b: &mut Builder, g: Globals, value: Value, releases: Value) -> Value {
    let yes = b.int(1);
    if_object_or(b, value, yes, |b, object| {
        let (last, done, count) = (b.label(), b.label(), b.load(object, at::COUNT));
        let has_more = b.op(Op::Ult, &[releases, count]);
        b.require(has_more, Otherwise::Cold(last));
        b.goto(done, &[yes]);
        b.bind(last);
        let is_leaf = g.call(b, IsLeaf, object);
        b.join(done, is_leaf)
    })
}

fn or_origin(b: &mut Builder, g: Globals, number: Value, origin: Value, make: Body) -> Value {
    let (constant, done) = (b.label(), b.label());
    branch(b, origin, Op::Ieq, 0, constant);
    let made = make(b, g, number);
    b.goto(done, &[made]);
    b.bind(constant);
    let origin = b.op(Op::Pin, &[origin]);
    if_object(b, g, origin, retain);
    b.join(done, origin)
}

fn is_small(b: &mut Builder, number: Value) -> Value {
    let index = b.op_int(Op::Iadd, number, -abi::SMALL_INTS_START);
    b.op_int(Op::Ult, index, abi::SMALL_INTS_END - abi::SMALL_INTS_START)
}

/// The tag and the digit of a number that is not zero. It jumps to `wide` if one digit is too few.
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

/// Pops an object off a free list. It still has its class, and gets a count of one.
fn take_free(b: &mut Builder, list: Value, empty: Label) -> Value {
    let first = b.load(list, at::FREE_LIST_FIRST);
    let is_empty = if TOTALS_REFERENCES { b.bool(true) } else { b.op_int(Op::Ieq, first, 0) };
    b.require_not(is_empty, Otherwise::Cold(empty));
    let (second, size) = (b.load(first, private(0)), b.load(list, at::FREE_LIST_SIZE));
    let (size, one) = (b.op_int(Op::Iadd, size, -1), b.int(1));
    b.store(list, at::FREE_LIST_SIZE, size);
    b.store(list, at::FREE_LIST_FIRST, second);
    b.store(first, private(0), one);
    first
}

fn new_int(b: &mut Builder, g: Globals, number: Value) -> Value {
    let ([large, slow, done], is_small) = ([(); 3].map(|()| b.label()), is_small(b, number));
    b.require(is_small, Otherwise::Goto(large));
    let offset = b.op_int(Op::Imul, number, abi::INT_SIZE);
    let cached = b.op(Op::Iadd, &[offset, g.get(SmallInts)]);
    b.goto(done, &[cached]);
    b.bind(large);
    let parts = compact_parts(b, number, slow);
    let object = take_free(b, g.get(FreeInts), slow);
    write_int(b, object, parts);
    b.goto(done, &[object]);
    b.bind(slow);
    let made = g.call(b, NewInt, number);
    b.join(done, made)
}

fn new_float(b: &mut Builder, g: Globals, bits: Value) -> Value {
    let (slow, done) = (b.label(), b.label());
    let object = take_free(b, g.get(FreeFloats), slow);
    b.initialize(object, at::FLOAT_BITS, bits);
    b.goto(done, &[object]);
    b.bind(slow);
    let made = g.call(b, NewFloat, bits);
    b.join(done, made)
}

fn require_unshared(b: &mut Builder, object: Value, shared: Label) {
    let count = b.load(object, at::COUNT);
    branch(b, count, Op::Ieq, 1, shared);
}

fn rebox_int(b: &mut Builder, g: Globals, old: Value, number: Value) -> Value {
    let (other, done) = (b.label(), b.label());
    require_unshared(b, old, other);
    let is_small = is_small(b, number);
    b.require_not(is_small, Otherwise::Goto(other));
    let parts = compact_parts(b, number, other);
    write_int(b, old, parts);
    b.goto(done, &[old]);
    b.bind(other);
    release_leaf(b, g, old);
    let made = new_int(b, g, number);
    b.join(done, made)
}

fn rebox_float(b: &mut Builder, g: Globals, old: Value, bits: Value) -> Value {
    let (other, done) = (b.label(), b.label());
    require_unshared(b, old, other);
    b.initialize(old, at::FLOAT_BITS, bits);
    b.goto(done, &[old]);
    b.bind(other);
    release_leaf(b, g, old);
    let made = new_float(b, g, bits);
    b.join(done, made)
}

/// The sign in an int's tag, as one, zero or minus one.
pub fn sign_of(b: &mut Builder, tag: Value) -> Value {
    let (one, bits) = (b.int(1), b.op_int(Op::Iand, tag, 3));
    b.op(Op::Isub, &[one, bits])
}

fn wide_int(b: &mut Builder, g: Globals, object: Value) -> Value {
    let [longer, longest, done] = [(); 3].map(|()| b.label());
    let (tag, low) = (b.load(object, at::INT_TAG), b.load(object, at::DIGIT));
    let sign = sign_of(b, tag);
    branch(b, tag, Op::Ult, COMPACT_TAGS, longer);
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
    let number = g.call(b, WideInt, object);
    b.join(done, number)
}
