//! Tells the agent what a value looks like, and what each instruction does to a frame.

use crate::bytecode::{Code, FRAME_SIZE, Instruction::*};
use crate::value::*;
use jitd_agent::build::{Flow, Step};
use jitd_agent::ir::{Encoding, Schema};

jitd_agent::kinds! {
    KINDS:
    FLOAT "float" Float 0,
    INT "int" Int INT_TAG,
    FALSE "false" Unit FALSE_TAG,
    TRUE "true" Unit TRUE_TAG,
    FUNCTION "function" Int FUNCTION_TAG,
}

jitd_agent::alias_classes! {
    CLASSES:
    GLOBAL "global" Mutable,
}

pub fn schema() -> Schema {
    Schema::new(Encoding::NanBoxed, KINDS, CLASSES)
}

pub fn flow(code: &Code) -> Flow {
    let describe = |pc: usize| {
        let (instruction, height, next) = (code.instructions[pc], code.heights[pc], pc as u32 + 1);
        let (popped, pushed) = instruction.effect();
        let first = height - popped;
        let step = Step::new().reading(first..height).writing(first..first + pushed);
        match instruction {
            Load(local) => step.reading([local]).going_to([next]),
            Store(local) => step.writing([local]).going_to([next]),
            Call => step.writing(first..FRAME_SIZE).going_to([next]),
            Jump(target) => step.going_to([target]),
            JumpIfFalse(target) => step.going_to([next, target]),
            Return => step,
            _ => step.going_to([next]),
        }
    };
    Flow::new(&(0..code.instructions.len()).map(describe).collect::<Vec<_>>())
}
