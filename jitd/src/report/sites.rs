//! Ranks deopt sites by their counts. Routine exits are no deopts, and are left out.

use super::process::Process;
use jitd_proto::counters::is_routine_exit;
use jitd_proto::message::{Place, Site};
use serde::Serialize;
use std::collections::BTreeMap;

/// A deopt site, summed over all processes of a service.
#[derive(Serialize)]
pub struct RankedSite {
    pub count: u64,
    #[serde(flatten)]
    pub place: Place,
    pub reason: String,
    pub expected: Option<String>,
    pub seen: Option<String>,
    pub service: String,
    pub pids: Vec<u32>,
}

pub fn rank_sites(processes: &[Process], limit: usize) -> Vec<RankedSite> {
    let mut sums = BTreeMap::<(&Site, &str), (u64, Vec<u32>)>::new();
    for process in processes {
        for (site, count) in process.sites.iter().filter(|(site, _)| !is_routine_exit(&site.reason))
        {
            let (sum, pids) = sums.entry((site, &process.service)).or_default();
            *sum = sum.saturating_add(*count);
            pids.push(process.pid);
        }
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
    let given = |name: &String| Some(name.clone()).filter(|name| !name.is_empty());
    let ranked = sums.into_iter().take(limit).map(|((site, service), (count, pids))| RankedSite {
        count,
        place: site.place.clone(),
        reason: site.reason.clone(),
        expected: given(&site.expected),
        seen: given(&site.seen),
        service: service.into(),
        pids,
    });
    ranked.collect()
}
