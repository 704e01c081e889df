//! Installed code: its memory, its assumptions, and how it is patched and freed.
//!
//! A unit is known by three types, from the request for it until it is freed:
//!
//! | Type | Holds | Used by |
//! |---|---|---|
//! | [`UnitRecord`](units::UnitRecord) | its guest functions, and what is known of its frames | its VM's thread |
//! | [`Compilation`](compilation::Compilation) | whether it is compiling, installed, failed or invalid | any thread |
//! | [`InstalledCode`](installed::InstalledCode) | the machine code, its exits and its patchpoints | any thread, once installed |
//!
//! An invalidation goes from `cache` through `assumptions` to each dependent `compilation`, whose patchpoints
//! `memory` turns into jumps. A running frame takes the next such jump, which is a side exit like any other.

pub(crate) mod assumptions;
mod budget;
pub(crate) mod cache;
pub(crate) mod compilation;
pub(crate) mod installed;
pub(crate) mod lifecycle;
pub(crate) mod machine_code;
pub(crate) mod memory;
pub(crate) mod native_stacks;
pub(crate) mod placement;
pub(crate) mod units;

/// What `lifecycle` is built on, which its model replaces.
mod sync {
    pub use std::sync::atomic::AtomicBool;
    pub use std::sync::{Mutex, MutexGuard, OnceLock};
}
