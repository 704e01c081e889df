//! Keeps `fork` safe. The agent's threads stop before it, and the child gets its own code memory,
//! counters and identity. The child has no thread of ours until it uses the agent.
//!
//! Our locks are held across the `fork`, so that the child finds none taken. A host's own handlers must
//! not run meanwhile, since they may run guest code. So ours are installed as the agent is loaded, which
//! makes them the innermost. If it is loaded late, as by `dlopen`, a handler that needs one of the
//! locks has them all released: see [`step_aside`].

use crate::agent::{Agent, WeakAgent};
use crate::base::memory;
use crate::base::threads::{self, StoppedThreads};
use crate::code::memory as code_memory;
use crate::code::native_stacks;
use crate::compile::pool;
use crate::telemetry::export;
use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

static AGENTS: Mutex<Vec<WeakAgent>> = Mutex::new(Vec::new());
/// Locked before all else.
static FILLING: Mutex<()> = Mutex::new(());
static GATE: RwLock<()> = RwLock::new(());

/// From the end of `prepare` until the parent's or the child's handler.
static IS_UNDER_WAY: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = install_handlers;

/// Fields are dropped in order, so the guards go before the agents that they borrow from.
struct Forking {
    /// The heap's comes first, since dropping the others frees memory.
    guards: Option<(memory::HeapGuard, Vec<Box<dyn Any>>)>,
    copies: code_memory::Copies,
    agents: Vec<Agent>,
    _stopped: StoppedThreads,
}

thread_local! {
    /// It has no destructor, since noting one can abort, and a thread may fork as it ends.
    static FORKING: Cell<Option<ManuallyDrop<Forking>>> = const { Cell::new(None) };
}

/// Takes a lock that is held across a `fork`.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    step_aside();
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// No code may be compiled or freed meanwhile.
#[inline]
pub(crate) fn is_under_way() -> bool {
    IS_UNDER_WAY.load(Relaxed)
}

/// Releases the locks if this thread is forking, and so is in another handler that uses the agent. Our
/// threads stay stopped, and the child repeats the patches that its copy of the code lacks.
#[inline]
fn step_aside() {
    #[cold]
    fn release_locks() {
        if let Some(mut forking) = FORKING.take() {
            forking.guards = None;
            FORKING.set(Some(forking));
        }
    }
    if is_under_way() {
        release_locks();
    }
}

/// Makes a `fork` on another thread wait, so that the child finds none of the caller's locks held.
/// A thread must not have two of these.
pub(crate) fn hold_off() -> impl Sized {
    step_aside();
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn register(agent: &Agent) {
    install_handlers();
    let mut agents = lock(&AGENTS);
    agents.retain(|agent| agent.upgrade().is_some());
    agents.push(agent.downgrade());
}

pub(crate) extern "C" fn install_handlers() {
    // A linker drops the part of an archive that nothing refers to.
    std::hint::black_box(&AT_LOAD);
    static mut INSTALLED: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    extern "C" fn install() {
        // SAFETY: the handlers are plain functions that live as long as the process.
        unsafe { libc::pthread_atfork(Some(prepare), Some(in_parent), Some(in_child)) };
    }
    // SAFETY: only `pthread_once` touches the variable. Unlike `Once`, it starts anew in a child.
    unsafe { libc::pthread_once(&raw mut INSTALLED, install) };
}

/// Fills the cell while no thread forks, since a child would wait for it without end.
pub(crate) fn fill<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        install_handlers();
        let _no_fork = lock(&FILLING);
        cell.get_or_init(make)
    })
}

/// Takes each lock that the child will need, in the order in which other threads nest them.
extern "C" fn prepare() {
    let (filling, list, stopped) = (lock(&FILLING), lock(&AGENTS), threads::stop());
    let agents: Vec<_> = list.iter().filter_map(WeakAgent::upgrade).collect();
    let mut guards: Vec<Box<dyn Any>> = vec![Box::new((list, filling))];
    for link in agents.iter().filter_map(Agent::link) {
        // SAFETY: `agents` keeps the link alive, and both handlers drop the guards before that.
        guards.push(Box::new(unsafe { &*std::ptr::from_ref(link) }.hold()));
    }
    let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
    guards.push(Box::new((gate, pool::hold(), export::gdb::lock())));
    agents.iter().for_each(|agent| agent.counters().prepare_to_fork());
    threads::open_requests();
    let (copies, chunks) = code_memory::Copies::make();
    guards.push(Box::new((chunks, threads::hold())));
    let forking =
        Forking { guards: Some((memory::hold(), guards)), copies, agents, _stopped: stopped };
    FORKING.set(Some(ManuallyDrop::new(forking)));
    IS_UNDER_WAY.store(true, Relaxed);
}

extern "C" fn in_parent() {
    let Some(mut forking) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    // Before the guards go, since the next `fork` waits only for those.
    IS_UNDER_WAY.store(false, Relaxed);
    forking.guards = None;
}

extern "C" fn in_child() {
    let Some(mut forking) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    forking.guards = None;
    IS_UNDER_WAY.store(false, Relaxed);
    forking.copies.move_into_place();
    threads::become_child();
    native_stacks::become_child();
    forking.agents.iter().for_each(Agent::become_child);
}
