//! Turns a pattern's text into steps. A pattern that is malformed, or that has `%b`, `%f` or a back
//! reference, is left to the library.

use super::{Capture, Items, MAX_CAPTURES, Pattern, Step};

impl Pattern {
    pub fn parse(text: &[u8]) -> Option<Pattern> {
        let mut rest = text.strip_prefix(b"^").unwrap_or(text);
        let mut pattern = Pattern {
            bounds: Default::default(),
            captures: Vec::new(),
            is_anchored: rest.len() < text.len(),
            first_item: None,
            first_byte: None,
            steps: Vec::new(),
            accepting: [0; 256],
            by_locale: 0,
        };
        let mut open = Vec::new();
        while !rest.is_empty() {
            rest = match rest {
                [b'(', b')', rest @ ..] => {
                    pattern.start_capture(Capture::Position)?;
                    rest
                }
                [b'(', rest @ ..] => {
                    open.push(pattern.start_capture(Capture::Text)?);
                    rest
                }
                [b')', rest @ ..] => {
                    pattern.steps.push(Step::Mark(open.pop()? + 1));
                    rest
                }
                [b'$'] => {
                    pattern.steps.push(Step::End);
                    &[]
                }
                _ => {
                    let item = Items::checked_shl(1, rest.len() as u32)?;
                    let rest = pattern.item(item, rest)?;
                    pattern.repetition(item, rest)
                }
            };
        }
        pattern.find_first_item();
        open.is_empty().then_some(pattern)
    }

    fn find_first_item(&mut self) {
        let first = self.steps.iter().find(|step| !matches!(step, Step::Mark(_)));
        let Some(&Step::One(item)) = first else { return };
        let mut bytes = (0..=u8::MAX).filter(|&byte| self.accepting[usize::from(byte)] & item != 0);
        self.first_item = Some(item);
        if let (Some(only), None, 0) = (bytes.next(), bytes.next(), self.by_locale & item) {
            self.first_byte = Some(only);
        }
    }

    /// Returns the bound that marks its start.
    fn start_capture(&mut self, capture: Capture) -> Option<usize> {
        self.captures.push(capture);
        let bound = 2 * self.captures.len();
        self.steps.push(Step::Mark(bound));
        (self.captures.len() <= MAX_CAPTURES).then_some(bound)
    }

    /// Like the next two, this returns the text after what it has read.
    fn item<'a>(&mut self, item: Items, text: &'a [u8]) -> Option<&'a [u8]> {
        match *text {
            [] | [b'%'] | [b'%', b'b' | b'f' | b'0'..=b'9', ..] => return None,
            [b'[', b'^', ref set @ ..] => {
                let rest = self.set(item, set)?;
                self.accepting.iter_mut().for_each(|items| *items ^= item);
                return Some(rest);
            }
            [b'[', ref set @ ..] => return self.set(item, set),
            [b'%', letter, ref rest @ ..] => {
                self.accept_class(item, letter);
                return Some(rest);
            }
            [b'.', ..] => self.accept(item, |_| true),
            [literal, ..] => self.accepting[usize::from(literal)] |= item,
        }
        Some(&text[1..])
    }

    fn repetition<'a>(&mut self, item: Items, text: &'a [u8]) -> &'a [u8] {
        let (steps, length): (&[Step], _) = match text.first() {
            Some(b'?') => (&[Step::Optional(item)], 1),
            Some(b'*') => (&[Step::Longest(item)], 1),
            Some(b'+') => (&[Step::One(item), Step::Longest(item)], 1),
            Some(b'-') => (&[Step::Shortest(item)], 1),
            _ => (&[Step::One(item)], 0),
        };
        self.steps.extend(steps);
        &text[length..]
    }

    fn set<'a>(&mut self, item: Items, text: &'a [u8]) -> Option<&'a [u8]> {
        // A bracket that comes first is a member.
        let mut end = 0;
        while end == 0 || *text.get(end)? != b']' {
            end += if *text.get(end)? == b'%' { 2 } else { 1 };
        }
        let mut members = &text[..end];
        loop {
            members = match *members {
                [] => return Some(&text[end + 1..]),
                [b'%'] => return None,
                [b'%', letter, ref rest @ ..] => {
                    self.accept_class(item, letter);
                    rest
                }
                [low, b'-', high, ref rest @ ..] => {
                    self.accept(item, |byte| (low..=high).contains(&byte));
                    rest
                }
                [literal, ref rest @ ..] => {
                    self.accepting[usize::from(literal)] |= item;
                    rest
                }
            };
        }
    }

    fn accept_class(&mut self, item: Items, letter: u8) {
        let class: fn(&u8) -> bool = match letter.to_ascii_lowercase() {
            b'a' => u8::is_ascii_alphabetic,
            b'c' => u8::is_ascii_control,
            b'd' => u8::is_ascii_digit,
            b'g' => u8::is_ascii_graphic,
            b'l' => u8::is_ascii_lowercase,
            b'p' => u8::is_ascii_punctuation,
            b's' => |byte| matches!(byte, b'\t'..=b'\r' | b' '),
            b'u' => u8::is_ascii_uppercase,
            b'w' => u8::is_ascii_alphanumeric,
            b'x' => u8::is_ascii_hexdigit,
            b'z' => |&byte| byte == 0,
            _ => return self.accepting[usize::from(letter)] |= item,
        };
        if !b"dxz".contains(&letter.to_ascii_lowercase()) {
            self.by_locale |= item;
        }
        self.accept(item, |byte| class(&byte) == letter.is_ascii_lowercase());
    }

    fn accept(&mut self, item: Items, is_member: impl Fn(u8) -> bool) {
        for byte in (0..=u8::MAX).filter(|&byte| is_member(byte)) {
            self.accepting[usize::from(byte)] |= item;
        }
    }
}
