//! What the VMs of a process share.

mod fork;
mod process;

use crate::base::obstacle::Obstacles;
use crate::base::panics;
use crate::code::assumptions::{Assumption, Dependents};
use crate::code::budget::Budget;
use crate::code::installed::Installed;
use crate::telemetry::export;
use crate::telemetry::link::Link;
use crate::telemetry::log::{Log, OneWarning};
use crate::telemetry::stats::Counters;
use crate::warm::Bequest;
use crate::{Event, Options, Stats};
use jitd_compiler::Unit;
use jitd_proto::counters::Gauge;
use jitd_proto::message::Switches;
use jitd_proto::metrics::{Exposition, Group, label_value};
use jitd_proto::page::Page;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

/// What the VMs of a process share: options, code memory, compile threads and the link to the daemon.
/// It is a handle that any thread can use. Making one starts a thread only if a daemon answers.
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

pub(crate) struct WeakAgent(Weak<Shared>);

type Observer = Box<dyn Fn(&Event) + Send + Sync>;

struct Shared {
    options: Options,
    counters: Counters,
    link: Option<Link>,
    bequest: Bequest,
    log: Log,
    observer: OnceLock<Observer>,
    dependents: Dependents,
    budget: Budget,
    obstacles: Obstacles,
    /// How many have been numbered.
    units: AtomicU64,
    dump_warning: OneWarning,
}

impl WeakAgent {
    pub fn upgrade(&self) -> Option<Agent> {
        self.0.upgrade().map(Agent)
    }
}

impl Agent {
    /// Most hosts want [`Options::from_environment`], and one agent for the process.
    pub fn new(options: Options) -> Agent {
        // Before any descriptor of ours can take the place of a closed stderr.
        let log = Log::new(options.log.clone());
        let shared_page = (!options.sockets.is_empty()).then(Page::shared).transpose();
        let (page, page_file, refusal) = match shared_page {
            Ok(Some((page, file))) => (page, Some(file), None),
            other => (Page::private(), None, other.err()),
        };
        let agent = Agent(Arc::new_cyclic(|shared| Shared {
            log,
            observer: OnceLock::new(),
            budget: Budget::new(options.code_limit),
            obstacles: Obstacles::default(),
            bequest: Bequest::new(&options),
            options,
            counters: Counters::new(page),
            link: page_file.map(|file| Link::new(file, WeakAgent(shared.clone()))),
            dependents: Dependents::new(),
            units: AtomicU64::new(0),
            dump_warning: OneWarning::new(),
        }));
        let Options { off, perf_map, log, .. } = agent.options();
        for (is_on, switch) in
            [(*off, Switches::OFF), (*perf_map, Switches::PERF_MAP), (log.is_some(), Switches::LOG)]
        {
            agent.turn_on(if is_on { switch } else { Switches::default() });
        }
        agent
            .counters()
            .gauge(Gauge::CodeLimit)
            .store(agent.options().code_limit as u64, Ordering::Relaxed);
        refusal.inspect(|error| {
            agent.log(|| format!("no counter page to share with a daemon: {error}"))
        });
        fork::register(&agent);
        panics::install_hook();
        if agent.options().code_maps.is_some() {
            let _no_fork = crate::base::fork::hold_off();
            export::to_code_maps(&agent, None);
        }
        agent.link().inspect(|link| link.start(&agent));
        agent
    }

    /// As they were given. The daemon may have turned on `off`, `perf-map` or `log` since.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The counters of all of its VMs.
    pub fn stats(&self) -> Stats {
        Stats::of(&self.counters().read(), self.budget())
    }

    /// The Prometheus text that a daemon would serve for this process alone.
    pub fn metrics(&self) -> String {
        let [service, vm] = self.labels().map(|label| label_value(&label));
        let user = label_value(&jitd_proto::user_name(rustix::process::geteuid().as_raw()));
        let (mut group, now) =
            (Group { service, vm, user, ..Group::default() }, self.counters().read());
        jitd_proto::counters::Snapshot::default().advance(&now, &mut group.values);
        group.add_agent(&now);
        Exposition::of_groups(&[group]).into_text()
    }

    pub(crate) fn flush(&self) {
        self.link().inspect(|link| link.finish(self));
        self.options().save_profile.as_deref().inspect(|path| self.bequest().write(path));
    }

    /// Sends the daemon what it does not have yet, and writes the files that `stats` and
    /// `save-profile` ask for. A host calls this as it exits.
    pub fn report(&self) {
        self.flush();
        if let Some(destination) = &self.options().stats {
            self.stats().report(&self.obstacles(), destination);
        }
    }

    pub(crate) fn downgrade(&self) -> WeakAgent {
        WeakAgent(Arc::downgrade(&self.0))
    }

    pub(crate) fn link(&self) -> Option<&Link> {
        self.0.link.as_ref()
    }

    /// There is something for the daemon. This may be called with any lock held.
    pub(crate) fn note_news(&self) {
        if let Some(link) = self.link() {
            link.note_news(self);
        }
    }

    /// A VM is running, so the link may have to wake.
    #[inline]
    pub(crate) fn note_activity(&self) {
        if let Some(link) = self.link() {
            link.note_activity(self);
        }
    }

    /// Ends the threads of all agents and [`Sampler`](crate::Sampler)s, for a host that must be alone in its process,
    /// as for `unshare`. A `fork` is safe without this. Meanwhile, units are compiled on their VM's thread.
    pub fn stop_threads(&self) -> crate::StoppedThreads {
        crate::base::threads::stop()
    }

    fn prepare_to_fork(&self, fork: &mut crate::base::fork::Preparation) {
        if let Some(link) = self.link() {
            // SAFETY: the step below keeps the link alive, and steps are dropped after the guards.
            fork.hold(|| unsafe { &*std::ptr::from_ref(link) }.hold());
        }
        let agent = self.clone();
        fork.in_child(move || agent.become_child());
    }

    fn become_child(&self) {
        let page = self.counters().renew();
        if let Some(link) = self.link() {
            link.renew(page);
        }
        self.visit_code(|installed| export::to_files(self, installed));
        // The child's own are told anew, if it has any.
        self.0.obstacles.with(Vec::clear);
    }

    /// Forks are held off meanwhile.
    pub(crate) fn visit_code(&self, mut visit: impl FnMut(&Installed)) {
        self.dependents()
            .visit(Assumption::IS_ON, |body| _ = body.lifecycle.settled_code().map(&mut visit));
    }

    /// The service and the VM.
    pub(crate) fn labels(&self) -> [String; 2] {
        let program = || {
            Some(
                std::path::Path::new(&std::env::args_os().next()?)
                    .file_name()?
                    .to_string_lossy()
                    .into(),
            )
        };
        let service =
            self.options().service.clone().or_else(program).unwrap_or_else(|| "unknown".into());
        [&service, &self.options().vm].map(|label| jitd_proto::clipped(label))
    }

    pub(crate) fn is_on(&self, switch: Switches) -> bool {
        Switches(self.counters().gauge(Gauge::Switches).load(Ordering::SeqCst)).contains(switch)
    }

    /// A compile joins the dependents of `IS_ON` before it looks at a switch, so none is missed.
    pub(crate) fn turn_on(&self, wanted: Switches) {
        let known = Switches::NAMED.iter().fold(0, |all, (_, switch)| all | switch.0);
        let before =
            self.counters().gauge(Gauge::Switches).fetch_or(wanted.0 & known, Ordering::SeqCst);
        let new = Switches(wanted.0 & !before);
        if new.contains(Switches::PERF_MAP) {
            self.visit_code(|installed| export::to_perf_map(self, installed));
        }
        if new.contains(Switches::OFF) {
            self.invalidate(Assumption::IS_ON, || "the JIT was switched off".into());
        }
    }

    /// Patches all code that depends on `assumption`, cancels its compiles, and returns once all
    /// cores see the patches. Running frames leave at their next patchpoint. `cause` is for the log.
    pub fn invalidate(&self, assumption: Assumption, cause: impl Fn() -> String) {
        self.0.dependents.drain(assumption, |body| body.invalidate(self, &cause));
    }

    pub(crate) fn dependents(&self) -> &Dependents {
        &self.0.dependents
    }

    pub(crate) fn bequest(&self) -> &Bequest {
        &self.0.bequest
    }

    pub(crate) fn known_obstacles(&self) -> &Obstacles {
        &self.0.obstacles
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    /// Has `observer` called for each event from now on. An agent takes one, so this returns false if
    /// it has one already. It is called on any thread, with locks held: it must be quick, and must
    /// not fork or call the agent.
    pub fn observe(&self, observer: impl Fn(&Event) + Send + Sync + 'static) -> bool {
        self.0.observer.set(Box::new(observer)).is_ok()
    }

    pub(crate) fn announce(&self, event: impl FnOnce() -> Event) {
        self.note_news();
        let Some(observer) = self.0.observer.get() else { return self.log(|| event().to_string()) };
        let event = event();
        self.log(|| event.to_string());
        if let Err(panic) = panics::contain(|| observer(&event)) {
            self.log(|| format!("the observer {panic}"));
        }
    }

    pub(crate) fn log(&self, event: impl FnOnce() -> String) {
        if self.is_on(Switches::LOG) {
            self.0.log.write(&event());
        }
    }

    /// Numbers the next unit, unless `only` leaves it out.
    pub(crate) fn admit_unit(&self, name: impl FnOnce() -> String) -> Option<u64> {
        let number = self.0.units.fetch_add(1, Ordering::Relaxed) + 1;
        if !self.options().only.contains(&number) {
            self.log(|| format!("skip {}: left out by `only` (unit {number})", name()));
            return None;
        }
        Some(number)
    }

    pub(crate) fn dump(&self, number: u64, unit: &Unit) {
        let Some(folder) = self.options().dump.as_deref().map(crate::base::options::expand_pid)
        else {
            return;
        };
        let path = folder.join(format!("{}-{number:05}.jitd", std::process::id()));
        if let Err(error) =
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(&path, unit.to_string()))
        {
            self.0.dump_warning.give(format!("cannot write {}: {error}", path.display()));
        }
    }
}
