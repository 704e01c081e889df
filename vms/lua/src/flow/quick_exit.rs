//! Finds the test by which a function returns early, such as the base case of a recursion.
//!
//! If that test looks only at a parameter, a caller can make it, and inline the short way alone.

use crate::bytecode::{Instruction, Opcode};
use crate::heap::{Proto, Value};
use jitd_agent::ir::Pc;

/// In instructions: what may come before the test, and after it.
const LONGEST_PREFIX: usize = 8;
const LONGEST_REST: usize = 16;

/// Damaged bytecode may lead past its own end.
fn instruction_at(proto: Proto, pc: Pc) -> Option<Instruction> {
    ((pc as usize) < proto.code().len()).then(|| proto.instruction(pc))
}

/// The function's first test, if it compares a parameter with a small integer or nil, or tests its truth.
pub fn first_test_of_parameter(proto: Proto) -> Option<Instruction> {
    use Opcode::*;
    let mut i = proto.instruction(proto.start_of_body());
    for _ in 0..LONGEST_PREFIX {
        let is_on_parameter = i.a() < proto.parameter_count();
        match i.op {
            EqI | LtI | LeI | GtI | GeI | Test => return is_on_parameter.then_some(i),
            EqK => return (is_on_parameter && proto.constant(i.b()) == Value::NIL).then_some(i),
            // These leave the parameters as they are.
            SetUpval | SetTabUp | SetTable | SetI | SetField => {}
            Move | LoadI | LoadK | GetUpval | GetTabUp | GetTable | GetI | GetField
                if !is_on_parameter => {}
            op if op.is_arithmetic() && !is_on_parameter => {}
            _ => return None,
        }
        i = instruction_at(proto, i.next())?;
    }
    None
}

/// All instructions from `start` to the function's returns, if they are few and have no loop.
pub fn short_rest(proto: Proto, start: Pc) -> Option<Vec<Instruction>> {
    let (mut rest, mut pending) = (Vec::<Instruction>::new(), vec![start]);
    while let Some(pc) = pending.pop() {
        let i = instruction_at(proto, pc)?;
        if rest.iter().any(|seen| seen.pc == pc) {
            continue;
        }
        if rest.len() == LONGEST_REST || i.target().is_some_and(|target| target <= pc) {
            return None;
        }
        pending.extend(i.target());
        pending.extend(i.falls_through().then(|| i.next()));
        rest.push(i);
    }
    Some(rest)
}
