//! Compiles a unit and installs its code, on whichever thread.

use crate::base::fork;
use crate::base::memory::Claim;
use crate::base::panics;
use crate::base::x64::{self, patch, trampolines};
use crate::code::budget::Share;
use crate::code::compilation::Body;
use crate::code::installed::{Installed, Origin};
use crate::code::lifecycle::Failure;
use crate::telemetry::export;
use crate::{Agent, Event, Obstacle};
use jitd_compiler::output::{Code, Relocation};
use jitd_compiler::{Compiler, Phase, Settings, Unit};
use jitd_proto::counters::{Counter, Timing};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(crate) struct Job {
    pub agent: Agent,
    pub body: Arc<Body>,
    pub unit: Unit,
    pub origin: Origin,
    /// What the exit handler is given.
    pub owner: usize,
    pub built: Instant,
    /// What the request cost the VM's thread.
    pub build_time: Duration,
    pub _claim: Claim,
}

impl Job {
    pub fn run(self, compiler: &mut Compiler) {
        let Job { agent, body, unit, origin, owner, build_time, _claim, .. } = self;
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
        let cpu = x64::cpu_features();
        let settings =
            Settings { cpu, verify: agent.options().verify, skipped: agent.options().skipped };
        let compile = || {
            // The encoder makes its tables at their first use, under a lock that a child would inherit.
            let _no_fork = fork::hold_off();
            let code = compiler.compile_in_phases(unit, settings, &mut ended);
            code.map(|code| relocated(code, &origin.bindings, owner))
        };
        let code = match panics::contain(compile) {
            Ok(Ok(code)) => code,
            Ok(Err(error)) => return body.fail(&agent, error),
            Err(panic) => {
                *compiler = Compiler::default();
                return body.fail(&agent, format!("the compiler {panic}"));
            }
        };

        let (no_fork, mut obstacle) = (fork::hold_off(), None);
        body.lifecycle.finish(|| {
            let installed = install(&agent, &body, code, origin, &mut obstacle)?;
            time(Timing::Install);
            let size = installed.placed.length;
            agent.counters().add(Counter::Compiles, 1);
            body.count(|counts| &counts.compiles, 1);
            body.count(|counts| &counts.code_bytes, size);
            agent.announce(|| Event::Compile {
                unit: body.number,
                name: body.name.clone(),
                bytes: size,
                build_time,
                compile_time: started.elapsed(),
            });
            Ok(installed)
        });
        drop(no_fork);
        if let Some(obstacle) = obstacle {
            agent.note_obstacle(obstacle);
        }
    }
}

fn install(
    agent: &Agent,
    body: &Body,
    code: Code,
    origin: Origin,
    obstacle: &mut Option<Obstacle>,
) -> Result<Installed, Failure> {
    let (size, limit) = (code.bytes.len(), agent.options().code_limit);
    if size > limit {
        let problem = format!("its {size} bytes are more than the code limit of {limit}");
        return Err(body.report_failure(agent, problem));
    }
    let Some(share) = Share::take(agent, size) else {
        agent.log(|| format!("postpone {}: its {size} bytes need an eviction first", body.name));
        return Err(Failure::NoRoom);
    };
    let installed = Installed::new(code, origin, share, agent.options()).map_err(|error| {
        if error.kind() == ErrorKind::OutOfMemory {
            *obstacle = Some(Obstacle::NO_MEMORY);
            return Failure::NoRoom;
        }
        let cause = format_args!("the system refuses memory that can be executed: {error}");
        *obstacle = Some(Obstacle::described("executable-memory", cause));
        body.report_failure(agent, format!("no memory for code: {error}"))
    })?;
    export::to_files(agent, &installed);
    Ok(installed)
}

fn relocated(mut code: Code, bindings: &[usize], owner: usize) -> Code {
    for &(at, relocation) in &code.relocations {
        let address = match relocation {
            Relocation::Symbol(symbol) => bindings[symbol.as_u32() as usize],
            Relocation::ExitHandler => trampolines::exit_trampoline_address(),
            Relocation::Owner => owner,
        };
        patch::write_address(&mut code.bytes, at.bytes(), address);
    }
    code
}
