//! The formats that jitd's agent, daemon and command line share. `docs/protocol.md` specifies them.
//!
//! | Module | Holds |
//! |---|---|
//! | [`message`], [`Decoder`] | the messages on the daemon's socket, and their framing |
//! | [`counters`], [`page`] | an agent's counters, and the shared memory that shows them to the daemon |
//! | [`costs`] | the terms in which they count time and memory |
//! | [`metrics`] | those counters as Prometheus text |
//! | [`code`] | descriptions of machine code and samples of stacks, for `jitd profile` and `jitd code` |
//! | [`profile`] | saved profiles, for warm starts |
//!
//! An agent is linked into a program and is upgraded with it, so a daemon meets agents that are
//! both older and newer than itself. Every format can therefore grow, and none may change.
//!
//! The Rust API is internal to `jitd-agent` and `jitd`. Only what `jitd-agent` documents is stable.

pub mod code;
pub mod costs;
pub mod counters;
mod file;
mod frame;
pub mod message;
pub mod metrics;
pub mod page;
pub mod profile;
mod text;

pub use file::{check_file_limit, replace_file};
pub use frame::{DecodeError, Decoder, MAX_PAYLOAD};
pub use message::{Message, VERSIONS};
pub use text::{MAX_NAME, clip, clipped, printable, user_name};

use std::path::PathBuf;

/// The sockets to try when none is configured: the user's own daemon, then the host's.
pub fn default_sockets() -> Vec<PathBuf> {
    let own = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    own.into_iter().chain(["/run".into()]).map(|folder| folder.join("jitd/agent.sock")).collect()
}
