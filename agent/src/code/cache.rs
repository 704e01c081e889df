//! The compiled code of all VMs of an agent: how it is installed, found and invalidated.

use super::assumptions::{Assumption, Dependents};
use super::budget::Budget;
use super::compilation::Compilation;
use super::installed::{InstalledCode, Metadata};
use super::lifecycle::Failure;
use super::placement::HostMemory;
use crate::base::context::Context;
use crate::base::fork;
use crate::base::obstacle::Obstacle;
use jitd_compiler::output::Code;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Hears of new code before it can run, on the thread that compiled it, while forks are held off.
pub(crate) type InstallListener = fn(&Context, &mut InstalledCode);

pub(crate) struct CodeCache {
    pub context: Arc<Context>,
    pub dependents: Dependents,
    pub budget: Arc<Budget>,
    units_numbered: AtomicU64,
    on_install: InstallListener,
}

/// What a unit counts against `code-limit`. The tables for its exits are mostly larger than its instructions.
fn size_with_tables(code: &Code) -> usize {
    code.bytes.len() + code.exits.size() + size_of_val(&code.patchpoints[..])
}

impl CodeCache {
    pub fn new(context: Arc<Context>, on_install: InstallListener) -> CodeCache {
        let (budget, dependents) = (Arc::new(Budget::new(context.clone())), Dependents::new());
        CodeCache { context, dependents, budget, units_numbered: 0.into(), on_install }
    }

    /// Units are numbered from 1, as they get hot.
    pub fn next_unit_number(&self) -> u64 {
        self.units_numbered.fetch_add(1, Relaxed) + 1
    }

    /// Puts the code in executable memory and ends the compile, unless the unit has been invalidated since
    /// it was requested. `installed` is called with the lifecycle's lock held, so that no invalidation can be
    /// reported before it.
    pub fn install(
        &self,
        compilation: &Compilation,
        code: Code,
        metadata: Metadata,
        host_memory: Option<HostMemory>,
        installed: impl FnOnce(&InstalledCode),
    ) {
        let (no_fork, mut obstacle) = (fork::hold_off(), None);
        compilation.lifecycle.finish(|| {
            let mut code =
                self.allocate(compilation, code, metadata, host_memory, &mut obstacle)?;
            (self.on_install)(&self.context, &mut code);
            installed(&code);
            Ok(code)
        });
        drop(no_fork);
        if let Some(obstacle) = obstacle {
            self.context.note_obstacle(obstacle);
        }
    }

    fn allocate(
        &self,
        compilation: &Compilation,
        code: Code,
        metadata: Metadata,
        host_memory: Option<HostMemory>,
        obstacle: &mut Option<Obstacle>,
    ) -> Result<InstalledCode, Failure> {
        let (context, name) = (&*self.context, &compilation.name);
        let (size, limit) = (size_with_tables(&code), context.options.code_limit);
        if size > limit {
            let problem = format!("its {size} bytes are more than the code limit of {limit}");
            return Err(compilation.report_failure(context, problem));
        }
        let share = match &host_memory {
            Some(memory) => Some(self.budget.show(memory.length)),
            None => self.budget.take(size, code.bytes.len()),
        };
        let Some(share) = share else {
            context.log(|| format!("postpone {name}: its {size} bytes need an eviction first"));
            return Err(Failure::NoRoom);
        };
        if let Some(memory) = &host_memory {
            memory.arm(&code.patchpoints);
        }
        InstalledCode::new(code, metadata, host_memory, share, &context.options).map_err(|error| {
            if error.kind() == ErrorKind::OutOfMemory {
                *obstacle = Some(Obstacle::NO_MEMORY);
                return Failure::NoRoom;
            }
            let cause = format_args!("the system refuses memory that can be executed: {error}");
            *obstacle = Some(Obstacle::described("executable-memory", cause).lasting());
            compilation.report_failure(context, format!("no memory for code: {error}"))
        })
    }

    /// Invalidates each unit that depends on `assumption`, and returns how many were still valid.
    pub fn invalidate(&self, assumption: Assumption, cause: &dyn Fn() -> String) -> usize {
        let mut were_valid = 0;
        self.dependents.drain(assumption, |compilation| {
            were_valid += usize::from(!compilation.lifecycle.is_invalid());
            compilation.invalidate(&self.context, cause);
        });
        were_valid
    }

    /// Visits all installed code. Forks are held off meanwhile.
    pub fn for_each(&self, mut visit: impl FnMut(&InstalledCode)) {
        for assumption in [Assumption::JIT_IS_ON, Assumption::RUNS_WHILE_OFF] {
            self.dependents.visit(assumption, |compilation| {
                if let Some(code) = compilation.lifecycle.settled_code() {
                    visit(code);
                }
            });
        }
    }
}
