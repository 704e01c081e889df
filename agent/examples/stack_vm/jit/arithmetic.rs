//! Arithmetic on the kinds that the profile saw.

use super::describe::{FALSE, FLOAT, INT, TRUE};
use crate::bytecode::Operator;
use jitd_agent::Request;
use jitd_agent::ir::{Op, Reason, Slot};

pub fn binary(b: &mut Request, operator: Operator, first: Slot) {
    let (on_ints, on_floats) = match operator {
        Operator::Add => (Op::Iadd, Op::Fadd),
        Operator::Sub => (Op::Isub, Op::Fsub),
        Operator::Mul => (Op::Imul, Op::Fmul),
        Operator::Less => (Op::Ilt, Op::Flt),
        Operator::Rem => return b.fall_back(),
    };
    let seen = [0, 1].map(|index| b.profile().operands[index].only());
    let [Some(left @ (INT | FLOAT)), Some(right @ (INT | FLOAT))] = seen else {
        return b.fall_back();
    };
    let are_ints = [left, right] == [INT, INT];
    let operands = [(first, left), (first + 1, right)].map(|(slot, kind)| {
        let (value, otherwise) = (b.get(slot), b.otherwise(Reason::Type));
        let number = b.require_kind(value, kind, otherwise);
        if kind == INT && !are_ints { b.op(Op::IntToFloat, &[number]) } else { number }
    });
    let mut result = b.op(if are_ints { on_ints } else { on_floats }, &operands);
    if operator == Operator::Less {
        let (yes, no) = (b.singleton(TRUE), b.singleton(FALSE));
        result = b.select(result, yes, no);
    } else if are_ints {
        let shifted = b.op_int(Op::Iadd, result, 1 << 31);
        let (fits, otherwise) = (b.op_int(Op::Ult, shifted, 1 << 32), b.otherwise(Reason::Range));
        b.require(fits, otherwise);
    }
    b.set(first, result);
}
