//! Counts the bytes of all profiles in the process.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static BYTES: AtomicUsize = AtomicUsize::new(0);

pub(super) fn add(bytes: usize) {
    BYTES.fetch_add(bytes, Relaxed);
}

pub(super) fn subtract(bytes: usize) {
    BYTES.fetch_sub(bytes, Relaxed);
}

pub(crate) fn bytes() -> usize {
    BYTES.load(Relaxed)
}
