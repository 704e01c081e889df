//! Orders moves that are meant to happen at once, so that none overwrites what another has yet to read.

use crate::x64::registers::scratch;
use regalloc2::{Allocation, RegClass};
use rustc_hash::FxHashMap;

/// From the first place to the second. No two moves of a group have the same destination.
pub(super) type Move = (Allocation, Allocation, RegClass);

/// Empties `moves` into `emit`, as moves that x86 has: none from memory to memory.
pub(super) fn sequence(moves: &mut Vec<Move>, mut emit: impl FnMut(Allocation, Allocation)) {
    moves.retain(|(from, to, _)| from != to);
    let mut emit = |(from, to, class): Move| {
        if from.is_reg() || to.is_reg() {
            return emit(from, to);
        }
        // The class's own scratch register may be breaking a cycle. The other holds 64 bits as well.
        let other = if class == RegClass::Int { RegClass::Float } else { RegClass::Int };
        emit(from, Allocation::reg(scratch(other)));
        emit(Allocation::reg(scratch(other)), to);
    };
    if moves.len() > 1 {
        emit_in_order(moves, &mut emit);
    } else if let Some(&only) = moves.first() {
        emit(only);
    }
    moves.clear();
}

fn emit_in_order(moves: &[Move], emit: &mut impl FnMut(Move)) {
    /// The move to a place, until it is made, and how many moves have yet to read the place.
    struct Writer {
        pending: Option<Move>,
        readers: u32,
    }
    let mut writers: FxHashMap<Allocation, Writer> =
        moves.iter().map(|&it| (it.1, Writer { pending: Some(it), readers: 0 })).collect();
    for (from, ..) in moves {
        writers.entry(*from).and_modify(|writer| writer.readers += 1);
    }
    // A move whose destination nobody reads can be made, which may free its source in turn.
    for &(_, mut place, _) in moves {
        while let Some(writer) = writers.get_mut(&place).filter(|writer| writer.readers == 0)
            && let Some(next) = writer.pending.take()
        {
            emit(next);
            place = next.0;
            writers.entry(place).and_modify(|writer| writer.readers -= 1);
        }
    }
    // The rest form cycles.
    for &(_, start, class) in moves {
        let mut take = |place| writers.get_mut(&place).and_then(|writer| writer.pending.take());
        let Some(mut next) = take(start) else { continue };
        let saved = Allocation::reg(scratch(class));
        emit((start, saved, class));
        while let Some(following) = take(next.0) {
            emit(std::mem::replace(&mut next, following));
        }
        emit((saved, next.1, class));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use regalloc2::{PReg, SpillSlot};

    #[test]
    fn any_moves_among_registers_and_slots_act_as_if_at_once() {
        let registers = [0, 1].map(|it| Allocation::reg(PReg::new(it, RegClass::Int)));
        let slots = [0, 1, 2].map(|it| Allocation::stack(SpillSlot::new(it)));
        let places = [&registers[..], &slots].concat();
        let count = places.len();
        // Each digit of the number is the source of one place.
        for number in 0..count.pow(count as u32) {
            let source = |index: usize| places[number / count.pow(index as u32) % count];
            let mut moves = (0..count).map(|it| (source(it), places[it], RegClass::Int)).collect();
            let mut contents: FxHashMap<_, _> = places.iter().map(|&it| (it, it)).collect();
            sequence(&mut moves, |from, to| {
                assert!(from.is_reg() || to.is_reg());
                contents.insert(to, contents[&from]);
            });
            assert!((0..count).all(|it| contents[&places[it]] == source(it)), "{number}");
        }
    }
}
