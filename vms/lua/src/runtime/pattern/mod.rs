//! Patterns of the string library, parsed once. Each item becomes a set of bytes, so matching decodes no classes.

mod bytes;
mod parse;

use crate::heap::Str;
use bytes::ByteSet;
use std::cell::Cell;
use std::mem::offset_of;

pub const MAX_CAPTURES: usize = 9;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(i64)]
pub enum Outcome {
    Found = 1,
    NotFound = 0,
    /// Only the library can tell.
    Undecided = -1,
}

#[derive(Clone, Copy)]
enum Step {
    One(ByteSet),
    Optional(ByteSet),
    Longest(ByteSet),
    /// Like `Longest`, where no shorter run could match if that one does not.
    Run(ByteSet),
    Shortest(ByteSet),
    /// `%b`, with the bytes that open and close.
    Balanced(u8, u8),
    /// `%f`.
    Frontier(ByteSet),
    /// The text of the capture with this number.
    Again(usize),
    /// Records the current offset as the start or the end of a capture.
    Mark(usize),
    End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    Text,
    Position,
}

#[derive(Default)]
pub struct Pattern {
    /// The offsets at which the last match started and ended, and then each of its captures.
    bounds: [Cell<usize>; 2 * (1 + MAX_CAPTURES)],
    pub captures: Vec<Capture>,
    pub is_anchored: bool,
    /// The bytes that a match can start with, if it cannot be empty, and that byte if there is only one.
    first: Option<ByteSet>,
    first_byte: Option<u8>,
    steps: Vec<Step>,
    /// It has a class such as `%a`, which only the locale can answer for past ASCII.
    by_locale: bool,
}

/// One call of [`Pattern::search`].
struct Search<'a> {
    pattern: &'a Pattern,
    subject: &'a [u8],
    /// The bytes past ASCII that need no question to the locale, or no more.
    asked: u128,
    needs_locale: bool,
}

impl Pattern {
    /// Where compiled code finds the bounds of the whole match, which is 0, or of a capture.
    pub fn offset_of_bounds(capture: usize) -> usize {
        offset_of!(Pattern, bounds) + 2 * capture * size_of::<usize>()
    }

    /// Those of the last match. A position has only a start.
    pub fn bounds(&self, capture: usize) -> (usize, usize) {
        (self.bounds[2 * capture].get(), self.bounds[2 * capture + 1].get())
    }

    /// Looks for the first match from an offset on that does not end at `last_end`.
    #[inline]
    pub fn search(&self, subject: &[u8], mut start: usize, last_end: Option<usize>) -> Outcome {
        let asked = if self.by_locale { 0 } else { u128::MAX };
        let mut search = Search { pattern: self, subject, asked, needs_locale: false };
        while start <= subject.len() {
            if !self.is_anchored {
                start = search.next_candidate(start);
            }
            let end = search.end_of_match(&self.steps, start);
            if search.needs_locale {
                return Outcome::Undecided;
            }
            if let Some(end) = end.filter(|&end| Some(end) != last_end) {
                self.bounds[0].set(start);
                self.bounds[1].set(end);
                return Outcome::Found;
            }
            if self.is_anchored {
                break;
            }
            start += 1;
        }
        Outcome::NotFound
    }
}

/// Whether `string.find` takes the pattern for plain text.
pub fn is_plain(pattern: &[u8]) -> bool {
    !pattern.iter().any(|byte| b"^$*+?.([%-".contains(byte))
}

/// The routine for a constant pattern. `position` counts as in `string.find`.
pub extern "C" fn search(pattern: &Pattern, subject: Str, position: i64) -> Outcome {
    let subject = subject.bytes();
    let start = match position {
        1.. => position as usize - 1,
        0 => 0,
        _ => subject.len().saturating_sub(position.unsigned_abs() as usize),
    };
    pattern.search(subject, start, None)
}

impl Search<'_> {
    /// Skips the offsets at which no match can start.
    fn next_candidate(&mut self, at: usize) -> usize {
        if let Some(byte) = self.pattern.first_byte {
            let rest = &self.subject[at..];
            // Where the byte is common, this spares most calls.
            if rest.first() == Some(&byte) {
                return at;
            }
            return at + memchr::memchr(byte, rest).unwrap_or(rest.len());
        }
        self.pattern.first.as_ref().map_or(at, |first| self.end_of_run(first, false, at))
    }

    #[inline(always)]
    fn is_member(&mut self, set: &ByteSet, byte: u8) -> bool {
        if !byte.is_ascii() && self.asked >> (byte - 0x80) & 1 == 0 {
            self.ask_locale(byte);
        }
        set.contains(byte)
    }

    /// Only a locale with a single-byte encoding, such as Latin-1, has classes for such a byte.
    #[cold]
    fn ask_locale(&mut self, byte: u8) {
        // SAFETY: both take any byte.
        self.needs_locale |=
            unsafe { libc::isprint(byte.into()) != 0 || libc::iscntrl(byte.into()) != 0 };
        self.asked |= 1 << (byte - 0x80);
    }

    #[inline(always)]
    fn accepts(&mut self, set: &ByteSet, at: usize) -> bool {
        self.subject.get(at).is_some_and(|&byte| self.is_member(set, byte))
    }

    /// Passes the bytes that are members of the set, or those that are not.
    #[inline(always)]
    fn end_of_run(&mut self, set: &ByteSet, of_members: bool, mut at: usize) -> usize {
        while self.subject.get(at).is_some_and(|&byte| self.is_member(set, byte) == of_members) {
            at += 1;
        }
        at
    }

    fn end_of_balanced(&self, open: u8, close: u8, at: usize) -> Option<usize> {
        let inside = self.subject[at..].strip_prefix(&[open])?;
        let mut depth = 1usize;
        let length = inside.iter().position(|&byte| {
            depth = if byte == close { depth - 1 } else { depth + usize::from(byte == open) };
            depth == 0
        })?;
        Some(at + length + 2)
    }

    fn end_of_match(&mut self, mut steps: &[Step], mut at: usize) -> Option<usize> {
        while let [step, rest @ ..] = steps {
            steps = rest;
            match step {
                Step::One(set) => at = self.accepts(set, at).then_some(at + 1)?,
                Step::Run(set) => at = self.end_of_run(set, true, at),
                Step::Mark(bound) => self.pattern.bounds[*bound].set(at),
                Step::End => return (at == self.subject.len()).then_some(at),
                Step::Optional(set) => {
                    if self.accepts(set, at)
                        && let Some(end) = self.end_of_match(rest, at + 1)
                    {
                        return Some(end);
                    }
                }
                Step::Longest(set) => {
                    for end_of_run in (at + 1..=self.end_of_run(set, true, at)).rev() {
                        if let Some(end) = self.end_of_match(rest, end_of_run) {
                            return Some(end);
                        }
                    }
                }
                Step::Shortest(set) => loop {
                    if let Some(end) = self.end_of_match(rest, at) {
                        return Some(end);
                    }
                    at = self.accepts(set, at).then_some(at + 1)?;
                },
                Step::Balanced(open, close) => at = self.end_of_balanced(*open, *close, at)?,
                Step::Frontier(set) => {
                    // A zero stands before and after the subject.
                    let [before, after] = [at.wrapping_sub(1), at]
                        .map(|offset| self.subject.get(offset).copied().unwrap_or(0));
                    if self.is_member(set, before) || !self.is_member(set, after) {
                        return None;
                    }
                }
                Step::Again(capture) => {
                    let (start, end) = self.pattern.bounds(*capture);
                    let is_same = self.subject[at..].starts_with(&self.subject[start..end]);
                    at = is_same.then_some(at + (end - start))?;
                }
            }
        }
        Some(at)
    }
}
