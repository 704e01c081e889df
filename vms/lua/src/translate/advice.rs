//! Tells the program's author what is slow at the current instruction.

use super::inline::Refusal;
use super::translator::Translator;
use crate::bytecode::{Instruction, Opcode};
use crate::heap::{Proto, Str};
use crate::profile::Seen;
use crate::schema::*;
use crate::state::watch::redefinition;
use jitd_agent::ir::{Kind, KindSet, Value};
use jitd_agent::{Advice, Place, Topic};
use std::time::Duration;

/// Estimates of what each problem costs a run, by which advice is ranked. They decide nothing else.
const COST_OF_BRANCHING_ON_KIND: Duration = Duration::from_nanos(5);
const COST_OF_GENERAL_CASE: Duration = Duration::from_nanos(50);
const COST_OF_CALL: Duration = Duration::from_nanos(4);
const COST_OF_VARARG_CALL: Duration = Duration::from_nanos(10);
const COST_OF_NEW_DEFINITION: Duration = Duration::from_nanos(40);

const CONVERT_ONCE: &str = "Convert the strings once, with tonumber, where they come in.";

/// Libraries often redefine `%` for strings, to format them.
fn converts_strings(op: Opcode) -> bool {
    op.is_arithmetic() && !matches!(op, Opcode::Mod | Opcode::ModK)
}

/// The name that a Lua programmer knows the type by, except that integers and floats differ.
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
    pub fn place(&self) -> Option<Place> {
        self.current().record.function.place(Some(self.instruction().pc))
    }

    fn advise(&mut self, advice: impl FnOnce(&Self, Place) -> Option<Advice>) {
        if self.b.agent().wants_advice() {
            let advice = self.place().and_then(|place| advice(self, place));
            self.b.advise(|| advice);
        }
    }

    /// Has the code count how often an operand takes a slow path: one of several types, or a string in arithmetic.
    pub fn advise_on_types(&mut self, i: Instruction) {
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
            let (names, usual) = (type_names(kinds), seen.ranked().next());
            let (Some(slot), Some(usual)) = (slot, usual) else { continue };
            if names.len() == 1 {
                if kinds.is_within(STRINGS) && converts_strings(i.op) {
                    let problem = "This arithmetic turns a string into a number each time.";
                    self.advise(|_, place| {
                        Some(Advice::new(
                            Topic::Types,
                            place,
                            problem,
                            CONVERT_ONCE,
                            COST_OF_GENERAL_CASE,
                        ))
                    });
                }
                continue;
            }
            let is_inline = role == "key" || kinds.is_within(NUMBERS);
            let (quick, cost) = match is_inline {
                true => (usual.into(), COST_OF_BRANCHING_ON_KIND),
                false => (NUMBERS, COST_OF_GENERAL_CASE),
            };
            let remedy = match kinds.is_within(NUMBERS) {
                true => "Keep these numbers of one kind: write 0.0 for 0, or use // for /.",
                false if !is_inline && kinds.intersects(STRINGS) => CONVERT_ONCE,
                false => "Give each type a line, or a function, of its own.",
            };
            let (value, place) = (self.b.get(slot), self.place());
            if self.b.kinds(value).single().is_none() {
                let is_slow = self.b.is_kind(value, value_kinds() - quick);
                let problem = format!("One {role} here has several types: {}.", names.join(", "));
                let advice = || Some(Advice::new(Topic::Types, place?, problem, remedy, cost));
                self.b.advise_if(is_slow, advice);
            }
        }
    }

    /// Advises on storing a new closure under a constant name, if the table is the globals or is
    /// watched, and so is likely to be a class or a module.
    pub fn advise_on_definition(&mut self, i: Instruction, name: Str, value: Value) {
        if self.known_proto(value).is_some()
            && (i.op == Opcode::SetTabUp || self.saw(Seen::WATCHED))
        {
            self.advise(|_, place| Some(redefinition(place, Some(name), COST_OF_NEW_DEFINITION)));
        }
    }

    pub fn advise_on_call(&mut self, i: Instruction, known: Option<Proto>) {
        self.advise(|this, place| {
            let (problem, remedy, cost) = if known.is_none() && this.site().targets.is_megamorphic()
            {
                let problem = "This call is not inlined: it goes to more than four functions.";
                let remedy = "Split the call by case, so that each line calls at most four.";
                (problem.into(), remedy, COST_OF_CALL)
            } else {
                let refused = |callee| Some((callee, this.refusal_of_call(i, callee, 0)?));
                let (callee, refusal) =
                    known.map_or_else(|| this.profiled_callees().find_map(refused), refused)?;
                let (why, remedy) = explain(refusal)?;
                let (file, line) = (callee.source_name(), callee.first_line());
                let file = file.rsplit('/').next()?;
                let cost = if callee.is_vararg() { COST_OF_VARARG_CALL } else { COST_OF_CALL };
                (format!("The function at {file}:{line} is not inlined here: {why}."), remedy, cost)
            };
            Some(Advice::new(Topic::NotInlined, place, problem, remedy, cost))
        });
    }
}

/// The reason and the remedy, or none if the program's author has nothing to change.
fn explain(refusal: Refusal) -> Option<(&'static str, &'static str)> {
    Some(match refusal {
        Refusal::ManyVarargs => {
            ("its `...` gets more than six values", "Give it named parameters.")
        }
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
