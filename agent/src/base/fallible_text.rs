//! Formatting for the exit path, where a lack of memory must not abort the process.

use std::fmt::{self, Display, Write};

struct Fallible(String);

impl Write for Fallible {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        self.0.try_reserve(piece.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(piece)
    }
}

fn try_to_string(text: impl Display) -> Option<String> {
    let mut written = Fallible(String::new());
    write!(written, "{text}").ok().map(|()| written.0)
}

/// As a name in a message to the daemon.
pub(crate) fn try_clipped(text: impl Display) -> Option<String> {
    try_to_string(jitd_proto::clip(&try_to_string(text)?))
}
