//! Decides, from the profile and from past exits, what to guard and what to handle.

use super::Translator;
use crate::profile::profiler::Seen;
use crate::schema::*;
use jitd_agent::SiteProfile;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{KindSet, Op, Reason, Value};

impl<'a> Translator<'a, '_> {
    pub(super) fn site(&self) -> &'a SiteProfile {
        let current = self.current();
        &current.record.function.profile()[current.instruction.pc as usize]
    }

    pub(super) fn saw(&self, any_of: Seen) -> bool {
        Seen::from_bits_retain(self.site().flags()).intersects(any_of)
    }

    /// An exit, unless the case `happens` or exits for it have failed before; then `label`.
    pub(super) fn exit_or(&self, label: Label, reason: Reason, happens: bool) -> Otherwise {
        if !happens && self.b.may_speculate(reason) {
            Otherwise::Exit(reason)
        } else {
            Otherwise::Goto(label)
        }
    }

    pub(super) fn leave_fast_path(&mut self) -> Otherwise {
        Otherwise::Cold(self.b.general_case())
    }

    /// Where a case goes that the fast path does not handle.
    pub(super) fn unhandled(&mut self, reason: Reason, happens: bool) -> Otherwise {
        if happens { self.leave_fast_path() } else { self.b.otherwise(reason) }
    }

    /// The kinds that an operand is likely to have. What is known beats a profile that disagrees.
    pub(super) fn likely_kinds(&self, value: Value, operand: usize) -> KindSet {
        let known = self.b.kinds(value);
        let seen = self.site().operands[operand].kinds().map(|seen| seen & known);
        seen.filter(|seen| !seen.is_empty()).unwrap_or(known)
    }

    /// Goes on only if the operand has one of `kinds`.
    pub(super) fn expect(
        &mut self,
        value: Value,
        operand: usize,
        kinds: impl Into<KindSet>,
    ) -> Value {
        let (likely, kinds) = (self.likely_kinds(value, operand), kinds.into());
        let otherwise = self.unhandled(Reason::Type, !likely.is_within(kinds));
        if !likely.intersects(kinds) {
            self.b.give_up(otherwise);
        }
        self.b.require_kind(value, kinds, otherwise)
    }

    /// The kinds to guard for, if `seen` is narrow enough to be worth it.
    pub(super) fn worth_guarding(&self, seen: Option<KindSet>) -> Option<KindSet> {
        let seen = seen.filter(|seen| !seen.is_empty() && self.b.may_speculate(Reason::Type))?;
        // A boolean that has had one value will soon have the other.
        if seen.is_within(BOOLEANS) { Some(BOOLEANS) } else { seen.single().map(KindSet::from) }
    }

    pub(super) fn speculate(&mut self, value: Value, seen: Option<KindSet>) -> Value {
        match self.worth_guarding(seen).filter(|&kinds| self.b.kinds(value).intersects(kinds)) {
            Some(kinds) => self.b.require_kind(value, kinds, Otherwise::Exit(Reason::Type)),
            None => value,
        }
    }

    pub(super) fn speculate_operand(&mut self, value: Value, operand: usize) -> Value {
        self.speculate(value, self.site().operands[operand].kinds())
    }

    pub(super) fn speculate_result(&mut self, value: Value) -> Value {
        self.speculate(value, self.site().result.kinds())
    }

    pub(super) fn has_given_nil(&self) -> bool {
        self.site().result.kinds().is_none_or(|kinds| kinds.contains(NIL))
    }

    pub(super) fn is_zero(&mut self, value: Value) -> Value {
        self.b.op_int(Op::Ieq, value, 0)
    }

    pub(super) fn lacks_bits(&mut self, value: Value, bits: u8) -> Value {
        let masked = self.b.op_int(Op::Iand, value, bits.into());
        self.is_zero(masked)
    }

    /// Requires that a leaf routine did not report failure with a negative number.
    pub(super) fn require_success(&mut self, result: Value, otherwise: Otherwise) {
        let failed = self.b.op_int(Op::Ilt, result, 0);
        self.b.require_not(failed, otherwise);
    }

    pub(super) fn require_non_null(&mut self, pointer: Value, otherwise: Otherwise) -> Value {
        let is_null = self.is_zero(pointer);
        let is_valid = self.b.not(is_null);
        self.b.require_for(pointer, is_valid, otherwise)
    }
}
