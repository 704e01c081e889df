//! Seeded programs that loop, branch, call, and change their globals and the kinds of their locals.

use fastrand::Rng;

const FUNCTIONS: u32 = 4;

fn variable(rng: &mut Rng) -> &'static str {
    ["a", "b", "c", "a", "b", "c", "G", "H"][rng.usize(..8)]
}

fn operand(rng: &mut Rng) -> String {
    match rng.u8(..16) {
        0 => format!("{}.25", rng.u8(..3)),
        1 => (i32::MAX - rng.i32(0..50)).to_string(),
        2..6 => rng.i32(-3..6).to_string(),
        _ => variable(rng).into(),
    }
}

fn block(rng: &mut Rng, function: u32, depth: u32) -> String {
    (0..rng.u8(1..5)).map(|_| statement(rng, function, depth) + "  ").collect()
}

fn statement(rng: &mut Rng, function: u32, depth: u32) -> String {
    let (left, right, target) = (operand(rng), operand(rng), variable(rng));
    let value = match rng.u8(..12) {
        0 | 1 if depth < 2 => {
            return format!("{left} {right} < if {} end", block(rng, function, depth + 1));
        }
        2 | 3 if depth < 2 => {
            let (i, body) = (format!("i{depth}"), block(rng, function, depth + 1));
            return format!("0 ={i} while {i} 4 < do {body} {i} 1 + ={i} end");
        }
        4 if depth > 0 && rng.u8(..4) == 0 => return "sum return".into(),
        5 | 6 if function + 1 < FUNCTIONS => {
            format!("&f{} {left} call", rng.u32(function + 1..FUNCTIONS))
        }
        7 => left,
        8 => format!("{left} {} *", rng.i32(-2..3)),
        choice => format!("{left} {right} {}", if choice == 9 { '-' } else { '+' }),
    };
    format!("{value} ={target}  {target} sum - =sum")
}

pub fn program(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    (0..FUNCTIONS)
        .map(|it| format!("f{it} a b c sum i0 i1: {} sum return;\n", block(rng, it, 0)))
        .collect()
}
