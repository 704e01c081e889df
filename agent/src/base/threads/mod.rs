//! The one owner of the agent's threads.
//!
//! **Problem.** A thread of the agent is something that the host did not ask for. It makes `unshare` fail
//! and CPython warn at a `fork`, costs an idle process wake-ups, and would keep a process alive whose own
//! threads have ended.
//!
//! **Approach.** Each thread belongs to a [`Worker`], and exists only from a [`Worker::wake`] until its work
//! runs out. All of them are stopped
//!
//! - while a [`StoppedThreads`] lives, as around a `fork`. Unfinished work then goes on, but not in
//!   the child, which starts with none of the agent's threads;
//! - when the last host thread that has woken one ends.
//!
//! **Invariants.** In a child, and after that last thread, nothing restarts a worker but a new wake. So each
//! worker's owner must wake it at the host's next use of the agent. The registry's lock is never held while a
//! thread works or is waited for, so `wake` may be called with any other lock held.

pub(crate) mod alarm;
mod native;
pub(crate) mod placement;
pub(crate) mod timer;
mod waker;
mod worker;

pub(crate) use native::ExitHook;
pub use native::spawn_thread;
pub use worker::StoppedThreads;
pub(crate) use worker::{
    NoThread, Worker, WorkerThread, cpu_time, prepare_to_fork, stop, stop_for_fork,
};
