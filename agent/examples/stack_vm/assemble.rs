//! Turns words into bytecode. Operands come before their operator, as in `x 1 + =x`.
//!
//! | Word | Meaning |
//! |---|---|
//! | `7`, `0.5`, `&name` | pushes a number or a function |
//! | `x`, `=x` | loads or stores a local |
//! | `X`, `=X` | likewise, a global, of which there is one for each capital letter |
//! | `+ - * % <`, `call`, `return` | |
//! | `if … end`, `while … do … end` | `if` and `do` pop their condition |

use crate::bytecode::Instruction::{self, *};
use crate::bytecode::{Code, FRAME_SIZE, Operator};
use crate::value::Value;

/// Each function is `name argument locals…: words ;`. It panics on a mistake.
pub fn assemble(source: &str) -> Vec<Code> {
    let functions: Vec<_> = source.split(';').filter_map(|it| it.split_once(':')).collect();
    let names: Vec<_> = functions.iter().filter_map(|it| it.0.split_whitespace().next()).collect();
    functions.iter().map(|(head, body)| assemble_function(&names, head, body)).collect()
}

fn assemble_function(functions: &[&str], head: &str, body: &str) -> Code {
    let head: Vec<_> = head.split_whitespace().collect();
    let (name, locals) = (head[0].into(), &head[1..]);
    let mut instructions = vec![Const(Value::int(0)); locals.len() - 1];
    let mut open = Vec::new();
    for word in body.split_whitespace() {
        let here = instructions.len() as u32;
        match word {
            "while" => open.push((word, here)),
            "if" | "do" => {
                open.push((word, here));
                instructions.push(JumpIfFalse(0));
            }
            "end" => {
                let (opener, test) = open.pop().expect("`end` closes something");
                instructions.extend(open.pop_if(|_| opener == "do").map(|(_, head)| Jump(head)));
                instructions[test as usize] = JumpIfFalse(instructions.len() as u32);
            }
            _ => instructions.push(instruction(functions, locals, word)),
        }
    }
    let heights = instructions.iter().scan(1, |height, instruction| {
        let (popped, pushed) = instruction.effect();
        Some(std::mem::replace(height, *height - popped + pushed))
    });
    let heights: Vec<u32> = heights.collect();
    assert!(heights.iter().all(|&height| height < FRAME_SIZE), "{name} needs too many slots");
    Code { name, instructions, heights }
}

fn instruction(functions: &[&str], locals: &[&str], word: &str) -> Instruction {
    let find = |names: &[&str], name| names.iter().position(|&it| it == name).expect(word);
    match word.as_bytes() {
        b"+" => Binary(Operator::Add),
        b"-" => Binary(Operator::Sub),
        b"*" => Binary(Operator::Mul),
        b"%" => Binary(Operator::Rem),
        b"<" => Binary(Operator::Less),
        b"call" => Call,
        b"return" => Return,
        [b'&', ..] => Const(Value::function(find(functions, &word[1..]))),
        &[letter @ b'A'..=b'Z'] => GetGlobal((letter - b'A').into()),
        &[b'=', letter @ b'A'..=b'Z'] => SetGlobal((letter - b'A').into()),
        [b'=', ..] => Store(find(locals, &word[1..]) as u32),
        [b'a'..=b'z', ..] => Load(find(locals, word) as u32),
        _ => {
            Const(word.parse().map_or_else(|_| Value::float(word.parse().expect(word)), Value::int))
        }
    }
}
