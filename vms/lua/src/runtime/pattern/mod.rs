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

/// A set of the pattern's items, such as `%d` or `[a-z]`, with a bit for each.
type Items = u64;

#[derive(Clone, Copy)]
enum Step {
    One(Items),
    Optional(Items),
    Longest(Items),
    Shortest(Items),
    /// Records the current offset as the start or the end of a capture.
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
    /// The item that every match starts with, if there is one, and its byte if it accepts only one.
    first_item: Option<Items>,
    first_byte: Option<u8>,
    steps: Vec<Step>,
    accepting: [Items; 256],
    /// The items with a class such as `%a`, which only the locale can answer for past ASCII.
    by_locale: Items,
}

/// One call of [`search`].
struct Search<'a> {
    pattern: &'a Pattern,
    subject: &'a [u8],
    /// The bytes past ASCII that the locale has been asked about.
    asked: u128,
    needs_locale: bool,
}

impl Pattern {
    /// Where compiled code finds the bounds of the whole match, which is 0, or of a capture.
    pub fn offset_of_bounds(capture: usize) -> usize {
        offset_of!(Pattern, bounds) + 2 * capture * size_of::<usize>()
    }
}

/// Whether `string.find` takes the pattern for plain text.
pub fn is_plain(pattern: &[u8]) -> bool {
    !pattern.iter().any(|byte| b"^$*+?.([%-".contains(byte))
}

/// Looks for the first match from a position on, which counts as in `string.find`.
pub extern "C" fn search(pattern: &Pattern, subject: Str, position: i64) -> i64 {
    let subject = subject.bytes();
    let mut start = match position {
        1.. => position as usize - 1,
        0 => 0,
        _ => subject.len().saturating_sub(position.unsigned_abs() as usize),
    };
    let mut search = Search { pattern, subject, asked: 0, needs_locale: false };
    while start <= subject.len() {
        if !pattern.is_anchored {
            start = search.next_candidate(start);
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
    /// Skips the offsets at which no match can start.
    fn next_candidate(&mut self, mut at: usize) -> usize {
        if let Some(byte) = self.pattern.first_byte {
            let rest = &self.subject[at..];
            // Where the byte is common, this spares most calls.
            if rest.first() == Some(&byte) {
                return at;
            }
            return at + memchr::memchr(byte, rest).unwrap_or(rest.len());
        }
        if let Some(item) = self.pattern.first_item {
            while at < self.subject.len() && !self.accepts(item, at) {
                at += 1;
            }
        }
        at
    }

    #[inline(always)]
    fn accepts(&mut self, item: Items, at: usize) -> bool {
        let Some(&byte) = self.subject.get(at) else { return false };
        if !byte.is_ascii()
            && self.pattern.by_locale & item != 0
            && self.asked >> (byte - 0x80) & 1 == 0
        {
            self.ask_locale(byte);
        }
        self.pattern.accepting[usize::from(byte)] & item != 0
    }

    /// Only a locale with a single-byte encoding, such as Latin-1, has classes for such a byte.
    #[cold]
    fn ask_locale(&mut self, byte: u8) {
        // SAFETY: both take any byte.
        self.needs_locale |=
            unsafe { libc::isprint(byte.into()) != 0 || libc::iscntrl(byte.into()) != 0 };
        self.asked |= 1 << (byte - 0x80);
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
