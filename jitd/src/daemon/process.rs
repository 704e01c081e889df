//! What the daemon knows of one agent.

use jitd_proto::Message;
use jitd_proto::counters::Snapshot;
use jitd_proto::message::{
    Finding, FindingReport, FunctionReport, Inspect, List, Place, ProcessReport, Site, SiteReport,
    Switches,
};
use jitd_proto::page::PageView;
use std::cmp::Reverse;
use std::collections::HashMap;
use tokio::sync::{mpsc, watch};

pub struct Attachment {
    /// See [`crate::pids`].
    pub identity: Option<u64>,
    pub page: PageView,
    pub switches: watch::Sender<Switches>,
    pub inspect_requests: mpsc::Sender<InspectRequest>,
}

/// What a client asks of an agent, and where each `Part` and the `Done` go.
pub type InspectRequest = (Inspect, mpsc::Sender<Message>);

pub struct Process {
    pub pid: u32,
    pub service: String,
    pub vm: String,
    /// The index of the series that it adds to, in its account.
    pub series: usize,
    /// None once it has exited or lost its connection.
    pub attachment: Option<Attachment>,
    /// Tells its connections apart.
    pub serial: u64,
    /// The page as far as it has been added to the series.
    pub counted: Snapshot,
    /// Each report has an empty place, since the key holds that.
    pub functions: HashMap<Place, FunctionReport>,
    pub sites: HashMap<Site, u64>,
    pub findings: HashMap<Finding, u64>,
}

impl Process {
    pub fn names(&self) -> usize {
        self.functions.len() + self.sites.len() + self.findings.len()
    }

    /// The process, then its busiest functions, sites and findings.
    pub fn describe(&self, instance: u64, user: &str, list: List) -> Vec<Message> {
        let process = ProcessReport {
            pid: self.pid,
            instance,
            user: user.into(),
            service: self.service.clone(),
            vm: self.vm.clone(),
            is_connected: self.attachment.is_some(),
            slots: self.counted.slots().to_vec(),
        };
        let functions = first(self.functions.iter(), list.functions, |&(place, it)| {
            (Reverse((it.deopts, it.compiles, it.code_bytes)), place)
        });
        let sites = first(self.sites.iter(), list.sites, |&(site, count)| (Reverse(count), site));
        let functions = functions.map(|(place, report)| {
            Message::Function(FunctionReport { place: place.clone(), ..*report })
        });
        let sites = sites.map(|(site, &count)| {
            Message::Site(SiteReport { site: site.clone(), count, history: 0 })
        });
        let findings = first(self.findings.iter(), list.sites, |&(finding, count)| {
            (Reverse(count.saturating_mul(finding.nanoseconds)), finding)
        });
        let findings = findings.map(|(finding, &count)| {
            Message::Finding(FindingReport { finding: finding.clone(), count })
        });
        let identity = self.attachment.as_ref().and_then(|attachment| attachment.identity);
        [Message::Process(process)]
            .into_iter()
            .chain(identity.map(Message::Identity))
            .chain(functions)
            .chain(sites)
            .chain(findings)
            .collect()
    }
}

/// The first `limit` items in the order of `key`.
pub fn first<T, K: Ord>(
    items: impl Iterator<Item = T>,
    limit: u32,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = T> {
    let (mut items, limit): (Vec<T>, _) =
        (items.take(if limit == 0 { 0 } else { usize::MAX }).collect(), limit as usize);
    if limit < items.len() {
        items.select_nth_unstable_by_key(limit, &key);
        items.truncate(limit);
    }
    items.sort_unstable_by_key(key);
    items.into_iter()
}
