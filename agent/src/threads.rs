//! Starts the agent's threads.

use std::io;
use std::thread::{Builder, JoinHandle};

pub(crate) fn spawn(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // Registering for the barrier is slow once there is a second thread.
    crate::code_memory::can_publish_across_threads();
    crate::fork::install_handlers();
    // A thread inherits its creator's signal mask, and the host's handlers must never run on ours.
    // SAFETY: both sets are plain data that the calls fill in, and the mask is put back.
    unsafe {
        let (mut all, mut original) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut original);
        let thread = Builder::new().name(name.into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &original, std::ptr::null_mut());
        thread
    }
}
