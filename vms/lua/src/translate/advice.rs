//! Tells the program's author what is slow at the current instruction.

use super::Translator;
use super::inline::Refusal;
use crate::bytecode::{Instruction, Opcode};
use crate::heap::{Proto, Str};
use crate::profile::profiler::Seen;
use crate::schema::*;
use crate::state::watch::redefinition;
use jitd_agent::ir::{Kind, KindSet, Value};
use jitd_agent::{Advice, Place, Topic};
use std::time::Duration;

/// Estimates, in nanoseconds.
const COST_OF_BRANCHING_ON_KIND: u64 = 5;
const COST_OF_GENERAL_CASE: u64 = 50;
const COST_OF_CALL: u64 = 4;
const COST_OF_VARARG_CALL: u64 = 10;
const COST_OF_NEW_DEFINITION: u64 = 40;

/// As a Lua programmer tells types apart, but for the two kinds of number.
fn type_name(kind: Kind) -> &'static str {
    match kind {
        _ if STRINGS.contains(kind) => "string",
        _ if BOOLEANS.contains(kind) => "boolean",
        _ if FUNCTIONS.contains(kind) => "function",
        _ => name_of(kind),
    }
}

fn type_names(kinds: KindSet) -> Vec<&'static str> {
    let mut names: Vec<_> = kinds.iter().map(type_name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl Translator<'_, '_> {
    pub(super) fn place(&self) -> Option<Place> {
        self.current().record.function.place(Some(self.current().instruction.pc))
    }

    fn advise(&mut self, advice: impl FnOnce(&Self, Place) -> Option<Advice>) {
        if self.b.agent().wants_advice() {
            let advice = self.place().and_then(|place| advice(self, place));
            self.b.advise(|| advice);
        }
    }

    /// Counts the passes that take a slower way than the usual one.
    pub(super) fn advise_on_types(&mut self, i: Instruction) {
        use Opcode::*;
        let (slots, role) = match i.op {
            _ if !self.b.agent().wants_advice() => return,
            GetTable => ([None, Some(i.rc())], "key"),
            SetTable => ([None, Some(i.rb())], "key"),
            Lt | Le => ([Some(i.ra()), Some(i.rb())], "operand"),
            LtI | LeI | GtI | GeI => ([Some(i.ra()), None], "operand"),
            // Only an operand that is a register has a profile.
            op if op.is_arithmetic() => ([Some(i.rb()), Some(i.rc())], "operand"),
            _ => return,
        };
        for (slot, seen) in slots.into_iter().zip(&self.site().operands) {
            let kinds: KindSet = seen.ranked().collect();
            let (Some(slot), Some(usual), [_, _, ..]) =
                (slot, seen.ranked().next(), &type_names(kinds)[..])
            else {
                continue;
            };
            let is_inline = role == "key" || kinds.is_within(NUMBERS);
            let (quick, cost) = match is_inline {
                true => (usual.into(), COST_OF_BRANCHING_ON_KIND),
                false => (NUMBERS, COST_OF_GENERAL_CASE),
            };
            let remedy = match kinds.is_within(NUMBERS) {
                true => "Keep these numbers of one kind: write 0.0 for 0, or use // for /.",
                false if !is_inline && kinds.intersects(STRINGS) => {
                    "Convert the strings once, with tonumber, where they come in."
                }
                false => "Give each type a line, or a function, of its own.",
            };
            let (value, place) = (self.b.get(slot), self.place());
            if self.b.kinds(value).single().is_none() {
                let is_slow = self.b.is_kind(value, value_kinds() - quick);
                let problem =
                    format!("One {role} here has several types: {}.", type_names(kinds).join(", "));
                let (topic, cost) = (Topic::Types, Duration::from_nanos(cost));
                self.b
                    .advise_if(is_slow, || Some(Advice::new(topic, place?, problem, remedy, cost)));
            }
        }
    }

    /// For a store of a new closure under a constant name. Only a table that code has taken fields of
    /// for constants is likely to be a class or a module.
    pub(super) fn advise_on_definition(&mut self, i: Instruction, name: Str, value: Value) {
        if self.known_proto(value).is_some()
            && (i.op == Opcode::SetTabUp || self.saw(Seen::WATCHED))
        {
            let cost = Duration::from_nanos(COST_OF_NEW_DEFINITION);
            self.advise(|_, place| Some(redefinition(place, Some(name), cost)));
        }
    }

    pub(super) fn advise_on_call(&mut self, i: Instruction, known: Option<Proto>) {
        self.advise(|this, place| {
            let targets = &this.site().targets;
            let profiled = targets.ranked().filter_map(|it| this.jit.recall(it)?.as_proto());
            let refused = |callee| Some((callee, this.refusal_of_call(i, callee)?));
            let (problem, remedy, cost) = if known.is_none() && targets.is_megamorphic() {
                let remedy = "Split the call by case, so that each line calls at most four.";
                (
                    "This call is not inlined: it goes to more than four functions.".into(),
                    remedy,
                    COST_OF_CALL,
                )
            } else {
                let (callee, refusal) =
                    known.map_or_else(|| { profiled }.find_map(refused), refused)?;
                let (why, remedy) = explain(refusal)?;
                let (file, line) = (callee.source_name(), callee.first_line());
                let file = file.rsplit('/').next()?;
                let cost = if callee.is_vararg() { COST_OF_VARARG_CALL } else { COST_OF_CALL };
                (format!("The function at {file}:{line} is not inlined here: {why}."), remedy, cost)
            };
            let cost = Duration::from_nanos(cost);
            Some(Advice::new(Topic::NotInlined, place, problem, remedy, cost))
        });
    }
}

/// None where the program's author has nothing to change.
fn explain(refusal: Refusal) -> Option<(&'static str, &'static str)> {
    Some(match refusal {
        Refusal::Vararg => ("it takes `...`", "Give it named parameters."),
        Refusal::OpenList => (
            "the number of its arguments or results varies",
            "Pass a fixed number of values, and put the call in parentheses if one result is enough.",
        ),
        Refusal::LargeCallee => {
            ("it is too long", "Keep its usual case short, and move the rest to another function.")
        }
        Refusal::Needless => return None,
    })
}
