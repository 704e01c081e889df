//! Tells people and tools what the JIT does: the log, the stats, the meter, advice, the files for perf and gdb, and
//! the link to the daemon.
//!
//! The layers below call none of this. They publish a [`Notice`], to which [`Telemetry`] subscribes, and the
//! code cache tells `export` of new code. Nothing here can change what a program computes.

pub(crate) mod advice;
pub(crate) mod deopts;
pub(crate) mod export;
mod general_cases;
mod identity;
pub(crate) mod ledger;
pub(crate) mod link;
pub(crate) mod log;
pub(crate) mod meter;
mod quiet_stderr;
pub(crate) mod stats;
mod switches;

use crate::base::context::{Context, Notice, Subscriber};
use crate::base::counters::FunctionCounts;
use crate::base::event::Event;
use crate::base::fork::{self, Preparation};
use crate::base::panics;
use crate::code::cache::CodeCache;
use crate::warm::ProfileExchange;
use export::dump::Dumps;
use general_cases::GeneralCases;
use jitd_proto::counters::Counter;
use jitd_proto::message::{Place, Switches};
use ledger::Ledger;
use link::{Link, Sources};
use log::Log;
use meter::Meter;
use std::cell::LazyCell;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use switches::Switchboard;

type Observer = Box<dyn Fn(&Event) + Send + Sync>;

/// The subscribers of one agent, and what they report on.
pub(crate) struct Telemetry {
    pub context: Arc<Context>,
    pub code: Arc<CodeCache>,
    pub profiles: Arc<ProfileExchange>,
    pub dumps: Dumps,
    pub general_cases: GeneralCases,
    pub observer: OnceLock<Observer>,
    pub ledger: Arc<Ledger>,
    pub meter: Arc<Meter>,
    pub switches: Arc<Switchboard>,
    log: Log,
    /// None if the options name no socket.
    link: Option<Arc<Link>>,
}

impl Telemetry {
    /// `page` is the file of the counter page, if there may be a daemon to share it with.
    pub fn new(
        code: Arc<CodeCache>,
        profiles: Arc<ProfileExchange>,
        log: Log,
        page: Option<OwnedFd>,
    ) -> Telemetry {
        let (context, dumps, observer) = (code.context.clone(), Dumps::new(), OnceLock::new());
        let (ledger, general_cases) = (Arc::<Ledger>::default(), GeneralCases::default());
        let is_connected = Arc::<AtomicBool>::default();
        let meter = Arc::new(Meter::new(context.clone(), ledger.clone(), is_connected.clone()));
        let switches = Arc::new(Switchboard::new(code.clone()));
        let link = page.map(|page| {
            let (code, profiles, ledger) = (code.clone(), profiles.clone(), ledger.clone());
            let (meter, switches) = (meter.clone(), switches.clone());
            Link::new(page, Sources { code, profiles, ledger, meter, switches, is_connected })
        });
        Telemetry {
            context,
            code,
            profiles,
            dumps,
            general_cases,
            observer,
            ledger,
            meter,
            switches,
            log,
            link,
        }
    }

    /// Creates the files that must exist from the start, and attaches to a daemon if there is one.
    pub fn start(&self) {
        if self.context.options.code_maps.is_some() {
            let _no_fork = fork::hold_off();
            export::to_code_maps(&self.context, []);
        }
        if self.context.options.sample.is_some() {
            self.meter.start();
        }
        if let Some(link) = &self.link {
            link.start();
        }
    }

    pub fn link(&self) -> Option<&Link> {
        self.link.as_deref()
    }

    /// Where a unit of this function is counted for the daemon. None if there may be none, or there is no room.
    pub fn counts_of(&self, place: impl FnOnce() -> Option<Place>) -> Option<Arc<FunctionCounts>> {
        self.link()?.note_compile();
        let counts = place().and_then(|place| self.ledger.function(place));
        self.context.counters.add(Counter::DroppedEvents, counts.is_none().into());
        counts
    }

    /// There is something for the daemon. This may be called with any lock held.
    fn note_change(&self) {
        if let Some(link) = &self.link {
            link.note_change();
        }
    }

    /// A VM is running, so the link and the meter may have to wake.
    #[inline]
    pub fn note_activity(&self) {
        self.meter.note_activity();
        if let Some(link) = &self.link {
            link.note_activity();
        }
    }

    /// Sends the daemon what it does not have yet, and writes the file of saved profiles.
    pub fn flush(&self) {
        self.meter.settle();
        self.meter.flush();
        self.log.flush();
        if let Some(link) = &self.link {
            link.finish();
        }
        if let Some(path) = &self.context.options.save_profile {
            self.profiles.write(path);
        }
    }

    /// A forked child is a process of its own, with its own counters, connection and files.
    pub fn prepare_to_fork(self: &Arc<Self>, fork: &mut Preparation) {
        if let Some(link) = &self.link {
            link.prepare_to_fork(fork);
        }
        let child = self.clone();
        // SAFETY: the step below keeps the ledger alive, and steps are dropped after the guards.
        let ledger: &'static Ledger = unsafe { &*Arc::as_ptr(&self.ledger) };
        fork.hold(|| ledger.hold());
        fork.in_child(move || {
            let page = child.context.counters.renew();
            child.ledger.reset();
            if let Some(link) = &child.link {
                link.renew(page);
            }
            child.code.for_each(|code| export::to_files(&child.context, code));
            child.context.obstacles.clear();
        });
        self.meter.prepare_to_fork(fork);
    }

    fn log(&self, line: impl FnOnce() -> String) {
        if self.context.is_on(Switches::LOG) {
            self.log.write(&line());
        }
    }
}

impl Subscriber for Telemetry {
    fn notify(&self, notice: Notice) {
        match notice {
            Notice::Message(message) => self.log(message),
            Notice::SavedProfile => self.note_change(),
            Notice::Site(place, reason) => self.count_site(place, &reason),
            Notice::Event(event) => {
                self.note_change();
                let event = LazyCell::new(event);
                self.log(|| event.to_string());
                if let Some(observer) = self.observer.get()
                    && let Err(panic) = panics::contain(|| observer(&event))
                {
                    self.log(|| format!("the observer {panic}"));
                }
            }
            Notice::Obstacle(sighting) => {
                let obstacle = &sighting.obstacle;
                if sighting.is_first {
                    self.log(|| format!("inactive: {} ({})", obstacle.cause(), obstacle.name()));
                }
                if let Some(link) = &self.link {
                    link.report_obstacle(sighting);
                }
            }
        }
    }
}
