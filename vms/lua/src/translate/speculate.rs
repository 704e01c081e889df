//! Decides, from the profile and from past exits, what to guard and what to handle.

use super::translator::Translator;
use crate::flow::MAX_OPEN_RESULTS;
use crate::heap::{Proto, Table};
use crate::profile::Seen;
use crate::schema::*;
use jitd_agent::build::{Label, Otherwise};
use jitd_agent::ir::{KindSet, Op, Reason, Value};
use jitd_agent::{Routine, SiteProfile};

impl<'a> Translator<'a, '_> {
    pub fn site(&self) -> &'a SiteProfile {
        self.current().record.site(self.instruction().pc)
    }

    pub fn saw(&self, any_of: Seen) -> bool {
        Seen::from_bits_retain(self.site().flags()).intersects(any_of)
    }

    /// Where a failed guard goes: to a side exit, or to `label` if the profile says that the case
    /// `happens`, or if exits for this reason have cost recompiles.
    pub fn exit_or(&self, label: Label, reason: Reason, happens: bool) -> Otherwise {
        if !happens && self.b.may_speculate(reason) {
            Otherwise::Exit(reason)
        } else {
            Otherwise::Goto(label)
        }
    }

    pub fn general_case_edge(&mut self) -> Otherwise {
        Otherwise::Cold(self.b.general_case())
    }

    /// Where a failed guard goes: to the general case if the profile says that it `happens`, and else to an exit.
    pub fn exit_or_general_case(&mut self, reason: Reason, happens: bool) -> Otherwise {
        if happens { self.general_case_edge() } else { self.b.otherwise(reason) }
    }

    /// The kinds that an operand is likely to have. What is proven beats a profile that disagrees.
    pub fn likely_kinds(&self, value: Value, operand: usize) -> KindSet {
        let known = self.b.kinds(value);
        let seen = self.site().operands[operand].kinds().map(|seen| seen & known);
        seen.filter(|seen| !seen.is_empty()).unwrap_or(known)
    }

    /// Goes on only if the operand has one of `kinds`.
    pub fn guard_operand(
        &mut self,
        value: Value,
        index: usize,
        kinds: impl Into<KindSet>,
    ) -> Value {
        let (likely, kinds) = (self.likely_kinds(value, index), kinds.into());
        let otherwise = self.exit_or_general_case(Reason::Type, !likely.is_within(kinds));
        if !likely.intersects(kinds) {
            self.b.give_up(otherwise);
        }
        self.b.require_kind(value, kinds, otherwise)
    }

    /// The kinds to guard for, if `seen` is narrow enough to be worth it.
    pub fn worth_guarding(&self, seen: Option<KindSet>) -> Option<KindSet> {
        let seen = seen.filter(|seen| !seen.is_empty() && self.b.may_speculate(Reason::Type))?;
        // A boolean that has had one value will soon have the other.
        if seen.is_within(BOOLEANS) { Some(BOOLEANS) } else { seen.single().map(KindSet::from) }
    }

    /// Guards that a value has the kind that it has always had, if it has had only one.
    pub fn speculate(&mut self, value: Value, seen: Option<KindSet>) -> Value {
        match self.worth_guarding(seen).filter(|&kinds| self.b.kinds(value).intersects(kinds)) {
            Some(kinds) => self.b.require_kind(value, kinds, Otherwise::Exit(Reason::Type)),
            None => value,
        }
    }

    pub fn speculate_operand(&mut self, value: Value, operand: usize) -> Value {
        self.speculate(value, self.site().operands[operand].kinds())
    }

    /// Guards that an operand has one of `kinds`, and more narrowly the one kind that it has always had.
    pub fn specialize_operand(&mut self, value: Value, operand: usize, kinds: KindSet) -> Value {
        let value = self.speculate_operand(value, operand);
        self.guard_operand(value, operand, kinds)
    }

    pub fn speculate_result(&mut self, value: Value) -> Value {
        self.speculate(value, self.site().result.kinds())
    }

    pub fn has_returned_nil(&self) -> bool {
        self.site().result.kinds().is_none_or(|kinds| kinds.contains(NIL))
    }

    /// Requires that a leaf routine did not report failure with a negative number.
    pub fn require_success(&mut self, result: Value, otherwise: Otherwise) {
        let failed = self.b.op_int(Op::Ilt, result, 0);
        self.b.require_not(failed, otherwise);
    }

    /// Requires a condition that the profile says nothing about. It exits if that fails, and once such
    /// exits have happened, it goes to the general case instead.
    pub fn guard(&mut self, condition: Value, reason: Reason) {
        let otherwise = self.b.otherwise(reason);
        self.b.require(condition, otherwise);
    }

    pub fn guard_not(&mut self, condition: Value, reason: Reason) {
        let otherwise = self.b.otherwise(reason);
        self.b.require_not(condition, otherwise);
    }

    /// Likewise, and returns `checked` in a form whose uses stay below the guard.
    pub fn guard_for(&mut self, checked: Value, condition: Value, reason: Reason) -> Value {
        let otherwise = self.b.otherwise(reason);
        self.b.require_for(checked, condition, otherwise)
    }

    /// Calls a leaf routine that either does its work, or changes nothing and returns a negative number.
    pub fn try_leaf_call(&mut self, routine: &Routine, args: &[Value]) {
        let otherwise = self.b.otherwise(Reason::Override);
        self.b.try_routine(routine, args, otherwise);
    }

    /// The one table that a site has had as its target, if that is worth a guard.
    pub fn usual_table(&self, site: &SiteProfile) -> Option<Table> {
        let address = site.targets.only().filter(|_| self.b.may_speculate(Reason::Target))?;
        self.jit.resolve_table(address)
    }

    /// The Lua functions that the current instruction has called, the most frequent first.
    pub fn profiled_callees(&self) -> impl Iterator<Item = Proto> {
        self.site().targets.ranked().filter_map(|address| self.jit.resolve(address)?.as_proto())
    }

    /// The number of values that a call or `...` has always given, if that is small and worth a guard.
    pub fn usual_value_count(&self) -> Option<u32> {
        let count = self.site().shapes[0].only()?;
        (count <= MAX_OPEN_RESULTS && self.b.may_speculate(Reason::Arity)).then_some(count)
    }
}
