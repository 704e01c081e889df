//! The functions that CPython's watchers and the C runtime call. All hold the GIL, and no panic leaves them.

use crate::abi::{self, CODE_CREATED, FUNCTION_CREATED, FUNCTION_GETS_CODE};
use crate::bytecode::Handler;
use crate::cpython::{Class, Code, Dict, Frame, Object, PyFunction, runtime};
use crate::deopt::PythonHost;
use crate::jit::watch::{DictChange, Watches};
use crate::jit::{Jit, Record, obstacles, with_jit};
use crate::profiler;
use crate::tiering::{driver, sampler};
use crate::translate::schema::schema;
use jitd_agent::{Agent, Entry, Vm};
use std::ffi::{CStr, c_char, c_int};

unsafe extern "C" {
    safe fn PyType_AddWatcher(callback: extern "C" fn(Class) -> c_int) -> c_int;
    safe fn PyDict_AddWatcher(
        callback: extern "C" fn(c_int, Dict, Option<Object>) -> c_int,
    ) -> c_int;
    safe fn PyFunction_AddWatcher(callback: extern "C" fn(c_int, PyFunction) -> c_int) -> c_int;
    safe fn PyCode_AddWatcher(callback: extern "C" fn(c_int, Code) -> c_int) -> c_int;
}

/// Adds the watchers and makes the JIT. None if CPython has no more watchers, with an exception set.
pub fn install(agent: &Agent) -> Option<&'static Jit> {
    let granted = |id: c_int| (id >= 0).then_some(id);
    let watches =
        Watches::new(granted(PyType_AddWatcher(on_class))?, granted(PyDict_AddWatcher(on_dict))?);
    granted(PyFunction_AddWatcher(on_function))?;
    if !runtime::jitd_start_records() {
        return None;
    }
    let jit = Jit::install(|| Vm::new(agent, schema(), PythonHost), watches);
    granted(PyCode_AddWatcher(on_code))?;
    Some(jit)
}

extern "C" fn on_class(class: Class) -> c_int {
    with_jit(|jit| jit.watches.classes.note_change(&jit.vm, class));
    0
}

/// An event that concerns the whole dict has no key, or for a clone, the source in its place.
extern "C" fn on_dict(event: c_int, dict: Dict, key: Option<Object>) -> c_int {
    let change = match event {
        abi::DICT_ADDED => DictChange::Definition,
        abi::DICT_MODIFIED => DictChange::Rebinding,
        _ => DictChange::Deletion,
    };
    with_jit(|jit| match key.filter(|key| key.class() == Class::str()) {
        Some(name) => jit.watches.namespaces.note_change(&jit.vm, dict, name, change),
        None => jit.watches.namespaces.forget(&jit.vm, dict),
    });
    0
}

extern "C" fn on_function(event: c_int, function: PyFunction) -> c_int {
    if event != FUNCTION_CREATED {
        with_jit(|jit| {
            if event == FUNCTION_GETS_CODE
                && let Some(record) = jit.record_of(function.code())
            {
                runtime::jitd_own_code_in_frames(Some(record.code));
                let cause = || "a function got other code".into();
                jit.vm.agent().invalidate(record.strategy_assumption(), cause);
            }
            if jit.vm.is_remembered(function.address()) {
                jit.forget_function(function);
            }
        });
    }
    0
}

extern "C" fn on_code(event: c_int, code: Code) -> c_int {
    if event == CODE_CREATED {
        with_jit(|jit| {
            if jit.vm.counts_all_code() {
                jit.warm(code);
            }
            jit.look_for_profile(code);
        });
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn jitd_free_record(record: Box<Record>) {
    with_jit(|jit| jit.forget(&record));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_tick(frame: Frame, offset: u32) -> usize {
    with_jit(|jit| driver::tick(jit, frame, offset).map_or(0, Entry::address))
}

/// Returns whether the instruction is to be reported no more.
#[unsafe(no_mangle)]
extern "C" fn jitd_profile(frame: Frame, offset: u32) -> bool {
    let is_wanted = |jit| profiler::record(jit, Jit::record_of(jit, frame.code())?, frame, offset);
    with_jit(is_wanted) != Some(true)
}

/// A frame of the code could not be entered, because it has a frame object.
#[unsafe(no_mangle)]
extern "C" fn jitd_note_frame_object(code: Code) {
    with_jit(|jit| {
        if let Some(record) = jit.record_of(code)
            && record.analysis().is_some_and(|it| jit.vm.count_deopt(&it.function))
        {
            jit.force_recompile(record, true, None);
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_note_tool_change(code: Option<Code>, is_tool_coming: bool) {
    with_jit(|jit| {
        jit.note_tool_change(code, is_tool_coming);
        if jit.vm.counts_all_code() {
            // There are no samples, which would otherwise report the tool.
            obstacles::look(jit);
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_is_compiled_against(function: PyFunction) -> bool {
    with_jit(|jit| {
        let analysis = jit.record_of(function.code()).and_then(Record::analysis);
        analysis.is_some_and(|it| it.is_compiled_against.get())
            && jit.vm.is_remembered(function.address())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn jitd_invalidate_all(cause: *const c_char) {
    // SAFETY: the runtime passes a literal.
    with_jit(|jit| jit.invalidate_all(&unsafe { CStr::from_ptr(cause) }.to_string_lossy()));
}

/// No greenlet has been suspended yet, so every frame can still be found.
#[unsafe(no_mangle)]
extern "C" fn jitd_note_greenlets() {
    with_jit(|jit| {
        jit.invalidate_all("greenlet was imported");
        runtime::jitd_own_code_in_frames(None);
        jit.vm.free_dead_code();
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_note_shortage() {
    with_jit(|jit| {
        jit.invalidate_all("the process ran out of memory");
        obstacles::look(jit);
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_note_new_bases(class: Class) {
    with_jit(|jit| jit.watches.classes.note_new_bases(&jit.vm, class));
}

#[unsafe(no_mangle)]
extern "C" fn jitd_suspend_events() {
    with_jit(|jit| {
        jit.note_tool_change(None, true);
        // With no events, only samples can find that there is memory again.
        sampler::start(jit);
    });
}

#[unsafe(no_mangle)]
extern "C" fn jitd_note_obstacles() {
    with_jit(obstacles::look);
}

#[unsafe(no_mangle)]
extern "C" fn jitd_find_handler(code: Code, offset: u32, found: &mut abi::Handler) -> bool {
    let handler = with_jit(|jit| {
        let known = jit.record_of(code).and_then(Record::analysis).map(|it| &it.bytecode);
        match known.and_then(|bytecode| Some(bytecode.at(bytecode.pc_at(offset)?))) {
            Some(i) => i.handler,
            None => code.exception_table().handler_at(offset),
        }
    });
    let Some(Handler { target, depth, pushes_lasti }) = handler else { return false };
    *found = abi::Handler { target, depth, pushes_lasti };
    true
}
