//! Why the JIT is on and yet leaves hot code to the interpreter.

use super::fork;
use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};

/// Something that keeps the JIT from compiling or entering code at all, in a process or on a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    name: &'static str,
    cause: Cow<'static, str>,
}

impl Obstacle {
    pub(crate) const NO_MEMORY: Obstacle = Obstacle::new(
        "memory",
        "the process is out of memory, so nothing is compiled until it has more",
    );

    pub(crate) const NO_STACK: Obstacle =
        Obstacle::new("stack", "a thread's stack is too small or too full to compile on");

    /// `name` is one word for programs to match, such as `tracer`. `cause` is a clause for people.
    pub const fn new(name: &'static str, cause: &'static str) -> Obstacle {
        Obstacle { name, cause: Cow::Borrowed(cause) }
    }

    /// For a cause that is known only at run time.
    pub fn described(name: &'static str, cause: impl std::fmt::Display) -> Obstacle {
        Obstacle { name, cause: jitd_proto::clipped(&cause.to_string()).into() }
    }

    /// The word that stands for it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What is wrong.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

/// The first obstacle of each name that an agent has met.
#[derive(Default)]
pub(crate) struct Obstacles(Mutex<Vec<Obstacle>>);

impl Obstacles {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<Obstacle>) -> T) -> T {
        let _no_fork = fork::hold_off();
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Returns whether it is the first of its name.
    pub fn insert(&self, obstacle: &Obstacle) -> bool {
        self.with(|known| {
            let is_new = known.iter().all(|it| it.name != obstacle.name);
            if is_new {
                known.push(obstacle.clone());
            }
            is_new
        })
    }

    pub fn all(&self) -> Vec<Obstacle> {
        self.with(|known| known.clone())
    }

    pub fn clear(&self) {
        self.with(Vec::clear);
    }
}
