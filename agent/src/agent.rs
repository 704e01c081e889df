//! What the VMs of a process share.

use crate::assumptions::{Assumption, Dependents};
use crate::log::{Log, warn};
use crate::stats::Counters;
use crate::{Options, Stats};
use jitd_compiler::Unit;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Once};

/// A handle that any thread can use. Making one starts no thread and maps no memory.
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

struct Shared {
    options: Options,
    counters: Counters,
    log: Log,
    dependents: Dependents,
    dumped: AtomicU32,
    warned_of_dump: Once,
}

impl Agent {
    pub fn new(options: Options) -> Agent {
        Agent(Arc::new(Shared {
            log: Log::new(options.log.clone()),
            options,
            counters: Counters::default(),
            dependents: Dependents::new(),
            dumped: AtomicU32::new(0),
            warned_of_dump: Once::new(),
        }))
    }

    pub fn options(&self) -> &Options {
        &self.0.options
    }

    pub fn stats(&self) -> Stats {
        self.0.counters.read()
    }

    /// Writes the report that the `stats` option asks for. A host calls this as it exits.
    pub fn report(&self) {
        if let Some(destination) = &self.options().stats {
            self.stats().report(destination);
        }
    }

    /// Patches all code that depends on `assumption`, cancels its compiles, and returns once all
    /// cores see the patches. Running frames leave at their next patchpoint. `cause` is for the log.
    pub fn invalidate(&self, assumption: Assumption, cause: impl Fn() -> String) {
        self.0.dependents.drain(assumption, |body| body.invalidate(self, &cause));
    }

    pub(crate) fn dependents(&self) -> &Dependents {
        &self.0.dependents
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    pub(crate) fn log(&self, event: impl FnOnce() -> String) {
        self.0.log.write(event);
    }

    pub(crate) fn dump(&self, unit: &Unit) {
        let Some(folder) = self.options().dump.as_deref().map(crate::options::expand_pid) else {
            return;
        };
        let number = self.0.dumped.fetch_add(1, Ordering::Relaxed) + 1;
        let path = folder.join(format!("{}-{number:05}.jitd", std::process::id()));
        if let Err(error) =
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, unit.to_string()))
        {
            self.0
                .warned_of_dump
                .call_once(|| warn(format!("cannot write {}: {error}", path.display())));
        }
    }
}
