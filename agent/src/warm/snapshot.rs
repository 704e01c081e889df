//! Turns a live profile into a saved one.

use super::identity::Identity;
use super::names::Names;
use crate::ir::Kind;
use crate::profile::failures::FAILURES_TO_GIVE_UP;
use crate::profile::function::Function;
use crate::profile::site::{Distribution, Observations, SiteProfile};
use jitd_proto::counters::REASONS;
use jitd_proto::profile::{Channel, Profile, Seen, Site};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};
use std::time::Duration;

/// Counts are rounded down to a power of two. So the few samples that a warm process adds to what it
/// inherited change nothing, and a stored profile settles.
fn rounded(count: u32) -> u32 {
    count.checked_ilog2().map_or(0, |log| 1 << log)
}

fn seen<T: Copy + PartialEq>(
    live: &Distribution<T>,
    saved_form: impl Fn(T) -> Option<u64>,
) -> Seen {
    let items = live
        .counted()
        .filter_map(|(item, count)| Some((saved_form(item)?, rounded(count.into()) as u16)));
    Seen { items: items.collect(), distinct: live.distinct() }
}

fn channels(live: &Observations, has_portable_shapes: bool, names: &Names) -> [(Channel, Seen); 6] {
    let kinds = |live: &Distribution<Kind>| seen(live, |kind| Some(kind.0.into()));
    let shapes = |live| seen(live, |shape: u32| has_portable_shapes.then_some(shape.into()));
    [
        (Channel::Operand(false), kinds(&live.operands[0])),
        (Channel::Operand(true), kinds(&live.operands[1])),
        (Channel::Result, kinds(&live.result)),
        (Channel::Targets, seen(&live.targets, |target| names.saved_form(target))),
        (Channel::Shape(false), shapes(&live.shapes[0])),
        (Channel::Shape(true), shapes(&live.shapes[1])),
    ]
}

fn site(live: &SiteProfile, has_portable_shapes: bool, names: &Names) -> Site {
    let channels = live.observations().map(|it| channels(it, has_portable_shapes, names));
    Site {
        runs: rounded(live.runs()),
        branches: [false, true].map(|taken| rounded(live.branches(taken))),
        flags: live.flags(),
        seen: channels.into_iter().flatten().filter(|(_, seen)| seen.distinct > 0).collect(),
    }
}

pub(super) fn of(
    function: &Function,
    identity: &Identity,
    names: &Names,
    now: Duration,
) -> Profile {
    let sites = function.profile().iter().zip(&identity.portable_shapes);
    let sites = (0..).zip(sites.map(|(live, &is_portable)| site(live, is_portable, names)));
    let failures =
        function.failures().counts(now).into_iter().filter_map(|((pc, reason), count)| {
            let index = REASONS.iter().position(|&name| name == <&str>::from(reason))?;
            Some(((pc, index as u8), count.min(FAILURES_TO_GIVE_UP)))
        });
    Profile {
        key: identity.key.0,
        name: jitd_proto::clipped(&function.info().name),
        learned_at: identity.learned_at.get(),
        entries: function.hot_entries().borrow().iter().copied().collect(),
        sites: sites.filter(|(_, site)| *site != Site::default()).collect(),
        failures: failures.collect(),
        escapes: function.escapes().borrow().iter().copied().collect(),
        marks: function.marks().into_iter().collect(),
    }
}

/// A hash of all but the counts, which is far quicker to take than a snapshot.
pub(super) fn fingerprint(function: &Function, now: Duration) -> u64 {
    let mut hasher = FxHasher::default();
    for site in function.profile() {
        let distinct = site.observations().map(Observations::distinct).unwrap_or_default();
        let ways = [site.runs(), site.branches(false), site.branches(true)].map(|count| count > 0);
        (distinct, ways, site.flags()).hash(&mut hasher);
    }
    let (entries, escapes) =
        (function.hot_entries().borrow().len(), function.escapes().borrow().len());
    (
        entries,
        escapes,
        function.marks().len(),
        function.failures().counts(now).values().sum::<u32>(),
    )
        .hash(&mut hasher);
    hasher.finish()
}
