//! Ranks what costs a program time, and says what to change.
//!
//! Agents report findings, each with its count and the CPU time that samples have found at its place. This module adds
//! a finding for each deopt site, which gets its part of the time that samples have found in exits. It then sums them
//! by service and line, and keeps those that take a real share of their service's CPU time.

use super::process::{Process, Tally};
use super::remedies::finding_of;
use jitd_proto::costs::{State, cost_of_advice};
use jitd_proto::message::{Finding, Place};
use jitd_proto::printable;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

/// Advice must be about this share of its service's CPU time, and about this much time.
const MIN_SHARE: f64 = 0.01;
const MIN_NANOSECONDS: u64 = 5_000_000;

#[derive(Serialize)]
pub struct Advice {
    #[serde(flatten)]
    place: Place,
    topic: String,
    problem: String,
    remedy: String,
    count: u64,
    estimated_nanoseconds: u64,
    /// Of its service's CPU time. None if the agents are too old to measure that.
    share: Option<f64>,
    /// Samples have given the time, and not the count.
    is_measured: bool,
    is_library: bool,
    service: String,
}

/// The user's own code first, and then libraries, each with the costliest first.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Ranking {
    advice: Vec<Advice>,
    /// The JIT works in none of the processes, so a lack of advice says nothing.
    #[serde(skip)]
    is_blind: bool,
}

fn exits_of(process: &Process) -> impl Iterator<Item = (Finding, Tally)> {
    let all: f64 = process.sites.iter().map(|(_, count)| *count as f64).sum();
    let time = process.costs.0.time_in(State::Deopt).as_nanos() as f64;
    process.sites.iter().filter_map(move |&(ref site, count)| {
        Some((finding_of(site)?, Tally { count, nanoseconds: (time * count as f64 / all) as u64 }))
    })
}

impl Advice {
    fn new(Finding { place, topic, problem, remedy, .. }: Finding, process: &Process) -> Advice {
        let is_library = process.libraries.iter().any(|part| place.file.contains(part));
        let (count, estimated_nanoseconds, share, is_measured) = Default::default();
        let service = process.service.clone();
        Advice {
            place,
            topic,
            problem,
            remedy,
            count,
            estimated_nanoseconds,
            share,
            is_measured,
            is_library,
            service,
        }
    }
}

pub fn rank(processes: &[Process], limit: usize) -> Ranking {
    let (mut sums, mut cpu_times) = (BTreeMap::new(), BTreeMap::<&str, f64>::new());
    for process in processes {
        *cpu_times.entry(&process.service).or_default() +=
            process.costs.cpu_time().as_nanos() as f64;
        for (finding, tally) in process.findings.clone().into_iter().chain(exits_of(process)) {
            let key = (
                &process.service,
                finding.place.file.clone(),
                finding.place.line,
                finding.problem.clone(),
            );
            let estimate = tally.count.saturating_mul(finding.nanoseconds);
            let (advice, sum) =
                sums.entry(key).or_insert_with(|| (Advice::new(finding, process), [0u64; 2]));
            advice.count = advice.count.saturating_add(tally.count);
            *sum = [sum[0].saturating_add(estimate), sum[1].saturating_add(tally.nanoseconds)];
        }
    }
    let weigh = |(advice, [estimate, measured]): (Advice, [u64; 2])| {
        let cpu_time = Some(cpu_times[advice.service.as_str()]).filter(|&time| time > 0.0);
        let cost = if cpu_time.is_some() {
            cost_of_advice(&advice.topic, estimate, measured)
        } else {
            estimate
        };
        let share = cpu_time.map(|all| (cost as f64 / all).min(1.0));
        Advice { estimated_nanoseconds: cost, share, is_measured: cost == measured, ..advice }
    };
    let mut ranked = Vec::from_iter(sums.into_values().map(weigh));
    ranked.retain(|it| {
        it.count > 0
            && it.estimated_nanoseconds >= MIN_NANOSECONDS
            && it.share.is_none_or(|share| share >= MIN_SHARE)
    });
    ranked.sort_by_key(|it| (it.is_library, Reverse(it.estimated_nanoseconds)));
    ranked.truncate(limit);
    let is_idle = |it: &Process| it.is_off() || !it.inactive_now.is_empty();
    Ranking { advice: ranked, is_blind: processes.iter().all(is_idle) }
}

impl Display for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some(first) = self.advice.first() else {
            if self.is_blind {
                return writeln!(f, "There is no advice, since the JIT is at work in no process.");
            }
            return writeln!(
                f,
                "Nothing is worth changing for the JIT: no line that it finds slow takes both {} ms and {}% of the time.",
                MIN_NANOSECONDS / 1_000_000,
                100.0 * MIN_SHARE
            );
        };
        let (has_services, mut section) =
            (self.advice.iter().any(|it| it.service != first.service), None);
        for (it, number) in self.advice.iter().zip(1..) {
            if section.replace(it.is_library) != Some(it.is_library) {
                writeln!(
                    f,
                    "Worth changing in {}:",
                    if it.is_library { "libraries" } else { "your code" }
                )?;
            }
            let Place { function, file, line, .. } = &it.place;
            let service = if has_services { format!(" of {}", it.service) } else { String::new() };
            let cost = match it.share {
                Some(share) => format!(
                    "{}{:.0}% of the CPU time",
                    if it.is_measured { "" } else { "about " },
                    100.0 * share
                ),
                None => format!("about {} ms", it.estimated_nanoseconds / 1_000_000),
            };
            let heading =
                format!("{file}:{line} in {function}{service}: {cost}, {} times", it.count);
            let [heading, problem, remedy] = [&heading, &it.problem, &it.remedy].map(printable);
            writeln!(f, "{number:>2}. {heading}\n    {problem}\n    {remedy}")?;
        }
        Ok(())
    }
}
