//! Adds a saved profile to a live one. Nothing in it is trusted to fit the function.

use super::Heritage;
use crate::ir::{Kind, Pc, Reason};
use crate::{Distribution, Function, Vm};
use jitd_proto::counters::REASONS;
use jitd_proto::profile::{Channel, Profile, Seen, Site};

fn inherit_all<T: Copy + PartialEq>(
    live: &Distribution<T>,
    seen: &Seen,
    live_form: impl Fn(u64) -> Option<T>,
) {
    live.expect(seen.distinct);
    for (&item, &count) in &seen.items {
        live_form(item).inspect(|&item| live.inherit(item, count));
    }
}

impl Vm {
    pub(super) fn inherit(&self, function: &Function, heritage: &Heritage, saved: &Profile) {
        let length = function.profile().len() as Pc;
        for (&pc, site) in saved.sites.range(..length) {
            self.inherit_site(function, pc, site, heritage.portable_shapes[pc as usize]);
        }
        for (&(pc, reason), &count) in saved.failures.range(..(length, 0)) {
            let reason = REASONS.get(usize::from(reason)).and_then(|name| name.parse().ok());
            if let Some(reason) = reason.filter(|it: &Reason| it.is_failed_speculation()) {
                function.inherit_failures(pc, reason, count, self.agent().context().now());
            }
        }
        function.escapes().borrow_mut().extend(saved.escapes.range(..length));
        saved.marks.iter().for_each(|&mark| function.mark(mark));
        saved.entries.range(..length).for_each(|&pc| function.hasten(pc));
    }

    fn inherit_site(&self, function: &Function, pc: Pc, saved: &Site, has_portable_shapes: bool) {
        let live = &function.profile()[pc as usize];
        live.inherit(saved.runs, saved.branches, saved.flags);
        let kind =
            |item| self.0.schema.values.all().iter().find(|kind: &Kind| u64::from(kind.0) == item);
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
                    let mut names = self.0.warm.names.borrow_mut();
                    for (&target, &count) in seen.items.iter().take(jitd_proto::profile::MAX_SEEN) {
                        names.restore(target, count, function, pc);
                    }
                }
            }
        }
    }
}
