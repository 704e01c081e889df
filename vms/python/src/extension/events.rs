//! Delivers the agent's events to `jitd`'s hooks. They come on any thread, so they wait for a pending call.

use crate::cpython::runtime;
use jitd_agent::{Agent, Event};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::ffi::{c_int, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Past this many that wait, events are dropped.
const MAX_WAITING: usize = 10_000;

struct Mailbox {
    deliver: Option<Py<PyAny>>,
    waiting: Vec<Event>,
    is_posted: bool,
}

static MAILBOX: Mutex<Mailbox> =
    Mutex::new(Mailbox { deliver: None, waiting: Vec::new(), is_posted: false });

fn mailbox() -> MutexGuard<'static, Mailbox> {
    MAILBOX.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whatever waits goes to the old receiver first.
pub fn deliver_to(agent: &Agent, deliver: Py<PyAny>) {
    flush();
    agent.observe(post);
    let _old = mailbox().deliver.replace(deliver);
}

pub fn stop_delivering() {
    flush();
    let _old = mailbox().deliver.take();
}

/// Drops the events at the interpreter's end, when nothing may be posted or called any more.
pub fn abandon() {
    let mut mailbox = mailbox();
    std::mem::forget(mailbox.deliver.take());
    (mailbox.waiting, mailbox.is_posted) = (Vec::new(), false);
}

fn post(event: &Event) {
    let mut mailbox = mailbox();
    if mailbox.deliver.is_some() && mailbox.waiting.len() < MAX_WAITING {
        mailbox.waiting.push(event.clone());
        mailbox.is_posted = mailbox.is_posted || runtime::jitd_add_pending_call(on_pending);
    }
}

extern "C" fn on_pending(_: *mut c_void) -> c_int {
    flush();
    0
}

fn flush() {
    Python::attach(|py| {
        let (events, deliver) = {
            let mut mailbox = mailbox();
            mailbox.is_posted = false;
            let deliver = mailbox.deliver.as_ref().map(|it| it.clone_ref(py));
            (std::mem::take(&mut mailbox.waiting), deliver)
        };
        let Some(deliver) = deliver else { return };
        for event in &events {
            if let Err(error) = fields_of(py, event).and_then(|it| deliver.call(py, (), Some(&it)))
            {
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
