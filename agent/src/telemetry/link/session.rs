//! The conversation with whichever daemon there is: connecting, reconnecting, and one exchange of messages.

use super::connection::Connection;
use super::inspection;
use super::profiles::ProfileSync;
use crate::base::descriptor::Descriptor;
use crate::base::memory::Reservation;
use crate::code::cache::CodeCache;
use crate::telemetry::identity;
use crate::telemetry::ledger::Ledger;
use crate::telemetry::meter::Meter;
use crate::telemetry::switches::Switchboard;
use crate::warm::ProfileExchange;
use jitd_proto::Message;
use jitd_proto::counters::Counter;
use jitd_proto::message::Attach;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// At exit: the longest wait for a daemon that reads nothing, and for one that reads.
const DRAIN_PATIENCE: Duration = Duration::from_millis(25);
const LONGEST_DRAIN: Duration = Duration::from_millis(250);
/// The wait before looking for a daemon doubles from the first to the second. Each wait is cut by
/// a random part of up to half, so that a fleet does not come back all at once.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// Even an idle process looks for a daemon for so long after losing one, which may be restarting.
const SEARCH_AFTER_LOSS: Duration = Duration::from_secs(10);

/// What a session reports on. None of it is under the session's lock, which the link's thread can hold for long.
pub(crate) struct Sources {
    pub code: Arc<CodeCache>,
    pub profiles: Arc<ProfileExchange>,
    pub ledger: Arc<Ledger>,
    pub meter: Arc<Meter>,
    pub switches: Arc<Switchboard>,
    pub is_connected: Arc<AtomicBool>,
}

pub(super) struct Session {
    /// The file of the counter page.
    page: Option<Descriptor>,
    /// Tells this process from an earlier one with its PID.
    instance: u64,
    connection: Option<(Connection, ProfileSync)>,
    /// It has tried to connect before. Its counts so far are then history, which a new daemon must not show
    /// as a sudden rise.
    has_history: bool,
    next_attempt: Instant,
    retry: Duration,
    /// Until then it looks for a daemon whether or not the process is busy.
    search_until: Instant,
}

fn random() -> u64 {
    // A forked child has its parent's keys.
    RandomState::new().hash_one((std::process::id(), Instant::now()))
}

impl Session {
    pub fn new(page: Option<OwnedFd>) -> Session {
        Session {
            page: page.and_then(|page| Descriptor::new(page).ok()),
            instance: random(),
            connection: None,
            has_history: false,
            next_attempt: Instant::now(),
            retry: FIRST_RETRY,
            search_until: Instant::now(),
        }
    }

    pub fn connection(&self) -> Option<&(Connection, ProfileSync)> {
        self.connection.as_ref()
    }

    pub fn search_until(&mut self, deadline: Instant) {
        self.search_until = self.search_until.max(deadline);
    }

    /// Whether even an idle process should go on looking for a daemon. A child has yet to make its first attempt.
    pub fn is_searching(&self, now: Instant) -> bool {
        now < self.search_until || !self.has_history
    }

    pub fn time_to_next_attempt(&self, now: Instant) -> Duration {
        self.next_attempt.saturating_duration_since(now)
    }

    pub fn back_off(&mut self) {
        let jitter = 0.5 + (random() % 1000) as f64 / 2000.0;
        self.next_attempt = Instant::now() + self.retry.mul_f64(jitter);
        self.retry = (self.retry * 2).min(LONGEST_RETRY);
    }

    pub fn connect_if_due(&mut self, sources: &Sources, now: Instant) {
        if self.connection.is_none() && self.next_attempt <= now {
            self.connect(sources);
        }
    }

    pub fn connect(&mut self, sources: &Sources) {
        let context = &sources.code.context;
        let has_history = std::mem::replace(&mut self.has_history, true);
        let attach = || {
            sources.ledger.resend_all(has_history);
            sources.meter.settle();
            let history =
                if has_history { context.counters.read().slots().to_vec() } else { Vec::new() };
            let [service, vm] = identity::labels(&context.options);
            (
                identity::about(&context.options),
                Attach { instance: self.instance, service, vm, history },
            )
        };
        let open = |page| Connection::open(&context.options.sockets, page, attach);
        let connection = self.page.as_ref().and_then(open);
        self.connection = connection.map(|it| (it, ProfileSync::new(&sources.profiles)));
        sources.is_connected.store(self.connection.is_some(), Relaxed);
        if self.connection.is_none() {
            self.back_off();
        }
    }

    /// Obeys what has come, and sends what has changed. Returns whether anything came.
    pub fn exchange(&mut self, sources: &Sources) -> bool {
        let Some((connection, sync)) = &mut self.connection else { return false };
        let (Sources { code, profiles, ledger, meter, switches, .. }, mut question) =
            (sources, None);
        let context = &code.context;
        let received = connection.receive(|message| match message {
            Message::Welcome(_) => self.retry = FIRST_RETRY,
            Message::Switch(wanted) => switches.change(wanted),
            Message::Inspect(_) | Message::Sample(_) => question = Some(message),
            Message::Profiles(piece) => sync.receive_piece(&piece),
            Message::Recalled(has_store) => sync.receive_end(context, profiles, has_store),
            Message::Refused(why) => {
                context.log(|| format!("the daemon refused the connection: {why}"))
            }
            _ => {}
        });
        let has_received = matches!(received, Ok(true));
        let sent = received.and_then(|_| {
            connection.flush()?;
            let dropped = ledger.report_changes(|message| connection.offer(message));
            context.counters.add(Counter::DroppedEvents, dropped);
            if let Some(question) = question {
                // Without memory, the answer is empty.
                let memory = Reservation::new(inspection::bytes_for_answer(context));
                connection.answer(|| match (&memory, &question) {
                    (Some(_), Message::Inspect(inspect)) => inspection::answer(code, inspect),
                    (Some(_), Message::Sample(sample)) => {
                        inspection::answer_with_stacks(code, meter, sample)
                    }
                    _ => Vec::new(),
                })?;
            }
            sync.send(profiles, connection)
        });
        if let Err(error) = sent {
            context.log(|| format!("lost the daemon: {error}"));
            (self.connection, self.search_until) = (None, Instant::now() + SEARCH_AFTER_LOSS);
            sources.is_connected.store(false, Relaxed);
            self.back_off();
        }
        has_received
    }

    /// Sends all that is left. A hung daemon holds an exit up only for a moment.
    pub fn drain(&mut self, sources: &Sources) {
        let started = Instant::now();
        if let Some((_, sync)) = &mut self.connection {
            sync.cancel_request();
        }
        self.exchange(sources);
        while let Some((connection, _)) = &self.connection
            && (connection.has_unsent() || sources.profiles.has_more_for_daemon())
            && started.elapsed() < LONGEST_DRAIN
            && connection.wait_for_room(DRAIN_PATIENCE)
        {
            self.exchange(sources);
        }
    }
}
