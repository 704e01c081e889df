//! What each of the host's threads is doing, for a thread of the agent to sample.
//!
//! A thread keeps that in a variable of its own, so a change costs one store. The first change puts the thread on a
//! list, which it leaves as it ends. The variable is read only with the list locked, so its thread is alive.
//!
//! A thread may be gone before the sampling thread next reads the list. So it sets its first alarm itself.

use super::fork::{self, Preparation};
use super::threads::ExitHook;
use super::threads::alarm::{Alarm, Listener};
use jitd_proto::costs::State;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// A thread that runs guest code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GuestThread {
    pub(crate) id: u32,
    pub(crate) handle: usize,
    pub(crate) root: usize,
}

impl GuestThread {
    /// `id` and `handle` are what `gettid` and `pthread_self` give on that thread. `root` is the address from which the
    /// host's [`Inspector`](crate::Inspector) finds its frames.
    pub fn new(id: u32, handle: usize, root: usize) -> GuestThread {
        GuestThread { id, handle, root }
    }

    /// Gives the current thread its root, as it begins to run guest code.
    pub fn add_current(root: usize) {
        OWN.with(|own| own.enlist(Some(root)));
    }
}

struct Own {
    /// A [`State`], or [`UNSTATED`].
    state: AtomicU8,
    is_listed: AtomicBool,
}

const UNSTATED: u8 = u8::MAX;

thread_local!(static OWN: Own = const { Own { state: AtomicU8::new(UNSTATED), is_listed: AtomicBool::new(false) } });

struct Listed {
    thread: GuestThread,
    /// The address of its [`Own`].
    own: usize,
    /// Its first alarm and the ID of the listener, until that takes it over.
    alarm: Option<(Alarm, u32)>,
}

struct List {
    threads: Vec<Listed>,
    listener: Option<Listener>,
    /// How many first alarms have been set.
    turns: u32,
}

static LIST: Mutex<List> = Mutex::new(List { threads: Vec::new(), listener: None, turns: 0 });
static ARRIVALS: AtomicU64 = AtomicU64::new(0);
static ON_EXIT: ExitHook = ExitHook::new(delist);

pub(crate) fn current_id() -> u32 {
    rustix::thread::gettid().as_raw_pid() as u32
}

impl Own {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    /// This is tried once. A thread that is not listed only has its time counted less well.
    #[cold]
    fn enlist(&self, root: Option<usize>) {
        let is_new = !self.is_listed.swap(true, Relaxed) && ON_EXIT.set();
        let List { threads, listener, turns } = &mut *fork::lock(&LIST);
        if is_new && threads.try_reserve(1).is_ok() {
            // SAFETY: the call has no conditions.
            let handle = unsafe { libc::pthread_self() } as usize;
            let thread = GuestThread::new(current_id(), handle, 0);
            *turns = turns.wrapping_add(1);
            let alarm =
                listener.and_then(|it| Some((it.first_alarm(thread.id, *turns).ok()?, it.id)));
            threads.push(Listed { thread, own: self.address(), alarm });
        }
        if let Some(Listed { thread, .. }) = threads.iter_mut().rfind(|it| it.own == self.address())
        {
            thread.root = root.unwrap_or(thread.root);
        }
        ARRIVALS.fetch_add(1, Relaxed);
    }
}

extern "C" fn delist(_: *mut c_void) {
    fork::lock(&LIST).threads.retain(|it| it.own != OWN.with(Own::address));
}

/// Has the current thread's CPU time counted under a state, until it is dropped.
#[must_use]
pub struct Activity {
    outer: u8,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Activity {
    /// The agent does this around its own work. A host does it around its profiler and, unless its
    /// [`Inspector`](crate::Inspector) can tell, around its collector.
    #[inline]
    pub fn enter(state: State) -> Activity {
        let outer = OWN.with(|own| {
            if !own.is_listed.load(Relaxed) {
                own.enlist(None);
            }
            let outer = own.state.load(Relaxed);
            own.state.store(state as u8, Relaxed);
            outer
        });
        Activity { outer, _stays_on_its_thread: PhantomData }
    }
}

impl Drop for Activity {
    #[inline]
    fn drop(&mut self) {
        OWN.with(|own| own.state.store(self.outer, Relaxed));
    }
}

pub(crate) fn threads() -> Vec<GuestThread> {
    fork::lock(&LIST).threads.iter().map(|it| it.thread).collect()
}

/// Has the threads that come from now on set an alarm for this listener.
pub(crate) fn listen(listener: Listener) {
    fork::lock(&LIST).listener = Some(listener);
}

pub(crate) fn stop_listening(id: u32) {
    fork::lock(&LIST).listener.take_if(|it| it.id == id);
}

/// A thread and the alarm that it has set for this listener, if it has.
pub(crate) fn take_first_alarm(id: u32, listener: u32) -> Option<(GuestThread, Alarm)> {
    let mut list = fork::lock(&LIST);
    let listed = list.threads.iter_mut().rfind(|it| it.thread.id == id)?;
    Some((listed.thread, listed.alarm.take_if(|it| it.1 == listener)?.0))
}

/// A number that grows when a thread is listed.
#[inline]
pub(crate) fn arrivals() -> u64 {
    ARRIVALS.load(Relaxed)
}

/// None outside any [`Activity`].
pub(crate) fn state_of(id: u32) -> Option<State> {
    let list = fork::lock(&LIST);
    let address = list.threads.iter().find(|it| it.thread.id == id)?.own;
    // SAFETY: a thread takes the lock to leave the list, before its variables are freed.
    let own = unsafe { &*std::ptr::with_exposed_provenance::<Own>(address) };
    State::ALL.get(usize::from(own.state.load(Relaxed))).copied()
}

/// Only the thread that forks lives on in the child, under another ID.
pub(crate) fn prepare_to_fork(fork: &mut Preparation) {
    fork.hold(|| fork::lock(&LIST));
    fork.in_child(|| {
        let threads = &mut fork::lock(&LIST).threads;
        // A child has no timers, and may give their numbers to others.
        threads.iter_mut().for_each(|it| std::mem::forget(it.alarm.take()));
        threads.retain(|it| it.own == OWN.with(Own::address));
        threads.iter_mut().for_each(|it| it.thread.id = current_id());
    });
}
