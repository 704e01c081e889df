//! The agent's threads around a `fork` or an `unshare`, and the end of an interpreter.

use super::{events, late_start};
use crate::jit::{Jit, with_jit};
use crate::tiering::ahead;
use jitd_agent::{Agent, GuestThread, StoppedThreads};
use pyo3::prelude::*;
use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

/// From before an `os.fork` until after it.
static STOPPED_FOR_FORK: Mutex<Option<Box<StoppedThreads>>> = Mutex::new(None);

thread_local! {
    /// The calls of `os.fork` that this thread is in. A handler of `register_at_fork` can make another.
    static FORK_CALLS: Cell<u32> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
extern "C" fn jitd_stop_threads() -> Option<Box<StoppedThreads>> {
    Agent::of_process_if_made().map(|agent| Box::new(agent.stop_threads()))
}

#[unsafe(no_mangle)]
extern "C" fn jitd_resume_threads(_stopped: Option<Box<StoppedThreads>>) {}

/// The agent makes any `fork` safe by itself. But CPython warns if it then counts other threads.
#[pyfunction]
pub fn prepare_to_fork() {
    with_jit(ahead::before_fork);
    let stopped = jitd_stop_threads();
    *STOPPED_FOR_FORK.lock().unwrap_or_else(PoisonError::into_inner) = stopped;
}

fn resume_threads() {
    STOPPED_FOR_FORK.lock().unwrap_or_else(PoisonError::into_inner).take();
}

/// CPython 3.14.0 counts the threads after this has run. So within `os.fork`, they stay stopped until that returns.
#[pyfunction]
pub fn resume_in_parent() {
    if FORK_CALLS.get() == 0 {
        resume_threads();
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_begin_fork_call() {
    FORK_CALLS.set(FORK_CALLS.get() + 1);
}

#[unsafe(no_mangle)]
extern "C" fn jitd_end_fork_call() {
    FORK_CALLS.set(FORK_CALLS.get().saturating_sub(1));
    resume_in_parent();
}

/// With the JIT off, nothing else in the child would call the agent.
#[pyfunction]
pub fn resume_in_child() {
    resume_threads();
    if let Some(agent) = Agent::of_process_if_made()
        && !with_jit(Jit::is_on)
    {
        agent.resume_in_child();
    }
}

#[unsafe(no_mangle)]
extern "C" fn jitd_add_thread(state: usize) {
    GuestThread::add_current(state);
}

#[pyfunction]
pub fn save_profiles() {
    with_jit(|jit| jit.vm.save_profiles());
}

/// The first part of the interpreter's end, while guest code can still run.
#[pyfunction]
pub fn shut_down() {
    with_jit(|jit| {
        crate::jit::obstacles::look(jit);
        jit.sampler.take();
    });
    save_profiles();
    events::stop_delivering();
}

#[unsafe(no_mangle)]
extern "C" fn jitd_end() {
    events::abandon();
    late_start::stop_waiting();
    // SAFETY: CPython calls this with the GIL, once no thread can run guest code again.
    unsafe { Jit::uninstall() };
}
