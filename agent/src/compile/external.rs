//! Runs a back end of the host's own in place of the compiler, and installs what it makes.

use crate::base::clock::thread_cpu_time;
use crate::base::{fork, panics};
use crate::code::assumptions::Assumption;
use crate::code::cache::CodeCache;
use crate::code::compilation::{Compilation, Status};
use crate::code::machine_code::{Abort, MachineCode};
use jitd_proto::counters::Timing;
use jitd_proto::message::{Place, SiteReason, Switches};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) type Backend = Box<dyn FnOnce() -> Result<MachineCode, Abort> + Send>;

pub(crate) struct ExternalWork {
    pub backend: Backend,
    /// The unit's function.
    pub place: Place,
    /// A `Vm` has made the unit, and has made it depend on the JIT being on.
    pub has_vm: bool,
}

impl ExternalWork {
    pub fn run(self, cache: &CodeCache, compilation: &Arc<Compilation>, build_time: Duration) {
        let (context, started, cpu_time_before) =
            (&*cache.context, Instant::now(), thread_cpu_time());
        let made = {
            // A child would inherit the back end's locks.
            let _no_fork = fork::hold_off();
            panics::contain(self.backend)
        };
        context.compile_costs.add_compile(thread_cpu_time().saturating_sub(cpu_time_before));
        context.counters.add_time(Timing::Emit, started.elapsed());
        let made = made.unwrap_or_else(|panic| Err(Abort::new(format!("the back end {panic}"))));
        let ending = Ending { cache, compilation, place: &self.place, has_vm: self.has_vm };
        ending.finish(made, build_time, started.elapsed());
    }
}

/// A compile that the host's back end has ended.
pub(crate) struct Ending<'a> {
    pub cache: &'a CodeCache,
    pub compilation: &'a Arc<Compilation>,
    pub place: &'a Place,
    pub has_vm: bool,
}

impl Ending<'_> {
    pub fn finish(
        &self,
        made: Result<MachineCode, Abort>,
        build_time: Duration,
        compile_time: Duration,
    ) {
        let Ending { cache, compilation, place, .. } = *self;
        let context = &*cache.context;
        if !matches!(compilation.lifecycle.status(), Status::Compiling) {
            return;
        }
        let prepared = made.and_then(|code| {
            // A `Vm` enters code without asking whether it is still valid.
            if self.has_vm && !code.has_patchpoints() {
                return Err(Abort::new("the code has no patchpoint; put one at its entry"));
            }
            self.list(&code);
            code.prepare(compilation.number, compilation.name.clone(), place, &context.options)
                .map_err(Abort::new)
        });
        match prepared {
            Ok((code, metadata, host_memory)) => {
                cache.install(compilation, code, metadata, host_memory, |installed| {
                    compilation.report_success(context, installed, build_time, compile_time);
                });
            }
            Err(Abort { reason, place: None }) => {
                context.note_site(place, SiteReason::Abort(&reason));
                compilation.fail(context, reason);
            }
            Err(Abort { reason, place: Some(at) }) => {
                context.note_site(&at, SiteReason::Abort(&reason));
                compilation.fail(context, format_args!("{reason}, at {}:{}", at.file, at.line));
            }
        }
    }

    /// Lets tools find the code, and `jitd set` stop it if it can be stopped.
    fn list(&self, code: &MachineCode) {
        if self.has_vm {
            return;
        }
        let assumption =
            if code.has_patchpoints() { Assumption::JIT_IS_ON } else { Assumption::RUNS_WHILE_OFF };
        self.cache.dependents.add(assumption, self.compilation);
        if code.has_patchpoints() && self.cache.context.is_on(Switches::OFF) {
            self.compilation.lifecycle.cancel();
        }
    }
}
