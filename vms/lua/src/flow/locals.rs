//! Which registers hold local variables.
//!
//! A local keeps its value alive until its scope ends, whether or not it is read again: finalizers,
//! weak tables and the debug library can all tell. Locals are always a frame's lowest registers, so
//! one slot for each instruction says where they end.

use crate::bytecode::{Instruction, Opcode, register};
use crate::heap::Proto;
use jitd_agent::ir::{Pc, Slot};

/// For each instruction, a slot that is past all the locals in scope there.
pub fn ends(proto: Proto) -> Vec<Slot> {
    if proto.is_stripped() { inferred_ends(proto) } else { declared_ends(proto) }
}

fn declared_ends(proto: Proto) -> Vec<Slot> {
    let length = proto.code().len();
    let mut changes = vec![0i32; length + 1];
    for scope in proto.local_scopes().filter(|it| it.end as usize <= length && !it.is_empty()) {
        changes[scope.start as usize] += 1;
        changes[scope.end as usize] -= 1;
    }
    let mut count = 0;
    let end_after = |change: &i32| {
        count += change;
        register(count as u32)
    };
    changes[..length].iter().map(end_after).collect()
}

/// Stripped bytecode does not tell a local from a temporary. So a register counts as a local from
/// when all paths have written it until an instruction shows that the stack ends below it. The
/// interpreter's stack holds such a value for just as long.
fn inferred_ends(proto: Proto) -> Vec<Slot> {
    let mut ends: Vec<Option<Slot>> = vec![None; proto.code().len()];
    let mut pending: Vec<(Pc, Slot)> = vec![(0, register(proto.parameter_count()))];
    while let Some((pc, end)) = pending.pop() {
        let Some(known) = ends.get_mut(pc as usize) else { continue };
        let i = proto.instruction(pc);
        let end = limit(i).map_or(end, |limit| limit.min(end));
        if known.is_some_and(|known| known <= end) {
            continue;
        }
        *known = Some(end);
        for (successor, jumps) in [(i.target(), true), (i.falls_through().then(|| i.next()), false)]
        {
            if let Some(successor) = successor {
                pending.push((successor, written_end(i, jumps).map_or(end, |it| it.max(end))));
            }
        }
    }
    ends.into_iter().map(|end| end.unwrap_or(register(0))).collect()
}

/// No local lies at or past this slot. The instruction may overwrite those, or collect without them.
fn limit(i: Instruction) -> Option<Slot> {
    use Opcode::*;
    match i.op {
        Call | TailCall | Concat | NewTable | Closure | Close => Some(i.ra()),
        Vararg if i.c() == 0 => Some(i.ra()),
        SetList | Tbc => Some(i.ra() + 1),
        ForPrep | ForLoop => Some(i.ra() + 3),
        TForPrep | TForCall => Some(i.ra() + 4),
        _ => None,
    }
}

/// The end of the registers that the instruction gives a value, if it `jumps` or else if it does not.
fn written_end(i: Instruction, jumps: bool) -> Option<Slot> {
    use Opcode::*;
    let count = match i.op {
        Move | LoadI | LoadF | LoadK | LoadKx | LoadFalse | LFalseSkip | LoadTrue | GetUpval
        | GetTabUp | GetTable | GetI | GetField | NewTable | Closure | Concat | Unm | Bnot
        | Not | Len => 1,
        op if op.is_arithmetic() => 1,
        TestSet if jumps => 1,
        Method => 2,
        LoadNil => i.b() + 1,
        Call | Vararg => i.c().saturating_sub(1),
        ForPrep if !jumps => 4,
        ForLoop if jumps => 4,
        TForCall => 4 + i.c(),
        _ => return None,
    };
    Some(i.ra() + count)
}
