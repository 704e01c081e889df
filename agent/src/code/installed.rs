//! A unit's code once it is in place, with the tables that go with it.

use crate::base::clock::perf_timestamp;
use crate::base::x64::unwind;
use crate::code::budget::Share;
use crate::code::memory::{self, Placed, Placement};
use crate::ir::{KindSet, Schema};
use crate::telemetry::export::gdb;
use crate::{Entry, FunctionInfo, Options};
use jitd_compiler::ir::{Site, ValueModel};
use jitd_compiler::output::{self, Code, CodeOffset, NativeFrame, Patchpoint};
use jitd_proto::code::{CodeMap, ExitReport, Listing, SourceLine};
use jitd_proto::message::Place;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

/// What a unit was built from.
pub(crate) struct Origin {
    pub number: u64,
    pub name: String,
    pub schema: Arc<Schema>,
    /// Indexed by `FunctionRef`.
    pub functions: Vec<Arc<FunctionInfo>>,
    /// The address of each symbol.
    pub bindings: Vec<usize>,
}

pub(crate) struct Installed {
    /// Comes first, so that a debugger lets go of the code before it is freed.
    registration: Option<gdb::Registration>,
    pub placed: Placed,
    pub entry: Entry,
    pub origin: Origin,
    pub patchpoints: Vec<Patchpoint>,
    pub exits: Vec<output::Exit>,
    /// How often each exit was taken.
    pub exit_counts: Box<[AtomicU32]>,
    pub frame_changes: Vec<(CodeOffset, NativeFrame)>,
    lines: Box<[(u32, SourceLine)]>,
    installed_at: u64,
    _share: Share,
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

impl Origin {
    fn line_of(&self, Site { function, pc }: Site) -> Option<SourceLine> {
        let line = self.functions.get(function.as_u32() as usize)?.line_of(pc);
        Some(SourceLine { function: function.as_u32(), line })
    }
}

impl Installed {
    pub fn new(
        code: Code,
        origin: Origin,
        share: Share,
        options: &Options,
    ) -> io::Result<Installed> {
        let Code { bytes, entry, patchpoints, exits, sites, frame_changes, .. } = code;
        let room = |_| unwind::room_for_perf(&frame_changes, entry.0..bytes.len() as u32);
        let padding = options.jitdump.as_ref().map_or(0, room);
        let placed = memory::place(&bytes, Placement { padding, is_private: options.gdb })?;
        let mut lines: Vec<_> =
            sites.iter().filter_map(|&(at, site)| Some((at.0, origin.line_of(site)?))).collect();
        // A debugger takes the second entry for the end of the prologue.
        let mut index = 0..;
        lines.dedup_by(|(_, line), (_, before)| index.next() > Some(0) && line == before);
        let mut installed = Installed {
            registration: None,
            entry: Entry::at(placed.address + entry.bytes()),
            placed,
            origin,
            patchpoints,
            exit_counts: exits.iter().map(|_| AtomicU32::new(0)).collect(),
            exits,
            frame_changes,
            lines: lines.into(),
            installed_at: perf_timestamp(),
            _share: share,
        };
        if options.gdb {
            let warn = |error: &String| {
                crate::telemetry::log::warn(format!("cannot tell gdb of code: {error}"))
            };
            installed.registration = gdb::Registration::new(&installed).inspect_err(warn).ok();
        }
        Ok(installed)
    }

    pub fn instructions(&self) -> Range<usize> {
        self.entry.address()..self.placed.address + self.placed.length
    }

    pub fn installed_at(&self) -> u64 {
        self.installed_at
    }

    pub fn map(&self) -> CodeMap {
        let place =
            |info: &Arc<FunctionInfo>| Place::new(info.name.clone(), info.file.clone(), info.line);
        let entry = self.entry.address() - self.placed.address;
        CodeMap {
            unit: self.origin.number,
            name: self.origin.name.clone(),
            installed_at: self.installed_at,
            address: self.placed.address as u64,
            instructions: entry as u32..self.placed.length as u32,
            functions: self.origin.functions.iter().map(place).collect(),
            lines: self.lines.to_vec(),
        }
    }

    pub fn listing(&self) -> Listing {
        let expected = |(kinds, _)| describe_kinds(&self.origin.schema.values, kinds).to_string();
        let exits = self.exits.iter().zip(&self.exit_counts).map(|(exit, count)| ExitReport {
            source: self.origin.line_of(exit.blame).unwrap_or_default(),
            reason: exit.reason.to_string(),
            expected: exit.guilty.map(expected).unwrap_or_default(),
            count: count.load(Ordering::Relaxed),
        });
        let patchpoints = self.patchpoints.iter().map(|it| (it.at.0, it.exit.0)).collect();
        Listing { bytes: self.placed.read(), exits: exits.collect(), patchpoints }
    }
}
