//! Lets C++ exceptions, `backtrace()` and crash reporters through compiled frames.
//!
//! At each of its calls, compiled code has a frame pointer and holds no register for its caller. So
//! one rule covers a whole chunk. A signal in a prologue makes a trace skip one frame, and no more.
//!
//! Registering that rule with libgcc has costs: other unwinders, and a libgcc that was linked
//! statically, do not see it, and before GCC 13 each exception then takes a global lock. So the first
//! chunk lies in the *home*, a part of our own image that the linker's unwind tables cover. Only a
//! process with more code than that registers anything.

use std::ffi::c_void;
use std::ops::Range;

pub(super) const HOME_BYTES: usize = super::CHUNK_BYTES;

/// Zeroed pages that nothing else uses, for code to be mapped over.
#[unsafe(naked)]
pub(super) extern "C" fn home() -> *mut c_void {
    std::arch::naked_asm!(
        ".pushsection .bss.jitd_compiled_code, \"aw\", @nobits",
        ".balign 4096",
        "jitd_compiled_code:",
        ".cfi_startproc",
        ".cfi_def_cfa rbp, 16",
        ".cfi_offset rbp, -16",
        ".zero {bytes}",
        ".cfi_endproc",
        ".popsection",
        "lea rax, [rip + jitd_compiled_code]",
        "ret",
        bytes = const HOME_BYTES,
    )
}

unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

/// libgcc knows of the addresses for as long as this lives.
pub(super) struct Registration(Box<[u8]>);

impl Registration {
    /// It calls `malloc`, which on a thread of ours would cost an arena.
    pub fn new(addresses: Range<usize>) -> Option<Registration> {
        let section =
            Box::<[u8]>::from(crate::base::x64::unwind::frame_pointer_rule(addresses).ok()?);
        // libgcc does not check what `malloc` gives it, so make sure that there is something to give.
        // SAFETY: the probe is ours. The section is well formed, and stays in place until it is deregistered.
        unsafe {
            let probe = std::ptr::NonNull::new(std::hint::black_box(libc::malloc(4096)))?;
            libc::free(probe.as_ptr());
            __register_frame(section.as_ptr());
        }
        Some(Registration(section))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: `new` has registered it.
        unsafe { __deregister_frame(self.0.as_ptr()) };
    }
}
