//! Starts the JIT in a process that began with it off, when `jitd set` switches it on.

use crate::cpython::runtime;
use pyo3::prelude::*;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// `jitd.enable()` has found the JIT off, and the interpreter is not ending.
static IS_WAITING: AtomicBool = AtomicBool::new(false);

#[pyfunction]
pub fn start_when_switched_on() {
    IS_WAITING.store(true, SeqCst);
}

/// The caller holds the GIL. Stopping the agent's threads waits for one that is making a request.
pub fn stop_waiting() {
    if IS_WAITING.swap(false, SeqCst) {
        drop(jitd_agent::Agent::of_process_if_made().map(|agent| agent.stop_threads()));
    }
}

/// For the agent's thread, which has no GIL.
pub fn request_start() {
    if IS_WAITING.load(SeqCst) {
        runtime::jitd_add_pending_call(start);
    }
}

extern "C" fn start(_: *mut c_void) -> c_int {
    // SAFETY: CPython makes pending calls with the GIL.
    let py = unsafe { Python::assume_attached() };
    if IS_WAITING.load(SeqCst)
        && let Err(error) =
            py.import("jitd._control").and_then(|it| it.call_method0("_enable_if_wanted"))
    {
        error.write_unraisable(py, None);
    }
    0
}
