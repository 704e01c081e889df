//! Reads a thread's Python frames for the agent's meter, without the GIL.
//!
//! Each thread's root is its `PyThreadState`. Nothing here may follow a pointer directly, since the thread runs on.
//!
//! The interpreter pushes an *entry frame* each time that C calls it, which divides the stack into runs. Within a run,
//! the frame that the runtime has marked as it entered a unit is compiled, and so are all above it: compiled code could
//! reach the interpreter only through another entry frame.

use crate::abi;
use crate::bytecode::lines_of;
use crate::cpython::runtime;
use jitd_agent::{FunctionInfo, GuestFrame, GuestThread, Inspector, Memory, State};
use pyo3::ffi;
use std::hash::BuildHasher;

/// Longer lists are taken to be cycles.
const MAX_THREADS: usize = 1 << 14;
const MAX_FRAMES_IN_RUN: usize = 1 << 10;
/// In characters.
const LONGEST_NAME: usize = 1024;

pub struct PythonInspector;

/// Adds the frames down to the next entry frame, and returns the frame below that, or zero at the bottom.
fn walk_run(memory: &Memory, mut frame: usize, frames: &mut Vec<GuestFrame>) -> Option<usize> {
    let first = frames.len();
    while frame != 0 && frames.len() - first < MAX_FRAMES_IN_RUN {
        let previous = memory.read(frame, abi::FRAME_PREVIOUS)?;
        if memory.read::<u8>(frame, abi::FRAME_OWNER)? >= abi::FIRST_ENTRY_OWNER {
            return Some(previous);
        }
        let function = memory.read::<usize>(frame, abi::FRAME_CODE)? & !abi::BORROWED;
        let position = memory.read(frame, abi::FRAME_INSTRUCTION)?;
        frames.push(GuestFrame { function, position, is_compiled: false });
        if memory.read::<u32>(frame, abi::FRAME_MARK)? == abi::IS_ENTERED {
            frames[first..].iter_mut().for_each(|it| it.is_compiled = true);
        }
        frame = previous;
    }
    Some(frame)
}

fn has_class(memory: &Memory, object: usize, class: *const ffi::PyTypeObject) -> Option<()> {
    (memory.read(object, abi::OBJECT_TYPE) == Some(class.addr())).then_some(())
}

fn text(memory: &Memory, string: usize) -> Option<String> {
    has_class(memory, string, &raw const ffi::PyUnicode_Type)?;
    let state = memory.read::<u32>(string, abi::STR_STATE)?;
    let width = ((state & abi::STR_KIND_BITS) >> abi::STR_KIND_BITS.trailing_zeros()) as usize;
    let length = memory.read::<usize>(string, abi::STR_LENGTH)?.min(LONGEST_NAME);
    let start = if state & abi::STR_IS_ASCII != 0 {
        abi::ASCII_CHARACTERS
    } else {
        abi::COMPACT_CHARACTERS
    };
    let bytes = memory.bytes(string.checked_add(start)?, length * width).filter(|_| width != 0)?;
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte));
    Some(
        bytes
            .chunks(width)
            .map(|it| char::from_u32(number(it)).unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect(),
    )
}

impl Inspector for PythonInspector {
    fn threads(&self, memory: &Memory) -> Vec<GuestThread> {
        let interpreter = memory.pointer(runtime::jitd_main_interpreter_place(), 0);
        let first = interpreter.and_then(|it| memory.pointer(it, abi::INTERPRETER_THREADS));
        let states = std::iter::successors(first, |&it| memory.pointer(it, abi::THREAD_NEXT));
        let thread = |state| {
            let id = memory.read::<u64>(state, abi::THREAD_NATIVE_ID)?.try_into().ok()?;
            Some(GuestThread::new(id, memory.read(state, abi::THREAD_HANDLE)?, state))
        };
        states.take(MAX_THREADS).filter_map(thread).collect()
    }

    fn observe(&self, memory: &Memory, thread: usize) -> Option<(State, GuestFrame)> {
        let (mut frames, interpreter) =
            (Vec::new(), memory.pointer(thread, abi::THREAD_INTERPRETER)?);
        let is_set =
            |address, offset| memory.read::<i32>(address, offset).is_some_and(|it| it != 0);
        let below = walk_run(memory, memory.read(thread, abi::THREAD_FRAME)?, &mut frames)?;
        // Our own events are all local, so global ones are another tool's.
        let is_in_event = is_set(thread, abi::THREAD_TRACING);
        let monitors = || memory.pointer((&raw const runtime::jitd_global_monitors).addr(), 0);
        let is_traced = is_in_event && memory.read::<u128>(monitors()?, 0)? != 0;
        if is_traced || frames.is_empty() {
            // The frames so far may be the tool's.
            let mut callers = Vec::new();
            walk_run(memory, below, &mut callers)?;
            frames.splice(..0, callers);
        }
        let frame = *frames.first()?;
        let has_gil = memory.read::<i32>(thread, abi::THREAD_STATE)? == abi::THREAD_ATTACHED;
        let state = match has_gil && is_set(interpreter, abi::INTERPRETER_COLLECTING) {
            true => State::Gc,
            false if is_in_event && !is_traced => State::Jit,
            false => frame.state(),
        };
        Some((state, frame))
    }

    fn walk(
        &self,
        memory: &Memory,
        thread: usize,
        frames: &mut Vec<GuestFrame>,
        most: usize,
    ) -> Option<()> {
        let mut frame = memory.read(thread, abi::THREAD_FRAME)?;
        for _ in 0..most {
            if frame == 0 || frames.len() >= most {
                break;
            }
            frame = walk_run(memory, frame, frames)?;
        }
        frames.truncate(most);
        (frame == 0).then_some(())
    }

    fn locate(
        &self,
        memory: &Memory,
        GuestFrame { function: code, position, .. }: GuestFrame,
    ) -> Option<(u32, u64)> {
        has_class(memory, code, &raw const ffi::PyCode_Type)?;
        // The frame that CPython puts below an `__init__` has code that never starts.
        let units = memory.read::<usize>(code, abi::OBJECT_SIZE)?;
        memory.read::<u32>(code, abi::CODE_START).filter(|&start| (start as usize) < units)?;
        let (version, name) =
            (memory.read::<u32>(code, abi::CODE_VERSION)?, memory.pointer(code, abi::CODE_NAME)?);
        let pc = position.wrapping_sub(code.wrapping_add(abi::CODE_UNITS)) / 2;
        Some((
            pc.try_into().unwrap_or(u32::MAX),
            rustc_hash::FxBuildHasher.hash_one((version, name, units)),
        ))
    }

    fn describe(&self, memory: &Memory, code: usize) -> Option<FunctionInfo> {
        let [name, file] =
            [abi::CODE_NAME, abi::CODE_FILE].map(|it| text(memory, memory.pointer(code, it)?));
        let (line, table) =
            (memory.read(code, abi::CODE_FIRST_LINE)?, memory.pointer(code, abi::CODE_LINES)?);
        has_class(memory, table, &raw const ffi::PyBytes_Type)?;
        let table =
            memory.bytes(table + abi::BYTES_ITEMS, memory.read(table, abi::OBJECT_SIZE)?)?;
        Some(FunctionInfo::new(code, name?, lines_of(&table, line)).defined_at(file?, line))
    }
}
