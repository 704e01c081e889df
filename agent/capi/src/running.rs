//! Counting, compiling and entering.

use crate::boundary::*;
use crate::builder::{JitdBuilder, lend};
use crate::exit::JitdRun;
use crate::function::JitdFunction;
use crate::vm::JitdVm;
use jitd_agent::{Entry, Request, Tick};
use std::ffi::c_void;

/// Builds a unit. The builder lasts until this returns.
pub type JitdTranslate = Option<extern "C" fn(data: *mut c_void, b: JitdBuilder)>;

fn translation(translate: JitdTranslate, data: *mut c_void) -> Result<impl FnOnce(&mut Request)> {
    given(translate, "translation")
        .map(|it| move |request: &mut Request| lend(request, |b| it(data, b)))
}

/// Counts a call (at pc 0) or a back edge to `pc`, and returns the entry of the code to run there, or
/// zero. When a compile is due, it calls `translate`. Code may be freed here, so use no earlier entry.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_count(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    pc: u32,
    translate: JitdTranslate,
    data: *mut c_void,
) -> usize {
    if let Some((vm, function)) = vm.zip(function)
        && let Some(entry) = vm.0.count_without_tick(&function.0, pc)
    {
        return entry.map_or(0, Entry::address);
    }
    count_with_tick(vm, function, pc, translate, data)
}

/// The countdown that jitd_vm_count keeps, which lasts as long as the function. While it is above zero, the host may
/// subtract one in place of that call, unless the frame that calls the function is being profiled.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_countdown(function: Option<&JitdFunction>) -> *mut u32 {
    with(function, |function| function.0.countdown().as_ptr())
}

#[cold]
#[inline(never)]
fn count_with_tick(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    pc: u32,
    translate: JitdTranslate,
    data: *mut c_void,
) -> usize {
    guard(|| {
        let (vm, function) = given(vm.zip(function), "handle")?;
        Ok(vm.0.count(&function.0, pc, translation(translate, data)?).map_or(0, Entry::address))
    })
}

/// Runs compiled code on the frame whose slot 0 is at `slots`, and returns true if the unit returned. After
/// an exit or a suspension the slots are written, and the interpreter finishes the frames; it must interpret at least one
/// instruction before the next count. No argument but `context` may be NULL. A longjmp or an exception may cross this.
#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn jitd_vm_run(
    vm: &JitdVm,
    entry: usize,
    slots: *mut c_void,
    context: *mut c_void,
    run: *mut JitdRun,
) -> bool {
    // SAFETY: C promises what `run` asks for. Nothing here has a destructor while the code runs.
    unsafe {
        match vm.0.run(Entry::at(entry), slots, context) {
            Ok(result) => ((*run).result, (*run).frame_count) = (result, 0),
            Err(exited) => run.write(exited.into()),
        }
        (*run).frame_count == 0
    }
}

/// For a host with its own counters: how many calls and back edges of a function pass before it starts to
/// tick. UINT32_MAX if the JIT is off.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_cold_count(vm: Option<&JitdVm>) -> u32 {
    with(vm, |vm| vm.0.cold_count()).unwrap_or(u32::MAX)
}

/// What to do at a call or a back edge. Take one that a later version adds for JITD_TICK_INTERPRET.
#[repr(C)]
pub enum JitdTick {
    JITD_TICK_INTERPRET,
    /// Interpret. So many of the function's next ticks as `detail` says may be left out.
    JITD_TICK_REST,
    /// Interpret, and record a profile until the next tick.
    JITD_TICK_PROFILE,
    /// Call jitd_vm_compile, then tick again.
    JITD_TICK_COMPILE,
    /// Run the code whose entry is in `detail`.
    JITD_TICK_ENTER,
}

/// Reports a call or a back edge in a function that is no longer cold, and returns a JitdTick. Code may
/// be freed here.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_tick(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    pc: u32,
    detail: Option<&mut usize>,
) -> u32 {
    with(vm.zip(function).zip(detail), |((vm, function), detail)| {
        let answer;
        (answer, *detail) = match vm.0.tick(&function.0, pc) {
            Tick::Rest(ticks) => (JitdTick::JITD_TICK_REST, ticks as usize),
            Tick::Profile => (JitdTick::JITD_TICK_PROFILE, 0),
            Tick::Compile => (JitdTick::JITD_TICK_COMPILE, 0),
            Tick::Enter(entry) => (JitdTick::JITD_TICK_ENTER, entry.address()),
            _ => (JitdTick::JITD_TICK_INTERPRET, 0),
        };
        answer as u32
    })
}

/// Answers JITD_TICK_COMPILE.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_compile(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    pc: u32,
    translate: JitdTranslate,
    data: *mut c_void,
) {
    guard(|| {
        let (vm, function) = given(vm.zip(function), "handle")?;
        translation(translate, data).map(|translate| vm.0.compile(&function.0, pc, translate))
    });
}

/// Counts a call for which the host took the entry from `call_entry_changed`, and made no tick.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_count_direct_call(vm: Option<&JitdVm>) {
    with(vm, |vm| vm.0.count_direct_call());
}

/// Lets a function be compiled and inlined, or keeps it interpreted and invalidates the code that has it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_set_enabled(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    is_enabled: bool,
) {
    with(vm.zip(function), |(vm, function)| vm.0.set_enabled(&function.0, is_enabled));
}

// The agent defines it, and this puts it in the header.
#[allow(dead_code)]
unsafe extern "C" {
    /// Runs compiled code, for a host that has an `exit` callback. A longjmp or an exception may cross this.
    pub fn jitd_enter(argument: *mut c_void, context: *mut c_void, entry: usize) -> u64;
}
