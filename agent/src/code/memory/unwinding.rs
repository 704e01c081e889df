//! Lets C++ exceptions, `backtrace()` and crash reporters unwind through compiled frames.
//!
//! At each of its calls, compiled code has a frame pointer and holds no register for its caller. So
//! one unwind rule covers a whole chunk. A signal in a prologue makes a trace skip one frame, and no more.
//!
//! Registering that rule with libgcc has costs: other unwinders, and a libgcc that was linked
//! statically, do not see it, and before GCC 13 each exception then takes a global lock. So the first
//! chunk lies in the *static area*, a part of the agent's own image that the linker's unwind tables cover.
//! Only a process with more code than that registers anything.

use std::ops::Range;

unsafe extern "C" {
    fn __register_frame(section: *const u8);
    fn __deregister_frame(section: *const u8);
}

/// libgcc knows of the addresses for as long as this lives.
pub(super) struct Registration(Box<[u8]>);

impl Registration {
    /// This calls `malloc`, so it must run on a host's thread: on one of the agent's it would cost an arena.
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
