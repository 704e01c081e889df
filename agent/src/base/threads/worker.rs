//! Workers, and the registry that starts and stops their threads.

use super::alarm::{self, Ring};
use super::native::{self, ExitHook, Runnable, Thread};
use super::waker::{self, Waker};
use crate::base::clock::{cpu_time_of_thread, thread_cpu_time};
use crate::base::fork::{self, Preparation};
use crate::base::{membarrier, panics};
use rustix::event::PollFlags;
use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A thread that has run out of work waits so long for more, since work comes in bursts.
const LINGER: Duration = Duration::from_millis(200);
/// How long a stop waits for a thread in `poll`, whose waker the host may have closed.
const STUCK_THREAD_TIMEOUT: Duration = Duration::from_millis(500);

static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    slots: Vec::new(),
    stops: 0,
    hosts: 0,
    generation: 0,
    threads_started: 0,
    spent: Duration::ZERO,
});
static THREAD_ENDED: Condvar = Condvar::new();
static HOST_THREADS: ExitHook = ExitHook::new(host_thread_ends);

struct Registry {
    slots: Vec<Slot>,
    /// How many [`StoppedThreads`] are alive.
    stops: usize,
    /// How many live threads have set `HOST_THREADS`.
    hosts: usize,
    /// How many forks this process descends from. A stop does not carry over into a child.
    generation: u64,
    /// How many threads have been started.
    threads_started: u64,
    /// The CPU time of those that have ended.
    spent: Duration,
}

/// The registry's record of one worker.
struct Slot {
    worker: Arc<Worker>,
    /// It may have ended, and is then joined before the next one starts.
    thread: Option<Thread>,
    /// The number of the thread that runs for it now.
    running: Option<u64>,
    /// There is work that its thread has not seen, or did not finish.
    is_woken: bool,
    /// Its thread is in `poll`, and must be woken through `waker`.
    is_listening: bool,
    waker: Option<Waker>,
    /// The ID of its thread, once that has begun.
    id: Option<u32>,
    /// Its thread waits for alarms, and must be woken by a signal.
    hears_alarms: bool,
}

/// A job that gets a thread whenever it has work.
pub(crate) struct Worker {
    name: &'static CStr,
    stack_bytes: usize,
    work: Box<dyn Fn(&WorkerThread) + Send + Sync>,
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

/// The thread that runs a worker's work, as that work sees it. The work must return as soon as one of these
/// methods gives false.
pub(crate) struct WorkerThread {
    worker: Arc<Worker>,
    number: u64,
}

fn registry() -> MutexGuard<'static, Registry> {
    fork::lock(&REGISTRY)
}

impl Registry {
    fn slot(&mut self, worker: &Worker) -> &mut Slot {
        let is_it = |slot: &&mut Slot| std::ptr::eq(&*slot.worker, worker);
        self.slots.iter_mut().find(is_it).expect("a worker stays listed while it is in use")
    }

    fn note_host_thread(&mut self) {
        let is_ours = self.slots.iter().flat_map(|it| &it.thread).any(Thread::is_current);
        if !is_ours && HOST_THREADS.set() {
            self.hosts += 1;
        }
    }

    fn start(&mut self, worker: &Arc<Worker>) -> io::Result<()> {
        self.threads_started += 1;
        let number = self.threads_started;
        let slot = self.slot(worker);
        // The previous thread needs the registry no more, so it can be joined under the lock.
        slot.join_thread();
        slot.thread = Some(Thread::spawn(worker.stack_bytes, worker.clone())?);
        slot.running = Some(number);
        worker.has_thread.store(true, Relaxed);
        Ok(())
    }
}

impl Slot {
    fn signal(&self) {
        match (&self.waker, self.id) {
            (Some(waker), _) if self.is_listening => waker.wake(),
            (_, Some(id)) if self.hears_alarms => alarm::interrupt(id as libc::pid_t),
            _ => self.worker.woken.notify_one(),
        }
    }

    fn join_thread(&mut self) {
        if let Some(thread) = self.thread.take() {
            thread.join();
        }
    }

    fn end_thread(&mut self) {
        (self.running, self.is_listening, self.waker) = (None, false, None);
        (self.id, self.hears_alarms) = (None, false);
        self.worker.has_thread.store(false, Relaxed);
        THREAD_ENDED.notify_all();
    }
}

impl Runnable for Worker {
    fn run(self: Arc<Worker>) {
        native::name_this_thread(self.name);
        let Some(number) = registry().slot(&self).running else { return };
        registry().slot(&self).id = Some(rustix::thread::gettid().as_raw_pid() as u32);
        let thread = WorkerThread { worker: self, number };
        loop {
            registry().slot(&thread.worker).is_woken = false;
            let has_panicked = panics::contain(|| (thread.worker.work)(&thread)).is_err();
            let mut registry = registry();
            let must_stop = registry.stops > 0 || has_panicked;
            let slot = registry.slot(&thread.worker);
            if slot.running != Some(number) {
                return;
            } else if must_stop || !slot.is_woken {
                slot.end_thread();
                registry.spent += thread_cpu_time();
                return;
            }
        }
    }
}

impl Worker {
    /// `work` returns when there is nothing left to do, and is called again after a wake that it missed.
    pub fn new(
        name: &'static CStr,
        stack_bytes: usize,
        work: impl Fn(&WorkerThread) + Send + Sync + 'static,
    ) -> Arc<Worker> {
        let stack_bytes = stack_bytes + native::thread_local_bytes();
        let (woken, has_thread) = Default::default();
        let worker =
            Arc::new(Worker { name, stack_bytes, work: Box::new(work), woken, has_thread });
        let (thread, running, is_woken, is_listening, waker, id, hears_alarms) = Default::default();
        let mut registry = registry();
        let is_unused = |it: &mut Slot| Arc::strong_count(&it.worker) == 1;
        for mut slot in registry.slots.extract_if(.., is_unused) {
            slot.join_thread();
        }
        let slot = Slot {
            worker: worker.clone(),
            thread,
            running,
            is_woken,
            is_listening,
            waker,
            id,
            hears_alarms,
        };
        registry.slots.push(slot);
        registry.note_host_thread();
        worker
    }

    pub fn has_thread(&self) -> bool {
        self.has_thread.load(Relaxed)
    }

    /// Says that there is work, and starts a thread if it has none. This allocates nothing in Rust.
    pub fn wake(self: &Arc<Worker>) -> Result<(), NoThread> {
        membarrier::register();
        let mut registry = registry();
        registry.note_host_thread();
        let is_stopped = registry.stops > 0;
        let slot = registry.slot(self);
        slot.is_woken = true;
        match slot.running {
            _ if is_stopped => return Err(NoThread::Stopped),
            Some(_) => slot.signal(),
            None => registry.start(self)?,
        }
        Ok(())
    }

    /// Like [`Worker::wake`], but starts no thread.
    pub fn wake_if_running(&self) {
        let mut registry = registry();
        let slot = registry.slot(self);
        slot.is_woken |= slot.running.is_some();
        slot.signal();
    }
}

impl WorkerThread {
    /// None if the thread must end. Its work is then taken to be unfinished.
    fn slot_if_running<'a>(&self, registry: &'a mut Registry) -> Option<&'a mut Slot> {
        let must_stop = registry.stops > 0;
        let slot =
            Some(registry.slot(&self.worker)).filter(|it| it.running == Some(self.number))?;
        slot.is_woken |= must_stop;
        (!must_stop).then_some(slot)
    }

    fn with_slot<T>(&self, change: impl FnOnce(&mut Slot) -> T) -> Option<T> {
        self.slot_if_running(&mut registry()).map(change)
    }

    /// Waits for the time to pass, for a wake or for a stop. Returns whether a wake is pending.
    fn wait(&self, time: Duration) -> bool {
        let is_quiet =
            |registry: &mut Registry| registry.stops == 0 && !registry.slot(&self.worker).is_woken;
        let waited = self.worker.woken.wait_timeout_while(registry(), time, is_quiet);
        waited.unwrap_or_else(PoisonError::into_inner).0.slot(&self.worker).is_woken
    }

    /// Whether the thread may go on. This consumes a pending wake.
    pub fn may_go_on(&self) -> bool {
        self.with_slot(|slot| slot.is_woken = false).is_some()
    }

    /// Waits for the time to pass, or for a wake.
    pub fn sleep(&self, time: Duration) -> bool {
        self.wait(time);
        self.may_go_on()
    }

    /// Waits a little after the work has run out, and returns whether more has come.
    pub fn linger(&self) -> bool {
        self.wait(LINGER) && self.may_go_on()
    }

    /// Waits for a wake, for one of the thread's alarms, or for the time to pass. None stands for false.
    pub fn wait_for_alarm(&self, time: Duration) -> Option<Ring> {
        let was_woken = self.with_slot(|slot| {
            slot.hears_alarms = true;
            std::mem::take(&mut slot.is_woken)
        })?;
        let ring = if was_woken { Ring::Nothing } else { alarm::wait(time).ok()? };
        let is_wake = matches!(ring, Ring::Nothing);
        self.with_slot(|slot| slot.is_woken &= !is_wake).map(|()| ring)
    }

    /// Waits for a wake, for events on a socket, or for the time to pass, if one is given.
    pub fn listen(&self, socket: RawFd, events: PollFlags, time: Option<Duration>) -> bool {
        let number = self.with_slot(|slot| {
            slot.waker = slot.waker.take().filter(Waker::is_intact).or_else(Waker::new);
            slot.is_listening = !slot.is_woken && slot.waker.is_some();
            slot.waker.as_ref().filter(|_| slot.is_listening).map(Waker::number)
        });
        let Some(number) = number.flatten() else { return self.sleep(time.unwrap_or(LINGER)) };
        waker::wait(number, socket, events, time);
        let answered = self.with_slot(|slot| {
            (slot.is_listening, slot.is_woken) = (false, false);
            slot.waker.iter().for_each(Waker::drain);
        });
        answered.is_some()
    }
}

/// The CPU time of all threads that the agent has had in this process.
pub(crate) fn cpu_time() -> Duration {
    let registry = registry();
    let running = registry.slots.iter().filter_map(|slot| cpu_time_of_thread(slot.id?));
    registry.spent + running.sum::<Duration>()
}

/// No thread of the agent exists while this does. Then those that have work come back.
#[must_use]
pub struct StoppedThreads {
    generation: u64,
}

/// Ends all threads, which waits for the compiles in progress.
pub(crate) fn stop() -> StoppedThreads {
    let mut registry = registry();
    registry.stops += 1;
    registry.slots.iter().for_each(Slot::signal);
    while registry.slots.iter().any(|slot| slot.running.is_some()) {
        let waited = THREAD_ENDED.wait_timeout(registry, STUCK_THREAD_TIMEOUT);
        let timeout;
        (registry, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        for stuck in registry.slots.iter_mut().filter(|it| it.is_listening && timeout.timed_out()) {
            // It holds no lock, and ends if it ever wakes.
            if let Some(thread) = stuck.thread.take() {
                thread.detach();
            }
            stuck.is_woken = true;
            stuck.end_thread();
        }
    }
    for slot in &mut registry.slots {
        slot.join_thread();
    }
    StoppedThreads { generation: registry.generation }
}

impl Drop for StoppedThreads {
    fn drop(&mut self) {
        let mut registry = registry();
        if registry.generation != self.generation {
            return;
        }
        registry.stops -= 1;
        for index in 0..registry.slots.len() {
            let Slot { worker, is_woken, .. } = &registry.slots[index];
            if *is_woken && registry.stops == 0 && registry.hosts > 0 {
                let worker = worker.clone();
                // If the thread is refused, the work waits for the next wake.
                _ = registry.start(&worker);
            }
        }
    }
}

extern "C" fn host_thread_ends(_: *mut std::ffi::c_void) {
    let mut registry = registry();
    registry.hosts -= 1;
    if registry.hosts == 0 {
        drop(registry);
        drop(stop());
    }
}

/// Stops the threads until the `fork` is over. This comes before any lock that they may need is taken.
pub(crate) fn stop_for_fork(fork: &mut Preparation) {
    let stopped = stop();
    fork.in_child(|| drop(stopped));
}

/// The child starts with no stop in force and no work pending.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.hold(registry);
    fork.in_child(|| {
        let mut registry = registry();
        (registry.stops, registry.hosts) = (0, HOST_THREADS.is_set().into());
        registry.generation += 1;
        registry.spent = Duration::ZERO;
        for slot in &mut registry.slots {
            slot.is_woken = false;
        }
    });
}
