//! Tells whether a system call might kill the process.
//!
//! A seccomp filter cannot be read from inside. So under any filter, the agent does without the calls that hardened
//! services commonly forbid.

use rustix::thread::{SecureComputingMode, secure_computing_mode};

/// Whether the current thread has a seccomp filter. A host may install one at any time.
pub(crate) fn is_filtered() -> bool {
    secure_computing_mode() != Ok(SecureComputingMode::Disabled)
}
