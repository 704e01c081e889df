//! Where the interactive loop gets its lines.

use std::env;
use std::io::{self, ErrorKind, IsTerminal};

use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

use crate::{lua, stdio};

pub enum Input {
    Editor(Box<DefaultEditor>),
    /// A pipe, a file or a terminal that cannot edit. Unless a terminal has shown the line already,
    /// it is echoed, as GNU readline does.
    Plain {
        echo: bool,
    },
}

impl Input {
    pub fn open() -> Self {
        let typed = io::stdin().is_terminal();
        if typed
            && output_can_move_cursor()
            && let Ok(editor) = new_editor()
        {
            return Self::Editor(Box::new(editor));
        }
        Self::Plain { echo: !typed }
    }

    /// Returns the next line without its end, or `None` when there are no more.
    pub fn read_line(&mut self, prompt: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Editor(editor) => edit_line(editor, prompt),
            Self::Plain { echo } => {
                stdio::print(&[prompt]);
                let line = stdio::read_line()?;
                if *echo {
                    stdio::print(&[&line, b"\n"]);
                }
                Some(line)
            }
        }
    }

    pub fn add_to_history(&mut self, entry: &[u8]) {
        if let Self::Editor(editor) = self {
            // A history in memory cannot fail.
            _ = editor.add_history_entry(String::from_utf8_lossy(entry));
        }
    }

    /// Ends the line of the last prompt, which the editor does by itself.
    pub fn close(&self) {
        if let Self::Plain { .. } = self {
            stdio::print(&[b"\n"]);
        }
    }
}

/// On the terminals named here rustyline would read through Rust's buffer, hiding input from Lua.
fn output_can_move_cursor() -> bool {
    let terminal = env::var_os("TERM").unwrap_or_default();
    io::stdout().is_terminal()
        && !["dumb", "cons25", "emacs"].iter().any(|name| terminal.eq_ignore_ascii_case(name))
}

fn new_editor() -> rustyline::Result<DefaultEditor> {
    DefaultEditor::with_config(Config::builder().max_history_size(usize::MAX)?.build())
}

fn edit_line(editor: &mut DefaultEditor, prompt: &[u8]) -> Option<Vec<u8>> {
    // Prompts written for readline put these two around their escape sequences.
    let prompt = String::from_utf8_lossy(prompt).replace(['\x01', '\x02'], "");
    loop {
        // The editor erases the cursor's row, which may hold output of `io.write`. A row's worth of
        // spaces wraps to a new row only if this one is in use.
        let columns = editor.dimensions().map_or(0, |(columns, _)| usize::from(columns));
        stdio::print(&[&b" ".repeat(columns), b"\r"]);
        match editor.readline(&prompt) {
            Ok(line) => return Some(line.into_bytes()),
            Err(ReadlineError::Interrupted) => lua::raise_sigint(),
            Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                stdio::eprint(&[b"line dropped: it is not UTF-8 (write other bytes as \\xNN)\n"]);
            }
            Err(_) => return None,
        }
    }
}
