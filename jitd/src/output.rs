//! Writes a command's result to stdout.

use anyhow::Result;
use serde::Serialize;
use std::io::{ErrorKind, Write};

/// Formats a value as JSON that is safe to show. JSON allows DEL, the C1 controls and the
/// bidirectional controls unescaped, but a terminal acts on some of them, so this escapes them too.
pub fn json(value: &impl Serialize) -> Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", character as u32)
            }
            _ => text.push(character),
        }
    }
    Ok(text + "\n")
}

/// Prints `text`. It is no error if the reader has closed the pipe, as `head` does.
pub fn print(text: &str) -> Result<std::process::ExitCode> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(std::process::ExitCode::SUCCESS),
    }
}
