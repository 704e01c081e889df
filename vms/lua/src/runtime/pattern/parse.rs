//! Turns a pattern's text into steps. One that is malformed is left to the library, which has its errors.

use super::bytes::ByteSet;
use super::{Capture, MAX_CAPTURES, Pattern, Step};

/// The library fails once its matcher is 200 calls deep, which so many steps cannot make it.
const MAX_STEPS: usize = 150;

impl Pattern {
    pub fn parse(text: &[u8]) -> Option<Pattern> {
        let mut rest = text.strip_prefix(b"^").unwrap_or(text);
        let mut pattern = Pattern { is_anchored: rest.len() < text.len(), ..Pattern::default() };
        let mut open = Vec::new();
        while !rest.is_empty() && pattern.steps.len() < MAX_STEPS {
            let (step, after) = match *rest {
                [b'(', b')', ref rest @ ..] => {
                    (Step::Mark(2 * pattern.add_capture(Capture::Position)?), rest)
                }
                [b'(', ref rest @ ..] => {
                    open.push(pattern.add_capture(Capture::Text)?);
                    (Step::Mark(2 * pattern.captures.len()), rest)
                }
                [b')', ref rest @ ..] => (Step::Mark(2 * open.pop()? + 1), rest),
                [b'$'] => (Step::End, &[][..]),
                [b'%', b'b', open, close, ref rest @ ..] => (Step::Balanced(open, close), rest),
                [b'%', b'f', b'[', ..] => {
                    let (set, rest) = pattern.item(&rest[2..])?;
                    (Step::Frontier(set), rest)
                }
                [b'%', digit @ b'1'..=b'9', ref rest @ ..] => {
                    let number = usize::from(digit - b'0');
                    let is_text = pattern.captures.get(number - 1) == Some(&Capture::Text);
                    ((is_text && !open.contains(&number)).then_some(Step::Again(number))?, rest)
                }
                _ => {
                    let (set, rest) = pattern.item(rest)?;
                    pattern.repetition(set, rest)
                }
            };
            pattern.steps.push(step);
            rest = after;
        }
        pattern.find_runs();
        pattern.first = next_bytes(&pattern.steps);
        pattern.first_byte =
            pattern.first.and_then(|set| set.only()).filter(|_| !pattern.by_locale);
        (rest.is_empty() && open.is_empty()).then_some(pattern)
    }

    /// A repetition need not backtrack if what follows it always matches, or cannot start with one of its bytes.
    fn find_runs(&mut self) {
        for index in 0..self.steps.len() {
            let (Step::Longest(set), rest) = (self.steps[index], &self.steps[index + 1..]) else {
                continue;
            };
            let is_last = rest.iter().all(|step| matches!(step, Step::Mark(_) | Step::End));
            if is_last || next_bytes(rest).is_some_and(|next| next.is_disjoint(&set)) {
                self.steps[index] = Step::Run(set);
            }
        }
    }

    /// Returns its number, counted from one.
    fn add_capture(&mut self, capture: Capture) -> Option<usize> {
        self.captures.push(capture);
        (self.captures.len() <= MAX_CAPTURES).then_some(self.captures.len())
    }

    /// Like the next two, this also returns the text after what it has read.
    fn item<'a>(&mut self, text: &'a [u8]) -> Option<(ByteSet, &'a [u8])> {
        match *text {
            [] | [b'%'] | [b'%', b'b' | b'f' | b'0', ..] => None,
            [b'[', b'^', ref rest @ ..] => {
                self.set(rest).map(|(set, rest)| (set.complement(), rest))
            }
            [b'[', ref rest @ ..] => self.set(rest),
            [b'%', letter, ref rest @ ..] => Some((self.class(letter), rest)),
            [b'.', ref rest @ ..] => Some((ByteSet::ALL, rest)),
            [literal, ref rest @ ..] => Some((ByteSet::single(literal), rest)),
        }
    }

    fn repetition<'a>(&mut self, set: ByteSet, text: &'a [u8]) -> (Step, &'a [u8]) {
        match text {
            [b'?', rest @ ..] => (Step::Optional(set), rest),
            [b'*', rest @ ..] => (Step::Longest(set), rest),
            [b'-', rest @ ..] => (Step::Shortest(set), rest),
            [b'+', rest @ ..] => {
                self.steps.push(Step::One(set));
                (Step::Longest(set), rest)
            }
            _ => (Step::One(set), text),
        }
    }

    fn set<'a>(&mut self, text: &'a [u8]) -> Option<(ByteSet, &'a [u8])> {
        // A bracket that comes first is a member.
        let mut end = 0;
        while end == 0 || *text.get(end)? != b']' {
            end += if *text.get(end)? == b'%' { 2 } else { 1 };
        }
        let (mut set, mut members) = (ByteSet::default(), &text[..end]);
        loop {
            let (more, rest) = match *members {
                [] => return Some((set, &text[end + 1..])),
                [b'%'] => return None,
                [b'%', letter, ref rest @ ..] => (self.class(letter), rest),
                [low, b'-', high, ref rest @ ..] => (ByteSet::of(&[(low, high)]), rest),
                [literal, ref rest @ ..] => (ByteSet::single(literal), rest),
            };
            (set, members) = (set.union(more), rest);
        }
    }

    fn class(&mut self, letter: u8) -> ByteSet {
        let name = letter.to_ascii_lowercase();
        let Some(class) = ByteSet::class(name) else { return ByteSet::single(letter) };
        self.by_locale |= !b"dxz".contains(&name);
        if letter == name { class } else { class.complement() }
    }
}

/// The bytes that a match of these steps can start with, if it must start with one.
fn next_bytes(steps: &[Step]) -> Option<ByteSet> {
    match *steps.iter().find(|step| !matches!(step, Step::Mark(_)))? {
        Step::One(set) => Some(set),
        Step::Balanced(open, _) => Some(ByteSet::single(open)),
        _ => None,
    }
}
