//! Runs a program in `__main__` the way that `python` does. Each function prints an uncaught
//! exception, and returns whether there was none.

use crate::cpython::Thread;
use crate::jit::with_jit;
use pyo3::ffi;
use pyo3::prelude::*;
use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

unsafe extern "C" {
    fn jitd_on_empty_stack(run: extern "C" fn(*mut c_void) -> c_int, work: *mut c_void) -> c_int;
}

fn on_empty_stack(_: Python, mut work: &mut dyn FnMut() -> c_int) -> bool {
    extern "C" fn run(work: *mut c_void) -> c_int {
        // SAFETY: it is the reference below, which outlives the call.
        unsafe { (*work.cast::<&mut dyn FnMut() -> c_int>())() }
    }
    // CPython cannot bring the events of a hidden frame up to date.
    for frame in Thread::current().frames() {
        if let Some(record) = with_jit(|jit| jit.record_of(frame.code())) {
            record.stop_events();
        }
    }
    // SAFETY: the token stands for the GIL.
    unsafe { jitd_on_empty_stack(run, (&raw mut work).cast()) == 0 }
}

/// Takes over the descriptor.
#[pyfunction]
pub fn run_file(py: Python, descriptor: c_int, name: PathBuf) -> PyResult<bool> {
    let name = CString::new(name.into_os_string().into_vec())?;
    // SAFETY: the mode is a C string.
    let file = unsafe { libc::fdopen(descriptor, c"rb".as_ptr()) };
    if file.is_null() {
        return Err(std::io::Error::last_os_error().into());
    }
    // SAFETY: the GIL is held, and CPython closes the file.
    let mut run =
        || unsafe { ffi::PyRun_SimpleFileExFlags(file, name.as_ptr(), 1, std::ptr::null_mut()) };
    Ok(on_empty_stack(py, &mut run))
}

#[pyfunction]
pub fn run_call(callable: &Bound<PyAny>, args: &Bound<pyo3::types::PyTuple>) -> bool {
    let py = callable.py();
    let mut run = || {
        let Err(error) = callable.call1(args) else { return 0 };
        error.print_and_set_sys_last_vars(py);
        -1
    };
    on_empty_stack(py, &mut run)
}
