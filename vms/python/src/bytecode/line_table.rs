//! `co_linetable`, which gives the source line of each code unit.
//!
//! An entry covers one to eight units. Only its first byte has the highest bit set, and that byte has its form and its
//! length. The form says how the entry tells the distance from the line before. The columns that follow are not needed.

const STARTS_ENTRY: u8 = 0x80;
/// The bit of a byte that says that its number goes on. The six bits below it are data.
const CONTINUES: u8 = 64;

/// A number whose lowest bits come first, and whose very lowest is its sign.
fn signed_number(bytes: &[u8]) -> i32 {
    let own = bytes.split_inclusive(|byte| byte & CONTINUES == 0).next().unwrap_or_default();
    let number =
        own.iter().rev().fold(0u32, |number, byte| number << 6 | u32::from(byte % CONTINUES));
    if number & 1 == 0 { (number >> 1) as i32 } else { -((number >> 1) as i32) }
}

/// The line of each code unit. A unit that has none gets the line before it.
pub fn lines_of(table: &[u8], first_line: u32) -> Vec<u32> {
    let (mut lines, mut line) = (Vec::new(), first_line);
    for entry in table.chunk_by(|_, next| next & STARTS_ENTRY == 0) {
        let (form, units) = (entry[0] >> 3 & 15, usize::from(entry[0] & 7) + 1);
        line = line.wrapping_add_signed(match form {
            10..=12 => i32::from(form) - 10,
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        });
        lines.resize(lines.len() + units, line);
    }
    lines
}
