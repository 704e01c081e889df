//! The thread that collects samples for `jitd run --profile`, while the main thread runs the daemon.
//!
//! Each agent samples from its start and writes to a file, so not even the shortest process is missed. Perf events are
//! opened on a process once the daemon lists it.

use crate::client::Client;
use crate::pids;
use crate::profile::{CodeFiles, POLL_INTERVAL, Profile, Recorder, Symbols};
use crossbeam_channel::{Sender, bounded, select};
use jitd_proto::message::List;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The pause between polls doubles from this, so that the first process soon has its perf events.
const FIRST_PAUSE: Duration = Duration::from_millis(5);

pub struct Sampler {
    /// Dropping this tells the thread to stop.
    running: Sender<Infallible>,
    thread: JoinHandle<Profile>,
}

struct Recordings {
    frequency: u32,
    files: CodeFiles,
    symbols: Symbols,
    /// By the PID that the process has in its own namespace. Each has ours, once the daemon has listed it.
    running: HashMap<u32, (Recorder, Option<u32>)>,
    listed: HashSet<u64>,
    ended: Profile,
}

impl Recordings {
    fn recording(&mut self, own_pid: u32) -> &mut (Recorder, Option<u32>) {
        self.running.entry(own_pid).or_insert_with(|| (Recorder::new(self.frequency), None))
    }

    fn find_new_processes(&mut self, client: &Client) {
        let processes = client.list(List { pid: None, with_exited: false, functions: 0, sites: 0 });
        for process in processes.unwrap_or_default() {
            let Some(own_pid) = pids::own_number(process.pid) else { continue };
            if self.listed.insert(process.instance)
                && let (recorder, pid @ None) = self.recording(own_pid)
            {
                *pid = Some(process.pid);
                if let Err(error) = recorder.open_perf_events(process.pid)
                    && pids::is_running(process.pid)
                {
                    recorder.do_without_perf_events(&error);
                }
            }
        }
    }

    fn poll(&mut self, is_last: bool) {
        // A process that has ended before its file is read has nothing more to write.
        let has_ended = |pid: Option<u32>| pid.is_some_and(|pid| !pids::is_running(pid));
        let ended = HashSet::<u32>::from_iter(
            self.running.iter().filter(|(_, it)| has_ended(it.1)).map(|(&own, _)| own),
        );
        let mut records = self.files.read_new();
        records.keys().for_each(|&own_pid| _ = self.recording(own_pid));
        for (own_pid, (recorder, _)) in &mut self.running {
            recorder.poll(records.remove(own_pid).unwrap_or_default(), &mut self.symbols);
        }
        for (_, (recorder, _)) in
            self.running.extract_if(|own_pid, _| is_last || ended.contains(own_pid))
        {
            self.ended.merge(recorder.finish(&mut self.symbols));
        }
    }
}

impl Sampler {
    pub fn start(frequency: u32, files: CodeFiles, client: Client) -> Sampler {
        let (running, stopped) = bounded(0);
        let thread = thread::spawn(move || {
            let (symbols, ended, (running, listed)) =
                (Symbols::under("/".into()), Profile::new(frequency), Default::default());
            let mut recordings = Recordings { frequency, files, symbols, running, listed, ended };
            let mut pause = FIRST_PAUSE;
            while select! { recv(stopped) -> _ => false, default(pause) => true } {
                recordings.find_new_processes(&client);
                recordings.poll(false);
                pause = POLL_INTERVAL.min(2 * pause);
            }
            recordings.poll(true);
            recordings.ended
        });
        Sampler { running, thread }
    }

    /// Collects the last samples.
    pub fn finish(self) -> Profile {
        drop(self.running);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
