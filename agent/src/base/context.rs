//! What every layer of one agent needs: its options, its counters, and somewhere to publish events.
//!
//! A layer never calls the log, the host's observer or the link to the daemon, which all lie above it. It
//! publishes a [`Notice`], and the agent's [`Subscriber`] passes that on.

use super::clock::coarse_now;
use super::compile_costs::CompileCosts;
use super::counters::Counters;
use super::event::Event;
use super::obstacle::{Obstacle, Obstacles, Sighting};
use super::options::Options;
use jitd_proto::counters::Gauge;
use jitd_proto::message::{Place, SiteReason, Switches};
use std::sync::Weak;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

/// Something that has happened. Texts are made only if someone wants them.
pub(crate) enum Notice<'a> {
    /// Code was compiled, given up, left or invalidated.
    Event(&'a dyn Fn() -> Event),
    /// A line for the log alone.
    Message(&'a dyn Fn() -> String),
    /// An obstacle has been met, for the first time or after a while. This one is never published with a lock held.
    Obstacle(&'a Sighting),
    /// A profile waits to be sent to the daemon.
    SavedProfile,
    /// Something has happened at a line of a VM's own JIT. This one is never published with a lock held.
    Site(&'a Place, SiteReason<'a>),
}

pub(crate) trait Subscriber: Send + Sync {
    /// This is called on any thread, and with any lock held.
    fn notify(&self, notice: Notice);
}

pub(crate) struct Context {
    pub options: Options,
    pub counters: Counters,
    pub obstacles: Obstacles,
    pub compile_costs: CompileCosts,
    /// It is weak, since the subscriber has this context.
    subscriber: Weak<dyn Subscriber>,
}

impl Context {
    /// This heeds the process's affinity and its cgroup's quota. It reads files, so it is asked once, and late.
    pub fn has_spare_core(&self) -> bool {
        // Not a `OnceLock`, which a `fork` could catch half way.
        static CORES: AtomicUsize = AtomicUsize::new(0);
        if CORES.load(SeqCst) == 0 {
            CORES.store(std::thread::available_parallelism().map_or(1, usize::from), SeqCst);
        }
        CORES.load(SeqCst) > 1
    }

    pub fn new(options: Options, counters: Counters, subscriber: Weak<dyn Subscriber>) -> Context {
        let (obstacles, compile_costs) = Default::default();
        Context { options, counters, obstacles, compile_costs, subscriber }
    }

    fn notify(&self, notice: Notice) {
        if let Some(subscriber) = self.subscriber.upgrade() {
            subscriber.notify(notice);
        }
    }

    pub fn publish(&self, event: impl Fn() -> Event) {
        self.notify(Notice::Event(&event));
    }

    pub fn log(&self, message: impl Fn() -> String) {
        self.notify(Notice::Message(&message));
    }

    pub fn note_saved_profile(&self) {
        self.notify(Notice::SavedProfile);
    }

    /// The caller must not hold off forks.
    pub fn note_site(&self, place: &Place, reason: SiteReason) {
        self.notify(Notice::Site(place, reason));
    }

    /// Likewise.
    pub fn note_obstacle(&self, obstacle: Obstacle) {
        if let Some(sighting) = self.obstacles.note(obstacle, self.counters.cpu_time()) {
            self.notify(Notice::Obstacle(&sighting));
        }
    }

    /// Whether an option that the daemon can turn on while the process runs is on now.
    pub fn is_on(&self, switch: Switches) -> bool {
        Switches(self.counters.gauge(Gauge::Switches).load(SeqCst)).contains(switch)
    }

    /// The clock by which penalties decay. It stands still under `sync`, so that runs repeat.
    pub fn now(&self) -> Duration {
        if self.options.sync { Duration::ZERO } else { coarse_now() }
    }
}
