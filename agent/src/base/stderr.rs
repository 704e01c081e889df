//! Warnings on standard error, for mistakes that the user can mend, such as a bad option.

use jitd_proto::printable;
use rustix::io::retry_on_intr;
use rustix::stdio::stderr;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) fn warn(problem: impl Display) {
    write(&format!("JITD: {}\n", printable(problem)));
}

/// This bypasses the standard library's lock, which a forked child could find held for ever.
pub(crate) fn write(text: &str) {
    let mut rest = text.as_bytes();
    // There is nowhere left to report that stderr is closed.
    while !rest.is_empty()
        && let Ok(written @ 1..) = retry_on_intr(|| rustix::io::write(stderr(), rest))
    {
        rest = &rest[written..];
    }
}

/// Warns of a problem the first time only.
pub(crate) struct WarnOnce(AtomicBool);

impl WarnOnce {
    pub const fn new() -> WarnOnce {
        WarnOnce(AtomicBool::new(false))
    }

    pub fn warn(&self, problem: String) {
        if !self.0.swap(true, Ordering::Relaxed) {
            warn(problem);
        }
    }
}
