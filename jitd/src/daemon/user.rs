//! One user's processes and metric series, kept within that user's limits.
//!
//! Prometheus needs counters that never fall, but processes come and go. So a series is not the sum
//! of the live pages: it accumulates what each process's page has grown by since it was last read.
//! A process is remembered for a while after its connection ends, so that if it reconnects it is
//! counted from where it was.
//!
//! `names` is always the sum of [`Process::names`] over `processes`, and `exited` lists exactly the
//! processes that have no attachment.

use super::process::{Attachment, Process};
use super::rate_limiter::RateLimiter;
use super::series::Series;
use crate::config::Limits;
use jitd_proto::counters::{Gauge, is_routine_exit};
use jitd_proto::message::{
    About, Attach, FindingReport, FunctionReport, Measured, OBSTACLE, Place, Site, SiteReport,
    Switches,
};
use jitd_proto::metrics::label_value;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// The `service` and `vm` label of the series that takes all services past a user's limit.
const OVERFLOW: &str = "(other)";
/// The most sites of one user that compete for a series.
const MAX_RANKED_SITES: usize = 4096;
/// The most functions, sites and findings of one process, which is as many as an agent keeps. It
/// bounds the answer to `List` for that process.
const MAX_PROCESS_NAMES: usize = 8192;
/// Each scrape looks at all obstacles of all processes.
const MAX_OBSTACLES: usize = 16;

/// How many of one user's requests to the store are answered at once.
const MAX_STORE_REQUESTS: usize = 8;

pub struct User {
    pub name: String,
    pub connections: usize,
    pub messages: RateLimiter,
    pub log_lines: RateLimiter,
    /// Held while a `List` is answered. With `store_permits`, it bounds the memory that slow
    /// readers hold.
    pub list_lock: Rc<tokio::sync::Mutex<()>>,
    pub store_permits: Arc<Semaphore>,
    pub series: Vec<Series>,
    /// Deopts by series index and site. The sites have their names in the form of labels, and no
    /// types.
    pub site_totals: HashMap<(usize, Site), u64>,
    /// The processes, by their agents' instance numbers.
    pub processes: HashMap<u64, Process>,
    /// The instances with no connection, oldest first.
    exited: VecDeque<u64>,
    names: usize,
    /// The serial number of the latest connection.
    attachments: u64,
}

impl User {
    pub fn new(name: String) -> User {
        let [messages, log_lines] = [RateLimiter::new(), RateLimiter::new()];
        let (series, site_totals, processes, exited) = Default::default();
        User {
            name,
            connections: 0,
            messages,
            log_lines,
            list_lock: Rc::default(),
            store_permits: Semaphore::new(MAX_STORE_REQUESTS).into(),
            series,
            site_totals,
            processes,
            exited,
            names: 0,
            attachments: 0,
        }
    }

    /// Finds or adds the series for a process. Returns its index, and false if it is the overflow
    /// series.
    fn series_for(&mut self, attach: &Attach, limits: &Limits) -> (usize, bool) {
        let find = |series: &[Series], service: &str, vm: &str| {
            series.iter().position(|it| it.service == service && it.vm == vm)
        };
        let (mut service, mut vm) = (label_value(&attach.service), label_value(&attach.vm));
        let has_room = self.series.len() < limits.services.get()
            || find(&self.series, &service, &vm).is_some();
        if !has_room {
            (service, vm) = (OVERFLOW.into(), OVERFLOW.into());
        }
        let index = find(&self.series, &service, &vm).unwrap_or_else(|| {
            self.series.push(Series::new(service, vm));
            self.series.len() - 1
        });
        (index, has_room)
    }

    /// Returns the connection's serial number, and whether the process has series of its own.
    pub fn attach(
        &mut self,
        pid: u32,
        (about, attach): (Option<About>, Attach),
        attachment: Attachment,
        limits: &Limits,
    ) -> (u64, bool) {
        let (series, has_own_series) = self.series_for(&attach, limits);
        let Attach { instance, service, vm, history } = attach;
        let process = self.processes.entry(instance).or_insert_with(|| {
            let (counted, (functions, sites, findings, obstacles)) =
                (history.into_iter().collect(), Default::default());
            Process {
                pid,
                service,
                vm,
                release: label_value(about.as_ref().map_or("", |about| &about.release)),
                about,
                series,
                attachment: None,
                serial: 0,
                counted,
                functions,
                sites,
                findings,
                obstacles,
            }
        });
        if process.serial != 0 && process.attachment.is_none() {
            self.exited.retain(|&exited| exited != instance);
        }
        self.attachments += 1;
        (process.pid, process.attachment, process.serial) =
            (pid, Some(attachment), self.attachments);
        (self.attachments, has_own_series)
    }

    pub fn detach(&mut self, instance: u64, serial: u64, limits: &Limits) {
        self.refresh(instance);
        if let Some(process) =
            self.processes.get_mut(&instance).filter(|process| process.serial == serial)
        {
            process.attachment = None;
            self.exited.push_back(instance);
        }
        while self.exited.len() > limits.exited_processes && self.forget_oldest() {}
    }

    fn forget_oldest(&mut self) -> bool {
        let forgotten =
            self.exited.pop_front().and_then(|instance| self.processes.remove(&instance));
        let Some(process) = forgotten else { return false };
        self.names -= process.names();
        true
    }

    /// Adds what a process's page has grown by to its series.
    pub fn refresh(&mut self, instance: u64) {
        let Some(process) = self.processes.get_mut(&instance) else { return };
        let Some(now) = process.attachment.as_ref().map(|attachment| attachment.page.read()) else {
            return;
        };
        let is_off = Switches(now.gauge(Gauge::Switches)).contains(Switches::OFF);
        let has_stood_still = now.cpu_time() == process.counted.cpu_time();
        process
            .counted
            .advance(&now, self.series[process.series].totals_for(&process.release, is_off));
        if has_stood_still {
            process.wake_if_stale();
        }
    }

    /// Counts a new name of a running process, and returns false if that would exceed a limit. It
    /// forgets exited processes to make room, since running ones matter more.
    fn reserve_name(&mut self, instance: u64, limits: &Limits) -> bool {
        if self.running(instance).is_none_or(|process| process.names() >= MAX_PROCESS_NAMES) {
            return false;
        }
        while self.names >= limits.names.get() && self.forget_oldest() {}
        let has_room = self.names < limits.names.get();
        self.names += usize::from(has_room);
        has_room
    }

    /// Returns false if the report was dropped for lack of room, as do the next two methods.
    pub fn record_function(
        &mut self,
        instance: u64,
        mut report: FunctionReport,
        limits: &Limits,
    ) -> bool {
        let place = std::mem::take(&mut report.place);
        let Some(process) = self.running(instance) else { return true };
        let has_room =
            process.functions.contains_key(&place) || self.reserve_name(instance, limits);
        if has_room && let Some(process) = self.running(instance) {
            process.functions.insert(place, report);
        }
        has_room
    }

    pub fn record_site(
        &mut self,
        instance: u64,
        SiteReport { site, count, history }: SiteReport,
        limits: &Limits,
    ) -> bool {
        let Some(process) = self.running(instance) else { return true };
        let has_room = process.sites.contains_key(&site) || self.reserve_name(instance, limits);
        let Some(process) = self.running(instance).filter(|_| has_room) else { return false };
        let place = Place::new(
            label_value(&site.place.function),
            label_value(&site.place.file),
            site.place.line,
        );
        let exported =
            (process.series, Site { place, reason: label_value(&site.reason), ..Site::default() });
        let counted = process.sites.entry(site).or_insert(history.min(count));
        let growth = count.saturating_sub(*counted);
        *counted += growth;
        if !is_routine_exit(&exported.1.reason) {
            self.add_to_site(exported, growth);
        }
        true
    }

    pub fn record_finding(
        &mut self,
        instance: u64,
        FindingReport { finding, count }: FindingReport,
        limits: &Limits,
    ) -> bool {
        let Some(process) = self.running(instance) else { return true };
        let is_obstacle = finding.topic == OBSTACLE;
        let is_known =
            process.findings.contains_key(&finding) || process.obstacles.contains_key(&finding);
        let fits = !is_obstacle || process.obstacles.len() < MAX_OBSTACLES;
        let has_room = is_known || fits && self.reserve_name(instance, limits);
        match self.running(instance).filter(|_| has_room) {
            Some(process) if is_obstacle => _ = process.obstacles.insert(finding, count),
            Some(process) => process.findings.entry(finding).or_default().0 = count,
            None => {}
        }
        has_room
    }

    pub fn record_measured(&mut self, instance: u64, Measured { finding, nanoseconds }: Measured) {
        if let Some((_, time)) = self.running(instance).and_then(|it| it.findings.get_mut(&finding))
        {
            *time = nanoseconds;
        }
    }

    fn running(&mut self, instance: u64) -> Option<&mut Process> {
        self.processes.get_mut(&instance).filter(|process| process.attachment.is_some())
    }

    fn add_to_site(&mut self, site: (usize, Site), growth: u64) {
        if self.site_totals.len() >= MAX_RANKED_SITES && !self.site_totals.contains_key(&site) {
            // Drop the lower half. At most 1000 sites are exported, so none of these has a series.
            let mut ranked: Vec<_> = self.site_totals.drain().collect();
            ranked.select_nth_unstable_by_key(MAX_RANKED_SITES / 2, |&(_, total)| {
                std::cmp::Reverse(total)
            });
            self.site_totals.extend(ranked.into_iter().take(MAX_RANKED_SITES / 2));
        }
        let total = self.site_totals.entry(site).or_default();
        *total = total.saturating_add(growth);
    }
}
