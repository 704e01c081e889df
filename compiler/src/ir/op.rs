//! The table of ops, with one row for each: its immediate, operands, result and traits.
//!
//! The printer, the parser, the verifier, the builder and the passes all read this table, and
//! mostly ask for an op's [`Traits`] and not for the op. So a new op with the right traits is
//! numbered, hoisted and removed correctly without a change to any pass.

bitflags::bitflags! {
    /// An op with no trait is the careful default: it stays where it is and is never removed.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[doc(hidden)]
    pub struct Traits: u16 {
        /// May be removed when nothing uses its result.
        const REMOVABLE = 1;
        /// An equal node that dominates it can replace it: it takes part in value numbering.
        const NUMBERED = 1 << 1;
        /// Depends on its operands alone, so it may be computed wherever they are.
        const MOVABLE = 1 << 2;
        /// Belongs to no block, and is available everywhere.
        const CONSTANT = 1 << 3;
        const COMMUTATIVE = 1 << 4;
        /// May leave compiled code through its frame state.
        const GUARD = 1 << 5;
        /// Reads or writes the memory that its immediate names.
        const READS = 1 << 6;
        const WRITES = 1 << 7;
        const TERMINATOR = 1 << 8;
        /// An exit can recompute it from its operands, so a frame state needs no code for it.
        const RECOVERABLE = 1 << 9;
        /// Yields its last operand, about which more is known from here on.
        const REFINES = 1 << 10;
        /// Takes any number of further operands.
        const VARIADIC = 1 << 11;

        /// Has no effect, but may rely on a test above, so it cannot be moved freely.
        const PINNED = Self::REMOVABLE.bits() | Self::NUMBERED.bits();
        const PURE = Self::PINNED.bits() | Self::MOVABLE.bits();
    }
}

/// What a routine or an op takes in one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operand {
    #[doc(hidden)]
    Void,
    /// A condition.
    Bool,
    /// A 64-bit integer, or an address.
    Int,
    /// A 64-bit float.
    Float,
    #[doc(hidden)]
    State,
    /// A guest value, as the words of its encoding.
    Guest,
    /// The node's other operands or its immediate decide.
    #[doc(hidden)]
    Any,
}

/// Which variant of [`super::Imm`] an op carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub enum ImmKind {
    None,
    Int,
    Float,
    Symbol,
    Kind,
    Kinds,
    Access,
    Callee,
    HostOp,
    Frame,
    Exit,
    Target,
    Targets,
}

struct Row {
    operands: &'static [Operand],
    result: Operand,
    imm: ImmKind,
    traits: Traits,
}

macro_rules! ops {
    (
        $($(#[$doc:meta])* $op:ident $imm:tt $operands:tt -> $result:ident: $($trait:ident)*;)*
        ---
        $($(#[$own_doc:meta])* $own:ident $own_imm:tt $own_operands:tt -> $own_result:ident: $($own_trait:ident)*;)*
    ) => {
        /// An operation on 64-bit integers, floats or conditions. Integer arithmetic wraps around.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Op { $($(#[$doc])* $op,)* $($(#[$own_doc])* #[doc(hidden)] $own,)* }

        impl Op {
            #[doc(hidden)]
            pub const ALL: &[Op] = &[$(Op::$op,)* $(Op::$own,)*];
        }

        const ROWS: &[Row] = &[
            $(row!($imm $operands $result $($trait)*),)*
            $(row!($own_imm $own_operands $own_result $($own_trait)*),)*
        ];
    };
}

macro_rules! row {
    ([$imm:ident] ($($operand:ident),*) $result:ident $($trait:ident)*) => {
        Row {
            operands: &[$(Operand::$operand),*],
            result: Operand::$result,
            imm: ImmKind::$imm,
            traits: Traits::empty()$(.union(Traits::$trait))*,
        }
    };
}

ops! {
    // The ops that a host can pass to `Builder::op`. Those below the line have methods of their
    // own.
    /// The native stack pointer, for a limit on recursion.
    StackPointer [None]    ()                  -> Int:   PURE CONSTANT;

    /// The sum.
    Iadd         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// The difference.
    Isub         [None]    (Int, Int)          -> Int:   PURE;
    /// The low 64 bits of the product.
    Imul         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// The high 64 bits of the signed product.
    SmulHigh     [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// The high 64 bits of the unsigned product.
    UmulHigh     [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// Bitwise and.
    Iand         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// Bitwise or.
    Ior          [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// Bitwise exclusive or.
    Ixor         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// Shifts left. All shifts take their count modulo 64.
    Shl          [None]    (Int, Int)          -> Int:   PURE;
    /// Shifts right, with zeros.
    Shr          [None]    (Int, Int)          -> Int:   PURE;
    /// Shifts right, with the sign.
    Sar          [None]    (Int, Int)          -> Int:   PURE;
    /// Division rounds towards zero. The host rules out a zero divisor and overflow.
    Sdiv         [None]    (Int, Int)          -> Int:   PINNED;
    /// The remainder of that division.
    Srem         [None]    (Int, Int)          -> Int:   PINNED;
    /// Unsigned division. The host rules out a zero divisor.
    Udiv         [None]    (Int, Int)          -> Int:   PINNED;
    /// Equal.
    Ieq          [None]    (Int, Int)          -> Bool:  PURE COMMUTATIVE;
    /// Less, signed.
    Ilt          [None]    (Int, Int)          -> Bool:  PURE;
    /// Less or equal, signed.
    Ile          [None]    (Int, Int)          -> Bool:  PURE;
    /// Less, unsigned.
    Ult          [None]    (Int, Int)          -> Bool:  PURE;

    /// The sum of floats.
    Fadd         [None]    (Float, Float)      -> Float: PURE;
    /// The difference of floats.
    Fsub         [None]    (Float, Float)      -> Float: PURE;
    /// The product of floats.
    Fmul         [None]    (Float, Float)      -> Float: PURE;
    /// The quotient of floats.
    Fdiv         [None]    (Float, Float)      -> Float: PURE;
    /// The float with the other sign.
    Fneg         [None]    (Float)             -> Float: PURE;
    /// The absolute value.
    Fabs         [None]    (Float)             -> Float: PURE;
    /// The square root.
    Fsqrt        [None]    (Float)             -> Float: PURE;
    /// Rounds down, to a float.
    Ffloor       [None]    (Float)             -> Float: PURE;
    /// Rounds up, to a float.
    Fceil        [None]    (Float)             -> Float: PURE;
    /// Equal floats. No comparison holds for NaN.
    Feq          [None]    (Float, Float)      -> Bool:  PURE COMMUTATIVE;
    /// Less, of floats.
    Flt          [None]    (Float, Float)      -> Bool:  PURE;
    /// Less or equal, of floats.
    Fle          [None]    (Float, Float)      -> Bool:  PURE;
    /// The nearest float.
    IntToFloat   [None]    (Int)               -> Float: PURE;
    /// Truncates. NaN and floats out of range give the lowest integer.
    FloatToInt   [None]    (Float)             -> Int:   PURE;
    /// The bits of a float.
    BitsOf       [None]    (Float)             -> Int:   PURE;
    /// The float with these bits.
    FromBits     [None]    (Int)               -> Float: PURE;
    /// The 32 bits of the nearest single-precision float, which may be infinite.
    SingleBitsOf [None]    (Float)             -> Int:   PURE;
    /// The single-precision float with the low 32 of these bits, widened.
    FromSingleBits [None]  (Int)               -> Float: PURE;

    /// The opposite of a condition.
    Not          [None]    (Bool)              -> Bool:  PURE;
    /// Whether either condition holds.
    Or           [None]    (Bool, Bool)        -> Bool:  PURE COMMUTATIVE;

    ---

    Iconst       [Int]     ()                  -> Int:   PURE CONSTANT;
    Fconst       [Float]   ()                  -> Float: PURE CONSTANT;
    Bconst       [Int]     ()                  -> Bool:  PURE CONSTANT;
    /// The address that the agent binds to a symbol.
    Symbol       [Symbol]  ()                  -> Int:   PURE CONSTANT;
    /// The host's pointer that compiled code keeps in a register of its own.
    Context      [None]    ()                  -> Int:   PURE CONSTANT;
    Param        [None]    ()                  -> Any:   REMOVABLE;
    Select       [None]    (Bool, Any, Any)    -> Any:   PURE;

    /// A guest value of one kind, from its payload if it has one.
    Box          [Kind]    ()                  -> Guest: PURE RECOVERABLE VARIADIC;
    /// A guest value from the words of its encoding.
    Pack         [None]    (Int)               -> Guest: PURE RECOVERABLE VARIADIC;
    Unbox        [None]    (Guest)             -> Any:   PURE;
    IsKind       [Kinds]   (Guest)             -> Bool:  PURE;
    /// The branch above proved that the value has one of these kinds.
    Narrow       [Kinds]   (Guest)             -> Guest: PINNED REFINES;
    /// Yields its operand, and keeps the result's users below the branches and guards above.
    Pin          [None]    (Int)               -> Int:   REMOVABLE REFINES;

    /// Of an integer, a float or a guest value, as the node's type says.
    Load         [Access]  (Int)               -> Any:   PINNED READS;
    Store        [Access]  (Int, Any)          -> Void:  WRITES;
    /// A store to a place in a new object that nothing has read. It is no visible effect.
    Initialize   [Access]  (Int, Any)          -> Void:  WRITES;
    /// Add one to a 32-bit count in frame memory, and take one from it, unless its top bit is set.
    CountUp      [Access]  (Int)               -> Void:  READS WRITES;
    CountDown    [Access]  (Int)               -> Void:  READS WRITES;
    /// Stands for a template, whose effects it declares as a call would.
    HostOp       [HostOp]  ()                  -> Any:   READS WRITES VARIADIC;
    Call         [Callee]  (Int)               -> Any:   READS WRITES VARIADIC;
    /// The call above has succeeded in making a change that the guest can see. It emits no code.
    Commit       [None]    ()                  -> Void:  ;

    /// Names an object that is not allocated. Only states and descriptions can use it.
    Virtual      [None]    ()                  -> Guest: REMOVABLE RECOVERABLE;
    /// Describes a virtual object: the host's token for its shape, its name, then its fields.
    Object       [Symbol]  (Guest)             -> State: REMOVABLE RECOVERABLE VARIADIC;
    /// The slots of one guest frame that are not in memory, then the caller's state if inlined.
    /// The state of a guard ends with a description of each virtual object in the chain.
    State        [Frame]   ()                  -> State: REMOVABLE RECOVERABLE VARIADIC;
    Guard        [Exit]    (State, Bool)       -> Void:  GUARD;
    /// A guard that yields the value that it checked, for whatever depends on the check.
    GuardValue   [Exit]    (State, Bool, Int)  -> Int:   GUARD NUMBERED REFINES;
    GuardKind    [Exit]    (State, Guest)      -> Guest: GUARD REFINES;
    /// A lowered `guard_kind`, whose exit reports the tag that it saw.
    GuardTag     [Exit]    (State, Bool, Int)  -> Void:  GUARD;
    /// Exits if the condition holds, but the host may let the code go on as if it had not.
    Pause        [Exit]    (State, Bool)       -> Void:  GUARD;
    /// Does nothing until the unit is invalidated, and exits from then on.
    Patchpoint   [Exit]    (State)             -> Void:  GUARD;

    Jump         [Target]  ()                  -> Void:  TERMINATOR VARIADIC;
    Branch       [Targets] (Bool)              -> Void:  TERMINATOR;
    Return       [None]    (Int)               -> Void:  TERMINATOR;
    /// Jumps to a compiled entry with its argument.
    TailCall     [None]    (Int, Int)          -> Void:  TERMINATOR;
    Exit         [Exit]    (State)             -> Void:  TERMINATOR GUARD;
}

impl Op {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    #[doc(hidden)]
    pub fn operands(self) -> &'static [Operand] {
        self.row().operands
    }

    #[doc(hidden)]
    pub fn result(self) -> Operand {
        self.row().result
    }

    #[doc(hidden)]
    pub fn imm(self) -> ImmKind {
        self.row().imm
    }

    #[doc(hidden)]
    pub fn is(self, traits: Traits) -> bool {
        self.row().traits.contains(traits)
    }
}
