//! Adds a saved profile to a live one. Nothing in it is trusted to fit the function.

use super::identity::Identity;
use super::names::Names;
use crate::ir::{Kind, Pc, Reason, Schema};
use crate::profile::function::Function;
use crate::profile::site::Distribution;
use jitd_proto::counters::REASONS;
use jitd_proto::profile::{Channel, Profile, Seen, Site};
use std::time::Duration;

fn inherit_all<T: Copy + PartialEq>(
    live: &Distribution<T>,
    seen: &Seen,
    live_form: impl Fn(u64) -> Option<T>,
) {
    live.expect(seen.distinct);
    for (&item, &count) in &seen.items {
        if let Some(item) = live_form(item) {
            live.inherit(item, count);
        }
    }
}

pub(super) fn inherit(
    function: &Function,
    identity: &Identity,
    saved: &Profile,
    schema: &Schema,
    names: &mut Names,
    now: Duration,
) {
    let length = function.profile().len() as Pc;
    identity.learned_at.set(saved.learned_at);
    function.mark_inherited();
    for (&pc, site) in saved.sites.range(..length) {
        inherit_site(function, pc, site, identity.portable_shapes[pc as usize], schema, names);
    }
    for (&(pc, reason), &count) in saved.failures.range(..(length, 0)) {
        let reason = REASONS.get(usize::from(reason)).and_then(|name| name.parse().ok());
        if let Some(reason) = reason.filter(|it: &Reason| it.is_failed_speculation()) {
            function.failures().inherit(pc, reason, count, now);
        }
    }
    function.escapes().borrow_mut().extend(saved.escapes.range(..length));
    saved.marks.iter().for_each(|&mark| function.mark(mark));
    saved.entries.range(..length).for_each(|&pc| function.hasten(pc));
}

fn inherit_site(
    function: &Function,
    pc: Pc,
    saved: &Site,
    has_portable_shapes: bool,
    schema: &Schema,
    names: &mut Names,
) {
    let live = &function.profile()[pc as usize];
    live.inherit(saved.runs, saved.branches, saved.flags);
    let kind = |item| schema.values.all().iter().find(|kind: &Kind| u64::from(kind.0) == item);
    for (&channel, seen) in &saved.seen {
        match channel {
            Channel::Operand(second) => {
                inherit_all(&live.operands[usize::from(second)], seen, kind)
            }
            Channel::Result => inherit_all(&live.result, seen, kind),
            Channel::Shape(second) => {
                inherit_all(&live.shapes[usize::from(second)], seen, |item| {
                    item.try_into().ok().filter(|_| has_portable_shapes)
                })
            }
            Channel::Targets => {
                live.targets.expect(seen.distinct);
                for (&target, &count) in seen.items.iter().take(jitd_proto::profile::MAX_SEEN) {
                    names.restore(target, count, function, pc);
                }
            }
        }
    }
}
