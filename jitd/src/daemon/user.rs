//! One user's processes and series, kept within the limits.
//!
//! A series is a sum of what each process's counters have grown by, so it never falls. A process
//! is remembered for a while after its connection ends, so that it can come back and be counted
//! from where it was.

use super::process::{Attachment, Process};
use crate::config::Limits;
use jitd_proto::counters::Snapshot;
use jitd_proto::message::{Attach, FindingReport, FunctionReport, Place, Site, SiteReport};
use jitd_proto::metrics::label_value;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// The labels of the services past a user's limit.
const OVERFLOW: &str = "(other)";
/// The most sites of one user that compete for a series.
const MAX_RANKED_SITES: usize = 4096;
/// As many as an agent keeps. It bounds the answer for one process.
const MAX_PROCESS_NAMES: usize = 8192;

pub struct Series {
    pub service: String,
    pub vm: String,
    pub totals: Snapshot,
}

/// Lets through a steady rate, and a burst of one second's worth.
pub struct RateLimiter {
    /// When all that was let through would have been sent at the steady rate.
    paid_until: Instant,
}

impl RateLimiter {
    const BURST: Duration = Duration::from_secs(1);

    /// Returns how long to wait before going on.
    pub fn charge(&mut self, amount: u64, per_second: usize) -> Duration {
        let now = Instant::now();
        self.paid_until =
            self.paid_until.max(now) + Duration::from_secs_f64(amount as f64 / per_second as f64);
        (self.paid_until - now).saturating_sub(RateLimiter::BURST)
    }

    /// Charges one, unless that would mean a wait.
    pub fn allow(&mut self, per_second: usize) -> bool {
        let has_room = self.paid_until < Instant::now() + RateLimiter::BURST;
        self.charge(has_room.into(), per_second);
        has_room
    }
}

const RECALLS_AT_ONCE: usize = 8;

pub struct User {
    pub name: String,
    pub connections: usize,
    pub messages: RateLimiter,
    pub log_lines: RateLimiter,
    pub listing: Rc<tokio::sync::Mutex<()>>,
    pub recalls: Arc<Semaphore>,
    pub series: Vec<Series>,
    /// By the index of a series and a site, with labels as they are exported and no types.
    pub site_totals: HashMap<(usize, Site), u64>,
    pub processes: HashMap<u64, Process>,
    /// The instances with no connection, oldest first.
    exited: VecDeque<u64>,
    names: usize,
    attachments: u64,
}

impl User {
    pub fn new(name: String) -> User {
        let [messages, log_lines] = [(); 2].map(|()| RateLimiter { paid_until: Instant::now() });
        let (series, site_totals, processes, exited) = Default::default();
        User {
            name,
            connections: 0,
            messages,
            log_lines,
            listing: Rc::default(),
            recalls: Semaphore::new(RECALLS_AT_ONCE).into(),
            series,
            site_totals,
            processes,
            exited,
            names: 0,
            attachments: 0,
        }
    }

    /// Also returns whether the labels are the process's own.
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
            self.series.push(Series { service, vm, totals: Snapshot::default() });
            self.series.len() - 1
        });
        (index, has_room)
    }

    /// Returns the connection's serial number, and whether the process has series of its own.
    pub fn attach(
        &mut self,
        pid: u32,
        attach: Attach,
        attachment: Attachment,
        limits: &Limits,
    ) -> (u64, bool) {
        let (series, has_own_series) = self.series_for(&attach, limits);
        let Attach { instance, service, vm, history } = attach;
        let process = self.processes.entry(instance).or_insert_with(|| {
            let (counted, (functions, sites, findings)) =
                (history.into_iter().collect(), Default::default());
            Process {
                pid,
                service,
                vm,
                series,
                attachment: None,
                serial: 0,
                counted,
                functions,
                sites,
                findings,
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
        forgotten.map(|process| self.names -= process.names()).is_some()
    }

    /// Adds what a process's page has grown by to its series.
    pub fn refresh(&mut self, instance: u64) {
        if let Some(Process { attachment: Some(attachment), counted, series, .. }) =
            self.processes.get_mut(&instance)
        {
            counted.advance(&attachment.page.read(), &mut self.series[*series].totals);
        }
    }

    /// Running processes come before those that have exited.
    fn take_room_for_name(&mut self, limits: &Limits) -> bool {
        while self.names >= limits.names.get() && self.forget_oldest() {}
        let has_room = self.names < limits.names.get();
        self.names += usize::from(has_room);
        has_room
    }

    /// Returns whether there was room.
    pub fn record_function(
        &mut self,
        instance: u64,
        mut report: FunctionReport,
        limits: &Limits,
    ) -> bool {
        let place = std::mem::take(&mut report.place);
        let Some(process) = self.running(instance) else { return true };
        let has_room = process.functions.contains_key(&place)
            || process.names() < MAX_PROCESS_NAMES && self.take_room_for_name(limits);
        self.running(instance)
            .filter(|_| has_room)
            .map(|process| process.functions.insert(place, report))
            .is_some()
    }

    /// Returns whether there was room.
    pub fn record_site(
        &mut self,
        instance: u64,
        SiteReport { site, count, history }: SiteReport,
        limits: &Limits,
    ) -> bool {
        let Some(process) = self.running(instance) else { return true };
        let has_room = process.sites.contains_key(&site)
            || process.names() < MAX_PROCESS_NAMES && self.take_room_for_name(limits);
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
        self.add_to_site(exported, growth);
        true
    }

    /// Returns whether there was room.
    pub fn record_finding(
        &mut self,
        instance: u64,
        FindingReport { finding, count }: FindingReport,
        limits: &Limits,
    ) -> bool {
        let Some(process) = self.running(instance) else { return true };
        let has_room = process.findings.contains_key(&finding)
            || process.names() < MAX_PROCESS_NAMES && self.take_room_for_name(limits);
        self.running(instance)
            .filter(|_| has_room)
            .map(|it| it.findings.insert(finding, count))
            .is_some()
    }

    fn running(&mut self, instance: u64) -> Option<&mut Process> {
        self.processes.get_mut(&instance).filter(|process| process.attachment.is_some())
    }

    fn add_to_site(&mut self, site: (usize, Site), growth: u64) {
        if self.site_totals.len() >= MAX_RANKED_SITES && !self.site_totals.contains_key(&site) {
            // The lower half is too far down to have a series, since there are at most 1000.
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
