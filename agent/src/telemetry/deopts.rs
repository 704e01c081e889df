//! Reports a side exit: to the counters, to the daemon by place and reason, and as an event.

use super::Telemetry;
use super::link::Ledger;
use crate::base::counters::SiteId;
use crate::base::event::Event;
use crate::base::fallible_text::try_clipped;
use crate::deopt::exit::Exit;
use jitd_proto::counters::Counter;
use jitd_proto::message::{Place, Site};

impl Telemetry {
    pub fn report_deopt(&self, exit: &Exit) {
        self.context.counters.add_deopt(exit.reason());
        if let Some(link) = self.link() {
            exit.unit.compilation.count(|counts| &counts.deopts, 1);
            match site_id(link.ledger(), exit) {
                Some(site) => link.ledger().count(site),
                None => self.context.counters.add(Counter::DroppedEvents, 1),
            }
        }
        self.context.publish(|| event(exit));
    }
}

/// The unit caches the answer, so a storm of deopts takes no lock and formats nothing.
fn site_id(ledger: &Ledger, exit: &Exit) -> Option<SiteId> {
    let (mut sites, key) = (exit.unit.exit_sites.borrow_mut(), (exit.index(), exit.guilty_kind()));
    if let Some(&known) = sites.get(&key) {
        return known;
    }
    sites.try_reserve(1).ok()?;
    *sites.entry(key).or_insert(ledger.site(site(exit)?).ok()?)
}

/// None without memory.
fn site(exit: &Exit) -> Option<Site> {
    let (function, pc) = exit.blame();
    let (expected, seen) = match exit.expected_and_seen() {
        Some((expected, seen)) => (try_clipped(expected)?, try_clipped(seen)?),
        None => Default::default(),
    };
    let (place, reason) = (function.place(Some(pc))?, try_clipped(exit.reason())?);
    Some(Site { place, reason, expected, seen })
}

fn event(exit: &Exit) -> Event {
    let (function, pc) = exit.blame();
    let info = function.info();
    let place = Place::new(info.name.clone(), info.file.clone(), info.line_of(pc));
    let kinds =
        exit.expected_and_seen().map(|(expected, seen)| (expected.to_string(), seen.into()));
    Event::Deopt { place, reason: exit.reason(), kinds }
}
