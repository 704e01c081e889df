//! What the daemon knows of one agent.

use super::ranking::top_k;
use jitd_proto::Message;
use jitd_proto::counters::{Gauge, Snapshot};
use jitd_proto::message::{
    About, Finding, FindingReport, FunctionReport, List, Measured, Place, ProcessReport, Site,
    SiteReport, Switches, obstacle_holds,
};
use jitd_proto::page::PageView;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;
use tokio::sync::{mpsc, watch};

/// A process is woken if it has used so much CPU time that its page does not show.
const STALE_CPU_TIME: Duration = Duration::from_millis(50);

/// The parts of a process that exist only while its agent is connected.
pub struct Attachment {
    /// The inode of the process's pidfd. See [`crate::pids`].
    pub identity: Option<u64>,
    pub page: PageView,
    /// The switches that clients have asked for. The agent's session forwards each change.
    pub switches: watch::Sender<Switches>,
    pub inspect_requests: mpsc::Sender<InspectRequest>,
}

/// A client's `Inspect` or `Sample` for an agent, with the channel that takes each `Part` and the `Done` back. It is boxed
/// because each agent's channel has room for 32 from the start.
pub type InspectRequest = (Box<Message>, mpsc::Sender<Message>);

pub struct Process {
    pub pid: u32,
    pub service: String,
    pub vm: String,
    /// None for an agent that is too old to measure costs, to sample stacks or to be switched on.
    pub about: Option<About>,
    /// Its release, as a label's value.
    pub release: String,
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
    /// Each with its count, and the nanoseconds that samples have found at its place.
    pub findings: HashMap<Finding, (u64, u64)>,
    /// The findings that report obstacles, each with its count.
    pub obstacles: HashMap<Finding, u64>,
}

impl Process {
    /// How many entries count against `limits.names`.
    pub fn names(&self) -> usize {
        self.functions.len() + self.sites.len() + self.findings.len() + self.obstacles.len()
    }

    pub fn is_off(&self) -> bool {
        Switches(self.counted.gauge(Gauge::Switches)).contains(Switches::OFF)
    }

    /// The names of the obstacles that still hold.
    pub fn obstacles_now(&self) -> impl Iterator<Item = &str> {
        let holding = self
            .obstacles
            .iter()
            .filter(|&(_, &count)| obstacle_holds(count, self.counted.cpu_time()));
        holding.map(|(finding, _)| finding.place.function.as_str())
    }

    /// An agent's threads end while its process is idle, and only a VM's tick brings them back. A process that has gone
    /// on without ticks, as in a long loop of compiled code, is therefore woken from here.
    pub fn wake_if_stale(&self) {
        let is_stale =
            |time: Duration| time.saturating_sub(self.counted.cpu_time()) >= STALE_CPU_TIME;
        if let Some(attachment) = self.attachment.as_ref().filter(|_| self.about.is_some())
            && crate::pids::cpu_time(self.pid).is_some_and(is_stale)
        {
            attachment.switches.send_modify(|_| {});
        }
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
        let findings = top_k(self.findings.iter(), list.sites, |&(finding, (count, _))| {
            (Reverse(count.saturating_mul(finding.nanoseconds)), finding)
        });
        let report = |finding: &Finding, count| {
            Message::Finding(FindingReport { finding: finding.clone(), count })
        };
        let findings = findings.flat_map(|(finding, &(count, nanoseconds))| {
            let measured = (nanoseconds > 0)
                .then(|| Message::Measured(Measured { finding: finding.clone(), nanoseconds }));
            [report(finding, count)].into_iter().chain(measured)
        });
        let identity = self.attachment.as_ref().and_then(|attachment| attachment.identity);
        [Message::Process(process)]
            .into_iter()
            .chain(identity.map(Message::Identity))
            .chain(self.about.clone().map(Message::About))
            .chain(self.obstacles.iter().map(|(finding, &count)| report(finding, count)))
            .chain(functions)
            .chain(sites)
            .chain(findings)
            .collect()
    }
}
