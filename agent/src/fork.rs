//! Keeps `fork` safe: the pool's threads stop before it, and the child gets its own code memory.
//! Each process starts threads again when it next has work for them.

use crate::{code_memory, pool};
use std::cell::Cell;
use std::sync::Once;

thread_local! {
    static FORKING: Cell<Option<(pool::Stopped, code_memory::Forking)>> = const { Cell::new(None) };
}

pub(crate) fn install_handlers() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        // SAFETY: the handlers are plain functions that live as long as the process.
        unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
    });
}

extern "C" fn prepare() {
    FORKING.set(Some((pool::stop(), code_memory::Forking::prepare())));
}

extern "C" fn in_parent() {
    FORKING.take();
}

extern "C" fn in_child() {
    if let Some((_stopped, code)) = FORKING.take() {
        code.finish_in_child();
    }
}
