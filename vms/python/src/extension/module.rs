//! `jitd._native`, which the Python package is built on.

use super::{callbacks, events, late_start};
use crate::cpython::{Code, Object, Thread, runtime};
use crate::inspector::PythonInspector;
use crate::jit::{Jit, with_jit};
use crate::service_name::service_of;
use crate::tiering::sampler;
use jitd_agent::{Agent, Obstacle, Options, Setting};
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use std::ffi::{CStr, OsString};
use std::os::unix::ffi::OsStringExt;

/// Installed packages, the standard library, and its frozen modules.
const LIBRARIES: [&str; 5] =
    ["/site-packages/", "/dist-packages/", "/lib/python3.", "/lib64/python3.", "<frozen "];

fn command_line(py: Python) -> PyResult<Vec<String>> {
    let arguments: Vec<OsString> = py.import("sys")?.getattr("orig_argv")?.extract()?;
    Ok(arguments.iter().map(|it| it.to_string_lossy().into()).collect())
}

fn agent(py: Python) -> &'static Agent {
    if let Some(agent) = Agent::of_process_if_made() {
        return agent;
    }
    let program = command_line(py).ok().and_then(|it| service_of(&it));
    let agent = Agent::of_process(|| {
        let mut options = Options::from_environment();
        (options.vm, options.program) = ("python".into(), program);
        options.libraries = LIBRARIES.map(String::from).into();
        options.interpreter = vec!["_PyEval_EvalFrameDefault".into()];
        options.shares_perf_map = true;
        options
    });
    agent.inspect_with(PythonInspector);
    runtime::jitd_watch_new_threads();
    agent.when_switched_on(late_start::request_start);
    agent
}

/// `join_process` lets only the main interpreter import this module.
fn jit(_: Python) -> Option<&'static Jit> {
    // SAFETY: the token stands for the GIL.
    unsafe { Jit::get() }
}

fn handle(object: &Bound<PyAny>) -> Object {
    // SAFETY: the binding owns a reference.
    unsafe { Object::from_ptr(object.as_ptr()) }.expect("a bound object has an address")
}

fn code_of(object: &Bound<PyAny>) -> PyResult<Code> {
    handle(object).as_code().ok_or_else(|| PyTypeError::new_err("expected a code object"))
}

/// What differs from the CPython that this was built for, if anything.
#[pyfunction]
fn find_mismatch() -> Option<String> {
    let what = runtime::jitd_check_layouts();
    // SAFETY: it is a literal.
    (!what.is_null()).then(|| unsafe { CStr::from_ptr(what) }.to_string_lossy().into())
}

/// Whether the options or the daemon have turned the JIT off.
#[pyfunction]
fn is_off(py: Python) -> bool {
    agent(py).is_off()
}

/// Starts the JIT as the monitoring tool `tool`. `function` and `class` are any that were written in
/// Python, from which the runtime reads the stock vectorcall and destructor.
#[pyfunction]
fn start(
    monitoring: &Bound<PyAny>,
    tool: i32,
    function: &Bound<PyAny>,
    class: &Bound<PyAny>,
) -> PyResult<()> {
    let py = monitoring.py();
    let samples =
        handle(function).as_function().zip(handle(class).as_class().filter(|it| !it.is_static()));
    let (function, class) =
        samples.ok_or_else(|| PyTypeError::new_err("expected a function and a class"))?;
    if jit(py).is_some() || find_mismatch().is_some() {
        return Err(PyRuntimeError::new_err("the JIT cannot be started"));
    }
    runtime::jitd_learn_class_dealloc(class);
    let sys = py.import("sys")?;
    if runtime::jitd_start_monitoring(handle(&sys), handle(monitoring), tool, *function) != 0 {
        return Err(PyErr::fetch(py));
    }
    let jit = callbacks::install(agent(py)).ok_or_else(|| PyErr::fetch(py))?;
    if !jit.vm.counts_all_code() {
        sampler::start(jit);
        return Ok(());
    }
    // The code watcher reports only the code that is made from now on.
    for object in py.import("gc")?.call_method0("get_objects")?.try_iter()? {
        if let Some(function) = handle(&object?).as_function() {
            warm_all(jit, function.code());
        }
    }
    Thread::current().frames().for_each(|frame| warm_all(jit, frame.code()));
    Ok(())
}

fn warm_all(jit: &Jit, code: Code) {
    for code in code.with_nested() {
        jit.warm(code);
    }
}

#[pyfunction]
fn switch(py: Python, is_on: bool) {
    if let Some(jit) = jit(py) {
        jit.switch(is_on);
    }
}

#[pyfunction]
fn is_on(py: Python) -> bool {
    jit(py).is_some_and(Jit::is_on)
}

#[pyfunction]
fn switch_code(code: &Bound<PyAny>, is_on: bool) -> PyResult<()> {
    let code = code_of(code)?;
    with_jit(|jit| {
        for record in code.with_nested().into_iter().filter_map(|code| jit.warm(code)) {
            if let Some(analysis) = jit.analyze(record) {
                analysis.is_switched_off.set(!is_on);
                jit.update_switch(record, analysis);
            }
        }
    });
    Ok(())
}

#[pyfunction]
fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    agent(py).stats().named().into_py_dict(py)
}

#[pyfunction]
fn options(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let all = PyDict::new(py);
    for (name, setting) in agent(py).options().named() {
        match setting {
            Setting::Flag(flag) => all.set_item(name, flag),
            Setting::Number(number) => all.set_item(name, number),
            Setting::Text(bytes) => all.set_item(name, OsString::from_vec(bytes)),
            _ => continue,
        }?;
    }
    Ok(all)
}

#[pyfunction]
fn metrics(py: Python) -> String {
    agent(py).metrics()
}

/// Has `deliver` called with the fields of each event from now on, or with none, no longer.
#[pyfunction]
fn observe(py: Python, deliver: Option<Py<PyAny>>) {
    match deliver {
        Some(deliver) => events::deliver_to(agent(py), deliver),
        None => events::stop_delivering(),
    }
}

/// The cause of each obstacle, by its name.
#[pyfunction]
fn obstacles(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    with_jit(crate::jit::obstacles::look);
    let all = agent(py).obstacles();
    all.iter().map(|it| (it.name(), it.cause())).into_py_dict(py)
}

/// Records why the JIT cannot start at all.
#[pyfunction]
fn note_problem(py: Python, problem: String) {
    agent(py).note_obstacle(Obstacle::described("interpreter", problem).lasting());
}

/// Does what an exit would, for a process that is about to call `exec`.
#[pyfunction]
fn report(py: Python) {
    agent(py).report();
}

#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::{
        find_mismatch, is_off, is_on, metrics, note_problem, observe, obstacles, options, report,
        start, stats, switch, switch_code,
    };
    #[pymodule_export]
    use crate::extension::late_start::start_when_switched_on;
    #[pymodule_export]
    use crate::extension::launch::{run_call, run_file};
    #[pymodule_export]
    use crate::extension::process::{
        prepare_to_fork, resume_in_child, resume_in_parent, save_profiles, shut_down,
    };
    use pyo3::prelude::*;

    #[pymodule_init]
    fn join_process(module: &Bound<PyModule>) -> PyResult<()> {
        let posix = module.py().import("posix")?;
        match crate::cpython::runtime::jitd_hook_process(super::handle(&posix)) {
            0 => Ok(()),
            _ => Err(PyErr::fetch(module.py())),
        }
    }
}
