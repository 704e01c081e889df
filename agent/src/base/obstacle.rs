//! Why the JIT is on and yet leaves hot code to the interpreter.

use crate::Agent;
use jitd_proto::message::{Finding, OBSTACLE, Place};
use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;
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

/// The first of each name. It is locked only while forks are held off.
#[derive(Default)]
pub(crate) struct Obstacles(Mutex<Vec<Obstacle>>);

impl Obstacles {
    pub fn with<T>(&self, work: impl FnOnce(&mut Vec<Obstacle>) -> T) -> T {
        let _no_fork = crate::base::fork::hold_off();
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Agent {
    /// Has the log, the stats and `jitd run` tell of an obstacle. Only the first of each name counts.
    pub fn note_obstacle(&self, obstacle: Obstacle) {
        let is_new = self.known_obstacles().with(|known| {
            let is_new = known.iter().all(|it| it.name != obstacle.name);
            known.extend(is_new.then(|| obstacle.clone()));
            is_new
        });
        if is_new {
            self.log(|| format!("inactive: {} ({})", obstacle.cause, obstacle.name));
            self.tell_daemon_of(obstacle);
        }
    }

    /// All that have been met so far, whether or not they still hold.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        self.known_obstacles().with(|known| known.clone())
    }

    fn tell_daemon_of(&self, Obstacle { name, cause }: Obstacle) {
        let (place, topic) = (Place::new(name, "", 0), OBSTACLE.into());
        let finding =
            Finding { place, topic, problem: cause.into(), remedy: String::new(), nanoseconds: 0 };
        if let Some(tally) = self.link().and_then(|link| link.ledger.finding(finding)) {
            tally.count.store(1, Relaxed);
            self.note_news();
        }
    }
}
