//! Renders `/metrics`. A scrape reads each agent's counter page and waits for no message, so a stopped
//! agent cannot delay it.

use super::ranking::top_k;
use super::registry::{Refusal, Registry};
use super::user::User;
use crate::store::Store;
use jitd_proto::message::SiteReason;
use jitd_proto::metrics::{Exposition, Group, label_value};
use std::cmp::Reverse;
use std::time::Instant;

/// Reads the pages of the user's running processes, and returns a group for each of the user's
/// series.
fn groups_of(user: &mut User, shown_at: Option<Instant>) -> Vec<Group> {
    let running = user.processes.iter().filter(|(_, process)| process.attachment.is_some());
    let running: Vec<u64> = running.map(|(&instance, _)| instance).collect();
    for &instance in &running {
        user.refresh(instance);
    }
    let user_label = label_value(&user.name);
    let mut groups =
        Vec::from_iter(user.series.iter().map(|series| series.group(&user_label, shown_at)));
    for process in running.iter().map(|instance| &user.processes[instance]) {
        if let Some(cohort) = user.series[process.series].find(&process.release, process.is_off()) {
            groups[process.series].cohorts[cohort]
                .add_agent(&process.counted, process.obstacles_now());
        }
    }
    groups
}

/// Counters that are newer than `shown_at` are given as zero; see [`super::scrapers`].
pub fn render(registry: &mut Registry, store: Option<&Store>, shown_at: Option<Instant>) -> String {
    let groups: Vec<Group> =
        registry.users.values_mut().flat_map(|user| groups_of(user, shown_at)).collect();
    let mut page = Exposition::of_groups(&groups);

    add_top_sites(&mut page, registry, &groups);
    let refusals = Refusal::CAUSES
        .into_iter()
        .zip(registry.refusals)
        .map(|(cause, count)| (vec![("cause", cause)], count as f64));
    page.counter(
        "jitd_daemon_refusals_total",
        "Connections that the daemon closed, and names that it had no room for.",
        refusals,
    );
    if let Some(store) = store {
        store.expose(&mut page);
    }
    page.gauge(
        "jitd_build_info",
        "The daemon's version.",
        [(vec![("version", env!("CARGO_PKG_VERSION"))], 1.0)],
    );
    page.into_text()
}

/// Adds a series for each of the top deopt sites. Every user's first site is chosen before anyone's
/// second, so that one user cannot crowd out the others. `groups` is in the order of `registry.users`.
fn add_top_sites(page: &mut Exposition, registry: &Registry, groups: &[Group]) {
    let cap = registry.config.top_deopt_sites as u32;
    let (mut candidates, mut first_group) = (Vec::new(), 0);
    for user in registry.users.values() {
        let ranked =
            top_k(user.site_totals.iter(), cap, |&(key, total)| (Reverse(total), key)).enumerate();
        candidates.extend(ranked.map(|(rank, ((series, site), &total))| {
            (rank, total, &groups[first_group + series], site)
        }));
        first_group += user.series.len();
    }
    let chosen = top_k(candidates.into_iter(), cap, |&(rank, total, ..)| (rank, Reverse(total)));
    let sites: Vec<_> = chosen
        .map(|(_, total, group, site)| (group, site, site.place.line.to_string(), total))
        .collect();
    let (mut deopts, mut aborts, mut invalidations) = (Vec::new(), Vec::new(), Vec::new());
    for (group, site, line, total) in &sites {
        let (samples, reason) = match SiteReason::parse(&site.reason) {
            SiteReason::Deopt(reason) => (&mut deopts, reason),
            SiteReason::Abort(reason) => (&mut aborts, reason),
            SiteReason::Invalidation(cause) => (&mut invalidations, cause),
        };
        let own = [
            ("file", &*site.place.file),
            ("function", &site.place.function),
            ("line", line),
            ("reason", reason),
        ];
        samples.push(([&own[..], &group.labels()].concat(), *total as f64));
    }
    page.counter("jitd_site_deopts_total", "Deopts at the lines that have the most.", deopts);
    page.counter(
        "jitd_site_aborts_total",
        "Compiles that a VM's own JIT gave up, by the line to blame.",
        aborts,
    );
    page.counter(
        "jitd_site_invalidations_total",
        "Units that a VM's own JIT invalidated, by function.",
        invalidations,
    );
}
