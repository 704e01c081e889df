//! Whether code has earned a compile.
//!
//! Python code often spends its time in C, and a compile then gains little. So code is compiled only
//! once it has been interpreted for longer than the compile will take, and the more so the less there
//! is to gain. That bounds what a program can lose, however flat its profile is.

use super::site::{Seen, Site};
use crate::cpython::Code;
use jitd_agent::SiteProfile;
use std::cell::Cell;
use std::time::Duration;

/// The price of a profile, for each code unit and at most.
const PRICE_PER_UNIT: Duration = Duration::from_micros(20);
const MAX_PROFILE_PRICE: Duration = Duration::from_millis(40);
/// What a compile takes, for each instruction that has run, and as a multiple of its unit's build.
const COMPILE_PER_INSTRUCTION: Duration = Duration::from_micros(25);
const COMPILE_PER_BUILD: u32 = 5;
/// Code that has earned one compile is likely to go on running.
const RECOMPILE_DISCOUNT: f32 = 0.2;
const TIME_PER_UNIT: Duration = Duration::from_nanos(1);
/// The code units that a large function is taken to run in a call or an iteration.
const USUAL_PATH: u32 = 200;
/// With so many instructions, a unit gains half as much, since it no longer fits the caches.
const BULKY: f32 = 400.0;
/// A loud call takes as long as so many other instructions.
const REENTRANT_WEIGHT: f32 = 16.0;
const CHANCE_SAMPLES: u8 = 2;

pub struct Account {
    earned: Cell<Duration>,
    samples: Cell<u8>,
    price: Cell<Duration>,
    last_build: Cell<Duration>,
}

impl Account {
    pub fn new(code: Code) -> Account {
        let price = Cell::new(MAX_PROFILE_PRICE.min(PRICE_PER_UNIT * code.units()));
        Account {
            earned: Cell::default(),
            samples: Cell::default(),
            price,
            last_build: Cell::default(),
        }
    }

    /// Returns whether it has enough now.
    fn earn(&self, time: Duration) -> bool {
        self.earned.update(|earned| earned.saturating_add(time));
        self.earned.get() >= self.price.get()
    }

    pub fn has_paid(&self) -> bool {
        !self.last_build.get().is_zero()
    }

    pub fn is_new(&self) -> bool {
        self.samples.get() == 0
    }

    /// Any code may be hit once or twice, so those samples do not count.
    pub fn earn_by_sample(&self, time: Duration) -> bool {
        self.samples.update(|samples| samples.saturating_add(1));
        self.samples.get() > CHANCE_SAMPLES && self.earn(time)
    }

    /// For calls or iterations that were counted.
    pub fn earn_for(&self, ticks: u32, code: Code) -> bool {
        self.earn(TIME_PER_UNIT * code.units().min(USUAL_PATH) * ticks)
    }

    /// The calls or iterations that the time so far stands for.
    pub fn ticks_earned(&self) -> u32 {
        self.earned.get().div_duration_f32(TIME_PER_UNIT * USUAL_PATH) as u32
    }

    pub fn set_price(&self, profile: &[SiteProfile], reached: u32) {
        let (mut leaf, mut reentrant) = (1.0, 0.0);
        for site in profile.iter().map(Site) {
            *if site.saw(Seen::REENTRANT) { &mut reentrant } else { &mut leaf } +=
                site.0.runs() as f32;
        }
        let gain: f32 = leaf / (leaf + REENTRANT_WEIGHT * reentrant);
        let cost =
            (COMPILE_PER_INSTRUCTION * reached).max(self.last_build.get() * COMPILE_PER_BUILD);
        let bulk = 1.0 + reached as f32 / BULKY;
        let discount = if self.has_paid() { RECOMPILE_DISCOUNT } else { 1.0 };
        self.price.set(cost.mul_f32(discount * bulk / gain));
    }

    /// What is left over serves the code's other entries.
    pub fn pay(&self, build_time: Duration) {
        self.earned.update(|earned| earned.saturating_sub(self.price.get()));
        self.last_build.set(build_time);
    }
}
