//! What the string library asks before it does the work itself. `csrc/ljit_library.h` has the other half.

use crate::abi::{self, JitMatch, TValue};
use crate::heap::{Object, Str, Thread};
use crate::runtime::format::{self, Format, numbers};
use crate::runtime::pattern::{Capture, Outcome, Pattern};
use crate::state::Jit;

/// The library searches so many bytes in about the time that a short call takes.
const BYTES_PER_CALL: usize = 24;

/// Searches from `start` for a match that does not end at `last_end`, which is out of range if there is none.
/// `is_anchored` says whether the caller takes a `^` for an anchor, which `gmatch` does not.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_search(
    jit: &Jit,
    text: Str,
    subject: Str,
    found: &mut JitMatch,
    last_end: usize,
    is_anchored: bool,
) -> Outcome {
    let subject = subject.bytes();
    let work = 1 + subject.len().saturating_sub(found.start) / BYTES_PER_CALL;
    let outcome = jit.patterns.with(&jit.vm, (text, work), Pattern::parse, |pattern| {
        if pattern.is_anchored != is_anchored {
            return Outcome::Undecided;
        }
        let outcome = pattern.search(subject, found.start, Some(last_end));
        if outcome == Outcome::Found {
            describe_match(pattern, found);
        }
        outcome
    });
    outcome.unwrap_or(Outcome::Undecided)
}

fn describe_match(pattern: &Pattern, found: &mut JitMatch) {
    ((found.start, found.end), found.count) = (pattern.bounds(0), pattern.captures.len());
    for ((number, capture), place) in (1..).zip(&pattern.captures).zip(&mut found.captures) {
        let (start, end) = pattern.bounds(number);
        *place = [start, if *capture == Capture::Text { end } else { abi::POSITION }];
    }
}

/// Gives the address of the string, or zero.
#[unsafe(no_mangle)]
unsafe extern "C" fn jitd_lua_format(
    jit: &Jit,
    thread: Thread,
    text: Str,
    first: *const TValue,
    count: usize,
) -> usize {
    // SAFETY: C passes the slots of a call's arguments.
    let apply = |parsed: &Format| unsafe { format::format(thread, parsed, first, count) };
    jit.formats.with(&jit.vm, (text, 1), Format::parse, apply).unwrap_or(0)
}

/// The collector has finished marking, and will free each string that is still white.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_marked(jit: Option<&Jit>) {
    if let Some(jit) = jit {
        let survives = |text: Str| !Object::from(text).is_white();
        jit.patterns.retain(survives);
        jit.formats.retain(survives);
    }
}

/// Writes a float as `tostring` does, and returns the length. That is zero if `printf` has to do it.
#[unsafe(no_mangle)]
extern "C" fn jitd_lua_float_numeral(number: f64, out: &mut [u8; abi::MAX_NUMERAL]) -> usize {
    let mut numeral = numbers::Numeral::new();
    let length = numbers::float(&mut numeral, number).map_or(0, |()| numeral.len());
    out[..length].copy_from_slice(&numeral[..length]);
    length
}
