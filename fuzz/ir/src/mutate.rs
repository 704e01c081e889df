//! Damages the text of a generated unit, as a careless editor or a cut-off file would.
//!
//! Most changes swap a word for another of its sort, so that the text gets past the parser and
//! reaches the verifier and the passes.

use crate::generate;
use fastrand::Rng;
use jitd_compiler::ir::Op;

const NUMBERS: &str = "0 1 -1 2 8 9 32 64 255 256 65528 65535 65536 2147483640 2147483647 \
    -2147483648 4294967295 4294967296 9223372036854775807 -9223372036854775808 1e999 nan";
/// Each group's words can stand in for one another.
const GROUPS: [&str; 8] = [
    "int float bool state {*} {}",
    "unit int float pointer",
    "pair nan_boxed nan_masked low_bits",
    "u8 u16 u32 u64",
    "c cold compiled",
    "frame heap other fixed shared *",
    "mutable immutable volatile",
    "type collect invalidated forced forced_invalidation",
];
const MARKS: [&str; 16] =
    ["", "[", "]", "(", ")", "{", "}", ",", ":", ";", "\"", "@", "=", "\r", "λ", "\u{feff}"];

/// The text of a case whose unit has been changed in a few places.
pub fn mutant(seed: u64) -> String {
    let (mut case, mut rng) = (generate(seed), Rng::with_seed(!seed));
    case.runs.truncate(1);
    let text = case.to_string();
    let (unit, runs) = text.split_at(text.find(';').unwrap_or(text.len()));
    let mut lines: Vec<String> = unit.lines().map(String::from).collect();
    for _ in 0..rng.u8(1..=2) {
        let (this, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match rng.u8(..16) {
            0 => lines[this].clear(),
            1 => lines.insert(this, lines[other].clone()),
            2 => lines.swap(this, this.saturating_sub(1)),
            3 => lines[this] = with_stray_mark(&mut rng, &lines[this]),
            4 => lines[this] += &format!(", v{}", rng.usize(..=this / 2)),
            5 => lines[this] = without_a_part(&mut rng, &lines[this]),
            _ => lines[this] = with_other_word(&mut rng, &lines[this], &lines[other]),
        }
    }
    if rng.u8(..64) == 0 {
        lines.truncate(rng.usize(..lines.len()));
    }
    format!("{}\n{runs}", lines.join("\n"))
}

fn with_stray_mark(rng: &mut Rng, line: &str) -> String {
    let at = line.floor_char_boundary(rng.usize(..=line.len()));
    let rest = &line[line.ceil_char_boundary(at + rng.usize(..2))..];
    format!("{}{}{rest}", &line[..at], MARKS[rng.usize(..MARKS.len())])
}

/// Drops the result, or the last operand.
fn without_a_part(rng: &mut Rng, line: &str) -> String {
    let kept = match rng.bool() {
        true => line.split_once('=').map(|(_, node)| node),
        false => line.rsplit_once(' ').map(|(start, _)| start),
    };
    kept.unwrap_or(line).into()
}

fn is_mark(c: char) -> bool {
    " ,:[]()@".contains(c)
}

fn with_other_word(rng: &mut Rng, line: &str, donor: &str) -> String {
    let words = |line| str::split(line, is_mark).filter(|word| !word.is_empty()).collect();
    let (own, donated): (Vec<&str>, Vec<&str>) = (words(line), words(donor));
    let Some(word) = rng.choice(own) else { return line.into() };
    let at = word.as_ptr().addr() - line.as_ptr().addr();
    let new = relative(rng, word).or_else(|| rng.choice(donated).map(String::from));
    format!("{}{}{}", &line[..at], new.unwrap_or_default(), &line[at + word.len()..])
}

/// Another word of the same sort.
fn relative(rng: &mut Rng, word: &str) -> Option<String> {
    let among = |rng: &mut Rng, words: &str| {
        rng.choice(words.split_whitespace().collect::<Vec<_>>()).map(String::from)
    };
    if word.parse::<f64>().is_ok() {
        return among(rng, NUMBERS);
    }
    if let Ok(op) = word.parse::<Op>() {
        let is_picky = rng.bool();
        let alike =
            |other: &&Op| other.imm() == op.imm() && (!is_picky || other.result() == op.result());
        return rng.choice(Op::ALL.iter().filter(alike).collect::<Vec<_>>()).map(Op::to_string);
    }
    if word.starts_with('{') && word.ends_with('}') {
        return among(rng, GROUPS[0]);
    }
    let (stem, digits) = word.split_at(word.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let groups = GROUPS.iter().filter(|group| group.split(' ').any(|member| member == word));
    match (rng.choice(groups.collect::<Vec<_>>()), digits.parse::<u16>()) {
        (Some(group), _) => among(rng, group),
        (None, Ok(number)) => Some(format!("{stem}{}", rng.u32(..=u32::from(number) + 2))),
        (None, Err(_)) => None,
    }
}
