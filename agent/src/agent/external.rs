//! For a VM that has its own JIT, and decides by itself what to compile and when to free it.
//!
//! Its units are [`Compilation`]s like the agent's own, so the tools, the counters and invalidation need not tell them apart.

use super::Agent;
use crate::base::fork;
use crate::base::x64::trampolines::Entry;
use crate::code::assumptions::Assumption;
use crate::code::compilation::{Compilation, Status};
use crate::code::machine_code::{Abort, MachineCode};
use crate::compile::external::{Ending, ExternalWork};
use crate::compile::job::{Job, Work};
use crate::compile::pool;
use crate::ir::Reason;
use crate::telemetry::ledger::clipped_place;
use jitd_proto::message::{Place, SiteReason};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// One piece of code from a VM's own JIT, such as a function or a trace, from the start of its compile on. Any thread
/// can use it.
///
/// Dropping it takes the code from the tools' lists, and frees it if the agent has copied it. No frame may be in it then.
pub struct ExternalUnit {
    agent: Agent,
    compilation: Arc<Compilation>,
    place: Place,
    assumptions: Vec<Assumption>,
    started: Instant,
}

impl Agent {
    /// Says that the VM's own JIT starts to compile code of the function that is defined at `place`. `detail` tells its
    /// units apart in the log and in perf, as `trace 3` does, and may be empty.
    pub fn start_unit(&self, place: Place, detail: &str) -> ExternalUnit {
        let Place { function, file, line, .. } = &place;
        let name = match detail {
            "" => format!("{function} {file}:{line}"),
            _ => format!("{function} {file}:{line} ({detail})"),
        };
        let counts = self.telemetry().counts_of(|| Some(clipped_place(&place)));
        let compilation = Arc::new(Compilation::new(self.code().next_unit_number(), name, counts));
        ExternalUnit {
            agent: self.clone(),
            compilation,
            place,
            assumptions: Vec::new(),
            started: Instant::now(),
        }
    }
}

impl ExternalUnit {
    /// Makes the code depend on an assumption. Call it before reading the assumed value. [`Agent::invalidate`] then
    /// rewrites the code's patchpoints, or keeps it from being installed.
    pub fn assume(&mut self, assumption: Assumption) {
        self.assumptions.push(assumption);
        self.agent.code().dependents.add(assumption, &self.compilation);
    }

    /// Ends the compile with code, which the tools know from now on. Gives none if the code must not run: it has been
    /// invalidated meanwhile, or there is no room for it, or it is described wrongly, which counts as an abort.
    pub fn install(&self, code: MachineCode) -> Option<Entry> {
        self.finish(Ok(code));
        self.entry()
    }

    /// Ends the compile with none.
    pub fn abort(&self, abort: Abort) {
        self.finish(Err(abort));
    }

    fn finish(&self, made: Result<MachineCode, Abort>) {
        let ending = Ending {
            cache: self.agent.code(),
            compilation: &self.compilation,
            place: &self.place,
            has_vm: false,
        };
        ending.finish(made, Duration::ZERO, self.started.elapsed());
    }

    /// Has `backend` run on the agent's pool, and ends the compile with its result. It must not fork or call the agent.
    /// It does not run if the unit is invalidated or dropped first.
    pub fn compile_with(
        &self,
        backend: impl FnOnce() -> Result<MachineCode, Abort> + Send + 'static,
    ) {
        let work =
            ExternalWork { backend: Box::new(backend), place: self.place.clone(), has_vm: false };
        pool::submit(Job {
            cache: self.agent.code().clone(),
            compilation: self.compilation.clone(),
            work: Work::External(work),
            built_at: Instant::now(),
            build_time: self.started.elapsed(),
            _memory: Default::default(),
        });
    }

    /// Whether the compile has yet to end. Each call raises its priority in the pool.
    pub fn is_compiling(&self) -> bool {
        let is_compiling = matches!(self.compilation.lifecycle.status(), Status::Compiling);
        if is_compiling {
            self.compilation.raise_priority();
            pool::resume_after_fork(&self.compilation);
        }
        is_compiling
    }

    /// Where the code starts, while it is installed and valid.
    pub fn entry(&self) -> Option<Entry> {
        let Status::Installed(code) = self.compilation.lifecycle.status() else { return None };
        code.memory.make_unwindable().then_some(code.entry)
    }

    /// Reports that the code has left its work to the interpreter at this line.
    pub fn report_deopt(&self, place: &Place, reason: Reason) {
        self.agent.telemetry().report_external_deopt(Some(&self.compilation), place, reason);
    }

    /// Rewrites the code's patchpoints, if it has any, and reports that with its cause.
    pub fn invalidate(&self, cause: &str) {
        if let Status::Installed(_) = self.compilation.lifecycle.status() {
            self.agent.context().note_site(&self.place, SiteReason::Invalidation(cause));
        }
        let _no_fork = fork::hold_off();
        self.compilation.invalidate(self.agent.context(), &|| cause.into());
    }
}

impl Drop for ExternalUnit {
    fn drop(&mut self) {
        {
            // This waits for another thread's patch, which would otherwise write to memory that the host has freed.
            let _no_fork = fork::hold_off();
            self.compilation.lifecycle.invalidate(|_| {});
        }
        let dependents = &self.agent.code().dependents;
        for &assumption in
            self.assumptions.iter().chain(&[Assumption::JIT_IS_ON, Assumption::RUNS_WHILE_OFF])
        {
            dependents.note_loss(assumption);
        }
    }
}
