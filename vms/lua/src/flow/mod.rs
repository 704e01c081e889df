//! Analyses of bytecode. This file tells the builder's liveness analysis what each instruction
//! does.

mod blocks;
mod locals;
mod quick_exit;

pub use blocks::Blocks;
pub use quick_exit::{first_test_of_parameter, short_rest};

use crate::bytecode::{FUNCTION_SLOT, Instruction, Opcode, register};
use crate::heap::Proto;
use jitd_agent::build::{Flow, SlotSet, Step};
use jitd_agent::ir::{Pc, Slot};

/// So many multiple results can be kept as SSA values. They may reach past the frame's registers.
pub const MAX_OPEN_RESULTS: u32 = 6;

pub fn analyze(proto: Proto) -> Flow {
    let steps: Vec<Step> = (0..)
        .zip(locals::ends(proto))
        .map(|(pc, locals_end)| {
            let mut step = describe(proto, proto.instruction(pc));
            step.reads.insert_range(FUNCTION_SLOT..locals_end);
            step
        })
        .collect();
    Flow::new(&steps)
}

fn slots(list: &[Slot]) -> SlotSet {
    let mut set = SlotSet::default();
    list.iter().for_each(|&slot| set.insert(slot));
    set
}

fn span(first: Slot, end: Slot) -> SlotSet {
    let mut set = SlotSet::default();
    set.insert_range(first..end);
    set
}

fn describe(proto: Proto, i: Instruction) -> Step {
    use Opcode::*;
    let (a, b, c) = (i.ra(), i.rb(), i.rc());
    let end = proto.end_slot() + MAX_OPEN_RESULTS;
    let up_to = |count: u32| if i.b() == 0 { end } else { a + count };
    let stored = if i.k() { FUNCTION_SLOT } else { c };
    // Where the collector can run, every register below the instruction's own is a root.
    let below = |end: Slot| span(FUNCTION_SLOT, end);
    let none = SlotSet::default;
    let (reads, writes) = match i.op {
        LoadI | LoadF | LoadK | LoadKx | LoadFalse | LFalseSkip | LoadTrue | GetUpval
        | GetTabUp => (none(), slots(&[a])),
        LoadNil => (none(), span(a, a + i.b() + 1)),
        GetTable | Add | Sub | Mul | Mod | Pow | Div | Idiv | Band | Bor | Bxor | Shl | Shr => {
            (slots(&[b, c]), slots(&[a]))
        }
        Move | GetI | GetField | Unm | Bnot | Not | Len | AddI | AddK | SubK | MulK | ModK
        | PowK | DivK | IdivK | BandK | BorK | BxorK | ShrI | ShlI => (slots(&[b]), slots(&[a])),
        Method => (slots(&[b, stored]), slots(&[a, a + 1])),
        SetTabUp => (slots(&[stored]), none()),
        SetTable => (slots(&[a, b, stored]), none()),
        SetI | SetField => (slots(&[a, stored]), none()),
        Eq | Lt | Le => (slots(&[a, b]), none()),
        SetUpval | Tbc | EqK | EqI | LtI | LeI | GtI | GeI | Test | Return1 => {
            (slots(&[a]), none())
        }
        TestSet => (slots(&[b]), none()),
        NewTable | Closure => (below(a), slots(&[a])),
        Concat => (below(a + i.b()), span(a, a + i.b())),
        Call | TailCall => (below(up_to(i.b())), span(a, end)),
        Return => (span(a, up_to(i.b().saturating_sub(1))), none()),
        SetList => (below(up_to(i.b() + 1)), none()),
        ForPrep | ForLoop => (span(a, a + 3), slots(&[a + 3])),
        TForPrep => (span(a, a + 4), none()),
        TForCall => (below(a + 4), span(a + 4, end)),
        TForLoop => (slots(&[a + 4]), none()),
        Vararg if i.c() == 0 => (below(a), span(a, end)),
        Vararg => (none(), span(a, a + (i.c() - 1))),
        VarargPrep => (below(a), none()),
        Close | Jmp | Return0 | MmBin | MmBinI | MmBinK | ExtraArg => (none(), none()),
    };
    let mut step = Step::new().calling(matches!(i.op, Call | TForCall | Concat));
    (step.reads, step.writes) = (reads, writes);
    match i.op {
        TestSet => step.may_write = slots(&[a]),
        ForPrep => step.may_write = span(a, a + 3),
        ForLoop => step.may_write = span(a, a + 2),
        TForLoop => step.may_write = slots(&[a + 2]),
        Close => step.unshares = span(a, end),
        TailCall => step.unshares = below(end),
        Closure => {
            proto.child(i.bx()).captured_registers().for_each(|slot| step.shares.insert(slot))
        }
        _ => {}
    }
    step.going_to(i.target()).going_to(i.falls_through().then(|| i.next()))
}

/// Whether a function that `proto` makes captures the slot and assigns to it.
pub fn is_assigned_by_child(proto: Proto, slot: Slot) -> bool {
    proto.children().any(|child| {
        let assigns = |index: usize| {
            let mut code = (0..child.code().len()).map(|pc| child.instruction(pc as Pc));
            code.any(|i| i.op == Opcode::SetUpval && i.b() as usize == index)
        };
        let mut sources = child.upvalue_sources().iter().enumerate();
        sources
            .any(|(index, it)| it.instack != 0 && register(it.idx.into()) == slot && assigns(index))
    })
}
