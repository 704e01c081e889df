//! Units to test with: from text, and from the bytecode of a toy host.

use jitd_compiler::build::{Builder, Flow, FrameSpec, Otherwise, Step};
use jitd_compiler::ir::*;

pub const INT: Kind = Kind(1);
pub const HEAP: AliasClass = AliasClass(1);

pub const DECLARATIONS: &str = r#"encoding pair
kind nil 0 unit
kind int 3 int
kind float 19 float
class heap mutable
class other mutable
class fixed immutable
class shared volatile
function f0 "main"
symbol s0 "x"
symbol s1 "y"
"#;

/// Parses blocks under [`DECLARATIONS`].
pub fn unit(blocks: &str) -> Unit {
    format!("{DECLARATIONS}{blocks}").parse().unwrap()
}

#[derive(Clone, Copy, Debug)]
pub enum Toy {
    /// Adds the second slot to the first.
    Add(u32, u32),
    /// Goes to a pc if the first slot is less than the second.
    IfLess(u32, u32, Pc),
    /// Makes a call that sees the frame.
    Call,
    Return(u32),
}

/// Three loops inside one another, with headers at 0, 1 and 2.
pub const NESTED_LOOPS: [Toy; 7] = [
    Toy::Add(0, 3),
    Toy::Add(1, 3),
    Toy::Add(2, 3),
    Toy::IfLess(2, 4, 2),
    Toy::IfLess(1, 4, 1),
    Toy::IfLess(0, 4, 0),
    Toy::Return(2),
];

/// Jumps go anywhere, so many of these programs are irreducible.
pub fn random_program(seed: u64) -> Vec<Toy> {
    let mut state = seed;
    let mut below = |limit: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % limit
    };
    let length = 3 + below(10);
    let mut instruction = || match below(7) {
        0..3 => Toy::Add(below(4), below(4)),
        3..6 => Toy::IfLess(below(4), below(4), below(length + 1)),
        _ => Toy::Call,
    };
    (0..length).map(|_| instruction()).chain([Toy::Return(0)]).collect()
}

fn step(pc: Pc, instruction: Toy) -> Step {
    let mut step = Step::new().calling(matches!(instruction, Toy::Call));
    match instruction {
        Toy::Add(a, b) | Toy::IfLess(a, b, _) => {
            [a, b].into_iter().for_each(|slot| step.reads.insert(Slot(slot)));
        }
        Toy::Return(slot) => step.reads.insert(Slot(slot)),
        Toy::Call => {}
    }
    match instruction {
        Toy::Add(to, _) => step.writes.insert(Slot(to)),
        Toy::IfLess(.., target) => step = step.going_to([target]),
        Toy::Return(_) | Toy::Call => {}
    }
    step.going_to([pc + 1])
}

pub fn frame_of(b: &mut Builder, program: &[Toy], pc: Pc) -> FrameSpec {
    let steps: Vec<Step> = (0..).zip(program).map(|(pc, &it)| step(pc, it)).collect();
    let (function, slot_kinds) = (b.declare_function("main".into()), b.any_kind());
    let (flow, base, shared_class) = (Flow::new(&steps).into(), Slot(0), HEAP);
    FrameSpec { function, flow, base, pc, slot_kinds, shared_class }
}

/// A builder inside the program's frame, at `pc`.
pub fn builder_at(program: &[Toy], pc: Pc) -> Builder {
    let mut b = Builder::new(unit("").schema);
    let frame = frame_of(&mut b, program, pc);
    b.push_frame(frame);
    b
}

pub fn int_in(b: &mut Builder, slot: u32) -> Value {
    let value = b.get(Slot(slot));
    b.require_kind(value, INT, Otherwise::Exit(Reason::Type))
}

/// Returns the unit that enters at `entry`, and the pcs at which it has loops.
pub fn translate(program: &[Toy], entry: Pc) -> (Unit, Vec<Pc>) {
    let (mut b, mut loops) = (builder_at(program, entry), Vec::new());
    while let Some(position) = b.next_instruction() {
        let pc = position.pc;
        loops.extend(position.starts_loop.then_some(pc));
        match program[pc as usize] {
            Toy::Add(to, from) => {
                let operands = [int_in(&mut b, to), int_in(&mut b, from)];
                let sum = b.op(Op::Iadd, &operands);
                b.set(Slot(to), sum);
            }
            Toy::IfLess(left, right, target) => {
                let operands = [int_in(&mut b, left), int_in(&mut b, right)];
                let (less, not_less) = (b.op(Op::Ilt, &operands), b.label());
                b.require(less, Otherwise::Goto(not_less));
                b.continue_at(target);
                b.bind(not_less);
            }
            Toy::Call => _ = b.call(Callee::new(Type::Void), b.argument(), &[], &[]),
            Toy::Return(slot) => {
                let result = int_in(&mut b, slot);
                b.ret(result);
            }
        }
        b.continue_at(pc + 1);
    }
    (b.finish().unwrap(), loops)
}

/// A unit for each entry of some random programs.
pub fn random_units() -> impl Iterator<Item = Unit> {
    (0..60)
        .map(random_program)
        .flat_map(|program| (0..program.len() as Pc).map(move |entry| translate(&program, entry).0))
}
