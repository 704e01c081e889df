//! One unit's code, as far as threads share it: compiled on the pool, invalidated from anywhere.
//!
//! A body depends on an assumption from the moment that the host reads the assumed value. Install
//! and invalidation take the same lock, so a change at any time after that read either cancels the
//! compile or patches the code, even if the value has since changed back.

use crate::code_memory::{self, Placed};
use crate::link::FunctionCounts;
use crate::{Agent, Entry, perf_map, trampolines};
use jitd_compiler::output::{self, Code, Patchpoint, Relocation};
use jitd_compiler::{Compiler, CpuFeatures, Phase, Settings, Unit};
use jitd_proto::counters::{Counter, Gauge, Timing};
use jitd_proto::message::Switches;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

pub(crate) struct Installed {
    placed: Placed,
    pub entry: Entry,
    patchpoints: Vec<Patchpoint>,
    pub exits: Vec<output::Exit>,
    /// The address of each symbol.
    pub bindings: Vec<usize>,
}

impl Installed {
    fn add_to_perf_map(&self, name: &str) {
        let start = self.entry.address();
        perf_map::add(start, self.placed.address + self.placed.length - start, name);
    }
}

pub(crate) struct Body {
    pub number: u64,
    /// The function, its file and the entry's line.
    pub name: String,
    installing: Mutex<()>,
    invalid: AtomicBool,
    /// Holds none if the compile failed.
    outcome: OnceLock<Option<Installed>>,
    heat: AtomicU32,
    /// None without a link, or when its ledger is full.
    counts: Option<Arc<FunctionCounts>>,
}

pub(crate) enum Status<'a> {
    Compiling,
    Installed(&'a Installed),
    Failed,
    Invalid,
}

impl Body {
    pub fn new(number: u64, name: String, counts: Option<Arc<FunctionCounts>>) -> Body {
        let (installing, invalid, outcome, heat) = Default::default();
        Body { number, name, installing, invalid, outcome, heat, counts }
    }

    pub fn status(&self) -> Status<'_> {
        match self.outcome.get() {
            _ if self.invalid.load(Ordering::Acquire) => Status::Invalid,
            None => Status::Compiling,
            Some(Some(installed)) => Status::Installed(installed),
            Some(None) => Status::Failed,
        }
    }

    /// The tables stay after an invalidation, for the frames that have yet to leave.
    pub fn installed(&self) -> Option<&Installed> {
        self.outcome.get()?.as_ref()
    }

    /// How often the interpreter has wanted this code since it was queued.
    pub fn heat(&self) -> u32 {
        self.heat.load(Ordering::Relaxed)
    }

    pub fn warm(&self) {
        self.heat.store(self.heat().saturating_add(1), Ordering::Relaxed);
    }

    fn lock(&self) -> MutexGuard<'_, ()> {
        self.installing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps a compile that is queued or running from being installed.
    pub fn cancel(&self) {
        self.invalid.store(true, Ordering::Release);
    }

    pub fn invalidate(&self, agent: &Agent, cause: &dyn Fn() -> String) {
        let _installing = self.lock();
        let was_valid = !self.invalid.swap(true, Ordering::AcqRel);
        if let Some(installed) = self.installed().filter(|_| was_valid) {
            let started = Instant::now();
            installed.placed.patch(&installed.patchpoints);
            agent.counters().add_time(Timing::Patch, started.elapsed());
            agent.counters().add(Counter::Invalidations, 1);
            agent.counters().add(Counter::Patches, installed.patchpoints.len());
            self.count(|counts| &counts.invalidations, 1);
            agent.log(|| format!("invalidate {}: {}", self.name, cause()));
        }
    }

    pub fn count(&self, which: fn(&FunctionCounts) -> &AtomicU64, amount: usize) {
        self.counts
            .as_deref()
            .map(|counts| which(counts).fetch_add(amount as u64, Ordering::Relaxed));
    }

    pub fn add_to_perf_map(&self) {
        let _installing = self.lock();
        self.installed().inspect(|installed| installed.add_to_perf_map(&self.name));
    }

    pub fn fail(&self, agent: &Agent, problem: impl std::fmt::Display) {
        agent.counters().add(Counter::CompileFailures, 1);
        self.count(|counts| &counts.compile_failures, 1);
        agent.log(|| format!("cannot compile {}: {problem} (unit {})", self.name, self.number));
        self.outcome.get_or_init(|| None);
    }
}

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
        if matches!(body.status(), Status::Invalid) {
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

        let _installing = body.lock();
        if matches!(body.status(), Status::Invalid) {
            return;
        }
        let placed = match code_memory::place(&code.bytes) {
            Ok(placed) => placed,
            Err(error) => return body.fail(&agent, error),
        };
        let entry = Entry::at(placed.address + code.entry.bytes());
        time(Timing::Install);
        agent.counters().add(Counter::Compiles, 1);
        agent.counters().gauge(Gauge::CodeBytes).fetch_add(placed.length as u64, Ordering::Relaxed);
        body.count(|counts| &counts.compiles, 1);
        body.count(|counts| &counts.code_bytes, placed.length);
        agent.log(|| {
            let (Body { name, number, .. }, elapsed) = (&*body, started.elapsed());
            format!("compile {name}: {} bytes in {elapsed:.1?} (unit {number})", placed.length)
        });
        let Code { patchpoints, exits, .. } = code;
        let installed = Installed { placed, entry, patchpoints, exits, bindings };
        if agent.is_on(Switches::PERF_MAP) {
            installed.add_to_perf_map(&body.name);
        }
        body.outcome.get_or_init(|| Some(installed));
    }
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
