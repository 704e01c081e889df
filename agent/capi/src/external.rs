//! For a VM with its own JIT: its code, its events, its compiles and its patchpoints.

use crate::agent::JitdAgent;
use crate::boundary::*;
use crate::builder::JitdBuilder;
use crate::function::JitdFunction;
use crate::terms::JitdReason;
use crate::vm::JitdVm;
use jitd_agent::{Abort, Assumption, Entry, ExternalUnit, MachineCode, Place};
use std::ffi::c_void;

/// A line of a guest program.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdPlace {
    pub function: JitdText,
    pub file: JitdText,
    pub line: u32,
}

impl From<&JitdPlace> for Place {
    fn from(place: &JitdPlace) -> Place {
        Place::new(place.function.read(), place.file.read(), place.line)
    }
}

/// What a compile by the VM's own JIT has yielded: code that is entered at its first byte, or the reason why there is none.
pub struct JitdCode(std::result::Result<MachineCode, Abort>);

/// Code that the agent copies to its own memory. It must run at any address that is a multiple of 16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_code_new(
    bytes: *const c_void,
    length: usize,
) -> Option<Box<JitdCode>> {
    guard(|| {
        // SAFETY: C passes so many bytes.
        let bytes = unsafe { array(bytes.cast::<u8>(), length) }?;
        Ok(Some(JitdCode(Ok(MachineCode::new(bytes.into()))).into()))
    })
}

/// Code that stays where the VM has put it. If it has patchpoints, the agent writes them through `writable`, which is
/// its own address or that of another mapping, until its unit is freed. Otherwise that may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_code_at(
    address: usize,
    length: usize,
    writable: *mut c_void,
) -> Option<Box<JitdCode>> {
    let code = match writable.is_null() {
        true => MachineCode::at(address, length),
        // SAFETY: C promises that.
        false => unsafe { MachineCode::patchable_at(address, length, writable.cast()) },
    };
    Some(JitdCode(Ok(code)).into())
}

/// No code, for a reason that becomes a label in the metrics. `place` is the line to blame, or NULL for the unit's own.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_code_abort(
    reason: JitdText,
    place: Option<&JitdPlace>,
) -> Option<Box<JitdCode>> {
    let abort = place.into_iter().fold(Abort::new(reason.read()), |abort, it| abort.at(it.into()));
    Some(JitdCode(Err(abort)).into())
}

fn change(code: Option<&mut JitdCode>, edit: impl FnOnce(&mut MachineCode)) -> bool {
    guard(|| {
        let code = given(code, "code")?.0.as_mut().map_err(|_| "an abort has no code to add to")?;
        edit(code);
        Ok(true)
    })
}

/// Says that the code from `offset` on belongs to this line, which may be in another function.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_code_add_line(
    code: Option<&mut JitdCode>,
    offset: u32,
    place: Option<&JitdPlace>,
) -> bool {
    guard(|| {
        given(place, "place").map(|place| change(code, |code| code.add_line(offset, place.into())))
    })
}

/// Makes a patchpoint of the five bytes at `offset`, which the VM has left for that, at a place where the flags are dead.
/// The agent fills them with an instruction that changes only the flags, and an invalidation turns that into a jump to
/// the offset `exit`, by one atomic store. Patchpoints start at least 8 bytes apart, and need no alignment.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_code_add_patchpoint(
    code: Option<&mut JitdCode>,
    offset: u32,
    exit: u32,
) -> bool {
    change(code, |code| code.add_patchpoint(offset, exit))
}

/// For code that is not passed on.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_code_free(code: Option<Box<JitdCode>>) {
    free(code);
}

/// A compile for the agent's pool. Neither callback may fork, or call anything of jitd's but jitd_code_ functions.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JitdBackend {
    /// Runs on any thread, unless the compile is cancelled first. NULL counts as an abort.
    pub compile: Option<extern "C" fn(data: *mut c_void) -> Option<Box<JitdCode>>>,
    /// Is called once in either case, on any thread. It may be NULL.
    pub release: Option<extern "C" fn(data: *mut c_void)>,
    pub data: *mut c_void,
}

struct OwnedBackend(JitdBackend);

// SAFETY: C promises that any thread may use the data.
unsafe impl Send for OwnedBackend {}

impl OwnedBackend {
    fn run(self) -> std::result::Result<MachineCode, Abort> {
        made(self.0.compile.and_then(|compile| compile(self.0.data)))
    }
}

impl Drop for OwnedBackend {
    fn drop(&mut self) {
        if let Some(release) = self.0.release {
            release(self.0.data);
        }
    }
}

fn made(code: Option<Box<JitdCode>>) -> std::result::Result<MachineCode, Abort> {
    code.map_or_else(|| Err(Abort::new("the back end gave no code")), |code| code.0)
}

/// In a translation: has the unit compiled by the VM's own back end, in place of what was built. The agent goes on to
/// count, to patch and to free. The VM calls the entry by its own convention.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_compile_with(b: JitdBuilder, backend: JitdBackend) {
    let backend = OwnedBackend(backend);
    b.request("jitd_compile_with", |b| {
        b.compile_with(|| backend.run());
        Ok(())
    });
}

/// Like jitd_may_speculate, for any instruction.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_may_speculate_at(
    b: JitdBuilder,
    function: Option<&JitdFunction>,
    pc: u32,
    reason: u32,
) -> bool {
    b.request("jitd_may_speculate_at", |b| {
        Ok(b.may_speculate_at(&given(function, "function")?.0, pc, JitdReason::read(reason)?))
    })
}

/// Says that such code has left its work to the interpreter for a JitdReason, because of an instruction of its own
/// function or of one that it has inlined. Code that keeps failing is compiled again. Call it before the next count.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_report_exit(
    vm: Option<&JitdVm>,
    entry: usize,
    function: Option<&JitdFunction>,
    pc: u32,
    reason: u32,
) {
    guard(|| {
        let (vm, function) = given(vm.zip(function), "handle")?;
        JitdReason::read(reason)
            .map(|reason| vm.0.report_exit(Entry::at(entry), &function.0, pc, reason))
    });
}

/// A function or a trace of a VM that decides by itself what to compile and when to free it. Any thread can use it.
pub struct JitdUnit(ExternalUnit);

/// Says that a compile starts, for the function that is defined at `place`. `detail` tells its units apart in the log and
/// in perf, as `trace 3` does, and may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_start(
    agent: Option<&JitdAgent>,
    place: Option<&JitdPlace>,
    detail: JitdText,
) -> Option<Box<JitdUnit>> {
    guard(|| {
        let (agent, place) = (given(agent, "agent")?, given(place, "place")?);
        allocate(1, || JitdUnit(agent.0.start_unit(place.into(), &detail.read())))
    })
}

/// Makes its code depend on an assumption, as jitd_assume does. No other thread may be using the unit.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_assume(unit: Option<&mut JitdUnit>, subject: usize, property: usize) {
    with(unit, |unit| unit.0.assume(Assumption::new(subject, property)));
}

/// Ends the compile, and frees `code`. Returns the entry, or zero if the code must not run: it is an abort, or has been
/// invalidated meanwhile, or finds no room, or is described wrongly, which counts as an abort.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_finish(unit: Option<&JitdUnit>, code: Option<Box<JitdCode>>) -> usize {
    with(unit, |unit| match made(code) {
        Ok(code) => unit.0.install(code).map_or(0, Entry::address),
        Err(abort) => {
            unit.0.abort(abort);
            0
        }
    })
}

/// Has the pool run the compile, and ends it with the result.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_compile_with(unit: Option<&JitdUnit>, backend: JitdBackend) {
    let backend = OwnedBackend(backend);
    with(unit, |unit| unit.0.compile_with(|| backend.run()));
}

/// Whether the compile has yet to end. Each call raises its priority in the pool.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_is_compiling(unit: Option<&JitdUnit>) -> bool {
    with(unit, |unit| unit.0.is_compiling())
}

/// Where its code starts, or zero unless that is installed and valid.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_entry(unit: Option<&JitdUnit>) -> usize {
    with(unit, |unit| unit.0.entry().map_or(0, Entry::address))
}

/// Reports that its code has left its work to the interpreter at this line, for a JitdReason.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_report_deopt(
    unit: Option<&JitdUnit>,
    place: Option<&JitdPlace>,
    reason: u32,
) {
    guard(|| {
        let (unit, place) = (given(unit, "unit")?, given(place, "place")?);
        JitdReason::read(reason).map(|reason| unit.0.report_deopt(&place.into(), reason))
    });
}

/// Rewrites its patchpoints, if it has any, and reports that with its cause.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_invalidate(unit: Option<&JitdUnit>, cause: JitdText) {
    with(unit, |unit| unit.0.invalidate(&cause.read()));
}

/// Takes its code from the tools' lists, and frees that if the agent has copied it. No frame may be in it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_unit_free(unit: Option<Box<JitdUnit>>) {
    free(unit);
}
