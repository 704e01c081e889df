//! Installs the handlers for `fork`, and lists what each layer does around one. `base/fork.rs` has the
//! mechanism.

use crate::base::fork::{self, Preparation};
use crate::base::{activity, memory, threads};
use crate::code::{self, native_stacks};
use crate::compile::pool;
use crate::telemetry::Telemetry;
use crate::telemetry::export::gdb;
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// The outermost lock of all. It is held while a [`OnceLock`] is filled.
static INITIALIZING: Mutex<()> = Mutex::new(());
static AGENTS: Mutex<Vec<Weak<Telemetry>>> = Mutex::new(Vec::new());

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = install_handlers;

/// The order of these lines is the order in which any thread may nest the agent's locks.
fn add_layers(fork: &mut Preparation) {
    fork.hold(|| fork::lock(&INITIALIZING));
    let list = fork::lock(&AGENTS);
    threads::stop_for_fork(fork);
    let agents: Vec<_> = list.iter().filter_map(Weak::upgrade).collect();
    fork.hold(|| list);
    for agent in &agents {
        agent.prepare_to_fork(fork);
        let context = agent.context.clone();
        fork.in_child(move || context.compile_costs.reset());
    }
    fork.close_gate();
    pool::prepare_to_fork(fork);
    gdb::prepare_to_fork(fork);
    // The gauges stand still now, since no code can be queued or installed.
    for agent in &agents {
        agent.context.counters.save_gauges();
    }
    native_stacks::prepare_to_fork(fork);
    threads::timer::prepare_to_fork(fork);
    code::memory::prepare_to_fork(fork);
    threads::prepare_to_fork(fork);
    activity::prepare_to_fork(fork);
    drop(agents);
    memory::prepare_to_fork(fork);
}

extern "C" fn install_handlers() {
    static mut INSTALLED: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    extern "C" fn prepare() {
        fork::prepare(add_layers);
    }
    extern "C" fn install() {
        let (parent, child) = (fork::finish_in_parent, fork::finish_in_child);
        // SAFETY: the handlers are plain functions that live as long as the process.
        unsafe { libc::pthread_atfork(Some(prepare), Some(parent), Some(child)) };
    }
    // A linker drops the part of an archive that nothing refers to.
    std::hint::black_box(&AT_LOAD);
    // SAFETY: only `pthread_once` touches the variable. Unlike `Once`, it starts anew in a child.
    unsafe { libc::pthread_once(&raw mut INSTALLED, install) };
}

/// Has each later `fork` give the child its own copy of the agent.
pub(super) fn register(agent: &Arc<Telemetry>) {
    install_handlers();
    let mut agents = fork::lock(&AGENTS);
    agents.retain(|agent| agent.strong_count() > 0);
    agents.push(Arc::downgrade(agent));
}

/// Fills the cell while no thread forks, since a child would wait for it without end.
pub(super) fn get_or_init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        install_handlers();
        let _no_fork = fork::lock(&INITIALIZING);
        cell.get_or_init(make)
    })
}
