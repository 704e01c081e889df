//! Starts and stops the agent's threads.

use crate::{Agent, pool};
use std::io;
use std::thread::{Builder, JoinHandle};

/// Starts a thread that takes none of the process's signals.
pub fn spawn_thread(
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

/// When this is dropped, the threads come back.
#[must_use]
pub struct StoppedThreads {
    with_link: Option<Agent>,
}

impl Agent {
    /// Ends the agent's threads, for a host that counts threads around a `fork`. The fork itself
    /// is safe without this. A compile starts its thread again.
    pub fn stop_threads(&self) -> StoppedThreads {
        let had_link = self.link().is_some_and(|link| link.stop_thread().0);
        drop(pool::stop());
        StoppedThreads { with_link: had_link.then(|| self.clone()) }
    }
}

impl Drop for StoppedThreads {
    fn drop(&mut self) {
        self.with_link.iter().for_each(Agent::start_link_thread);
    }
}
