//! Warm starts.

use crate::boundary::*;
use crate::function::JitdFunction;
use crate::vm::JitdVm;
use jitd_agent::{Key, KeyHasher, Prospect};
use std::ffi::c_void;

/// A key for bytecode or for an object, the same on every host. `dialect` names the VM, and changes whenever
/// its bytecode or the meaning of its profiles does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_key(dialect: JitdText, bytes: *const c_void, length: usize) -> u64 {
    guard(|| {
        // SAFETY: C passes so many bytes.
        let bytes = unsafe { array(bytes.cast::<u8>(), length) }?;
        Ok(KeyHasher::new(&dialect.read()).add(bytes).finish().0)
    })
}

/// Lets a new function inherit a profile, and has its own saved. `portable_shapes` is NULL, or says for each
/// instruction whether its shapes mean the same in every process. An inherited profile is outside input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_vm_introduce(
    vm: Option<&JitdVm>,
    function: Option<&JitdFunction>,
    key: u64,
    portable_shapes: *const bool,
) {
    with(vm.zip(function), |(vm, function)| {
        // SAFETY: C passes a flag for each instruction, if any.
        let flags =
            unsafe { array(portable_shapes, function.0.profile().len()) }.unwrap_or_default();
        vm.0.introduce(&function.0, || Key(key), |pc| flags.get(pc as usize) == Some(&true));
    });
}

/// Lets saved profiles name an object that JITD_TARGETS may hold, by its jitd_key. From then on any site may hold it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_name_object(vm: Option<&JitdVm>, address: usize, key: u64) {
    with(vm, |vm| vm.0.name_object(address, || Key(key & !7)));
}

/// What the saved profiles say about a function that has not run much.
#[repr(C)]
pub enum JitdProspect {
    JITD_PROSPECT_COLD,
    /// The profiles are still on their way.
    JITD_PROSPECT_UNKNOWN,
    /// It has a profile, for the sake of its callers.
    JITD_PROSPECT_PROFILED,
    /// It was compiled. Make its JitdFunction, and tick from now on.
    JITD_PROSPECT_HOT,
}

/// Whether saved profiles may come.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_expects_profiles(vm: Option<&JitdVm>) -> bool {
    with(vm, |vm| vm.0.expects_profiles())
}

/// A JitdProspect.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_prospect(vm: Option<&JitdVm>, key: u64) -> u32 {
    with(vm, |vm| match vm.0.prospect(|| Key(key)) {
        Prospect::Hot => JitdProspect::JITD_PROSPECT_HOT,
        Prospect::Profiled => JitdProspect::JITD_PROSPECT_PROFILED,
        Prospect::Unknown => JitdProspect::JITD_PROSPECT_UNKNOWN,
        _ => JitdProspect::JITD_PROSPECT_COLD,
    } as u32)
}

/// Takes profiles that have come, and hands over what was learned. Each tick does this too.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_keep_up(vm: Option<&JitdVm>) {
    with(vm, |vm| vm.0.keep_up());
}

/// Has what the functions have learned sent or written. Call it before freeing them at exit.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_save_profiles(vm: Option<&JitdVm>) {
    with(vm, |vm| vm.0.save_profiles());
}

/// Whether its profile began as a saved one.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_has_inherited(function: Option<&JitdFunction>) -> bool {
    with(function, |function| function.0.has_inherited())
}

/// Keeps a fact that means something to the host, to be saved with the profile.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_function_mark(function: Option<&JitdFunction>, fact: u64) {
    with(function, |function| function.0.mark(fact));
}

/// Writes as many marks as fit, and returns how many there are. An inherited one may be any number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_function_marks(
    function: Option<&JitdFunction>,
    out: *mut u64,
    capacity: usize,
) -> usize {
    // SAFETY: C passes so much room.
    with(function, |function| unsafe { fill(out, capacity, function.0.marks().into_iter()) })
}
