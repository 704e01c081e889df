//! Compiles a unit and installs its code, on whichever thread.

use crate::body::{Body, Installed};
use crate::budget::Share;
use crate::lifecycle::Failure;
use crate::{Agent, Entry, code_memory, fork, trampolines};
use jitd_compiler::output::{Code, Relocation};
use jitd_compiler::{Compiler, CpuFeatures, Phase, Settings, Unit};
use jitd_proto::counters::{Counter, Timing};
use jitd_proto::message::Switches;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

pub(crate) struct Job {
    pub agent: Agent,
    pub body: Arc<Body>,
    pub unit: Unit,
    pub bindings: Vec<usize>,
    /// What the exit handler is given.
    pub owner: usize,
    pub built: Instant,
}

impl Job {
    pub fn run(self, compiler: &mut Compiler) {
        let Job { agent, body, unit, bindings, owner, .. } = self;
        if body.lifecycle.is_invalid() {
            return;
        }
        let (started, mut phase_started) = (Instant::now(), Instant::now());
        let mut time = |timing| {
            agent.counters().add_time(timing, phase_started.elapsed());
            phase_started = Instant::now();
        };
        let mut ended = |phase| {
            time(match phase {
                Phase::Optimize => Timing::Optimize,
                Phase::Allocate => Timing::Allocate,
                Phase::Emit => Timing::Emit,
            })
        };
        let cpu = CpuFeatures { sse41: is_x86_feature_detected!("sse4.1") };
        let settings =
            Settings { cpu, verify: agent.options().verify, skipped: agent.options().skipped };
        let mut code = match catch_unwind(AssertUnwindSafe(|| {
            compiler.compile_in_phases(unit, settings, &mut ended)
        })) {
            Ok(Ok(code)) => code,
            Ok(Err(error)) => return body.fail(&agent, error),
            Err(_) => {
                *compiler = Compiler::default();
                return body.fail(&agent, "the compiler panicked");
            }
        };
        relocate(&mut code, &bindings, owner);

        let _no_fork = fork::hold_off();
        body.lifecycle.finish(|| {
            let installed = install(&agent, &body, code, bindings)?;
            time(Timing::Install);
            let size = installed.placed.length;
            agent.counters().add(Counter::Compiles, 1);
            body.count(|counts| &counts.compiles, 1);
            body.count(|counts| &counts.code_bytes, size);
            let (Body { name, number, .. }, elapsed) = (&*body, started.elapsed());
            agent.log(|| format!("compile {name}: {size} bytes in {elapsed:.1?} (unit {number})"));
            Ok(installed)
        });
    }
}

fn install(
    agent: &Agent,
    body: &Body,
    code: Code,
    bindings: Vec<usize>,
) -> Result<Installed, Failure> {
    let Code { bytes, entry, patchpoints, exits, .. } = code;
    let (size, limit) = (bytes.len(), agent.options().code_limit);
    if size > limit {
        let problem = format!("its {size} bytes are more than the code limit of {limit}");
        return Err(body.report_failure(agent, problem));
    }
    let Some(share) = Share::take(agent, size) else {
        agent.log(|| format!("postpone {}: its {size} bytes need an eviction first", body.name));
        return Err(Failure::NoRoom);
    };
    let placed = code_memory::place(&bytes)
        .map_err(|error| body.report_failure(agent, format!("no memory for code: {error}")))?;
    let entry = Entry::at(placed.address + entry.bytes());
    let installed = Installed { placed, entry, patchpoints, exits, bindings, _share: share };
    if agent.is_on(Switches::PERF_MAP) {
        installed.add_to_perf_map(&body.name);
    }
    Ok(installed)
}

fn relocate(code: &mut Code, bindings: &[usize], owner: usize) {
    for &(at, relocation) in &code.relocations {
        let address = match relocation {
            Relocation::Symbol(symbol) => bindings[symbol.as_u32() as usize],
            Relocation::ExitHandler => trampolines::exit_handler_address(),
            Relocation::Owner => owner,
        };
        code.bytes[at.bytes()..][..8].copy_from_slice(&address.to_le_bytes());
    }
}
