//! Where installed code lies: in the agent's memory, or in that of a VM with its own JIT.

use super::memory::Allocation;
use crate::base::membarrier::synchronize_cores;
use crate::base::peek::Memory;
use crate::base::x64::patch::{self, JMP_REL32};
use jitd_compiler::output::Patchpoint;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};

/// Code that the VM has placed itself, and may unmap before it tells the agent.
#[derive(Debug)]
pub(crate) struct HostMemory {
    address: usize,
    pub length: usize,
    /// The address through which it can be written.
    writable: Option<usize>,
}

impl HostMemory {
    pub fn new(address: usize, length: usize) -> HostMemory {
        HostMemory { address, length: length.min(usize::MAX - address), writable: None }
    }

    /// # Safety
    ///
    /// As for [`MachineCode::patchable_at`](crate::MachineCode::patchable_at).
    pub unsafe fn written_through(self, writable: *mut u8) -> HostMemory {
        HostMemory { writable: Some(writable.expose_provenance()), ..self }
    }

    pub fn is_writable(&self) -> bool {
        self.writable.is_some()
    }

    /// Its first bytes, or zeros if they are gone.
    pub fn read(&self, length: usize) -> Vec<u8> {
        let length = length.min(self.length);
        Memory::new().bytes(self.address, length).unwrap_or_else(|| vec![0; length])
    }

    pub fn arm(&self, patchpoints: &[Patchpoint]) {
        patchpoints.iter().for_each(|&it| self.write(it.at.bytes(), &patch::armed(it)));
    }

    fn write(&self, offset: usize, bytes: &[u8]) {
        let Some(writable) = self.writable else { return };
        for (offset, &byte) in (offset..self.length).zip(bytes) {
            // SAFETY: the host has promised that the byte can be written.
            let place = unsafe {
                AtomicU8::from_ptr(std::ptr::with_exposed_provenance_mut(writable + offset))
            };
            place.store(byte, Ordering::Release);
        }
    }
}

pub(crate) enum CodeMemory {
    Agent(Allocation),
    Host(HostMemory),
}

impl CodeMemory {
    pub fn addresses(&self) -> Range<usize> {
        let (CodeMemory::Agent(Allocation { address, length, .. })
        | CodeMemory::Host(HostMemory { address, length, .. })) = *self;
        address..address + length
    }

    pub fn read(&self) -> Vec<u8> {
        match self {
            CodeMemory::Agent(allocation) => allocation.read(),
            CodeMemory::Host(memory) => memory.read(memory.length),
        }
    }

    /// Turns each patchpoint into a jump, and returns once all cores see that.
    pub fn patch(&self, patchpoints: &[Patchpoint]) {
        match self {
            CodeMemory::Agent(allocation) => allocation.patch(patchpoints),
            CodeMemory::Host(_) if patchpoints.is_empty() => {}
            CodeMemory::Host(memory) => {
                patchpoints.iter().for_each(|it| memory.write(it.at.bytes(), &[JMP_REL32]));
                synchronize_cores();
            }
        }
    }

    /// See [`Allocation::make_unwindable`]. A host sees to its own memory.
    pub fn make_unwindable(&self) -> bool {
        match self {
            CodeMemory::Agent(allocation) => allocation.make_unwindable(),
            CodeMemory::Host(_) => true,
        }
    }

    pub fn keep_address(&self) {
        if let CodeMemory::Agent(allocation) = self {
            allocation.keep_address();
        }
    }
}
