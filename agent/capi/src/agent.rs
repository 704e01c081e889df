//! The agent: options, counters, events and advice.

use crate::boundary::*;
use crate::function::JitdFunction;
use crate::terms::terms;
use jitd_agent::{Advice, Agent, Event, Options, StoppedThreads, Topic, service_of_script};
use std::ffi::{OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

/// What the VMs of a process share. Any thread can use it.
pub struct JitdAgent(pub Agent);

/// How to make an agent.
#[repr(C)]
pub struct JitdAgentSpec {
    pub size: usize,
    /// The name of the VM, for metrics.
    pub vm: JitdText,
    /// Options as in JITD. With NULL, they come from that variable, and the agent looks for a daemon.
    pub options: JitdText,
    /// The symbols of the interpreter's own functions, with commas between, for `jitd profile`.
    pub interpreter: JitdText,
    /// The VM itself may add to the perf map, so that is never emptied.
    pub shares_perf_map: bool,
    /// The path of the guest's script, which names the service unless the options do.
    pub script: JitdText,
    /// Gives the one agent of the process, which the first such call makes, and which reports by itself at exit.
    pub is_of_process: bool,
    /// The agent cannot tell when the VM runs compiled code, as with a JIT of the VM's own, and so reports no CPU time.
    pub is_unmetered: bool,
    /// The options are only the host's defaults. JITD may change them, and the agent looks for a daemon.
    pub options_are_defaults: bool,
}

/// A process needs one. Making it starts a thread only if a daemon answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_agent_new(spec: *const JitdAgentSpec) -> Option<Box<JitdAgent>> {
    guard(|| {
        // SAFETY: C passes such a struct.
        let spec = unsafe { read_sized(spec) }?;
        let (mut options, errors) = match spec.options.bytes().map(OsStr::from_bytes) {
            Some(text) if !spec.options_are_defaults => Options::parse(text),
            defaults => Options::from_environment_over(defaults.unwrap_or_default()),
        };
        if let Some(error) = errors.first() {
            return Err(error.to_string());
        }
        if spec.vm.bytes().is_some() {
            options.vm = spec.vm.read();
        }
        options.interpreter =
            spec.interpreter.read().split_terminator(',').map(|it| it.trim().into()).collect();
        options.shares_perf_map = spec.shares_perf_map;
        options.is_unmetered = spec.is_unmetered;
        options.program =
            spec.script.bytes().and_then(|it| service_of_script(Path::new(OsStr::from_bytes(it))));
        let agent = match spec.is_of_process {
            true => Agent::of_process(|| options).clone(),
            false => Agent::new(options),
        };
        Ok(Some(JitdAgent(agent).into()))
    })
}

/// Its VMs may outlive it.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_free(agent: Option<Box<JitdAgent>>) {
    free(agent);
}

/// Sends the daemon what it lacks, and writes the files that the options ask for. Call it at exit.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_report(agent: Option<&JitdAgent>) {
    with(agent, |agent| agent.0.report());
}

/// Whether the JIT is off now, by the option or by `jitd set`.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_is_off(agent: Option<&JitdAgent>) -> bool {
    with(agent, |agent| agent.0.is_off())
}

/// A counter by its name, such as "compiles".
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_stat(agent: Option<&JitdAgent>, name: JitdText) -> u64 {
    guard(|| {
        let (mut stats, name) = (given(agent, "agent")?.0.stats().named(), name.read());
        stats
            .find(|it| it.0 == name)
            .map(|it| it.1)
            .ok_or(format!("there is no counter {name:?}; `JITD=stats` lists them"))
    })
}

/// Writes the Prometheus text of this process as snprintf would, and returns its whole length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_agent_metrics(
    agent: Option<&JitdAgent>,
    out: *mut c_char,
    size: usize,
) -> usize {
    with(agent, |agent| {
        let text = agent.0.metrics();
        let bytes = text.bytes().take(size.saturating_sub(1)).chain([0]);
        // SAFETY: C passes so much room.
        unsafe { fill(out.cast(), size, bytes) };
        text.len()
    })
}

/// What has happened to code. A later version may add more.
#[repr(C)]
pub enum JitdEvent {
    JITD_EVENT_OTHER,
    JITD_EVENT_COMPILE,
    /// A unit was given up, as after a misuse.
    JITD_EVENT_ABORT,
    JITD_EVENT_DEOPT,
    JITD_EVENT_INVALIDATION,
}

/// Has `observer` called with each JitdEvent and its line of the log. An agent takes one. It is called
/// on any thread with locks held, so it must be quick, and must not fork or call jitd.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_observe(
    agent: Option<&JitdAgent>,
    observer: Option<extern "C" fn(data: *mut c_void, event: u32, line: *const c_char)>,
    data: *mut c_void,
) -> bool {
    guard(|| {
        let (observer, data) = (given(observer, "observer")?, data as usize);
        let is_first = given(agent, "agent")?.0.observe(move |event| {
            let sort = match event {
                Event::Compile { .. } => JitdEvent::JITD_EVENT_COMPILE,
                Event::Abort { .. } => JitdEvent::JITD_EVENT_ABORT,
                Event::Deopt { .. } => JitdEvent::JITD_EVENT_DEOPT,
                Event::Invalidation { .. } => JitdEvent::JITD_EVENT_INVALIDATION,
                _ => JitdEvent::JITD_EVENT_OTHER,
            };
            observer(data as _, sort as u32, c_string(event.to_string()).as_ptr());
        });
        is_first
            .then_some(true)
            .ok_or("the agent has an observer already; have that one call the other".into())
    })
}

/// What a piece of advice is about.
#[derive(Clone, Copy, strum::FromRepr)]
#[repr(C)]
pub enum JitdTopic {
    JITD_TOPIC_TYPES,
    JITD_TOPIC_REDEFINITION,
    JITD_TOPIC_NOT_INLINED,
    JITD_TOPIC_NOT_COMPILED,
}

terms!(JitdTopic => Topic {
    JITD_TOPIC_TYPES => Types,
    JITD_TOPIC_REDEFINITION => Redefinition,
    JITD_TOPIC_NOT_INLINED => NotInlined,
    JITD_TOPIC_NOT_COMPILED => NotCompiled,
});

/// Something slow in a guest program, for `jitd run` and `jitd deopts` to show.
#[repr(C)]
pub struct JitdAdvice {
    pub size: usize,
    /// A JitdTopic.
    pub topic: u32,
    /// The instruction to change.
    pub pc: u32,
    pub function: *const JitdFunction,
    /// A sentence each.
    pub problem: JitdText,
    pub remedy: JitdText,
    /// An estimate for each time that it happens.
    pub nanoseconds: u64,
}

impl JitdAdvice {
    /// # Safety
    ///
    /// It comes from C.
    pub unsafe fn read(advice: *const JitdAdvice) -> Result<Option<Advice>> {
        // SAFETY: C passes such a struct, with a live function.
        let (function, advice) =
            unsafe { read_sized(advice).map(|it| (it.function.as_ref(), it)) }?;
        let (topic, cost) =
            (JitdTopic::read(advice.topic)?, Duration::from_nanos(advice.nanoseconds));
        let place = given(function, "function")?.0.place(Some(advice.pc));
        Ok(place.map(|place| {
            Advice::new(topic, place, advice.problem.read(), advice.remedy.read(), cost)
        }))
    }
}

/// Whether advice would be shown to anyone.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_wants_advice(agent: Option<&JitdAgent>) -> bool {
    with(agent, |agent| agent.0.wants_advice())
}

/// Reports that something slow has happened so many times.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn jitd_agent_advise(
    agent: Option<&JitdAgent>,
    advice: *const JitdAdvice,
    times: u64,
) {
    guard(|| {
        // SAFETY: it comes from C.
        let advice = unsafe { JitdAdvice::read(advice) }?;
        given(agent, "agent").map(|agent| agent.0.advise(times, || advice))
    });
}

/// Stands for threads that are stopped.
pub struct JitdStoppedThreads(#[allow(dead_code)] StoppedThreads);

/// Ends the agent's threads, for a host that must be alone when it forks. The fork is safe without this.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_agent_stop_threads(
    agent: Option<&JitdAgent>,
) -> Option<Box<JitdStoppedThreads>> {
    with(agent, |agent| Some(JitdStoppedThreads(agent.0.stop_threads()).into()))
}

/// Lets the threads start again.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_restart_threads(threads: Option<Box<JitdStoppedThreads>>) {
    free(threads);
}

/// Runs a program with the JIT off, and then under each way of forcing its rare paths. `run` makes a new
/// VM on the agent that it is given, and returns a digest of the program's results. This succeeds if that
/// is the same each time, no compile fails, and compiled code runs.
#[unsafe(no_mangle)]
pub extern "C" fn jitd_stress(
    run: Option<extern "C" fn(data: *mut c_void, agent: &JitdAgent) -> u64>,
    data: *mut c_void,
) -> bool {
    guard(|| {
        let run = given(run, "callback")?;
        let outcome = jitd_agent::stress(|agent| run(data, &JitdAgent(agent.clone())));
        outcome.map(|_| true).map_err(|failure| failure.to_string())
    })
}
