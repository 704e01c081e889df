//! Delivers the agent's events to `jitd`'s hooks. They come on any thread, so they wait for a pending call.

use crate::cpython::runtime;
use crossbeam_queue::SegQueue;
use jitd_agent::{Agent, Event};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Past this many that wait, events are dropped.
const MAX_WAITING: usize = 10_000;

static WAITING: SegQueue<Event> = SegQueue::new();
static HAS_RECEIVER: AtomicBool = AtomicBool::new(false);
static IS_CALL_PENDING: AtomicBool = AtomicBool::new(false);

/// The Python function that gets the events.
fn receiver() -> MutexGuard<'static, Option<Py<PyAny>>> {
    static RECEIVER: Mutex<Option<Py<PyAny>>> = Mutex::new(None);
    RECEIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn replace_receiver(new: Option<Py<PyAny>>) -> Option<Py<PyAny>> {
    HAS_RECEIVER.store(new.is_some(), SeqCst);
    std::mem::replace(&mut receiver(), new)
}

/// Whatever waits goes to the old receiver first.
pub fn deliver_to(agent: &Agent, deliver: Py<PyAny>) {
    flush();
    agent.observe(post);
    replace_receiver(Some(deliver));
}

pub fn stop_delivering() {
    flush();
    replace_receiver(None);
}

/// Drops the events at the interpreter's end, when nothing may be posted or called any more.
pub fn abandon() {
    std::mem::forget(replace_receiver(None));
    while WAITING.pop().is_some() {}
    IS_CALL_PENDING.store(false, SeqCst);
}

fn post(event: &Event) {
    if HAS_RECEIVER.load(SeqCst) && WAITING.len() < MAX_WAITING {
        WAITING.push(event.clone());
        if !IS_CALL_PENDING.swap(true, SeqCst) {
            // The lock keeps the interpreter from ending meanwhile.
            let receiver = receiver();
            if receiver.is_none() || !runtime::jitd_add_pending_call(on_pending) {
                IS_CALL_PENDING.store(false, SeqCst);
            }
        }
    }
}

extern "C" fn on_pending(_: *mut c_void) -> c_int {
    flush();
    0
}

fn flush() {
    Python::attach(|py| {
        IS_CALL_PENDING.store(false, SeqCst);
        // The events that a hook causes wait for the next call.
        let events: Vec<_> = (0..WAITING.len()).map_while(|_| WAITING.pop()).collect();
        let Some(deliver) = receiver().as_ref().map(|it| it.clone_ref(py)) else { return };
        for event in &events {
            let fields = fields_of(py, event);
            if let Err(error) = fields.and_then(|fields| deliver.call(py, (), Some(&fields))) {
                error.write_unraisable(py, Some(deliver.bind(py)));
            }
        }
    });
}

fn fields_of<'py>(py: Python<'py>, event: &Event) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    let (kind, name, cause) = match event {
        Event::Compile { name, .. } => ("compile", name, None),
        Event::Abort { name, problem, .. } => ("abort", name, Some(problem.clone())),
        Event::Invalidation { name, cause, .. } => ("invalidation", name, Some(cause.clone())),
        Event::Deopt { place, reason, .. } => {
            fields.set_item("file", &place.file)?;
            fields.set_item("line", place.line)?;
            ("deopt", &place.function, Some(reason.to_string()))
        }
        _ => ("other", &String::new(), None),
    };
    fields.set_item("kind", kind)?;
    fields.set_item("name", name)?;
    fields.set_item("cause", cause)?;
    fields.set_item("text", event.to_string())?;
    Ok(fields)
}
