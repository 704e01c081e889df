//! The one owner of the agent's threads.
//!
//! A thread of ours is something that the host did not ask for. It makes `unshare` fail and CPython
//! warn at a `fork`, costs an idle process wake-ups, and would keep a process alive whose own threads
//! have ended. So each belongs to a [`Worker`], and exists only from a [`Worker::wake`] until its work
//! runs out. All of them are stopped
//!
//! - while a [`StoppedThreads`] lives, as around a `fork`. Unfinished work then goes on, but not in
//!   the child, which starts with no thread of ours;
//! - when the last host thread that has woken one ends.
//!
//! In a child, and after that last thread, nothing restarts a worker but a new wake. So each worker's
//! owner sees to it that the host's next use of the agent gives one.
//!
//! The roster's lock is never held while a thread works or is waited for, so `wake` may be called
//! with any other lock held.

mod activity;
mod doorbell;
mod native;
mod sampler;

pub(crate) use activity::{CpuMeter, coarse_now, cpu_time};
pub(crate) use native::ExitHook;
pub use native::spawn_thread;
pub use sampler::Sampler;
pub(crate) use sampler::open_requests;

use crate::Agent;
use doorbell::Doorbell;
use native::{Runnable, Thread};
use rustix::event::PollFlags;
use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A thread that has run out of work waits so long for more, since work comes in bursts.
const LINGER: Duration = Duration::from_millis(200);
/// How long a stop waits for a listening thread, whose doorbell the host may have closed.
const DEAF_THREAD_PATIENCE: Duration = Duration::from_millis(500);

static ROSTER: Mutex<Roster> =
    Mutex::new(Roster { members: Vec::new(), stops: 0, hosts: 0, generation: 0, shifts: 0 });
static THREAD_ENDED: Condvar = Condvar::new();
static HOST_THREADS: ExitHook = ExitHook::new(host_thread_ends);

struct Roster {
    members: Vec<Member>,
    /// How many want the threads stopped.
    stops: usize,
    /// How many live threads have set `HOST_THREADS`.
    hosts: usize,
    /// How many forks this process descends from. A stop does not carry over into a child.
    generation: u64,
    /// How many threads have been started.
    shifts: u64,
}

struct Member {
    worker: Arc<Worker>,
    /// It may have ended, and is then joined before the next one starts.
    thread: Option<Thread>,
    /// The number of the thread that works for it now.
    shift: Option<u64>,
    /// There is work that its thread has not seen, or did not finish.
    is_woken: bool,
    is_listening: bool,
    doorbell: Option<Doorbell>,
}

/// A job that gets a thread whenever it has work.
pub(crate) struct Worker {
    name: &'static CStr,
    stack_bytes: usize,
    work: Box<dyn Fn(&Shift) + Send + Sync>,
    woken: Condvar,
    has_thread: AtomicBool,
}

/// Why a worker has no thread.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoThread {
    #[error("the agent's threads are stopped")]
    Stopped,
    #[error(transparent)]
    Refused(#[from] io::Error),
}

/// The life of one thread. Its work returns as soon as one of these methods gives false.
pub(crate) struct Shift {
    worker: Arc<Worker>,
    number: u64,
}

fn roster() -> MutexGuard<'static, Roster> {
    crate::base::fork::lock(&ROSTER)
}

impl Roster {
    fn member(&mut self, worker: &Worker) -> &mut Member {
        let is_it = |member: &&mut Member| std::ptr::eq(&*member.worker, worker);
        self.members.iter_mut().find(is_it).expect("a worker stays listed while it is in use")
    }

    fn note_host_thread(&mut self) {
        let is_ours = self.members.iter().flat_map(|it| &it.thread).any(Thread::is_current);
        if !is_ours && HOST_THREADS.set() {
            self.hosts += 1;
        }
    }

    fn start(&mut self, worker: &Arc<Worker>) -> io::Result<()> {
        self.shifts += 1;
        let number = self.shifts;
        let member = self.member(worker);
        // The previous thread needs the roster no more, so it can be joined under the lock.
        member.join_thread();
        member.thread = Some(Thread::spawn(worker.stack_bytes, worker.clone())?);
        member.shift = Some(number);
        worker.has_thread.store(true, Relaxed);
        Ok(())
    }
}

impl Member {
    fn signal(&self) {
        match &self.doorbell {
            Some(doorbell) if self.is_listening => doorbell.ring(),
            _ => self.worker.woken.notify_one(),
        }
    }

    fn join_thread(&mut self) {
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }

    fn end_shift(&mut self) {
        (self.shift, self.is_listening, self.doorbell) = (None, false, None);
        self.worker.has_thread.store(false, Relaxed);
        THREAD_ENDED.notify_all();
    }
}

impl Runnable for Worker {
    fn run(self: Arc<Worker>) {
        native::name_this_thread(self.name);
        let Some(number) = roster().member(&self).shift else { return };
        let shift = Shift { worker: self, number };
        loop {
            roster().member(&shift.worker).is_woken = false;
            let has_panicked =
                crate::base::panics::contain(|| (shift.worker.work)(&shift)).is_err();
            let mut roster = roster();
            let must_stop = roster.stops > 0 || has_panicked;
            let member = roster.member(&shift.worker);
            if member.shift != Some(number) {
                return;
            } else if must_stop || !member.is_woken {
                return member.end_shift();
            }
        }
    }
}

impl Worker {
    /// `work` returns when there is nothing left to do, and is called again after a wake that it missed.
    pub fn new(
        name: &'static CStr,
        stack_bytes: usize,
        work: impl Fn(&Shift) + Send + Sync + 'static,
    ) -> Arc<Worker> {
        crate::base::fork::install_handlers();
        let stack_bytes = stack_bytes + native::thread_local_bytes();
        let (woken, has_thread) = Default::default();
        let worker =
            Arc::new(Worker { name, stack_bytes, work: Box::new(work), woken, has_thread });
        let (thread, shift, is_woken, is_listening, doorbell) = Default::default();
        let mut roster = roster();
        let is_unused = |it: &mut Member| Arc::strong_count(&it.worker) == 1;
        for mut member in roster.members.extract_if(.., is_unused) {
            member.join_thread();
        }
        let member =
            Member { worker: worker.clone(), thread, shift, is_woken, is_listening, doorbell };
        roster.members.push(member);
        roster.note_host_thread();
        worker
    }

    pub fn has_thread(&self) -> bool {
        self.has_thread.load(Relaxed)
    }

    /// Says that there is work, and starts a thread if it has none. This allocates nothing in Rust.
    pub fn wake(self: &Arc<Worker>) -> Result<(), NoThread> {
        // Registering for the barrier is slow once there is a second thread.
        crate::code::memory::has_barrier();
        let mut roster = roster();
        roster.note_host_thread();
        let is_stopped = roster.stops > 0;
        let member = roster.member(self);
        member.is_woken = true;
        match member.shift {
            _ if is_stopped => return Err(NoThread::Stopped),
            Some(_) => member.signal(),
            None => roster.start(self)?,
        }
        Ok(())
    }

    /// Like [`Worker::wake`], but starts no thread.
    pub fn nudge(&self) {
        let mut roster = roster();
        let member = roster.member(self);
        member.is_woken |= member.shift.is_some();
        member.signal();
    }
}

impl Shift {
    /// None if the thread must end. Its work is then taken to be unfinished.
    fn on_duty<'a>(&self, roster: &'a mut Roster) -> Option<&'a mut Member> {
        let must_stop = roster.stops > 0;
        let member =
            Some(roster.member(&self.worker)).filter(|it| it.shift == Some(self.number))?;
        member.is_woken |= must_stop;
        (!must_stop).then_some(member)
    }

    fn with_member<T>(&self, change: impl FnOnce(&mut Member) -> T) -> Option<T> {
        self.on_duty(&mut roster()).map(change)
    }

    /// Returns whether there is a wake.
    fn wait(&self, time: Duration) -> bool {
        let is_quiet =
            |roster: &mut Roster| roster.stops == 0 && !roster.member(&self.worker).is_woken;
        let waited = self.worker.woken.wait_timeout_while(roster(), time, is_quiet);
        waited.unwrap_or_else(PoisonError::into_inner).0.member(&self.worker).is_woken
    }

    /// Takes note of a wake, if there was one.
    pub fn may_go_on(&self) -> bool {
        self.with_member(|member| member.is_woken = false).is_some()
    }

    /// Waits for the time to pass, or for a wake.
    pub fn sleep(&self, time: Duration) -> bool {
        self.wait(time);
        self.may_go_on()
    }

    /// For a thread that has run out of work. Returns whether more has come in time.
    pub fn linger(&self) -> bool {
        self.wait(LINGER) && self.may_go_on()
    }

    /// Waits for a wake, for events on a socket, or for the time to pass, if one is given.
    pub fn listen(&self, socket: RawFd, events: PollFlags, time: Option<Duration>) -> bool {
        let bell = self.with_member(|member| {
            member.doorbell = member.doorbell.take().filter(Doorbell::works).or_else(Doorbell::new);
            member.is_listening = !member.is_woken && member.doorbell.is_some();
            member.doorbell.as_ref().filter(|_| member.is_listening).map(Doorbell::number)
        });
        let Some(bell) = bell.flatten() else { return self.sleep(time.unwrap_or(LINGER)) };
        doorbell::wait(bell, socket, events, time);
        let answered = self.with_member(|member| {
            (member.is_listening, member.is_woken) = (false, false);
            member.doorbell.iter().for_each(Doorbell::silence);
        });
        answered.is_some()
    }
}

/// No thread of the agent exists while this does. Then those that have work come back.
#[must_use]
pub struct StoppedThreads {
    generation: u64,
}

/// Waits for the compiles in progress.
pub(crate) fn stop() -> StoppedThreads {
    let mut roster = roster();
    roster.stops += 1;
    roster.members.iter().for_each(Member::signal);
    while roster.members.iter().any(|member| member.shift.is_some()) {
        let waited = THREAD_ENDED.wait_timeout(roster, DEAF_THREAD_PATIENCE);
        let timeout;
        (roster, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        for deaf in roster.members.iter_mut().filter(|it| it.is_listening && timeout.timed_out()) {
            // It holds no lock, and ends if it ever wakes.
            if let Some(thread) = deaf.thread.take() {
                thread.detach();
            }
            deaf.is_woken = true;
            deaf.end_shift();
        }
    }
    for member in &mut roster.members {
        member.join_thread();
    }
    StoppedThreads { generation: roster.generation }
}

impl Drop for StoppedThreads {
    fn drop(&mut self) {
        let mut roster = roster();
        if roster.generation != self.generation {
            return;
        }
        roster.stops -= 1;
        for index in 0..roster.members.len() {
            let Member { worker, is_woken, .. } = &roster.members[index];
            if *is_woken && roster.stops == 0 && roster.hosts > 0 {
                let worker = worker.clone();
                // If the thread is refused, the work waits for the next wake.
                _ = roster.start(&worker);
            }
        }
    }
}

extern "C" fn host_thread_ends(_: *mut std::ffi::c_void) {
    let mut roster = roster();
    roster.hosts -= 1;
    if roster.hosts == 0 {
        drop(roster);
        drop(stop());
    }
}

/// Keeps other threads out of the roster across a `fork`.
pub(crate) fn hold() -> impl Sized {
    roster()
}

pub(crate) fn become_child() {
    let mut roster = roster();
    (roster.stops, roster.hosts) = (0, HOST_THREADS.is_set().into());
    roster.generation += 1;
    roster.members.iter_mut().for_each(|member| member.is_woken = false);
    drop(roster);
    sampler::become_child();
}

impl Agent {
    /// Ends the threads of all agents and [`Sampler`]s, for a host that must be alone in its process,
    /// as for `unshare`. A `fork` is safe without this. Meanwhile, units are compiled on their VM's thread.
    pub fn stop_threads(&self) -> StoppedThreads {
        stop()
    }
}
