//! The column `jitd-warm`, whose runs start from what a private daemon has kept of the earlier ones.

use std::env;

use anyhow::Result;

use crate::daemon::{Daemon, Store, total};
use crate::process;
use crate::suite::{Benchmark, Suite};
use crate::vm::Vm;

pub struct WarmColumn(Daemon);

impl WarmColumn {
    /// Attaches `vm` to a new daemon, and fills its store with a run that is not timed.
    pub fn prepare(vm: &mut Vm, suite: &Suite, benchmark: &Benchmark) -> Result<Self> {
        let daemon = Daemon::start(&env::current_exe()?, Store::Local)?;
        vm.options = Some(daemon.options_of_service("bench"));
        process::run(vm, &suite.directory, &benchmark.args)?;
        Ok(Self(daemon))
    }

    /// A benchmark that has nothing to compile leaves no profile, so that is no error.
    pub fn finish(self, benchmark: &Benchmark) -> Result<()> {
        if total(&self.0.scrape()?, "jitd_warm_functions_total") == 0.0 {
            eprintln!("warning: no run of {} was given a profile", benchmark.name);
        }
        Ok(())
    }
}
