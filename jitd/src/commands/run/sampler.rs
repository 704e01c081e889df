//! The thread that collects samples for `jitd run --profile`, while the main thread runs the
//! daemon.

use crate::profile::{CodeFiles, POLL_INTERVAL, Profiler, Summary};
use anyhow::Result;
use crossbeam_channel::{Sender, bounded, select};
use std::convert::Infallible;
use std::thread::{self, JoinHandle};

pub struct Sampler {
    /// Dropping this tells the thread to stop.
    running: Sender<Infallible>,
    thread: JoinHandle<Result<Summary>>,
}

impl Sampler {
    pub fn start(mut profiler: Profiler, mut code: CodeFiles) -> Sampler {
        let (running, stopped) = bounded(0);
        let thread = thread::spawn(move || {
            let mut is_last = false;
            while !is_last {
                is_last = select! {
                    recv(stopped) -> _ => true,
                    default(POLL_INTERVAL) => false,
                };
                profiler.poll(|pid| code.read_new(pid));
            }
            profiler.finish()
        });
        Sampler { running, thread }
    }

    /// Collects the last samples, and writes the profile's files.
    pub fn finish(self) -> Result<Summary> {
        drop(self.running);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
