//! Strikes against a speculation, which fade with time.
//!
//! Something that keeps costing recompiles, such as a class that is patched in a loop, is no longer
//! speculated on. But programs have phases, and what a test's set-up did says little about the hours
//! that follow. So strikes are forgiven one by one, and a unit that held back because of them is
//! compiled again once they are. Each strike doubles the time that forgiving takes, which keeps a
//! lasting offender down to a logarithmic number of recompiles.

use crate::tiering::policy::Loss;
use crate::{Request, Vm};
use std::time::Duration;

/// What forgiving the first strike against a watched class or name takes.
const FIRST_WATCH_TERM: Duration = Duration::from_millis(50);
const LONGEST_TERM: Duration = Duration::from_secs(600);

/// How often a class, a name or the like has cost compiled code its place of late. A host keeps one
/// beside each thing that it watches, and passes it to [`Vm::penalize`] and [`Request::is_penalized`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Penalty {
    /// As of `last_strike`.
    strikes: u32,
    last_strike: Duration,
    /// What forgiving one strike takes.
    term: Duration,
}

impl Penalty {
    pub(crate) fn strikes(&self, now: Duration) -> u32 {
        let waited = now.saturating_sub(self.last_strike).as_millis();
        let forgiven = waited.checked_div(self.term.as_millis()).unwrap_or(0);
        self.strikes.saturating_sub(forgiven.try_into().unwrap_or(u32::MAX))
    }

    pub(crate) fn strike(&mut self, now: Duration, first_term: Duration) {
        let term = (2 * self.term).clamp(first_term, LONGEST_TERM);
        *self = Penalty { strikes: self.strikes(now).saturating_add(1), last_strike: now, term };
    }

    /// When there will be fewer than `limit` strikes, if there are not now.
    pub(crate) fn pardon(&self, now: Duration, limit: u32) -> Option<Duration> {
        (self.strikes(now) >= limit)
            .then(|| self.last_strike + self.term * (self.strikes - limit).saturating_add(1))
    }
}

impl Vm {
    /// Adds a strike, for a change that has invalidated code.
    pub fn penalize(&self, penalty: &mut Penalty) {
        penalty.strike(self.agent().context().now(), FIRST_WATCH_TERM);
    }

    /// The strikes that have not been forgiven yet. Under the option `sync`, none is.
    pub fn strikes(&self, penalty: &Penalty) -> u32 {
        penalty.strikes(self.agent().context().now())
    }

    /// Invalidates the units whose penalties have faded, so that they speculate again.
    #[cold]
    pub(crate) fn grant_pardons(&self, next: Duration) {
        let now = self.agent().context().now();
        if now < next {
            return;
        }
        self.0.next_pardon.set(None);
        for unit in self.0.units.matching(|unit| unit.pardon.get().is_some()) {
            if let Some(later) = unit.pardon.take().filter(|&at| at > now) {
                unit.pardon.set(Some(later));
                self.0.next_pardon.update(|next| earliest(next, later));
            } else if self.discard(&unit, Loss::Discovery) {
                let _no_fork = crate::base::fork::hold_off();
                unit.body.invalidate(self.agent().context(), &|| "a penalty has faded".into());
            }
        }
    }
}

fn earliest(known: Option<Duration>, other: Duration) -> Option<Duration> {
    Some(known.map_or(other, |known| known.min(other)))
}

impl Request<'_> {
    /// Whether there are `limit` strikes or more, so that the unit must not speculate. Then it is
    /// compiled again once they have faded, as of the next [`Vm::keep_up`].
    pub fn is_penalized(&self, penalty: &Penalty, limit: u32) -> bool {
        let Some(pardon) = penalty.pardon(self.started, limit) else { return false };
        self.compiled.pardon.update(|known| earliest(known, pardon));
        self.vm.0.next_pardon.update(|known| earliest(known, pardon));
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn strikes_fade_one_by_one() {
        let mut penalty = Penalty::default();
        (0..3).for_each(|_| penalty.strike(SECOND, SECOND));
        assert_eq!([1, 4, 5, 9, 13, 99].map(|at| penalty.strikes(at * SECOND)), [3, 3, 2, 1, 0, 0]);
        assert_eq!(penalty.pardon(SECOND, 2), Some(9 * SECOND));
        assert_eq!(penalty.pardon(9 * SECOND, 2), None);
    }

    #[test]
    fn a_lasting_offender_is_pardoned_ever_more_rarely() {
        let (mut penalty, mut now, mut pardons) = (Penalty::default(), Duration::ZERO, 0);
        while now < 3600 * SECOND {
            penalty.strike(now, FIRST_WATCH_TERM);
            if let Some(pardon) = penalty.pardon(now, 3) {
                (now, pardons) = (pardon, pardons + 1);
            }
        }
        assert!((10..20).contains(&pardons), "{pardons}");
    }
}
