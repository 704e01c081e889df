//! Reports a side exit: to the counters, to the daemon by place and reason, and as an event.

use super::Telemetry;
use super::ledger::{Ledger, clipped_place};
use crate::base::counters::SiteId;
use crate::base::event::Event;
use crate::base::fallible_text::try_clipped;
use crate::base::memory;
use crate::code::compilation::Compilation;
use crate::deopt::exit::Exit;
use crate::ir::Reason;
use jitd_proto::counters::{Counter, is_routine_exit};
use jitd_proto::message::{Place, Site, SiteReason};

const MAX_CACHED_SITES: usize = 4096;

/// An exit as its host explains it.
pub(crate) struct Deopt<'a> {
    pub exit: &'a Exit<'a>,
    pub reason: Reason,
    /// The host's word for the class that has failed a guard.
    pub seen: Option<usize>,
    pub name_classes: &'a dyn Fn(usize) -> Option<[String; 2]>,
}

impl Telemetry {
    pub fn report_deopt(&self, deopt: &Deopt) {
        self.context.counters.add_deopt(deopt.reason);
        if self.link().is_some() {
            let is_routine = is_routine_exit(deopt.reason.into());
            deopt.exit.unit.compilation.count(|counts| &counts.deopts, (!is_routine).into());
            match deopt.site_id(&self.ledger) {
                Some(site) => self.ledger.count(site),
                None => self.context.counters.add(Counter::DroppedEvents, 1),
            }
        }
        self.context.publish(|| deopt.event());
    }

    /// Reports an exit from code that the host's own JIT has made.
    pub fn report_external_deopt(&self, unit: Option<&Compilation>, place: &Place, reason: Reason) {
        self.context.counters.add_deopt(reason);
        if let Some(unit) = unit {
            unit.count(|counts| &counts.deopts, (!is_routine_exit(reason.into())).into());
        }
        self.count_site(place, &SiteReason::Deopt(reason.into()));
        self.context.publish(|| Event::Deopt { place: place.clone(), reason, kinds: None });
    }

    pub(super) fn count_site(&self, place: &Place, reason: &SiteReason) {
        if self.link().is_none() {
            return;
        }
        let site =
            Site { place: clipped_place(place), reason: reason.to_text(), ..Site::default() };
        match self.ledger.site(site) {
            Ok(Some(site)) => self.ledger.count(site),
            _ => self.context.counters.add(Counter::DroppedEvents, 1),
        }
        self.note_change();
    }
}

impl Deopt<'_> {
    /// The unit caches the answer, so a storm of deopts takes no lock and formats nothing.
    fn site_id(&self, ledger: &Ledger) -> Option<SiteId> {
        let seen = self.seen.or(self.exit.guilty_kind().map(|kind| kind.0.into()));
        let (mut sites, key) =
            (self.exit.unit.exit_sites.borrow_mut(), (self.exit.index(), self.reason, seen));
        if let Some(&known) = sites.get(&key) {
            return known;
        }
        sites.try_reserve(1).ok()?;
        let site = ledger.site(self.site()?).ok()?;
        // A program may make classes without end.
        if sites.len() < MAX_CACHED_SITES {
            sites.insert(key, site);
        }
        site
    }

    /// What a guard expects, and what has come. None if it tests for neither kind nor class, or without memory.
    fn expected_and_seen(&self) -> Option<(String, String)> {
        if let Some(class) = self.seen.filter(|_| !memory::is_short()) {
            let [expected, seen] = (self.name_classes)(class)?;
            return try_clipped(expected).zip(try_clipped(seen));
        }
        let (expected, seen) = self.exit.expected_and_seen()?;
        try_clipped(expected).zip(try_clipped(seen))
    }

    /// None without memory.
    fn site(&self) -> Option<Site> {
        let ((function, pc), (expected, seen)) =
            (self.exit.blame(), self.expected_and_seen().unwrap_or_default());
        Some(Site {
            place: function.place(Some(pc))?,
            reason: try_clipped(self.reason)?,
            expected,
            seen,
        })
    }

    fn event(&self) -> Event {
        let (function, pc) = self.exit.blame();
        let info = function.info();
        let place = Place::new(info.name.clone(), info.file.clone(), info.line_of(pc));
        Event::Deopt { place, reason: self.reason, kinds: self.expected_and_seen() }
    }
}
