//! Constant patterns of the string library, parsed once when code is translated.
//!
//! One table tells which of a pattern's items accept a byte, so matching decodes no classes.

mod parse;

use crate::heap::Str;
use std::cell::Cell;
use std::mem::offset_of;

pub const MAX_CAPTURES: usize = 4;

/// What [`search`] returns.
pub const FOUND: i64 = 1;
const NOT_FOUND: i64 = 0;
const UNDECIDED: i64 = -1;

/// A bit for each item.
type Items = u64;

#[derive(Clone, Copy)]
enum Step {
    One(Items),
    Optional(Items),
    Longest(Items),
    Shortest(Items),
    /// Notes the offset in one of the bounds.
    Mark(usize),
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    Text,
    Position,
}

pub struct Pattern {
    /// The offsets at which the last match started and ended, and then each of its captures.
    bounds: [Cell<usize>; 2 * (1 + MAX_CAPTURES)],
    pub captures: Vec<Capture>,
    is_anchored: bool,
    steps: Vec<Step>,
    accepting: [Items; 256],
    /// The items with a class such as `%a`, which only the locale can answer for past ASCII.
    by_locale: Items,
}

/// One call of [`search`].
struct Search<'a> {
    pattern: &'a Pattern,
    subject: &'a [u8],
    needs_locale: bool,
}

impl Pattern {
    /// Where compiled code finds the bounds of the whole match, which is 0, or of a capture.
    pub fn offset_of_bounds(capture: usize) -> usize {
        offset_of!(Pattern, bounds) + 2 * capture * size_of::<usize>()
    }
}

/// Looks for the first match from a position on, which counts as in `string.find`.
pub extern "C" fn search(pattern: &Pattern, subject: Str, position: i64) -> i64 {
    let subject = subject.bytes();
    let mut start = match position {
        1.. => position as usize - 1,
        0 => 0,
        _ => subject.len().saturating_sub(position.unsigned_abs() as usize),
    };
    let mut search = Search { pattern, subject, needs_locale: false };
    while start <= subject.len() {
        if let (false, Some(&Step::One(item))) = (pattern.is_anchored, pattern.steps.first()) {
            while start < subject.len() && !search.accepts(item, start) {
                start += 1;
            }
        }
        let end = search.end_of_match(0, start);
        if search.needs_locale {
            return UNDECIDED;
        }
        if let Some(end) = end {
            pattern.bounds[0].set(start);
            pattern.bounds[1].set(end);
            return FOUND;
        }
        if pattern.is_anchored {
            break;
        }
        start += 1;
    }
    NOT_FOUND
}

impl Search<'_> {
    #[inline(always)]
    fn accepts(&mut self, item: Items, at: usize) -> bool {
        let Some(&byte) = self.subject.get(at) else { return false };
        self.needs_locale |= !byte.is_ascii() && self.pattern.by_locale & item != 0;
        self.pattern.accepting[usize::from(byte)] & item != 0
    }

    fn end_of_match(&mut self, mut next: usize, mut at: usize) -> Option<usize> {
        while let Some(&step) = self.pattern.steps.get(next) {
            next += 1;
            match step {
                Step::One(item) => at = self.accepts(item, at).then_some(at + 1)?,
                Step::Mark(bound) => self.pattern.bounds[bound].set(at),
                Step::End => return (at == self.subject.len()).then_some(at),
                Step::Optional(item) | Step::Longest(item) => {
                    let (shortest, repeats) = (at, matches!(step, Step::Longest(_)));
                    while (repeats || at == shortest) && self.accepts(item, at) {
                        at += 1;
                    }
                    while at > shortest {
                        if let Some(end) = self.end_of_match(next, at) {
                            return Some(end);
                        }
                        at -= 1;
                    }
                }
                Step::Shortest(item) => loop {
                    if let Some(end) = self.end_of_match(next, at) {
                        return Some(end);
                    }
                    at = self.accepts(item, at).then_some(at + 1)?;
                },
            }
        }
        Some(at)
    }
}
