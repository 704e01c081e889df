//! Makes one comparison of two guards that test the parts of one word.
//!
//! A host may keep three bytes beside a value's tag that say what the value is, such as the name of
//! a field. It guards on those, and then on the tag. A failure still takes the exit of the guard
//! that failed.

use super::Selector;
use crate::ir::*;
use crate::x64::mir::{Action, GuardPair};
use regalloc2::Operand;
use smallvec::SmallVec;

impl Selector<'_> {
    /// The operand and the constant of a condition that only its guard uses.
    fn as_equality(&self, condition: Value) -> Option<(Value, u32)> {
        let Node { op: Op::Ieq, args, .. } = &self.graph[condition] else { return None };
        let number = self.graph.as_int(args[1])?.try_into().ok()?;
        self.has_one_use(condition).then_some((args[0], number))
    }

    /// If the guard tests the upper three bytes of the word at `place`, the number that they must be.
    fn upper_bytes_required(&self, guard: Value, place: (Value, i32)) -> Option<u32> {
        let Node { op: Op::Guard, args, .. } = &self.graph[guard] else { return None };
        let (upper, number) = self.as_equality(args[1])?;
        let Node { op: Op::Shr, args: shifted, .. } = &self.graph[upper] else { return None };
        let (access, mut offset) = self.sinkable_load(shifted[0]).map(|it| (it, it.offset))?;
        let base = self.split_offset(self.graph[shifted[0]].args[0], 1, &mut offset);
        let is_that_word = access.width == Width::U32 && (base, offset) == place;
        (is_that_word && self.graph.as_int(shifted[1]) == Some(8) && number >> 24 == 0)
            .then_some(number)
    }

    /// Selects the current node and the guard `before` it as one, if they are such a pair. Only nodes
    /// without effects lie between them.
    pub(super) fn select_pair(&mut self, before: Value) -> Option<()> {
        let Node { op: Op::GuardTag, args, .. } = &self.graph[self.current] else { return None };
        let (base, offset) = self.program.deferred.place_of_tag(self.graph, args[2])?;
        let (_, tag) = self.as_equality(args[1]).filter(|it| it.0 == args[2] && it.1 <= 0xFF)?;
        let word = self.upper_bytes_required(before, (base, offset))? << 8 | tag;

        let mut operands = SmallVec::new();
        let guards = [before, self.current].map(|guard| self.guard(guard, &mut operands));
        operands.push(Operand::reg_use(self.register(base)));
        self.program.guard_pairs.push(GuardPair { guards, offset, word });
        self.push(Action::ExitUnlessBoth(self.program.guard_pairs.len() as u32 - 1), operands);
        Some(())
    }
}
