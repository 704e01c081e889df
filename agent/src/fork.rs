//! Keeps `fork` safe. The agent's threads stop before it, and the child gets its own code memory,
//! counters and identity. Compile threads start again when there is work, and links at once.

use crate::agent::{Agent, WeakAgent};
use crate::{code_memory, export, native_stacks, pool};
use std::any::Any;
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockWriteGuard};

static AGENTS: Mutex<Vec<WeakAgent>> = Mutex::new(Vec::new());
/// Locked before all else.
static FILLING: Mutex<()> = Mutex::new(());
static GATE: RwLock<()> = RwLock::new(());

/// Fields are dropped in order, so the guards go before the agents that they borrow from.
struct Forking {
    link_guards: Vec<Box<dyn Any>>,
    gate: RwLockWriteGuard<'static, ()>,
    code: (MutexGuard<'static, ()>, code_memory::Forking),
    pool: pool::Stopped,
    /// Each agent, and whether its link had a thread.
    agents: Vec<(Agent, bool)>,
    _list: MutexGuard<'static, Vec<WeakAgent>>,
    _filling: MutexGuard<'static, ()>,
}

thread_local! {
    static FORKING: Cell<Option<Forking>> = const { Cell::new(None) };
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

extern "C" fn prepare() {
    let filling = FILLING.lock().unwrap_or_else(PoisonError::into_inner);
    let list = list();
    let mut link_guards: Vec<Box<dyn Any>> = Vec::new();
    let stop_link = |agent: Agent| {
        let Some(link) = agent.link() else { return (agent, false) };
        // SAFETY: `agents` keeps the link alive, and both handlers drop the guards before that.
        let link = unsafe { &*std::ptr::from_ref(link) };
        let (had_thread, stopped) = link.stop_thread();
        link_guards.push(Box::new((stopped, link.hold())));
        (agent, had_thread)
    };
    let agents: Vec<_> = list.iter().filter_map(WeakAgent::upgrade).map(stop_link).collect();
    let pool = pool::stop();
    let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
    agents.iter().for_each(|(agent, _)| agent.counters().prepare_to_fork());
    FORKING.set(Some(Forking {
        link_guards,
        gate,
        code: (export::gdb::lock(), code_memory::Forking::prepare()),
        pool,
        agents,
        _list: list,
        _filling: filling,
    }));
}

fn restart_links(agents: &[(Agent, bool)]) {
    agents
        .iter()
        .filter(|(_, had_thread)| *had_thread)
        .for_each(|(agent, _)| agent.start_link_thread());
}

extern "C" fn in_parent() {
    let Some(Forking { link_guards, gate, code, pool, agents, .. }) = FORKING.take() else {
        return;
    };
    drop((link_guards, gate, code, pool));
    restart_links(&agents);
}

extern "C" fn in_child() {
    let Some(Forking { link_guards, gate, code, pool, agents, .. }) = FORKING.take() else {
        return;
    };
    let (debugger, code) = code;
    code.finish_in_child();
    native_stacks::become_child();
    drop((link_guards, gate, debugger, pool));
    agents.iter().for_each(|(agent, _)| agent.become_child());
    restart_links(&agents);
}
