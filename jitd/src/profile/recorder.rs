//! Records the profile of one process, from its agent's samples and the kernel's.
//!
//! The two arrive by different ways and with different delays. So each waits for a second before it is matched.

use super::address_space::AddressSpace;
use super::events::Events;
use super::perf_map::PerfMap;
use super::ring::{Record, RecordKind, Sample};
use super::splice::splice;
use super::stacks::{Frame, Profile, Stack, Tier};
use super::symbols::Symbols;
use crate::pids;
use anyhow::{Context, Result};
use jitd_proto::code::{self, SAMPLING_THREAD, StackSample, Stacks};
use jitd_proto::costs::State;
use rustix::time::{ClockId, clock_gettime};
use std::collections::{HashMap, HashSet, VecDeque};
use std::fs;
use std::time::Duration;

/// How often to call [`Recorder::poll`].
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);
const DELAY: Duration = Duration::from_secs(1);
/// An agent that answers a prompt later than this has found the thread somewhere else.
const SLOWEST_ANSWER: u64 = 2_000_000;
const AGENT_THREADS: [&str; 4] = ["jitd-compile", "jitd-link", "jitd-meter", "jitd-sample"];

/// A sample of the agent's, with its frames resolved.
struct GuestSample {
    sample: StackSample,
    /// Outermost first.
    frames: Vec<Frame>,
}

#[derive(Clone)]
struct Thread {
    /// Its ID in its own PID namespace, as the agent has it.
    own_id: u32,
    name: String,
}

/// The kernel's side of the recording.
struct Perf {
    pid: u32,
    events: Events,
    threads: HashMap<u32, Thread>,
    /// The agent's sampling thread, by its own ID and ours.
    sampler: Option<(u32, u32)>,
}

pub struct Recorder {
    profile: Profile,
    space: AddressSpace,
    perf: Option<Perf>,
    records: VecDeque<Record>,
    guest_samples: VecDeque<GuestSample>,
    /// The threads that the agent samples, and the one that it does that on, by their own IDs.
    guest_threads: HashSet<u32>,
    sampler: u32,
}

impl Recorder {
    pub fn new(frequency: u32) -> Recorder {
        let (space, perf, records, guest_samples, guest_threads, sampler) = Default::default();
        Recorder {
            profile: Profile::new(frequency),
            space,
            perf,
            records,
            guest_samples,
            guest_threads,
            sampler,
        }
    }

    /// Has the kernel sample the process too.
    pub fn open_perf_events(&mut self, pid: u32) -> Result<()> {
        let (folder, problem) = (pids::folder(pid)?, || format!("cannot look at process {pid}"));
        let ids = pids::threads(pid).with_context(problem)?;
        crate::rlimits::raise_descriptor_limit();
        let events = Events::open(&ids, self.profile.period)?;
        self.space.read_maps(&String::from_utf8_lossy(
            &fs::read(folder.join("maps")).with_context(problem)?,
        ));
        self.space.perf_map = PerfMap::of(pid);
        let mut perf = Perf { pid, events, threads: HashMap::new(), sampler: None };
        ids.into_iter().for_each(|id| _ = perf.thread(id));
        (self.perf, self.profile.has_perf_events) = (Some(perf), true);
        Ok(())
    }

    /// Says why the profile has no native functions.
    pub fn do_without_perf_events(&mut self, error: &anyhow::Error) {
        self.note_gap(format!(
            "There are no native functions, and compiled code has only the lines of its calls: {error:#}."
        ));
    }

    pub fn note_gap(&mut self, sentence: String) {
        self.profile.gaps.insert(sentence);
    }

    /// Takes what the agent has sent since the last call, and what the kernel has recorded.
    pub fn poll(&mut self, from_agent: Vec<code::Record>, symbols: &mut Symbols) {
        for record in from_agent {
            match record {
                code::Record::Stacks(stacks) => self.add_stacks(stacks),
                other => self.space.add_code(other),
            }
        }
        if let Some(perf) = &mut self.perf {
            let new = perf.drain();
            perf.prompt(self.sampler, &new, &self.guest_threads);
            self.records.extend(new);
            self.space.perf_map.read_new();
        }
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        self.match_up_to(now.saturating_sub(DELAY).as_nanos() as u64, symbols);
    }

    pub fn finish(mut self, symbols: &mut Symbols) -> Profile {
        self.match_up_to(u64::MAX, symbols);
        self.profile
    }

    fn add_stacks(&mut self, Stacks { sampler, functions, samples }: Stacks) {
        let functions = Vec::from_iter(functions.into_iter().map(|it| self.space.intern(it)));
        self.sampler = sampler;
        for mut sample in samples {
            let frames = std::mem::take(&mut sample.frames).into_iter().rev().filter_map(|frame| {
                let tier = if frame.is_compiled { Tier::Compiled } else { Tier::Interpreted };
                let function = functions.get(frame.source.function as usize)?.clone();
                Some(Frame { function, line: frame.source.line, tier })
            });
            self.guest_threads.insert(sample.thread);
            self.guest_samples.push_back(GuestSample { frames: frames.collect(), sample });
        }
    }

    fn match_up_to(&mut self, time: u64, symbols: &mut Symbols) {
        while let Some(record) = self.records.pop_front_if(|it| it.time <= time) {
            self.add_unprompted_up_to(record.time);
            match record.kind {
                RecordKind::Lost(count) => self.profile.lost += count,
                RecordKind::Mmap(mapping) => self.space.mappings.push(mapping),
                RecordKind::Exec => self.space.reset_for_exec(),
                RecordKind::Sample(sample) => {
                    self.add_kernels(record.time, record.thread, &sample, symbols)
                }
            }
        }
        self.add_unprompted_up_to(time);
    }

    /// Adds the samples that the agent has taken by itself. A prompted one that is left was of another thread.
    fn add_unprompted_up_to(&mut self, time: u64) {
        while let Some(guest) = self.guest_samples.pop_front_if(|it| it.sample.time < time) {
            self.space.advance_to(guest.sample.time);
            if let Some(nanoseconds) = guest.sample.nanoseconds {
                let stack = self.stack_of(guest, None);
                self.profile.add(stack, Duration::from_nanos(nanoseconds));
            }
        }
    }

    fn add_kernels(&mut self, time: u64, id: u32, sample: &Sample, symbols: &mut Symbols) {
        let Some(Thread { own_id, name }) = self.perf.as_mut().map(|perf| perf.thread(id)) else {
            return;
        };
        self.space.advance_to(time);
        let mut answers =
            self.guest_samples.iter().take_while(|it| it.sample.time < time + SLOWEST_ANSWER);
        let answer =
            answers.position(|it| it.sample.thread == own_id && it.sample.nanoseconds.is_none());
        let stack = match answer.and_then(|index| self.guest_samples.remove(index)) {
            Some(mut guest) => {
                let leaf = self.refine(&mut guest.frames, sample, symbols);
                self.stack_of(guest, leaf)
            }
            // The agent's own samples cover the time in which it is not prompted.
            None if self.guest_threads.contains(&own_id) => return,
            None => {
                let mut frames = Vec::new();
                let leaf = self.refine(&mut frames, sample, symbols);
                let state = match AGENT_THREADS.contains(&name.as_str()) {
                    true => State::Jit,
                    false if frames.is_empty() => State::Interpreted,
                    false => State::Compiled,
                };
                frames.insert(0, Frame::label(&name));
                frames.extend(leaf);
                Stack { frames, state, is_whole: false }
            }
        };
        self.profile.add(stack, self.profile.period);
    }

    /// Gives the innermost unit the frames and lines that the kernel's sample shows, and returns the native function.
    fn refine(
        &mut self,
        frames: &mut Vec<Frame>,
        sample: &Sample,
        symbols: &mut Symbols,
    ) -> Option<Frame> {
        if let Some(unit) = self.space.frames_at(sample.address) {
            splice(frames, &unit);
            return None;
        }
        if let Some(frame) = self.space.mapped_at(sample.address) {
            frames.push(frame);
            return None;
        }
        // Native code may have no frame pointers, so the address that it returns to is found by looking for one that
        // fits. That may belong to the next line, hence the step back into the call.
        let callers =
            sample.stack.iter().filter_map(|word| self.space.frames_at(word.wrapping_sub(1)));
        for unit in callers {
            if splice(frames, &unit) {
                break;
            }
        }
        let name = self.space.native_at(sample.address, symbols);
        // An interpreted frame says as much as the name of the interpreter would.
        (frames.is_empty() || !self.space.is_interpreter(&name)).then(|| Frame::native(name))
    }

    fn stack_of(
        &self,
        GuestSample { sample, mut frames }: GuestSample,
        leaf: Option<Frame>,
    ) -> Stack {
        let (state, is_whole) = (sample.state, sample.is_whole && !frames.is_empty());
        self.space.mark_inlined(&mut frames);
        if !is_whole {
            frames.insert(
                0,
                Frame::label(if frames.is_empty() { "no guest frame" } else { "callers left out" }),
            );
        }
        if !matches!(state, State::Compiled | State::Interpreted) {
            frames.push(Frame::label(state.name()));
        }
        frames.extend(leaf);
        Stack { frames, state, is_whole }
    }
}

impl Perf {
    /// A thread that has ended before it could be looked up has no name.
    fn thread(&mut self, id: u32) -> Thread {
        let pid = self.pid;
        let look_up = || {
            let name = fs::read(format!("/proc/{pid}/task/{id}/comm"))
                .unwrap_or_else(|_| b"thread".into());
            Thread {
                own_id: pids::own_number(id).unwrap_or(id),
                name: String::from_utf8_lossy(name.trim_ascii_end()).into(),
            }
        };
        self.threads.entry(id).or_insert_with(look_up).clone()
    }

    /// The new records, in the order of time. Older kernels also report the process's children.
    fn drain(&mut self) -> Vec<Record> {
        let mut records = Vec::new();
        self.events.rings.iter_mut().for_each(|ring| ring.drain_into(&mut records));
        records.retain(|it| it.pid == self.pid || matches!(it.kind, RecordKind::Lost(_)));
        records.sort_by_key(|it| it.time);
        for record in records.iter().filter(|it| matches!(it.kind, RecordKind::Sample(_))) {
            self.thread(record.thread);
        }
        records
    }

    /// Aims the prompts at the agent's sampling thread, and moves that to where the guest was last sampled. An agent
    /// moves by itself too, unless it is under a seccomp filter.
    fn prompt(&mut self, own_id: u32, records: &[Record], guest_threads: &HashSet<u32>) {
        if own_id != 0 && self.sampler.is_none_or(|(known, _)| known != own_id) {
            let is_sampler = |it: Thread| {
                it.own_id == own_id && it.name.as_bytes() == SAMPLING_THREAD.to_bytes()
            };
            let found = pids::threads(self.pid)
                .unwrap_or_default()
                .into_iter()
                .find(|&id| is_sampler(self.thread(id)));
            self.sampler =
                found.filter(|&id| self.events.prompt(id).is_ok()).map(|id| (own_id, id));
        }
        let core = records.iter().rev().find_map(|record| match &record.kind {
            RecordKind::Sample(sample)
                if guest_threads.contains(&self.threads[&record.thread].own_id) =>
            {
                Some(sample.core)
            }
            _ => None,
        });
        if let Some(((_, id), core)) = self.sampler.filter(|it| it.0 == own_id).zip(core) {
            pids::pin_thread(self.pid, id, core);
        }
    }
}
