//! `string.find` and `string.match`, for a constant pattern or none.

use super::{Results, Translator};
use crate::runtime::builtins::StringLib;
use crate::runtime::pattern::{self, Capture, Pattern};
use crate::runtime::{FIND_SUBSTRING, SEARCH, SUBSTRING};
use crate::schema::*;
use crate::translate::pacing::Allocation;
use crate::translate::slots::Wanted;
use jitd_agent::build::Otherwise;
use jitd_agent::ir::{Access, Op, Reason, Value, Width};
use std::rc::Rc;

/// A result of a search, from the bounds of the whole match or of a capture.
#[derive(Clone, Copy)]
enum Part {
    Start(usize),
    End(usize),
    Text(usize),
}

impl Translator<'_, '_> {
    pub fn find_substring(&mut self, [string, needle, start]: [Value; 3]) -> Option<Results> {
        let count = self.results_of_search(2)?;
        let (string, needle) =
            (self.string_argument(string), self.require_argument(needle, STRINGS));
        let start = self.integer_argument(start);
        let first = self.b.call_routine(&FIND_SUBSTRING, &[string, needle, start]);
        let is_found = self.is_positive(first);
        let values = self.if_found(is_found, |this| {
            let (length, before) = (this.string_length(needle), this.b.op_int(Op::Iadd, first, -1));
            [first, this.b.op(Op::Iadd, &[before, length])][..count].to_vec()
        });
        Some(values.into())
    }

    pub fn search(&mut self, function: StringLib, args: [Value; 3]) -> Option<Results> {
        let [string, text, start] = args;
        let text = self.known_string(text)?;
        if function == StringLib::Find && pattern::is_plain(text.bytes()) {
            return self.find_substring(args);
        }
        let pattern = Pattern::parse(text.bytes())?;
        let mut parts = match function {
            StringLib::Find => vec![Part::Start(0), Part::End(0)],
            _ if pattern.captures.is_empty() => vec![Part::Text(0)],
            _ => vec![],
        };
        parts.extend(pattern.captures.iter().zip(1..).map(|(capture, index)| match capture {
            Capture::Text => Part::Text(index),
            Capture::Position => Part::Start(index),
        }));
        let dropped = parts.split_off(self.results_of_search(parts.len())?);
        let has_text = |parts: &[Part]| parts.iter().any(|part| matches!(part, Part::Text(_)));
        let allocation = match has_text(&dropped) {
            true => Some(Allocation::Elided),
            false => has_text(&parts).then_some(Allocation::Real),
        };

        let (string, start) = (self.string_argument(string), self.integer_argument(start));
        let symbol = self.b.keep(Rc::new(pattern), || format!("pattern '{}'", text.to_text()));
        let pattern = self.b.address_of(symbol);
        let outcome = self.b.call_routine(&SEARCH, &[pattern, string, start]);
        let otherwise = self.b.otherwise(Reason::Range);
        self.require_success(outcome, otherwise);
        let is_found = self.b.op_int(Op::Ieq, outcome, pattern::Outcome::Found as i64);
        let values = self.if_found(is_found, |this| {
            parts.iter().map(|&part| this.part_of_match(pattern, string, part)).collect()
        });
        Some(Results { values, allocation })
    }

    /// How many of a match's `count` results to compute. A failure has one result, so a call that
    /// takes them all has to expect a match.
    fn results_of_search(&self, count: usize) -> Option<usize> {
        match self.wanted_results() {
            Some(Wanted::First(wanted)) => Some(count.min(wanted as usize)),
            Some(Wanted::All(expected)) if expected as usize == count => Some(count),
            _ => (count == 1).then_some(count),
        }
    }

    fn if_found(
        &mut self,
        is_found: Value,
        found: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (missing, done) = (self.b.label(), self.b.label());
        let otherwise = match self.wanted_results() {
            Some(Wanted::All(2..)) => self.b.otherwise(Reason::Range),
            _ => Otherwise::Goto(missing),
        };
        self.b.require(is_found, otherwise);
        let values = found(self);
        self.b.goto(done, &values);
        self.b.bind(missing);
        let nils = vec![self.b.singleton(NIL); values.len()];
        self.b.goto(done, &nils);
        self.b.bind(done).map_or(nils, |values| values.to_vec())
    }

    fn part_of_match(&mut self, pattern: Value, string: Value, part: Part) -> Value {
        let bound = |capture| Access::new(RUNTIME, Width::U64, Pattern::offset_of_bounds(capture));
        match part {
            Part::Start(capture) => {
                let before = self.b.load(pattern, bound(capture));
                self.b.op_int(Op::Iadd, before, 1)
            }
            Part::End(capture) => {
                self.b.load(pattern, bound(capture).plus(size_of::<usize>() as i32))
            }
            Part::Text(capture) => {
                let [first, last] = [Part::Start(capture), Part::End(capture)]
                    .map(|part| self.part_of_match(pattern, string, part));
                let text = self.b.call_routine(&SUBSTRING, &[self.state, string, first, last]);
                self.new_string(text)
            }
        }
    }
}
