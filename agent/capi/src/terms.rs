//! Terms: operations, reasons, and the parts of a description.
//!
//! A number from C is checked before it becomes one.

use crate::boundary::Result;
use jitd_agent::GuestValue;
use jitd_agent::ir::*;

/// The place of a new member is at the end, so that the others keep their numbers.
macro_rules! terms {
    ($c:ident => $rust:ident { $($member:ident => $variant:ident,)* }) => {
        impl $c {
            pub fn read(number: u32) -> Result<$rust> {
                match $c::from_repr(number as usize) {
                    $(Some($c::$member) => Ok($rust::$variant),)*
                    None => Err(format!("{number} is no {}; pass one of its members", stringify!($c))),
                }
            }
        }
    };
}
pub(crate) use terms;

/// An operation of jitd_op. Integers have 64 bits, and wrap around.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdOp {
    /// () -> int. The native stack pointer, for a limit on recursion.
    JITD_STACK_POINTER,
    /// (int, int) -> int. The sum.
    JITD_IADD,
    /// (int, int) -> int. The difference.
    JITD_ISUB,
    /// (int, int) -> int. The low 64 bits of the product.
    JITD_IMUL,
    /// (int, int) -> int. The high 64 bits of the signed product.
    JITD_SMUL_HIGH,
    /// (int, int) -> int. The high 64 bits of the unsigned product.
    JITD_UMUL_HIGH,
    /// (int, int) -> int. Bitwise and.
    JITD_IAND,
    /// (int, int) -> int. Bitwise or.
    JITD_IOR,
    /// (int, int) -> int. Bitwise exclusive or.
    JITD_IXOR,
    /// (int, int) -> int. Shifts left. All shifts take their count modulo 64.
    JITD_SHL,
    /// (int, int) -> int. Shifts right, with zeros.
    JITD_SHR,
    /// (int, int) -> int. Shifts right, with the sign.
    JITD_SAR,
    /// (int, int) -> int. Division rounds towards zero. The host rules out a zero divisor and overflow.
    JITD_SDIV,
    /// (int, int) -> int. The remainder of that division.
    JITD_SREM,
    /// (int, int) -> int. Unsigned division. The host rules out a zero divisor.
    JITD_UDIV,
    /// (int, int) -> condition. Equal.
    JITD_IEQ,
    /// (int, int) -> condition. Less, signed.
    JITD_ILT,
    /// (int, int) -> condition. Less or equal, signed.
    JITD_ILE,
    /// (int, int) -> condition. Less, unsigned.
    JITD_ULT,
    /// (float, float) -> float. The sum of floats.
    JITD_FADD,
    /// (float, float) -> float. The difference of floats.
    JITD_FSUB,
    /// (float, float) -> float. The product of floats.
    JITD_FMUL,
    /// (float, float) -> float. The quotient of floats.
    JITD_FDIV,
    /// (float) -> float. The float with the other sign.
    JITD_FNEG,
    /// (float) -> float. The absolute value.
    JITD_FABS,
    /// (float) -> float. The square root.
    JITD_FSQRT,
    /// (float) -> float. Rounds down, to a float.
    JITD_FFLOOR,
    /// (float) -> float. Rounds up, to a float.
    JITD_FCEIL,
    /// (float, float) -> condition. Equal floats. No comparison holds for NaN.
    JITD_FEQ,
    /// (float, float) -> condition. Less, of floats.
    JITD_FLT,
    /// (float, float) -> condition. Less or equal, of floats.
    JITD_FLE,
    /// (int) -> float. The nearest float.
    JITD_INT_TO_FLOAT,
    /// (float) -> int. Truncates. NaN and floats out of range give the lowest integer.
    JITD_FLOAT_TO_INT,
    /// (float) -> int. The bits of a float.
    JITD_BITS_OF,
    /// (int) -> float. The float with these bits.
    JITD_FROM_BITS,
    /// (condition) -> condition. The opposite of a condition.
    JITD_NOT,
    /// (condition, condition) -> condition. Whether either condition holds.
    JITD_OR,
    /// (float) -> int. The 32 bits of the nearest single-precision float.
    JITD_SINGLE_BITS_OF,
    /// (int) -> float. The single-precision float with the low 32 of these bits, widened.
    JITD_FROM_SINGLE_BITS,
}

terms!(JitdOp => Op {
    JITD_STACK_POINTER => StackPointer,
    JITD_IADD => Iadd,
    JITD_ISUB => Isub,
    JITD_IMUL => Imul,
    JITD_SMUL_HIGH => SmulHigh,
    JITD_UMUL_HIGH => UmulHigh,
    JITD_IAND => Iand,
    JITD_IOR => Ior,
    JITD_IXOR => Ixor,
    JITD_SHL => Shl,
    JITD_SHR => Shr,
    JITD_SAR => Sar,
    JITD_SDIV => Sdiv,
    JITD_SREM => Srem,
    JITD_UDIV => Udiv,
    JITD_IEQ => Ieq,
    JITD_ILT => Ilt,
    JITD_ILE => Ile,
    JITD_ULT => Ult,
    JITD_FADD => Fadd,
    JITD_FSUB => Fsub,
    JITD_FMUL => Fmul,
    JITD_FDIV => Fdiv,
    JITD_FNEG => Fneg,
    JITD_FABS => Fabs,
    JITD_FSQRT => Fsqrt,
    JITD_FFLOOR => Ffloor,
    JITD_FCEIL => Fceil,
    JITD_FEQ => Feq,
    JITD_FLT => Flt,
    JITD_FLE => Fle,
    JITD_INT_TO_FLOAT => IntToFloat,
    JITD_FLOAT_TO_INT => FloatToInt,
    JITD_BITS_OF => BitsOf,
    JITD_FROM_BITS => FromBits,
    JITD_NOT => Not,
    JITD_OR => Or,
    JITD_SINGLE_BITS_OF => SingleBitsOf,
    JITD_FROM_SINGLE_BITS => FromSingleBits,
});

/// Why compiled code hands control to the host. Those up to UNREACHED, and GUARD, are failed speculations.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdReason {
    /// A value had another kind.
    JITD_REASON_TYPE,
    /// A callee, class or other object was not the expected one.
    JITD_REASON_TARGET,
    /// An object had another layout.
    JITD_REASON_SHAPE,
    /// An index was out of bounds.
    JITD_REASON_BOUNDS,
    /// A number was outside the range that the code handles.
    JITD_REASON_RANGE,
    /// There were more or fewer values than expected.
    JITD_REASON_ARITY,
    /// The guest overrides the operation, or it raises an error.
    JITD_REASON_OVERRIDE,
    /// The code had not run when it was compiled.
    JITD_REASON_UNREACHED,
    /// An assumption was invalidated, and a patchpoint fired.
    JITD_REASON_INVALIDATED,
    /// A hook or signal wants the interpreter.
    JITD_REASON_INTERRUPT,
    /// The guest stack has to grow.
    JITD_REASON_STACK,
    /// A collection is due.
    JITD_REASON_COLLECT,
    /// An allocation failed, so the interpreter collects and tries again.
    JITD_REASON_MEMORY,
    /// The write invalidates an assumption, so the interpreter makes it.
    JITD_REASON_WATCHED,
    /// The rest of a deep nest of loops was left out, to keep the unit small.
    JITD_REASON_SIZE,
    /// The host does not translate the instruction.
    JITD_REASON_UNSUPPORTED,
    /// The `deopt-every` option.
    JITD_REASON_FORCED,
    /// An exception was raised, and the interpreter handles it.
    JITD_REASON_EXCEPTION,
    /// Guest code has got hold of a frame.
    JITD_REASON_INTROSPECTION,
    /// A debugger, a tracer or a profiler has started.
    JITD_REASON_TOOL,
    /// The code has come to a jitd_suspend_at.
    JITD_REASON_SUSPENDED,
    /// A guard has failed in code from the VM's own JIT, which does not say what it tested.
    JITD_REASON_GUARD,
    /// The callee has no code, so the interpreter makes the call.
    JITD_REASON_UNCOMPILED,
}

terms!(JitdReason => Reason {
    JITD_REASON_TYPE => Type,
    JITD_REASON_TARGET => Target,
    JITD_REASON_SHAPE => Shape,
    JITD_REASON_BOUNDS => Bounds,
    JITD_REASON_RANGE => Range,
    JITD_REASON_ARITY => Arity,
    JITD_REASON_OVERRIDE => Override,
    JITD_REASON_UNREACHED => Unreached,
    JITD_REASON_INVALIDATED => Invalidated,
    JITD_REASON_INTERRUPT => Interrupt,
    JITD_REASON_STACK => Stack,
    JITD_REASON_COLLECT => Collect,
    JITD_REASON_MEMORY => Memory,
    JITD_REASON_WATCHED => Watched,
    JITD_REASON_SIZE => Size,
    JITD_REASON_UNSUPPORTED => Unsupported,
    JITD_REASON_FORCED => Forced,
    JITD_REASON_EXCEPTION => Exception,
    JITD_REASON_INTROSPECTION => Introspection,
    JITD_REASON_TOOL => Tool,
    JITD_REASON_SUSPENDED => Suspended,
    JITD_REASON_GUARD => Guard,
    JITD_REASON_UNCOMPILED => Uncompiled,
});

impl JitdReason {
    pub fn of(reason: Reason) -> u32 {
        let mut numbers = (0..).map_while(|number| Some((number, JitdReason::read(number).ok()?)));
        numbers
            .find(|&(_, it)| it == reason)
            .map_or(JitdReason::JITD_REASON_FORCED as u32, |it| it.0)
    }
}

/// How a kind's payload is held.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdRepr {
    /// The kind has one value, like nil.
    JITD_REPR_UNIT,
    JITD_REPR_INT,
    JITD_REPR_FLOAT,
    JITD_REPR_POINTER,
}

terms!(JitdRepr => Repr {
    JITD_REPR_UNIT => Unit,
    JITD_REPR_INT => Int,
    JITD_REPR_FLOAT => Float,
    JITD_REPR_POINTER => Pointer,
});

/// When the memory of an alias class can change.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdMutability {
    /// At a store to the class, or in a call that says that it writes there.
    JITD_MUTABLE,
    /// Never, once compiled code can see it.
    JITD_IMMUTABLE,
    /// At any time.
    JITD_VOLATILE,
}

terms!(JitdMutability => Mutability {
    JITD_MUTABLE => Mutable,
    JITD_IMMUTABLE => Immutable,
    JITD_VOLATILE => Volatile,
});

/// What a routine takes in one position, or returns.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdOperand {
    JITD_VOID,
    /// An integer or an address.
    JITD_INT,
    JITD_FLOAT,
    /// A guest value, as the words of its encoding.
    JITD_GUEST,
    /// A parameter of a host op, or the result of a routine that returns C's `bool`.
    JITD_CONDITION,
}

terms!(JitdOperand => Operand {
    JITD_VOID => Void,
    JITD_INT => Int,
    JITD_FLOAT => Float,
    JITD_GUEST => Guest,
    JITD_CONDITION => Bool,
});

/// How a callee takes its arguments.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdConvention {
    JITD_CALL_C,
    /// A C function with integer arguments that is rarely called. The call saves all registers.
    JITD_CALL_COLD,
    /// Another unit's entry, with one argument.
    JITD_CALL_COMPILED,
}

terms!(JitdConvention => Convention {
    JITD_CALL_C => C,
    JITD_CALL_COLD => Cold,
    JITD_CALL_COMPILED => Compiled,
});

/// What a callee may do besides reading and writing memory. Join them with `|`. With one of the first three it *can see
/// frames*, so all slots are in memory during the call.
#[allow(dead_code)]
#[repr(C)]
pub enum JitdEffect {
    /// It may leave by longjmp.
    JITD_THROW = 1,
    /// It may run the collector.
    JITD_COLLECT = 2,
    /// It may run guest code, and so cannot be repeated.
    JITD_RUN_GUEST = 4,
    /// It may invalidate an assumption.
    JITD_INVALIDATE = 8,
    /// It returns something new each time, and is otherwise harmless to call again after an exit.
    JITD_ALLOCATE = 16,
}

const _: () = assert!(Effects::THROW.bits() == 1 && Effects::ALLOCATE.bits() == 16);

/// What the compiler knows of a function that it calls. Start from jitd_callee or jitd_pure_callee.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdCallee {
    /// A JitdOperand. A guest value has to be one word, and of a VM whose objects do not move.
    pub result: u32,
    /// A JitdConvention.
    pub convention: u32,
    /// Sets of alias classes.
    pub reads: u32,
    pub writes: u32,
    /// A set of JitdEffect.
    pub effects: u32,
}

/// A C function that may do anything.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_callee(result: u32) -> JitdCallee {
    let (reads, writes, effects) = (u32::MAX, u32::MAX, Effects::all().bits());
    JitdCallee { result, convention: 0, reads, writes, effects }
}

/// A C function of its arguments alone.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_pure_callee(result: u32) -> JitdCallee {
    JitdCallee { result, convention: 0, reads: 0, writes: 0, effects: 0 }
}

impl JitdCallee {
    pub fn read(self) -> Result<Callee> {
        let mut callee = Callee::new(match JitdOperand::read(self.result)? {
            Operand::Void => Type::Void,
            Operand::Int => Type::Int,
            Operand::Float => Type::Float,
            Operand::Bool => Type::Bool,
            _ => Type::Guest(KindSet(u32::MAX)),
        });
        (callee.reads.0, callee.writes.0) = (self.reads, self.writes);
        let effects = Effects::from_bits(self.effects);
        let effects = effects.ok_or_else(|| {
            format!("{:#x} is no set of effects; join members of JitdEffect with `|`", self.effects)
        })?;
        Ok(callee.with(effects).by(JitdConvention::read(self.convention)?))
    }
}

/// The alias class of frame slots, and of whatever else an exit need not undo.
#[allow(dead_code)]
pub const JITD_FRAME: u32 = 0;

/// A guest value, taken apart.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct JitdGuestValue {
    pub kind: u32,
    /// An integer, the bits of a float, or an address.
    pub payload: u64,
}

impl From<GuestValue> for JitdGuestValue {
    fn from(GuestValue { kind, payload }: GuestValue) -> JitdGuestValue {
        JitdGuestValue { kind: kind.0.into(), payload }
    }
}

fn member(number: u32, what: &str) -> Result<u8> {
    (number < 32)
        .then_some(number as u8)
        .ok_or_else(|| format!("{number} is no {what}; pass its index, and no set or tag"))
}

pub fn kind(number: u32) -> Result<Kind> {
    member(number, "kind").map(Kind)
}

pub fn alias_class(number: u32) -> Result<AliasClass> {
    member(number, "alias class").map(AliasClass)
}
