//! The timer that asks the interpreter for samples. `tiering/sampler.rs` takes them.

use jitd_agent::{Agent, Obstacle, Sampler};
use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

const FIRST_PERIOD: Duration = Duration::from_millis(2);
const RETRY_AFTER_REFUSAL: Duration = Duration::from_millis(1);
/// So many callbacks between two samples are more than an idle event loop makes.
const SIGNS_TO_HURRY: u32 = 500;

#[derive(Default)]
pub struct SampleTimer {
    sampler: RefCell<Option<Sampler>>,
    pub period: Cell<Duration>,
    /// When the sampler was last refused a thread, if it has had none since.
    refused_at: Cell<Option<Instant>>,
    /// Callbacks since the last sample.
    signs_of_work: Cell<u32>,
}

impl SampleTimer {
    /// `ask` runs on the timer's thread, and returns whether it has asked for a sample.
    pub fn start(&self, ask: fn() -> bool) {
        if self.sampler.borrow().is_some() {
            return;
        }
        self.period.set(FIRST_PERIOD);
        self.sampler.replace(Some(Sampler::new(FIRST_PERIOD, ask)));
    }

    /// No sample is asked for once this has returned.
    pub fn stop(&self) {
        self.sampler.take();
    }

    /// For whenever the interpreter calls back. The process may have stopped being idle, or have the
    /// memory for a thread again.
    #[inline]
    pub fn note_callback(&self, agent: &Agent) {
        self.signs_of_work.update(|count| count.wrapping_add(1));
        if self.signs_of_work.get() == SIGNS_TO_HURRY
            && let Some(sampler) = &*self.sampler.borrow()
        {
            sampler.hurry();
        }
        if self.refused_at.get().is_some_and(|at| at.elapsed() > RETRY_AFTER_REFUSAL) {
            self.ask_for_next(agent);
        }
    }

    pub fn ask_for_next(&self, agent: &Agent) {
        let answer = self.sampler.borrow().as_ref().map(|it| it.answer(self.period.get()));
        self.refused_at.set(None);
        self.signs_of_work.set(0);
        if let Some(Err(error)) = answer {
            self.refused_at.set(Some(Instant::now()));
            let cause = format_args!("the thread that finds hot code cannot start: {error}");
            agent.note_obstacle(Obstacle::described("thread", cause));
        }
    }
}
