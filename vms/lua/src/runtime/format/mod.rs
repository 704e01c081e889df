//! Formats of `string.format`, parsed once.
//!
//! Only the usual conversions are here. The library has the rest, and every case that is an error or that a
//! metamethod may take part in.

pub mod numbers;

use crate::abi::{self, Name, TValue};
use crate::heap::{Global, Thread, Value};
use crate::schema::*;
use arrayvec::ArrayVec;
use numbers::Numeral;
use std::io::Write;

/// A longer result is left to the library.
type Text = ArrayVec<u8, 1024>;

#[derive(Clone, Copy, Default)]
struct Conversion {
    letter: u8,
    /// `-` or `0`, or else zero.
    flag: u8,
    width: u8,
    precision: Option<u8>,
}

pub struct Format {
    /// Each conversion, with the text before it.
    parts: Vec<(Vec<u8>, Conversion)>,
    end: Vec<u8>,
}

/// Reads a number of up to two digits, and returns the text after it.
fn two_digits(text: &[u8]) -> (u8, &[u8]) {
    let length = text.iter().take(2).take_while(|byte| byte.is_ascii_digit()).count();
    (text[..length].iter().fold(0, |number, digit| number * 10 + (digit - b'0')), &text[length..])
}

impl Conversion {
    /// Reads what follows a `%`, and returns the text after it too.
    fn parse(text: &[u8]) -> Option<(Conversion, &[u8])> {
        let (flag, text) = match *text {
            [b'-' | b'0', b'0', ..] => return None,
            [flag @ (b'-' | b'0'), ref rest @ ..] => (flag, rest),
            _ => (0, text),
        };
        let (width, text) = two_digits(text);
        let (precision, text) = match text.strip_prefix(b".").map(two_digits) {
            Some((precision, rest)) => (Some(precision), rest),
            None => (None, text),
        };
        let (&letter, rest) = text.split_first()?;
        let is_handled = match letter {
            b's' => flag != b'0',
            b'c' => flag != b'0' && precision.is_none(),
            b'd' | b'i' | b'x' | b'X' => precision.is_none(),
            b'f' | b'g' => true,
            _ => false,
        };
        is_handled.then_some((Conversion { letter, flag, width, precision }, rest))
    }

    fn write(self, out: &mut Text, argument: Value, global: Global) -> Option<()> {
        let (mut numeral, precision) = (Numeral::new(), self.precision.map_or(6, usize::from));
        match self.letter {
            b's' => return self.write_as_string(out, argument, global),
            b'c' => numeral.push(argument.to_integer()? as u8),
            b'x' => write!(numeral, "{:x}", argument.to_integer()?).ok()?,
            b'X' => write!(numeral, "{:X}", argument.to_integer()?).ok()?,
            b'f' => numbers::fixed(&mut numeral, argument.to_float()?, precision)?,
            b'g' => numbers::general(&mut numeral, argument.to_float()?, precision)?,
            _ => numbers::decimal(&mut numeral, argument.to_integer()?)?,
        }
        self.write_padded(out, &numeral)
    }

    fn write_as_string(self, out: &mut Text, argument: Value, global: Global) -> Option<()> {
        let (string, mut numeral) = (argument.as_string(), Numeral::new());
        let text: &[u8] = match argument.kind() {
            NIL => b"nil",
            FALSE => b"false",
            TRUE => b"true",
            INTEGER => {
                numbers::decimal(&mut numeral, argument.to_integer()?).and(Some(&numeral))?
            }
            FLOAT => numbers::float(&mut numeral, argument.to_float()?).and(Some(&numeral))?,
            _ => string.as_ref()?.bytes(),
        };
        let (metatable, _) =
            global.metatable_of_type((tag_of(argument.kind()) & abi::TYPE_BITS).into());
        let has_modifiers = self.flag != 0 || self.width != 0 || self.precision.is_some();
        if metatable.is_some_and(|it| it.find(global.name(Name::ToString)).is_some())
            || (has_modifiers && text.contains(&0))
        {
            return None;
        }
        self.write_padded(
            out,
            &text[..text.len().min(self.precision.map_or(usize::MAX, usize::from))],
        )
    }

    #[inline]
    fn write_padded(self, out: &mut Text, text: &[u8]) -> Option<()> {
        let padding = usize::from(self.width).saturating_sub(text.len());
        if padding == 0 {
            return append(out, text);
        }
        // Zeros go after the sign.
        let (filler, before) = match self.flag {
            b'-' => (b' ', text.len()),
            b'0' => (b'0', usize::from(text.starts_with(b"-"))),
            _ => (b' ', 0),
        };
        append(out, &text[..before])?;
        (0..padding).try_for_each(|_| out.try_push(filler)).ok()?;
        append(out, &text[before..])
    }
}

#[inline]
fn append(out: &mut Text, text: &[u8]) -> Option<()> {
    match *text {
        [] => Some(()),
        [byte] => out.try_push(byte).ok(),
        _ => out.try_extend_from_slice(text).ok(),
    }
}

impl Format {
    pub fn parse(mut text: &[u8]) -> Option<Format> {
        let mut format = Format { parts: Vec::new(), end: Vec::new() };
        loop {
            text = match *text {
                [] => return Some(format),
                [b'%', byte @ b'%', ref rest @ ..] | [byte @ (..b'%' | b'&'..), ref rest @ ..] => {
                    format.end.push(byte);
                    rest
                }
                [b'%', ref rest @ ..] => {
                    let (conversion, rest) = Conversion::parse(rest)?;
                    format.parts.push((std::mem::take(&mut format.end), conversion));
                    rest
                }
            };
        }
    }

    fn write(&self, out: &mut Text, arguments: &[TValue], global: Global) -> Option<()> {
        for ((before, conversion), &argument) in
            self.parts.iter().zip(arguments.get(..self.parts.len())?)
        {
            append(out, before)?;
            // SAFETY: the arguments are on the stack.
            conversion.write(out, unsafe { Value::new(argument) }, global)?;
        }
        append(out, &self.end)
    }
}

/// A leaf routine, which gives the address of the string or else zero.
///
/// # Safety
///
/// There are `count` slots from `first` on.
pub unsafe extern "C" fn format(
    thread: Thread,
    format: &Format,
    first: *const TValue,
    count: usize,
) -> usize {
    // SAFETY: the caller's promise.
    let (mut text, arguments) = (Text::new(), unsafe { std::slice::from_raw_parts(first, count) });
    format.write(&mut text, arguments, thread.global()).map_or(0, |()| thread.new_string(&text))
}
