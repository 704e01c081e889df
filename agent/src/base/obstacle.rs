//! Why the JIT is on and yet leaves hot code to the interpreter.

use super::fork;
use jitd_proto::message::obstacle_holds;
use std::borrow::Cow;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

/// An obstacle that is not met again lapses after so many seconds of CPU time.
const SECONDS_TO_LAPSE: u64 = 3;

/// Something that keeps the JIT from compiling or entering code at all, in a process or on a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    name: &'static str,
    cause: Cow<'static, str>,
    is_lasting: bool,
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
        Obstacle { name, cause: Cow::Borrowed(cause), is_lasting: false }
    }

    /// For a cause that is known only at run time.
    pub fn described(name: &'static str, cause: impl std::fmt::Display) -> Obstacle {
        Obstacle { name, cause: jitd_proto::clipped(&cause.to_string()).into(), is_lasting: false }
    }

    /// For one that is noted only once. Any other is taken to have gone, unless it is noted again within a few seconds
    /// of CPU time.
    pub const fn lasting(mut self) -> Obstacle {
        self.is_lasting = true;
        self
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

/// The first obstacle of each name that an agent has met, and the second of CPU time at which it lapses.
#[derive(Default)]
pub(crate) struct Obstacles(Mutex<Vec<(Obstacle, u64)>>);

/// What has changed by meeting an obstacle.
pub(crate) struct Sighting {
    /// The first of its name.
    pub obstacle: Obstacle,
    pub is_first: bool,
    pub lapses_at: u64,
}

impl Obstacles {
    fn with<T>(&self, work: impl FnOnce(&mut Vec<(Obstacle, u64)>) -> T) -> T {
        let _no_fork = fork::hold_off();
        work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// None if nothing has changed.
    pub fn note(&self, obstacle: Obstacle, cpu_time: Duration) -> Option<Sighting> {
        let lapses_at =
            if obstacle.is_lasting { u64::MAX } else { cpu_time.as_secs() + SECONDS_TO_LAPSE };
        self.with(|known| match known.iter_mut().find(|it| it.0.name == obstacle.name) {
            Some((_, until)) if *until >= lapses_at => None,
            Some((first, until)) => {
                *until = lapses_at;
                Some(Sighting { obstacle: first.clone(), is_first: false, lapses_at })
            }
            None => {
                known.push((obstacle.clone(), lapses_at));
                Some(Sighting { obstacle, is_first: true, lapses_at })
            }
        })
    }

    pub fn all(&self) -> Vec<Obstacle> {
        self.with(|known| known.iter().map(|it| it.0.clone()).collect())
    }

    pub fn holding_at(&self, cpu_time: Duration) -> Vec<&'static str> {
        let holds = |it: &&(Obstacle, u64)| obstacle_holds(it.1, cpu_time);
        self.with(|known| known.iter().filter(holds).map(|it| it.0.name).collect())
    }

    pub fn clear(&self) {
        self.with(Vec::clear);
    }
}
