//! What jitd's agent and daemon share: the messages on their socket, the page of counters that the
//! agent passes, and the Prometheus text of those counters. `docs/protocol.md` states the format.
//!
//! This crate is a part of `jitd-agent` and `jitd`. Only what `jitd-agent` documents is kept from one
//! release to the next.

pub mod code;
pub mod counters;
mod file;
mod frame;
pub mod message;
pub mod metrics;
pub mod page;
pub mod profile;
mod text;

pub use file::replace_file;
pub use frame::{DecodeError, Decoder, MAX_PAYLOAD};
pub use message::Message;
pub use text::{MAX_NAME, clip, clipped, printable, user_name};

use std::path::PathBuf;

/// The protocol versions that this build speaks.
pub const VERSIONS: std::ops::RangeInclusive<u16> = 1..=1;

/// Where a daemon listens unless told otherwise: the user's own place, if any, then the host's.
pub fn default_sockets() -> Vec<PathBuf> {
    let own = std::env::var_os("XDG_RUNTIME_DIR")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute());
    own.into_iter().chain(["/run".into()]).map(|folder| folder.join("jitd/agent.sock")).collect()
}
