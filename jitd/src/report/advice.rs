//! Ranks what costs a program time, and says what to change.
//!
//! Agents report findings, each with a measured count and a fixed estimate of its cost. This module
//! adds a finding for each deopt site, sums them by service and line, and ranks them by count times
//! cost. The estimates are rough, so they order the advice and do not predict a saving.

use super::process::Process;
use jitd_proto::message::{Finding, Place, Site};
use jitd_proto::printable;
use serde::Serialize;
use std::collections::BTreeMap;

/// The estimated cost of a side exit, including the interpreting until compiled code is entered
/// again.
const DEOPT_NANOSECONDS: u64 = 2_000;
/// Advice that would save less than this is left out. That also hides the few deopts of a normal
/// warm-up.
const MIN_NANOSECONDS: u64 = 1_000_000;

#[derive(Serialize)]
pub struct Advice {
    #[serde(flatten)]
    place: Place,
    topic: String,
    problem: String,
    remedy: String,
    count: u64,
    estimated_nanoseconds: u64,
    service: String,
}

/// The advice for a deopt site. There is none for exits that `deopt-every` forced.
fn finding_of(Site { place, reason, expected, seen }: &Site) -> Option<Finding> {
    let (problem, remedy) = match reason.as_str() {
        "forced" => return None,
        "type" if !seen.is_empty() => (
            format!("Compiled code leaves here, as it expects {expected} and meets {seen}."),
            "Keep this value of one type.",
        ),
        "collect" => (
            "Compiled code leaves here, as a collection runs a finalizer or clears a weak entry."
                .into(),
            "Release such objects explicitly, or make fewer of them.",
        ),
        "stack" => {
            ("Compiled code leaves here, as the stack has to grow.".into(), "Recurse less deeply.")
        }
        "interrupt" => {
            ("Compiled code leaves here, as a hook is set.".into(), "Set hooks less often.")
        }
        _ => (
            format!("Compiled code leaves here, for the reason `{reason}`."),
            "Make this line do the same thing each time.",
        ),
    };
    let (place, topic, remedy) = (place.clone(), "deopt".into(), remedy.into());
    Some(Finding { place, topic, problem, remedy, nanoseconds: DEOPT_NANOSECONDS })
}

/// Sums the findings over all processes of each service, and returns the costliest first.
pub fn rank(processes: &[Process], limit: usize) -> Vec<Advice> {
    let mut sums = BTreeMap::<_, Advice>::new();
    for Process { service, findings, sites, .. } in processes {
        let exits = sites.iter().filter_map(|(site, count)| Some((finding_of(site)?, *count)));
        for (Finding { place, topic, problem, remedy, nanoseconds }, count) in
            findings.iter().cloned().chain(exits)
        {
            let key = (service, place.file.clone(), place.line, problem.clone());
            let (estimated_nanoseconds, service) = (0, service.clone());
            let sum = sums.entry(key).or_insert(Advice {
                place,
                topic,
                problem,
                remedy,
                count: 0,
                estimated_nanoseconds,
                service,
            });
            sum.count = sum.count.saturating_add(count);
            sum.estimated_nanoseconds =
                sum.estimated_nanoseconds.saturating_add(count.saturating_mul(nanoseconds));
        }
    }
    let mut ranked: Vec<_> =
        sums.into_values().filter(|it| it.estimated_nanoseconds >= MIN_NANOSECONDS).collect();
    ranked.sort_by_key(|it| std::cmp::Reverse(it.estimated_nanoseconds));
    ranked.truncate(limit);
    ranked
}

/// Formats the advice as a paragraph, which is empty if there is none.
pub fn show(ranked: &[Advice]) -> String {
    let has_services = ranked.iter().any(|it| it.service != ranked[0].service);
    let item = |(it, number): (&Advice, u32)| {
        let Place { function, file, line, .. } = &it.place;
        let (milliseconds, count) = (it.estimated_nanoseconds / 1_000_000, it.count);
        let service = if has_services { format!(" of {}", it.service) } else { String::new() };
        let heading =
            format!("{file}:{line} in {function}{service}: about {milliseconds} ms, {count} times");
        let [heading, problem, remedy] = [&heading, &it.problem, &it.remedy].map(printable);
        format!("{number:>2}. {heading}\n    {problem}\n    {remedy}\n")
    };
    match ranked {
        [] => String::new(),
        _ => format!(
            "What costs time, by estimate:\n{}\n",
            ranked.iter().zip(1..).map(item).collect::<String>()
        ),
    }
}
