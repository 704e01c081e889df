//! The link to the daemon. It takes nothing from it but switches, questions and profiles, and waits
//! for it only at exit, briefly.
//!
//! Counters are in a page that the daemon reads by itself, so they cost no messages and outlast a
//! process that is killed. A thread looks for the daemon and sends it the [`Ledger`]; `rounds` says
//! when that thread runs.

mod connection;
mod inspection;
mod ledger;
mod profiles;
mod rounds;

pub(crate) use ledger::{FunctionCounts, Ledger, SiteId, Tally};

use crate::agent::{Agent, WeakAgent};
use crate::base::descriptor::Descriptor;
use crate::base::fork::lock;
use crate::base::memory::Claim;
use connection::Connection;
use jitd_proto::Message;
use jitd_proto::counters::Counter;
use jitd_proto::message::Attach;
use profiles::Exchange;
use rounds::Rounds;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// At exit: the longest wait for a daemon that reads nothing, and for one that reads.
const FAREWELL_PATIENCE: Duration = Duration::from_millis(25);
const LONGEST_FAREWELL: Duration = Duration::from_millis(250);
/// The wait before looking for a daemon doubles from the first to the second. Each wait is cut by
/// a random part of up to half, so that a fleet does not come back all at once.
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// Even an idle process looks for a daemon for so long after losing one, which may be restarting.
const SEARCH_AFTER_LOSS: Duration = Duration::from_secs(10);

pub(crate) struct Link {
    pub ledger: Ledger,
    /// Lets a VM ask without the lock, which the link's thread can hold for long.
    is_connected: Arc<AtomicBool>,
    state: Mutex<State>,
    rounds: Rounds,
}

struct State {
    page: Option<Descriptor>,
    instance: u64,
    connection: Option<(Connection, Exchange)>,
    is_connected: Arc<AtomicBool>,
    /// A daemon has seen our counts, or none was there while they were made.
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

impl State {
    fn new(page: Option<OwnedFd>, is_connected: Arc<AtomicBool>) -> State {
        is_connected.store(false, Ordering::Relaxed);
        let (page, instance) = (page.and_then(|page| Descriptor::new(page).ok()), random());
        State {
            page,
            instance,
            connection: None,
            is_connected,
            has_history: false,
            next_attempt: Instant::now(),
            retry: FIRST_RETRY,
            search_until: Instant::now(),
        }
    }

    fn wait_before_next_attempt(&mut self) {
        self.next_attempt =
            Instant::now() + self.retry.mul_f64(0.5 + (random() % 1000) as f64 / 2000.0);
        self.retry = (self.retry * 2).min(LONGEST_RETRY);
    }

    fn connect(&mut self, agent: &Agent, ledger: &Ledger) {
        let has_history = std::mem::replace(&mut self.has_history, true);
        let attach = || {
            ledger.restate(has_history);
            let history =
                if has_history { agent.counters().read().slots().to_vec() } else { Vec::new() };
            let [service, vm] = agent.labels();
            Attach { instance: self.instance, service, vm, history }
        };
        self.connection = self
            .page
            .as_ref()
            .and_then(|page| Connection::open(&agent.options().sockets, page, attach))
            .map(|connection| (connection, Exchange::new(agent)));
        self.is_connected.store(self.connection.is_some(), Ordering::Relaxed);
        if self.connection.is_none() {
            self.wait_before_next_attempt();
        }
    }

    /// Obeys what has come, and sends what has changed. Returns whether anything came.
    fn exchange(&mut self, agent: &Agent, ledger: &Ledger) -> bool {
        let Some((connection, profiles)) = &mut self.connection else { return false };
        let mut question = None;
        let received = connection.receive(|message| match message {
            Message::Welcome(_) => self.retry = FIRST_RETRY,
            Message::Switch(switches) => agent.turn_on(switches),
            Message::Inspect(inspect) => question = Some(inspect),
            Message::Profiles(piece) => profiles.take_piece(&piece),
            Message::Recalled(has_store) => profiles.take_end(agent, has_store),
            Message::Refused(why) => {
                agent.log(|| format!("the daemon refused the connection: {why}"))
            }
            _ => {}
        });
        let has_received = matches!(received, Ok(true));
        let sent = received.and_then(|_| {
            connection.flush()?;
            let dropped = ledger.report_changes(|message| connection.offer(message));
            agent.counters().add(Counter::DroppedEvents, dropped);
            if let Some(question) = question {
                let claim = Claim::new(inspection::bytes_for_answer(agent));
                let answer = claim.as_ref().map(|_| || inspection::answer(agent, &question));
                connection.answer(|| answer.map(|make| make()).unwrap_or_default())?;
            }
            profiles.send(agent, connection)
        });
        if let Err(error) = sent {
            agent.log(|| format!("lost the daemon: {error}"));
            (self.connection, self.search_until) = (None, Instant::now() + SEARCH_AFTER_LOSS);
            self.is_connected.store(false, Ordering::Relaxed);
            self.wait_before_next_attempt();
        }
        has_received
    }

    /// A hung daemon holds an exit up only for a moment.
    fn say_farewell(&mut self, agent: &Agent, ledger: &Ledger) {
        let started = Instant::now();
        self.connection.iter_mut().for_each(|(_, profiles)| profiles.give_up_asking());
        self.exchange(agent, ledger);
        while let Some((connection, _)) = &self.connection
            && (connection.has_unsent() || agent.bequest().has_more_for_daemon())
            && started.elapsed() < LONGEST_FAREWELL
            && connection.wait_for_room(FAREWELL_PATIENCE)
        {
            self.exchange(agent, ledger);
        }
    }
}

impl Link {
    pub fn new(page: OwnedFd, agent: WeakAgent) -> Link {
        let is_connected = Arc::<AtomicBool>::default();
        Link {
            ledger: Ledger::default(),
            state: Mutex::new(State::new(Some(page), is_connected.clone())),
            is_connected,
            rounds: Rounds::new(agent),
        }
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected.load(Ordering::Relaxed)
    }

    /// Attaches at once if there is a daemon, so that even the shortest process is counted.
    pub fn start(&self, agent: &Agent) {
        lock(&self.state).connect(agent, &self.ledger);
        if self.is_connected() {
            self.rounds.begin();
            self.note_news(agent);
        }
    }

    /// Until the first compile, there is nothing that could be history, so a daemon that has started
    /// by then gets every count.
    pub fn note_compile(&self, agent: &Agent) {
        if self.rounds.begin() {
            lock(&self.state).connect(agent, &self.ledger);
        }
        self.rounds.note_compile(agent);
    }

    /// There is something to report. This may be called with any lock held, and allocates nothing.
    pub fn note_news(&self, agent: &Agent) {
        match self.is_connected() {
            true => self.rounds.wake(agent),
            false => self.note_activity(agent),
        }
    }

    /// A VM is running.
    #[inline]
    pub fn note_activity(&self, agent: &Agent) {
        self.rounds.wake_if_busy(agent);
    }

    /// Sends what is left, as the process ends.
    pub fn finish(&self, agent: &Agent) {
        let mut state = lock(&self.state);
        // This may only find out that the daemon has been replaced.
        state.say_farewell(agent, &self.ledger);
        if state.connection.is_none() {
            state.connect(agent, &self.ledger);
            state.say_farewell(agent, &self.ledger);
        }
        // The process may go on, with its thread listening to a socket that is gone.
        self.rounds.nudge();
    }

    /// Keeps other threads out while the guards live.
    pub fn hold(&self) -> impl Sized {
        (lock(&self.state), self.ledger.hold())
    }

    /// Makes a forked child a process of its own. It attaches only once a VM has run there and some
    /// time has passed, so that one that only calls `exec` never does.
    pub fn renew(&self, page: Option<OwnedFd>) {
        self.rounds.become_child(self.is_connected());
        let mut state = lock(&self.state);
        *state = State::new(page, self.is_connected.clone());
        state.wait_before_next_attempt();
        self.ledger.reset();
    }
}
