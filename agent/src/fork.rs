//! Keeps `fork` safe. The agent's threads stop before it, and the child gets its own code memory,
//! counters and identity. The child has no thread of ours until it uses the agent.

use crate::agent::{Agent, WeakAgent};
use crate::threads::{self, StoppedThreads};
use crate::{code_memory, export, memory, native_stacks, pool};
use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

static AGENTS: Mutex<Vec<WeakAgent>> = Mutex::new(Vec::new());
/// Locked before all else.
static FILLING: Mutex<()> = Mutex::new(());
static GATE: RwLock<()> = RwLock::new(());

/// Fields are dropped in order, so the guards go before the agents that they borrow from.
struct Forking {
    heap: memory::HeapGuard,
    roster: threads::Forking,
    code: code_memory::Forking,
    guards: Vec<Box<dyn Any>>,
    agents: Vec<Agent>,
    _stopped: StoppedThreads,
}

thread_local! {
    /// It has no destructor, since noting one can abort, and a thread may fork as it ends.
    static FORKING: Cell<Option<ManuallyDrop<Forking>>> = const { Cell::new(None) };
}

fn list() -> MutexGuard<'static, Vec<WeakAgent>> {
    AGENTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a `fork` on another thread wait, so that the child finds none of the caller's locks held.
/// A thread must not have two of these.
pub(crate) fn hold_off() -> impl Sized {
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn register(agent: &Agent) {
    install_handlers();
    let mut agents = list();
    agents.retain(|agent| agent.upgrade().is_some());
    agents.push(agent.downgrade());
}

pub(crate) fn install_handlers() {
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
        let _no_fork = FILLING.lock().unwrap_or_else(PoisonError::into_inner);
        cell.get_or_init(make)
    })
}

/// Takes each lock that the child will need, in the order in which other threads nest them.
extern "C" fn prepare() {
    let filling = FILLING.lock().unwrap_or_else(PoisonError::into_inner);
    let (list, stopped) = (list(), threads::stop());
    let agents: Vec<_> = list.iter().filter_map(WeakAgent::upgrade).collect();
    let mut guards: Vec<Box<dyn Any>> = vec![Box::new((list, filling))];
    for link in agents.iter().filter_map(Agent::link) {
        // SAFETY: `agents` keeps the link alive, and both handlers drop the guards before that.
        guards.push(Box::new(unsafe { &*std::ptr::from_ref(link) }.hold()));
    }
    let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
    guards.push(Box::new((gate, pool::hold(), export::gdb::lock())));
    agents.iter().for_each(|agent| agent.counters().prepare_to_fork());
    let (code, roster) = (code_memory::Forking::prepare(), threads::Forking::prepare(&stopped));
    let forking = Forking { heap: memory::hold(), roster, code, guards, agents, _stopped: stopped };
    FORKING.set(Some(ManuallyDrop::new(forking)));
}

extern "C" fn in_parent() {
    drop(FORKING.take().map(ManuallyDrop::into_inner));
}

extern "C" fn in_child() {
    let Some(forking) = FORKING.take().map(ManuallyDrop::into_inner) else { return };
    drop(forking.heap);
    forking.roster.finish_in_child();
    forking.code.finish_in_child();
    native_stacks::become_child();
    drop(forking.guards);
    forking.agents.iter().for_each(Agent::become_child);
}
