//! The link to the daemon.
//!
//! **Problem.** The daemon may be absent, slow, restarted or hostile, and the program must not notice.
//!
//! **Approach.** The totals are in a page that the daemon reads by itself, so they cost no messages and
//! outlast a process that is killed. Counts by function and site are in the [`Ledger`], to which VMs only add.
//! One thread looks for the daemon and sends it what has changed, in *rounds*; `schedule` says when.
//!
//! **Invariants.** The link takes nothing from the daemon but switches, questions and profiles. A VM's thread
//! waits for the daemon only at exit, and briefly.

mod connection;
mod inspection;
mod profiles;
mod schedule;
mod session;

pub(super) use session::Sources;

use super::ledger::Ledger;
use crate::base::clock::CpuMeter;
use crate::base::fork::{Preparation, lock};
use crate::base::obstacle::Sighting;
use crate::base::threads::WorkerThread;
use jitd_proto::message::{Finding, OBSTACLE, Place};
use rustix::event::PollFlags;
use schedule::Schedule;
use session::Session;
use std::os::fd::{OwnedFd, RawFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

const REPORT_INTERVAL: Duration = Duration::from_millis(200);
/// The same, while messages wait for room in the socket.
const BACKLOG_INTERVAL: Duration = Duration::from_millis(20);
/// A daemon is often started along with the program, so even an idle one looks for it a while longer.
const SEARCH_AFTER_COMPILE: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    sources: Sources,
    session: Mutex<Session>,
    schedule: Schedule,
}

/// What the thread does after a round.
enum Pause {
    Sleep(Duration),
    Listen((RawFd, PollFlags), Option<Duration>),
    End,
}

impl Link {
    pub fn new(page: OwnedFd, sources: Sources) -> Arc<Link> {
        Arc::new_cyclic(|link: &Weak<Link>| {
            let (link, context) = (link.clone(), sources.code.context.clone());
            Link {
                schedule: Schedule::new(context, move |thread| make_rounds(&link, thread)),
                sources,
                session: Mutex::new(Session::new(Some(page))),
            }
        })
    }

    fn ledger(&self) -> &Ledger {
        &self.sources.ledger
    }

    pub fn is_connected(&self) -> bool {
        self.sources.is_connected.load(Relaxed)
    }

    /// Attaches at once if there is a daemon, so that even the shortest process is counted.
    pub fn start(&self) {
        lock(&self.session).connect(&self.sources);
        if self.is_connected() {
            self.schedule.begin();
            self.note_change();
        }
    }

    /// Looks for a daemon once more before the first compile. Nothing has been counted until then, so a
    /// daemon that has started meanwhile misses nothing.
    pub fn note_compile(&self) {
        if self.schedule.begin() {
            lock(&self.session).connect(&self.sources);
        }
        self.schedule.note_compile();
    }

    /// There is something to report. This may be called with any lock held, and allocates nothing.
    pub fn note_change(&self) {
        match self.is_connected() {
            true => self.schedule.wake(),
            false => self.note_activity(),
        }
    }

    /// A VM is running.
    #[inline]
    pub fn note_activity(&self) {
        self.schedule.wake_if_busy();
    }

    /// The protocol carries an obstacle as a finding with a topic of its own.
    pub fn report_obstacle(&self, Sighting { obstacle, lapses_at, .. }: &Sighting) {
        let (place, topic) = (Place::new(obstacle.name(), "", 0), OBSTACLE.into());
        let problem = obstacle.cause().into();
        let finding = Finding { place, topic, problem, remedy: String::new(), nanoseconds: 0 };
        if let Some(count) = self.ledger().finding(finding) {
            count.store(*lapses_at, Relaxed);
            self.note_change();
        }
    }

    /// Sends what is left, as the process ends.
    pub fn finish(&self) {
        let mut session = lock(&self.session);
        // This may only find out that the daemon has been replaced.
        session.drain(&self.sources);
        if !self.is_connected() {
            session.connect(&self.sources);
            session.drain(&self.sources);
        }
        // The process may go on, with its thread listening to a socket that is gone.
        self.schedule.interrupt();
    }

    pub fn prepare_to_fork(self: &Arc<Link>, fork: &mut Preparation) {
        let keep_alive = self.clone();
        fork.in_child(|| drop(keep_alive));
        // SAFETY: the step above keeps the link alive, and steps are dropped after the guards.
        let link: &'static Link = unsafe { &*Arc::as_ptr(self) };
        fork.hold(|| lock(&link.session));
    }

    /// Starts anew in a forked child. That attaches only once a VM has run there and some time has passed, so
    /// a child that only calls `exec` never does.
    pub fn renew(&self, page: Option<OwnedFd>) {
        self.schedule.become_child(self.sources.is_connected.swap(false, Relaxed));
        let mut session = lock(&self.session);
        *session = Session::new(page);
        session.back_off();
    }

    /// Connects if it is time to try, obeys what has come, and sends what has changed.
    fn make_round(&self, is_busy: bool) -> Pause {
        let has_compiled = self.schedule.start_round();
        let (mut session, now) = (lock(&self.session), Instant::now());
        if has_compiled {
            session.search_until(now + SEARCH_AFTER_COMPILE);
        }
        session.connect_if_due(&self.sources, now);
        let has_received = session.exchange(&self.sources);
        if self.is_connected() {
            self.sources.meter.settle();
            self.sources.meter.note_activity();
        }
        let Some((connection, profiles)) = session.connection() else {
            let must_search = is_busy || session.is_searching(now);
            return match must_search || !self.schedule.try_to_go_dormant() {
                true => Pause::Sleep(session.time_to_next_attempt(now)),
                false => Pause::End,
            };
        };
        if profiles.awaits_answer() {
            return Pause::Listen(connection.events(), Some(REPORT_INTERVAL));
        }
        // Sleeping after a message bounds what a daemon that floods us can cost.
        if is_busy || has_received || !self.schedule.try_to_go_dormant() {
            let is_behind = connection.has_unsent();
            return Pause::Sleep(if is_behind { BACKLOG_INTERVAL } else { REPORT_INTERVAL });
        }
        // A new epoch has each VM flush its changed profiles at its next tick, which wakes us.
        self.sources.profiles.start_epoch();
        Pause::Listen(connection.events(), None)
    }
}

/// The work of the link's thread. Between rounds it does not keep the link alive.
fn make_rounds(link: &Weak<Link>, thread: &WorkerThread) {
    let (mut meter, mut last_round) = (CpuMeter::default(), None);
    loop {
        // Whatever has ended a dormant spell may be the start of more, so that counts as busy.
        let since = last_round.replace(Instant::now()).map(|last: Instant| last.elapsed());
        let is_busy = meter.was_busy(since.unwrap_or_default()) || since.is_none();
        let pause = link.upgrade().map_or(Pause::End, |link| link.make_round(is_busy));
        let may_go_on = match pause {
            Pause::Sleep(time) => thread.sleep(time),
            Pause::Listen((socket, events), time) => {
                last_round = None;
                thread.listen(socket, events, time)
            }
            Pause::End => false,
        };
        if !may_go_on {
            return;
        }
    }
}
