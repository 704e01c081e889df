//! Makes names from guest programs safe to send and to show: bounded in length, and printable.

use std::fmt::{self, Display};

/// The most bytes in a name that a message carries.
pub const MAX_NAME: usize = 256;

/// Shortens a name to [`MAX_NAME`] bytes. It keeps the end, which is the telling part of a path.
pub fn clipped(name: &str) -> String {
    clipped_to(name, MAX_NAME)
}

/// Like [`clipped`], but allocates nothing, for a caller that must survive running out of memory.
pub fn clip(name: &str) -> impl Display {
    clip_to(name, MAX_NAME)
}

pub(crate) fn clipped_to(name: &str, bytes: usize) -> String {
    clip_to(name, bytes).to_string()
}

fn clip_to(name: &str, bytes: usize) -> impl Display {
    fmt::from_fn(move |f| {
        if name.len() <= bytes {
            return f.write_str(name);
        }
        write!(f, "…{}", &name[name.ceil_char_boundary(name.len() - bytes + '…'.len_utf8())..])
    })
}

/// Escapes what would break a line, drive a terminal or reorder the text around it.
pub fn printable(text: impl Display) -> String {
    let mut line = String::new();
    for character in text.to_string().chars() {
        match character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// The user's login name, or the number if there is none.
pub fn user_name(uid: u32) -> String {
    nix::unistd::User::from_uid(uid.into())
        .ok()
        .flatten()
        .map_or_else(|| uid.to_string(), |user| user.name)
}
