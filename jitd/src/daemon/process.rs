//! What the daemon knows of one agent.

use super::ranking::top_k;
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

/// The parts of a process that exist only while its agent is connected.
pub struct Attachment {
    /// The inode of the process's pidfd. See [`crate::pids`].
    pub identity: Option<u64>,
    pub page: PageView,
    /// The switches that clients have asked for. The agent's session forwards each change.
    pub switches: watch::Sender<Switches>,
    pub inspect_requests: mpsc::Sender<InspectRequest>,
}

/// A client's request for an agent, with the channel that takes each `Part` and the `Done` back.
pub type InspectRequest = (Inspect, mpsc::Sender<Message>);

pub struct Process {
    pub pid: u32,
    pub service: String,
    pub vm: String,
    /// The index in its user's `series` of the one that it adds to.
    pub series: usize,
    /// `None` once the process has exited or lost its connection.
    pub attachment: Option<Attachment>,
    /// Identifies its latest connection, so that the end of an older one does not detach it.
    pub serial: u64,
    /// The page's values at the last read, all of which have been added to the series.
    pub counted: Snapshot,
    /// Each report has an empty place, since the key holds that.
    pub functions: HashMap<Place, FunctionReport>,
    pub sites: HashMap<Site, u64>,
    pub findings: HashMap<Finding, u64>,
}

impl Process {
    /// How many entries count against `limits.names`.
    pub fn names(&self) -> usize {
        self.functions.len() + self.sites.len() + self.findings.len()
    }

    /// The answer to `List` for this process: itself, then its top functions, sites and findings.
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
        let functions = top_k(self.functions.iter(), list.functions, |&(place, it)| {
            (Reverse((it.deopts, it.compiles, it.code_bytes)), place)
        });
        let sites = top_k(self.sites.iter(), list.sites, |&(site, count)| (Reverse(count), site));
        let functions = functions.map(|(place, report)| {
            Message::Function(FunctionReport { place: place.clone(), ..*report })
        });
        let sites = sites.map(|(site, &count)| {
            Message::Site(SiteReport { site: site.clone(), count, history: 0 })
        });
        let findings = top_k(self.findings.iter(), list.sites, |&(finding, count)| {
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
