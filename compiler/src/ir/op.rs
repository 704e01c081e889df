//! The one table of ops. The printer, parser, verifier, builder and passes all read it.

bitflags::bitflags! {
    /// An op with no trait is the careful default: it stays where it is and is never removed.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// May go when nothing uses its result.
        const REMOVABLE = 1;
        /// An equal node that dominates it can stand in for it.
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

        const PINNED = Self::REMOVABLE.bits() | Self::NUMBERED.bits();
        const PURE = Self::PINNED.bits() | Self::MOVABLE.bits();
    }
}

/// What an op takes or yields in one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Void,
    Bool,
    Int,
    Float,
    State,
    Guest,
    /// The node's other operands or its immediate decide.
    Any,
}

/// Which variant of [`super::Imm`] an op carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    ($($(#[$doc:meta])* $op:ident [$imm:ident] ($($operand:ident),*) -> $result:ident: $($trait:ident)*;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
        #[strum(serialize_all = "snake_case")]
        #[non_exhaustive]
        pub enum Op { $($(#[$doc])* $op,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op),*];
        }

        const ROWS: &[Row] = &[$(Row {
            operands: &[$(Operand::$operand),*],
            result: Operand::$result,
            imm: ImmKind::$imm,
            traits: Traits::empty()$(.union(Traits::$trait))*,
        },)*];
    };
}

ops! {
    Iconst       [Int]     ()                  -> Int:   PURE CONSTANT;
    Fconst       [Float]   ()                  -> Float: PURE CONSTANT;
    Bconst       [Int]     ()                  -> Bool:  PURE CONSTANT;
    /// The address that the agent binds to a symbol.
    Symbol       [Symbol]  ()                  -> Int:   PURE CONSTANT;
    /// The host's pointer that compiled code keeps in a register of its own.
    Context      [None]    ()                  -> Int:   PURE CONSTANT;
    StackPointer [None]    ()                  -> Int:   PURE CONSTANT;
    Param        [None]    ()                  -> Any:   REMOVABLE;

    Iadd         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    Isub         [None]    (Int, Int)          -> Int:   PURE;
    Imul         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// The high 64 bits of the signed or unsigned product.
    SmulHigh     [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    UmulHigh     [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    Iand         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    Ior          [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    Ixor         [None]    (Int, Int)          -> Int:   PURE COMMUTATIVE;
    /// Shifts take their count modulo 64.
    Shl          [None]    (Int, Int)          -> Int:   PURE;
    Shr          [None]    (Int, Int)          -> Int:   PURE;
    Sar          [None]    (Int, Int)          -> Int:   PURE;
    /// Division rounds towards zero. The host rules out a zero divisor and overflow.
    Sdiv         [None]    (Int, Int)          -> Int:   PINNED;
    Srem         [None]    (Int, Int)          -> Int:   PINNED;
    Udiv         [None]    (Int, Int)          -> Int:   PINNED;
    Ieq          [None]    (Int, Int)          -> Bool:  PURE COMMUTATIVE;
    Ilt          [None]    (Int, Int)          -> Bool:  PURE;
    Ile          [None]    (Int, Int)          -> Bool:  PURE;
    Ult          [None]    (Int, Int)          -> Bool:  PURE;

    Fadd         [None]    (Float, Float)      -> Float: PURE;
    Fsub         [None]    (Float, Float)      -> Float: PURE;
    Fmul         [None]    (Float, Float)      -> Float: PURE;
    Fdiv         [None]    (Float, Float)      -> Float: PURE;
    Fneg         [None]    (Float)             -> Float: PURE;
    Fabs         [None]    (Float)             -> Float: PURE;
    Fsqrt        [None]    (Float)             -> Float: PURE;
    Ffloor       [None]    (Float)             -> Float: PURE;
    Fceil        [None]    (Float)             -> Float: PURE;
    Feq          [None]    (Float, Float)      -> Bool:  PURE COMMUTATIVE;
    Flt          [None]    (Float, Float)      -> Bool:  PURE;
    Fle          [None]    (Float, Float)      -> Bool:  PURE;
    IntToFloat   [None]    (Int)               -> Float: PURE;
    /// Truncates. NaN and floats out of range give the lowest integer.
    FloatToInt   [None]    (Float)             -> Int:   PURE;
    BitsOf       [None]    (Float)             -> Int:   PURE;
    FromBits     [None]    (Int)               -> Float: PURE;

    Not          [None]    (Bool)              -> Bool:  PURE;
    Or           [None]    (Bool, Bool)        -> Bool:  PURE COMMUTATIVE;
    Select       [None]    (Bool, Any, Any)    -> Any:   PURE;

    /// A guest value of one kind, from its payload if it has one.
    Box          [Kind]    ()                  -> Guest: PURE RECOVERABLE VARIADIC;
    /// A guest value from the words of its encoding.
    Pack         [None]    (Int)               -> Guest: PURE RECOVERABLE VARIADIC;
    Unbox        [None]    (Guest)             -> Any:   PURE;
    IsKind       [Kinds]   (Guest)             -> Bool:  PURE;
    /// The branch above proved that the value has one of these kinds.
    Narrow       [Kinds]   (Guest)             -> Guest: PINNED REFINES;
    /// Ties the value's users to the branches and guards above.
    Pin          [None]    (Int)               -> Int:   REMOVABLE REFINES;

    /// Of an integer, a float or a guest value, as the node's type says.
    Load         [Access]  (Int)               -> Any:   PINNED READS;
    Store        [Access]  (Int, Any)          -> Void:  WRITES;
    /// A store to a place in a new object that nothing has read. An exit need not undo it.
    Initialize   [Access]  (Int, Any)          -> Void:  WRITES;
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
    /// Does nothing until an assumption breaks.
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

    pub fn operands(self) -> &'static [Operand] {
        self.row().operands
    }

    pub fn result(self) -> Operand {
        self.row().result
    }

    pub fn imm(self) -> ImmKind {
        self.row().imm
    }

    pub fn is(self, traits: Traits) -> bool {
        self.row().traits.contains(traits)
    }
}
