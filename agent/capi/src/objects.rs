//! Weak handles, for objects that stay where they are and for those that move.

use crate::boundary::*;
use crate::vm::JitdVm;
use std::ffi::c_void;

/// Makes an address a weak handle. Call jitd_vm_object_died before it is used for anything else.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_remember(vm: Option<&JitdVm>, object: usize) {
    with(vm, |vm| vm.0.remember(object));
}

/// Whether a remembered object is at an address that a profile holds. It may be a later one.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_is_remembered(vm: Option<&JitdVm>, object: usize) -> bool {
    with(vm, |vm| vm.0.is_remembered(object))
}

/// Forgets the object, and invalidates the code that names it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_object_died(vm: Option<&JitdVm>, object: usize) {
    with(vm, |vm| vm.0.object_died(object));
}

/// The one weak handle of an object that can move. Call jitd_vm_objects_moved at each collection.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_handle(vm: Option<&JitdVm>, object: usize) -> usize {
    with(vm, |vm| vm.0.handle(object))
}

/// Where the object of a handle is now, or zero if it has died.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_locate(vm: Option<&JitdVm>, handle: usize) -> usize {
    with(vm, |vm| vm.0.locate(handle).unwrap_or(0))
}

/// Updates the handles after a collection. `new_address` returns zero for a dead object, and must not
/// call jitd.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_vm_objects_moved(
    vm: Option<&JitdVm>,
    new_address: Option<extern "C" fn(data: *mut c_void, old: usize) -> usize>,
    data: *mut c_void,
) {
    with(vm.zip(new_address), |(vm, find)| {
        vm.0.objects_moved(|old| Some(find(data, old)).filter(|&new| new != 0))
    });
}
