//! The public face of what a process's VMs share.

mod external;
mod fork;
mod process;

pub use external::ExternalUnit;

use crate::base::context::Context;
use crate::base::counters::Counters;
use crate::base::event::Event;
use crate::base::obstacle::Obstacle;
use crate::base::options::Options;
use crate::base::panics;
use crate::base::threads::{self, StoppedThreads};
use crate::code::assumptions::Assumption;
use crate::code::cache::CodeCache;
use crate::profile::function::Function;
use crate::telemetry::advice::Advice;
use crate::telemetry::log::Log;
use crate::telemetry::meter::Inspector;
use crate::telemetry::stats::{self, Stats};
use crate::telemetry::{Telemetry, export};
use crate::warm::ProfileExchange;
use jitd_proto::message::Switches;
use jitd_proto::page::Page;
use std::sync::{Arc, Weak};

/// What the VMs of a process share: options, code memory, compile threads and the link to the daemon.
/// It is a handle that any thread can use. Making one starts a thread only if a daemon answers.
#[derive(Clone)]
pub struct Agent(Arc<Telemetry>);

impl Agent {
    /// Most hosts want [`Options::from_environment`], and one agent for the process.
    pub fn new(options: Options) -> Agent {
        // This comes before any descriptor of ours can take the place of a closed stderr.
        let log = Log::new(&options);
        let shared_page = (!options.sockets.is_empty()).then(Page::shared).transpose();
        let (page, page_file, refusal) = match shared_page {
            Ok(Some((page, file))) => (page, Some(file), None),
            other => (Page::private(), None, other.err()),
        };
        let telemetry = Arc::new_cyclic(|subscriber: &Weak<Telemetry>| {
            let profiles = Arc::new(ProfileExchange::new(&options));
            let context = Arc::new(Context::new(options, Counters::new(page), subscriber.clone()));
            let code = Arc::new(CodeCache::new(context, export::on_install));
            Telemetry::new(code, profiles, log, page_file)
        });
        if let Some(error) = refusal {
            telemetry.context.log(|| format!("no counter page to share with a daemon: {error}"));
        }
        fork::register(&telemetry);
        panics::install_hook();
        telemetry.start();
        Agent(telemetry)
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.0.context
    }

    pub(crate) fn code(&self) -> &Arc<CodeCache> {
        &self.0.code
    }

    pub(crate) fn profiles(&self) -> &Arc<ProfileExchange> {
        &self.0.profiles
    }

    pub(crate) fn telemetry(&self) -> &Telemetry {
        &self.0
    }

    /// The options as they were given. The daemon may have changed `off`, `perf-map` or `log` since.
    pub fn options(&self) -> &Options {
        &self.0.context.options
    }

    /// Whether the JIT is off now, by the option or by `jitd set`.
    pub fn is_off(&self) -> bool {
        self.0.context.is_on(Switches::OFF)
    }

    /// For a host that makes no [`Vm`](crate::Vm) while the JIT is off: has `tell_host` called when `jitd set`
    /// switches it on. That happens on a thread of the agent, and it must not call the agent. Only the first call counts.
    pub fn when_switched_on(&self, tell_host: fn()) {
        _ = self.0.switches.on_switch_on.set(tell_host);
    }

    /// Such a host calls this in a forked child that goes on running guest code. The child then attaches to the
    /// daemon, as it otherwise would at its first [`Vm::tick`](crate::Vm::tick).
    pub fn resume_in_child(&self) {
        self.0.note_activity();
    }

    /// Lets the agent read the guest's frames, for profiles, and to tell compiled from interpreted time. An agent takes
    /// one inspector, so this returns false if it has one already.
    pub fn inspect_with(&self, inspector: impl Inspector + 'static) -> bool {
        self.0.meter.inspect_with(Box::new(inspector))
    }

    /// Says that `assumption` no longer holds. This patches all code that depends on it, cancels such compiles,
    /// and returns once all cores see the patches. Running frames exit at their next patchpoint. `cause` is
    /// for the log.
    pub fn invalidate(&self, assumption: Assumption, cause: impl Fn() -> String) {
        self.0.code.invalidate(assumption, &cause);
    }

    /// The counters of all of its VMs.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.0)
    }

    /// The Prometheus text that a daemon would serve for this process alone.
    pub fn metrics(&self) -> String {
        stats::metrics(&self.0)
    }

    /// Sends the daemon what it does not have yet, and writes the files that `stats` and
    /// `save-profile` ask for. A host calls this as it exits.
    pub fn report(&self) {
        self.0.flush();
        if let Some(destination) = &self.options().stats {
            self.stats().report(&self.obstacles(), destination);
        }
        self.0.general_cases.report();
    }

    /// Has `observer` called for each event from now on. An agent takes one, so this returns false if
    /// it has one already. It is called on any thread, with locks held: it must be quick, and must
    /// not fork or call the agent.
    pub fn observe(&self, observer: impl Fn(&Event) + Send + Sync + 'static) -> bool {
        self.0.observer.set(Box::new(observer)).is_ok()
    }

    /// Has the log, the stats and `jitd run` tell of an obstacle. The first of each name gives the cause.
    pub fn note_obstacle(&self, obstacle: Obstacle) {
        self.0.context.note_obstacle(obstacle);
    }

    /// All obstacles that have been met so far, whether or not they still hold.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        self.0.context.obstacles.all()
    }

    /// Whether advice would be shown to anyone, which takes a daemon or the option `stats`.
    pub fn wants_advice(&self) -> bool {
        self.0.wants_advice()
    }

    /// Reports that something slow has happened so many times.
    pub fn advise(&self, times: u64, advice: impl FnOnce() -> Option<Advice>) {
        self.0.advise(times, advice);
    }

    /// Reports so many calls and iterations of a hot function that cannot be compiled. `why` gives a
    /// clause with the cause, and a sentence with the remedy.
    pub fn advise_interpreted(
        &self,
        function: &Function,
        times: u64,
        why: impl FnOnce() -> [String; 2],
    ) {
        self.advise(times, || Some(Advice::not_compiled(function.place(None)?, why())));
    }

    /// Ends the threads of all agents and [`Sampler`](crate::Sampler)s, for a host that must be alone in its
    /// process, as for `unshare`. A `fork` is safe without this. Meanwhile, units are compiled on their VM's thread.
    pub fn stop_threads(&self) -> StoppedThreads {
        threads::stop()
    }
}
