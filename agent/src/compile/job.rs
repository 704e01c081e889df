//! Compiles a unit and installs its code, on whichever thread runs the job.

use super::disk_cache::Slot;
use super::external::ExternalWork;
use crate::base::clock::thread_cpu_time;
use crate::base::context::Context;
use crate::base::memory::Reservation;
use crate::base::x64::{self, patch, trampolines};
use crate::base::{fork, panics};
use crate::code::cache::CodeCache;
use crate::code::compilation::Compilation;
use crate::code::installed::Metadata;
use jitd_compiler::output::{Code, Relocation};
use jitd_compiler::{Compiler, Error, Phase, Settings, Unit};
use jitd_proto::counters::{Counter, Timing};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A unit that has been built. It refers to nothing of its VM's, so any thread can compile it.
pub(crate) struct Job {
    pub cache: Arc<CodeCache>,
    pub compilation: Arc<Compilation>,
    pub work: Work,
    pub built_at: Instant,
    /// What the translation cost the VM's thread.
    pub build_time: Duration,
    pub _memory: Reservation,
}

#[allow(clippy::large_enum_variant, reason = "nearly every job has IR")]
pub(crate) enum Work {
    Ir(IrWork),
    /// For a back end of the host's own.
    External(ExternalWork),
}

pub(crate) struct IrWork {
    pub unit: Unit,
    pub metadata: Metadata,
    /// The address of the unit's [`ExitHandler`](trampolines::ExitHandler).
    pub exit_handler: usize,
    /// Without warm starts, another process would seldom build the same unit.
    pub uses_disk_cache: bool,
}

impl Job {
    pub fn run(self, compiler: &mut Compiler) {
        let Job { cache, compilation, work, build_time, _memory, .. } = self;
        match work {
            _ if compilation.lifecycle.is_invalid() => {}
            Work::Ir(work) => work.run(&cache, &compilation, build_time, compiler),
            Work::External(work) => work.run(&cache, &compilation, build_time),
        }
    }
}

impl IrWork {
    fn run(
        self,
        cache: &CodeCache,
        compilation: &Compilation,
        build_time: Duration,
        compiler: &mut Compiler,
    ) {
        let IrWork { unit, metadata, exit_handler, uses_disk_cache } = self;
        let (context, started) = (&*cache.context, Instant::now());
        let (mut phase_started, cpu_time_before) = (started, thread_cpu_time());
        let mut end_phase = |timing| {
            context.counters.add_time(timing, phase_started.elapsed());
            phase_started = Instant::now();
        };
        let (cpu, options) = (x64::cpu_features(), &context.options);
        let settings = Settings { cpu, verify: options.verify, skipped: options.skipped };
        let compile = || {
            // The encoder makes its tables at their first use, under a lock that a child would inherit.
            let _no_fork = fork::hold_off();
            let code = with_disk_cache(context, uses_disk_cache, unit, settings, |unit| {
                compiler.compile_in_phases(unit, settings, &mut |it| end_phase(timing_of(it)))
            });
            code.map(|code| relocated(code, &metadata.bindings, exit_handler))
        };
        let code = match panics::contain(compile) {
            Ok(Ok(code)) => code,
            Ok(Err(error)) => return compilation.fail(context, error.for_host()),
            Err(panic) => {
                *compiler = Compiler::default();
                return compilation.fail(context, format!("the compiler {panic}"));
            }
        };
        context.compile_costs.add_compile(thread_cpu_time().saturating_sub(cpu_time_before));
        cache.install(compilation, code, metadata, None, |installed| {
            end_phase(Timing::Install);
            compilation.report_success(context, installed, build_time, started.elapsed());
        });
    }
}

/// Takes the unit's code from the disk cache, or else compiles it and leaves it there.
fn with_disk_cache(
    context: &Context,
    is_wanted: bool,
    unit: Unit,
    settings: Settings,
    compile: impl FnOnce(Unit) -> Result<Code, Error>,
) -> Result<Code, Error> {
    let Some(folder) = context.options.code_cache.as_deref().filter(|_| is_wanted) else {
        return compile(unit);
    };
    let report = |error| context.log(|| format!("the code cache {}: {error}", folder.display()));
    let Ok(slot) = Slot::new(folder, &unit, settings).map_err(report) else { return compile(unit) };
    if let Ok(Some(code)) = slot.load().map_err(report) {
        context.counters.add(Counter::CachedCompiles, 1);
        return Ok(code);
    }
    let code = compile(unit)?;
    slot.store(&code).unwrap_or_else(report);
    Ok(code)
}

fn timing_of(phase: Phase) -> Timing {
    match phase {
        Phase::Optimize => Timing::Optimize,
        Phase::Allocate => Timing::Allocate,
        Phase::Emit => Timing::Emit,
    }
}

/// Fills in the addresses, which a unit and its compiled code only name.
fn relocated(mut code: Code, bindings: &[usize], exit_handler: usize) -> Code {
    for &(at, relocation) in &code.relocations {
        let address = match relocation {
            Relocation::Symbol(symbol) => bindings[symbol.as_u32() as usize],
            Relocation::ExitHandler => trampolines::exit_trampoline_address(),
            Relocation::Owner => exit_handler,
        };
        patch::write_address(&mut code.bytes, at.bytes(), address);
    }
    code
}
