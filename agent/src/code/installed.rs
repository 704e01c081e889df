//! A unit's code once it is in place, with the tables that go with it.

use super::budget::Share;
use super::memory::{self, Placement};
use super::placement::{CodeMemory, HostMemory};
use crate::base::clock::perf_timestamp;
use crate::base::options::Options;
use crate::base::x64::trampolines::Entry;
use crate::base::x64::unwind;
use crate::ir::{KindSet, Schema};
use crate::profile::function::FunctionInfo;
use jitd_compiler::ir::{Site, ValueModel};
use jitd_compiler::output::{Code, CodeOffset, ExitTable, NativeFrame, Patchpoint};
use jitd_proto::code::{CodeMap, ExitReport, Listing, Record, SourceLine};
use jitd_proto::message::Place;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// What gives meaning to the indices in a unit's code and tables.
pub(crate) struct Metadata {
    pub number: u64,
    pub name: String,
    pub schema: Arc<Schema>,
    /// Indexed by `FunctionRef`.
    pub functions: Vec<Arc<FunctionInfo>>,
    /// The call at which each of those is inlined.
    pub inlined_at: Vec<Option<Site>>,
    /// The address of each symbol.
    pub bindings: Vec<usize>,
}

pub(crate) struct InstalledCode {
    /// A tool's hold on the code. It comes first, so that the tool lets go before the code is freed.
    registration: Option<Box<dyn Send + Sync>>,
    pub memory: CodeMemory,
    pub entry: Entry,
    pub metadata: Metadata,
    pub patchpoints: Vec<Patchpoint>,
    pub exits: ExitTable,
    /// How often each exit was taken.
    exit_counts: Box<[AtomicU32]>,
    pub frame_changes: Vec<(CodeOffset, NativeFrame)>,
    /// The source line that starts at each offset.
    lines: Box<[(u32, SourceLine)]>,
    installed_at: u64,
    pub share: Share,
}

/// The kinds that pass a guard, by whichever of the two lists is shorter.
pub(crate) fn describe_kinds(model: &ValueModel, passing: KindSet) -> impl Display {
    let others = model.all() - passing;
    let is_mostly = others.iter().count() < passing.iter().count();
    let (prefix, listed) = if is_mostly { ("not ", others) } else { ("", passing) };
    fmt::from_fn(move |f| {
        let separators = std::iter::once(prefix).chain(std::iter::repeat(" or "));
        let mut parts = separators.zip(listed.iter());
        parts.try_for_each(|(separator, kind)| write!(f, "{separator}{}", model.info(kind).name))
    })
}

impl Metadata {
    fn line_of(&self, Site { function, pc }: Site) -> Option<SourceLine> {
        let line = self.functions.get(function.as_u32() as usize)?.line_of(pc);
        Some(SourceLine { function: function.as_u32(), line })
    }
}

impl InstalledCode {
    pub fn new(
        code: Code,
        metadata: Metadata,
        host_memory: Option<HostMemory>,
        share: Share,
        options: &Options,
    ) -> io::Result<InstalledCode> {
        let Code { bytes, entry, patchpoints, exits, sites, frame_changes, .. } = code;
        let room = |_| unwind::room_for_perf(&frame_changes, entry.0..bytes.len() as u32);
        let padding = options.jitdump.as_ref().map_or(0, room);
        let memory = match host_memory {
            Some(memory) => CodeMemory::Host(memory),
            None => CodeMemory::Agent(memory::allocate(
                &bytes,
                Placement { padding, is_private: options.gdb },
            )?),
        };
        let mut lines: Vec<_> =
            sites.iter().filter_map(|&(at, site)| Some((at.0, metadata.line_of(site)?))).collect();
        // The first two entries stay even if they are equal: a debugger takes the second for the end of the prologue.
        let mut index = 0..;
        lines.dedup_by(|(_, line), (_, before)| index.next() > Some(0) && line == before);
        Ok(InstalledCode {
            registration: None,
            entry: Entry::at(memory.addresses().start + entry.bytes()),
            memory,
            metadata,
            patchpoints,
            exit_counts: exits.iter().map(|_| AtomicU32::new(0)).collect(),
            exits,
            frame_changes,
            lines: lines.into(),
            installed_at: perf_timestamp(),
            share,
        })
    }

    pub fn keep_until_freed(&mut self, registration: impl Send + Sync + 'static) {
        self.registration = Some(Box::new(registration));
    }

    /// The addresses of the instructions, which follow the unit's constants.
    pub fn instructions(&self) -> Range<usize> {
        self.entry.address()..self.memory.addresses().end
    }

    /// Counts one more use of an exit, and returns the count. Only the VM's thread does that.
    pub fn count_exit(&self, index: usize) -> u32 {
        let count = self.exit_counts[index].load(Ordering::Relaxed).saturating_add(1);
        self.exit_counts[index].store(count, Ordering::Relaxed);
        count
    }

    pub fn installed_at(&self) -> u64 {
        self.installed_at
    }

    /// What a tool needs to attribute an address to a line.
    pub fn map(&self) -> CodeMap {
        let place =
            |info: &Arc<FunctionInfo>| Place::new(info.name.clone(), info.file.clone(), info.line);
        let addresses = self.memory.addresses();
        let entry = self.entry.address() - addresses.start;
        CodeMap {
            unit: self.metadata.number,
            name: self.metadata.name.clone(),
            installed_at: self.installed_at,
            address: addresses.start as u64,
            instructions: entry as u32..addresses.len() as u32,
            functions: self.metadata.functions.iter().map(place).collect(),
            lines: self.lines.to_vec(),
        }
    }

    /// What a profiler needs to attribute an address to a stack of frames.
    pub fn records(&self) -> [Record; 2] {
        let calls = self.metadata.inlined_at.iter().map(|&call| self.metadata.line_of(call?));
        [Record::Map(self.map()), Record::InlinedAt(calls.collect())]
    }

    /// What `jitd code` shows.
    pub fn listing(&self) -> Listing {
        let model = &self.metadata.schema.values;
        let exits = self.exits.iter().zip(&self.exit_counts).map(|(exit, count)| ExitReport {
            source: self.metadata.line_of(exit.blame).unwrap_or_default(),
            reason: exit.reason.to_string(),
            expected: exit
                .guilty
                .map_or_else(String::new, |it| describe_kinds(model, it.passing).to_string()),
            count: count.load(Ordering::Relaxed),
        });
        let patchpoints = self.patchpoints.iter().map(|it| (it.at.0, it.exit.0)).collect();
        Listing { bytes: self.memory.read(), exits: exits.collect(), patchpoints }
    }
}
