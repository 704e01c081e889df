//! Opcodes by name, since their numbers differ between versions of CPython.

macro_rules! opcodes {
    ($($name:ident)*) => {
        /// The opcodes that the host tells apart. Any other has only its general case.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode { $($name,)* OTHER }

        #[cfg(feature = "extension")]
        impl Opcode {
            /// By the numbering of the CPython that this is built for.
            pub fn from_number(number: u8) -> Opcode {
                match number { $(crate::abi::opcode::$name => Opcode::$name,)* _ => Opcode::OTHER }
            }
        }
    };
}

opcodes! {
    // The stack, and constants.
    EXTENDED_ARG NOP NOT_TAKEN POP_TOP PUSH_NULL COPY SWAP LOAD_CONST LOAD_SMALL_INT LOAD_COMMON_CONSTANT
    // Variables and attributes.
    LOAD_FAST LOAD_FAST_BORROW LOAD_FAST_LOAD_FAST LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK
    LOAD_FAST_AND_CLEAR STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST DELETE_FAST
    COPY_FREE_VARS MAKE_CELL LOAD_DEREF STORE_DEREF LOAD_GLOBAL STORE_GLOBAL LOAD_NAME STORE_NAME
    LOAD_ATTR LOAD_SUPER_ATTR LOAD_SPECIAL STORE_ATTR IMPORT_FROM
    // Operators.
    BINARY_OP COMPARE_OP CONTAINS_OP IS_OP TO_BOOL UNARY_INVERT UNARY_NEGATIVE UNARY_NOT
    FORMAT_SIMPLE CONVERT_VALUE
    // Containers.
    BUILD_LIST BUILD_MAP BUILD_SET BUILD_STRING BUILD_TUPLE UNPACK_EX UNPACK_SEQUENCE
    BINARY_SLICE STORE_SLICE STORE_SUBSCR DELETE_SUBSCR GET_LEN MATCH_CLASS MATCH_KEYS MATCH_MAPPING MATCH_SEQUENCE
    DICT_MERGE DICT_UPDATE LIST_APPEND LIST_EXTEND MAP_ADD SET_ADD SET_UPDATE
    // Jumps and loops.
    JUMP_FORWARD JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT GET_ITER FOR_ITER END_FOR POP_ITER
    POP_JUMP_IF_FALSE POP_JUMP_IF_TRUE POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE
    // Functions, generators and exceptions.
    MAKE_FUNCTION SET_FUNCTION_ATTRIBUTE CALL CALL_KW CALL_FUNCTION_EX CALL_INTRINSIC_1 RESUME RETURN_VALUE
    RETURN_GENERATOR YIELD_VALUE SEND END_SEND GET_ANEXT GET_AWAITABLE GET_YIELD_FROM_ITER
    RAISE_VARARGS RERAISE PUSH_EXC_INFO POP_EXCEPT CHECK_EXC_MATCH WITH_EXCEPT_START
}

/// The operator of a `BINARY_OP`, in the order of its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
pub enum Operator {
    Add,
    And,
    FloorDivide,
    ShiftLeft,
    MatrixMultiply,
    Multiply,
    Remainder,
    Or,
    Power,
    ShiftRight,
    Subtract,
    Divide,
    Xor,
    Subscript,
}

impl Operator {
    /// The arguments after `Xor` are the same operators in place, such as `+=`, and then `Subscript`.
    pub fn of(arg: u32) -> Operator {
        let (arg, forms) = (arg as usize, Operator::Subscript as usize);
        Operator::from_repr(arg % forms).filter(|_| arg < 2 * forms).unwrap_or(Operator::Subscript)
    }

    /// Its special method, and the one for its form in place.
    pub fn methods(self) -> Option<[&'static std::ffi::CStr; 2]> {
        Some(match self {
            Operator::Add => [c"__add__", c"__iadd__"],
            Operator::And => [c"__and__", c"__iand__"],
            Operator::FloorDivide => [c"__floordiv__", c"__ifloordiv__"],
            Operator::ShiftLeft => [c"__lshift__", c"__ilshift__"],
            Operator::MatrixMultiply => [c"__matmul__", c"__imatmul__"],
            Operator::Multiply => [c"__mul__", c"__imul__"],
            Operator::Remainder => [c"__mod__", c"__imod__"],
            Operator::Or => [c"__or__", c"__ior__"],
            Operator::ShiftRight => [c"__rshift__", c"__irshift__"],
            Operator::Subtract => [c"__sub__", c"__isub__"],
            Operator::Divide => [c"__truediv__", c"__itruediv__"],
            Operator::Xor => [c"__xor__", c"__ixor__"],
            Operator::Power | Operator::Subscript => return None,
        })
    }
}
