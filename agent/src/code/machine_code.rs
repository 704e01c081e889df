//! Machine code that a VM's own JIT has made, and how it becomes installed code like the agent's.

use super::installed::Metadata;
use super::placement::HostMemory;
use crate::base::options::Options;
use crate::base::x64::patch::{self, PATCHPOINT_BYTES, Word};
use crate::base::x64::unwind;
use crate::ir::{Encoding, Schema};
use crate::profile::function::FunctionInfo;
use jitd_compiler::ir::{FunctionRef, Site};
use jitd_compiler::output::{Code, CodeOffset, Patchpoint};
use jitd_proto::message::Place;
use rustc_hash::FxHashMap;
use std::sync::Arc;

const MAX_BYTES: usize = 1 << 30;

/// The code of one unit, from a VM's own JIT. It is entered at its first byte.
///
/// Unwinders take code that starts with `push rbp; mov rbp, rsp` to keep that frame, and any other to have none.
#[derive(Debug)]
pub struct MachineCode {
    /// Empty if it is in the host's memory.
    bytes: Vec<u8>,
    host_memory: Option<HostMemory>,
    lines: Vec<(u32, Place)>,
    patchpoints: Vec<Patchpoint>,
}

/// Why a VM's own JIT has given a compile up.
#[derive(Clone, Debug)]
pub struct Abort {
    pub(crate) reason: String,
    pub(crate) place: Option<Place>,
}

impl Abort {
    /// `reason` becomes a label in the metrics, so it should have no address in it.
    pub fn new(reason: impl Into<String>) -> Abort {
        Abort { reason: reason.into(), place: None }
    }

    /// Gives the line to blame, in place of the unit's own.
    pub fn at(self, place: Place) -> Abort {
        Abort { place: Some(place), ..self }
    }
}

impl MachineCode {
    /// The size of a patchpoint.
    pub const PATCHPOINT_BYTES: usize = PATCHPOINT_BYTES;

    /// Code that the agent copies to its own memory, and that counts against `code-limit`. It must run at any
    /// address that is a multiple of 16.
    pub fn new(bytes: Vec<u8>) -> MachineCode {
        MachineCode { bytes, host_memory: None, lines: Vec::new(), patchpoints: Vec::new() }
    }

    /// Code that stays where the VM has put it.
    pub fn at(address: usize, length: usize) -> MachineCode {
        MachineCode {
            host_memory: Some(HostMemory::new(address, length)),
            ..MachineCode::new(Vec::new())
        }
    }

    /// Likewise, for code with patchpoints. The agent writes those through `writable`, which is the code's own address,
    /// or that of another mapping of its pages.
    ///
    /// # Safety
    ///
    /// So many bytes at `writable` can be written until the unit is dropped. The code does not run before it is installed.
    pub unsafe fn patchable_at(address: usize, length: usize, writable: *mut u8) -> MachineCode {
        // SAFETY: the caller's promise.
        let memory = unsafe { HostMemory::new(address, length).written_through(writable) };
        MachineCode { host_memory: Some(memory), ..MachineCode::new(Vec::new()) }
    }

    /// Says that the code from `offset` on belongs to this line, which may be in another function.
    pub fn add_line(&mut self, offset: u32, place: Place) {
        self.lines.push((offset, place));
    }

    /// Makes a patchpoint of the five bytes at `offset`, which the VM has left for that, at a place where the flags are
    /// dead. The agent fills them with an instruction that changes only the flags, and an invalidation turns that into a
    /// jump to the offset `exit`, by one atomic store. Patchpoints start at least 8 bytes apart, and need no alignment.
    pub fn add_patchpoint(&mut self, offset: u32, exit: u32) {
        self.patchpoints.push(Patchpoint { at: CodeOffset(offset), exit: CodeOffset(exit) });
    }

    pub(crate) fn has_patchpoints(&self) -> bool {
        !self.patchpoints.is_empty()
    }

    fn check(&self, length: usize) -> Result<(), String> {
        if !(1..=MAX_BYTES).contains(&length) {
            return Err(format!("the code has {length} bytes; it must have 1 to {MAX_BYTES}"));
        }
        if let Some((offset, _)) = self.lines.iter().find(|(offset, _)| *offset as usize >= length)
        {
            return Err(format!(
                "a line starts at offset {offset}, past the code's {length} bytes"
            ));
        }
        let mut free_from = 0;
        for Patchpoint { at, exit } in &self.patchpoints {
            let at = at.bytes();
            if at + PATCHPOINT_BYTES > length || exit.bytes() >= length {
                return Err(format!(
                    "the patchpoint at offset {at}, or its exit, is past the code's {length} bytes"
                ));
            } else if at < free_from {
                return Err(format!(
                    "the patchpoint at offset {at} is too near the one before; put them 8 bytes apart"
                ));
            } else if self.host_memory.as_ref().is_some_and(|it| !it.is_writable()) {
                return Err(
                    "the code has patchpoints; give an address through which it can be written"
                        .into(),
                );
            }
            free_from = at + size_of::<Word>();
        }
        Ok(())
    }

    /// Checks the code and arms its patchpoints. `own` is the unit's function.
    pub(crate) fn prepare(
        mut self,
        number: u64,
        name: String,
        own: &Place,
        options: &Options,
    ) -> Result<(Code, Metadata, Option<HostMemory>), String> {
        self.lines.sort_by_key(|&(offset, _)| offset);
        self.patchpoints.sort_by_key(|patchpoint| patchpoint.at);
        self.check(self.host_memory.as_ref().map_or(self.bytes.len(), |memory| memory.length))?;
        let MachineCode { mut bytes, host_memory, lines, patchpoints } = self;
        // The host's memory is written only at the install, under the lock that keeps the unit from being dropped.
        for &patchpoint in patchpoints.iter().filter(|_| host_memory.is_none()) {
            bytes[patchpoint.at.bytes()..][..PATCHPOINT_BYTES]
                .copy_from_slice(&patch::armed(patchpoint));
        }
        let frame_changes = match &host_memory {
            // Reading it takes system calls, and only these two tools would use the result.
            Some(_) if !options.gdb && options.jitdump.is_none() => {
                unwind::changes_of_prologue(&[])
            }
            Some(memory) => unwind::changes_of_prologue(&memory.read(unwind::PROLOGUE.len())),
            None => unwind::changes_of_prologue(&bytes),
        };
        let (functions, sites) = line_table(own, lines);
        let metadata = Metadata {
            number,
            name,
            schema: Arc::new(Schema::new(Encoding::Pair, &[], &[])),
            inlined_at: vec![None; functions.len()],
            functions: functions.into_iter().map(Arc::new).collect(),
            bindings: Vec::new(),
        };
        Ok((
            Code { bytes, patchpoints, sites, frame_changes, ..Code::default() },
            metadata,
            host_memory,
        ))
    }
}

/// The lines as the agent's own code has them. Each counts as an instruction of its function.
fn line_table(
    own: &Place,
    lines: Vec<(u32, Place)>,
) -> (Vec<FunctionInfo>, Vec<(CodeOffset, Site)>) {
    let describe =
        |it: &Place| FunctionInfo::new(0, &it.function, []).defined_at(&it.file, it.line);
    let mut indexes = FxHashMap::from_iter([((own.function.clone(), own.file.clone()), 0)]);
    let (mut functions, mut sites) = (vec![describe(own)], Vec::new());
    let start = lines.first().is_none_or(|&(offset, _)| offset > 0).then(|| (0, own.clone()));
    for (offset, place) in start.into_iter().chain(lines) {
        let index =
            *indexes.entry((place.function.clone(), place.file.clone())).or_insert_with(|| {
                functions.push(describe(&place));
                functions.len() - 1
            });
        let (function, lines) = (FunctionRef::from_u32(index as u32), &mut functions[index].lines);
        sites.push((CodeOffset(offset), Site { function, pc: lines.len() as u32 }));
        lines.push(place.line);
    }
    (functions, sites)
}
