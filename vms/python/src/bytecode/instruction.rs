//! One instruction: how it is decoded, what it does to the stack, and where control goes from it.
//!
//! Code is a sequence of two-byte *code units*, and an *offset* counts those. An instruction takes one
//! for each `EXTENDED_ARG` before it, one for itself, and some for the interpreter's inline caches.

use super::exception_table::{ExceptionTable, Handler};
use super::opcode::Opcode::{self, *};
use super::opcode::Operator;
use std::ffi::CStr;

/// The general case passes the operands that it owns as the bits of one word.
const MAX_OPERANDS: u32 = 63;

/// What CPython's tables say of an opcode with a given argument.
pub struct OpcodeInfo {
    pub op: Opcode,
    pub cache_units: u32,
    pub popped: u32,
    pub pushed: u32,
}

/// Looks up an opcode's number and its argument. None if there is no such opcode.
pub type InstructionSet = fn(u8, u32) -> Option<OpcodeInfo>;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub op: Opcode,
    /// The opcode as CPython numbers it.
    pub number: u8,
    pub arg: u32,
    /// The offset of its first `EXTENDED_ARG`, or else its own.
    pub start: u32,
    pub offset: u32,
    /// The offset of the instruction that follows.
    pub end: u32,
    /// The depth of the stack before it.
    pub depth: u32,
    /// An operand that stays on the stack counts as both popped and pushed.
    pub popped: u32,
    pub pushed: u32,
    pub handler: Option<Handler>,
}

impl Instruction {
    pub fn depth_after(&self) -> u32 {
        self.depth - self.popped + self.pushed
    }

    /// How many of its operands, from the lowest, are left as they are.
    pub fn staying(&self) -> u32 {
        match self.op {
            DICT_MERGE | DICT_UPDATE | LIST_APPEND | LIST_EXTEND | MAP_ADD | RERAISE | SET_ADD
            | SET_UPDATE => self.pushed,
            COPY | FOR_ITER | GET_ANEXT | GET_LEN | IMPORT_FROM | MATCH_KEYS | MATCH_MAPPING
            | MATCH_SEQUENCE | WITH_EXCEPT_START => self.popped,
            CHECK_EXC_MATCH | SEND => self.popped - 1,
            _ => 0,
        }
    }

    /// Whether a `COMPARE_OP` makes a bool of its result.
    pub fn coerces_to_bool(&self) -> bool {
        self.arg & 16 != 0
    }

    /// The method that a `COMPARE_OP`, a `LOAD_SPECIAL` or an operator other than `**` looks up.
    pub fn special_name(&self) -> Option<&'static CStr> {
        const RELATIONS: [&CStr; 6] =
            [c"__lt__", c"__le__", c"__eq__", c"__ne__", c"__gt__", c"__ge__"];
        const MANAGERS: [&CStr; 4] = [c"__enter__", c"__exit__", c"__aenter__", c"__aexit__"];
        match self.op {
            COMPARE_OP => RELATIONS.get(self.arg as usize >> 5).copied(),
            LOAD_SPECIAL => MANAGERS.get(self.arg as usize).copied(),
            BINARY_OP => Some(Operator::of(self.arg).methods()?[0]),
            _ => None,
        }
    }

    /// The method that an operator such as `+=` tries first.
    pub fn in_place_name(&self) -> Option<&'static CStr> {
        let is_in_place = self.op == BINARY_OP && self.arg >= Operator::Subscript as u32;
        Some(Operator::of(self.arg).methods().filter(|_| is_in_place)?[1])
    }

    pub fn always_raises(&self) -> bool {
        matches!(self.op, RAISE_VARARGS | RERAISE)
    }

    /// Whether it only moves values, and raises nothing that its function could catch.
    pub fn is_trivial(&self) -> bool {
        match self.op {
            LOAD_DEREF | LOAD_GLOBAL => self.handler.is_none(),
            LOAD_FAST | LOAD_FAST_BORROW | LOAD_FAST_LOAD_FAST => true,
            LOAD_FAST_BORROW_LOAD_FAST_BORROW | LOAD_CONST | LOAD_SMALL_INT => true,
            LOAD_COMMON_CONSTANT | PUSH_NULL | COPY | SWAP | NOP | NOT_TAKEN => true,
            BUILD_LIST | BUILD_TUPLE | IS_OP | UNARY_NOT => true,
            _ => false,
        }
    }

    pub fn falls_through(&self) -> bool {
        let jumps = matches!(self.op, JUMP_FORWARD | JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT);
        !(jumps || self.always_raises() || self.op == RETURN_VALUE)
    }

    /// The offset that it may jump to, and the depth there.
    pub fn jump(&self) -> Option<(u32, u32)> {
        let forward = self.end.checked_add(self.arg)?;
        match self.op {
            JUMP_BACKWARD | JUMP_BACKWARD_NO_INTERRUPT => {
                Some((self.end.checked_sub(self.arg)?, self.depth))
            }
            // An exhausted iterator skips the END_FOR at its target.
            FOR_ITER => Some((forward.checked_add(1)?, self.depth)),
            JUMP_FORWARD | SEND | POP_JUMP_IF_FALSE | POP_JUMP_IF_TRUE | POP_JUMP_IF_NONE
            | POP_JUMP_IF_NOT_NONE => Some((forward, self.depth_after())),
            _ => None,
        }
    }

    /// The locals that it assigns or unbinds.
    pub fn assigned(&self) -> impl Iterator<Item = u32> + use<> {
        let (first, second) = match self.op {
            STORE_FAST | DELETE_FAST | LOAD_FAST_AND_CLEAR | MAKE_CELL => (Some(self.arg), None),
            STORE_FAST_LOAD_FAST => (Some(self.arg >> 4), None),
            STORE_FAST_STORE_FAST => (Some(self.arg >> 4), Some(self.arg & 15)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    /// Each offset that can come next, with the depth there. The handler is last.
    pub(super) fn edges(&self) -> impl Iterator<Item = (u32, u32)> + use<> {
        let next = self.falls_through().then(|| (self.end, self.depth_after()));
        let handled = self.handler.map(|it| (it.target, it.depth + 1 + u32::from(it.pushes_lasti)));
        next.into_iter().chain(self.jump()).chain(handled)
    }
}

/// The instructions in the order of their offsets, with no depths yet.
pub fn decode(
    bytes: &[u8],
    table: &ExceptionTable,
    set: InstructionSet,
) -> Option<Vec<Instruction>> {
    let (mut all, mut start, mut offset, mut arg) = (Vec::new(), 0, 0, 0u32);
    while let Some(&[number, low]) = bytes.as_chunks().0.get(offset as usize) {
        // CPython's tables compute stack effects from the argument in an `int`.
        arg = arg.checked_mul(256).filter(|&it| it <= i32::MAX as u32 / 4)? | u32::from(low);
        let OpcodeInfo { op, cache_units, popped, pushed } = set(number, arg)?;
        let (end, handler, depth) = (offset + 1 + cache_units, table.handler_at(offset), 0);
        if popped > MAX_OPERANDS && !matches!(op, COPY | SWAP) {
            return None;
        } else if op != EXTENDED_ARG {
            all.push(Instruction {
                op,
                number,
                arg,
                start,
                offset,
                end,
                depth,
                popped,
                pushed,
                handler,
            });
            (start, arg) = (end, 0);
        }
        offset = end;
    }
    Some(all)
}
