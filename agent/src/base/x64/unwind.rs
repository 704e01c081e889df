//! DWARF call frame information for compiled code, which lets an unwinder step over its frames.
//!
//! The compiler reports where each unit's prologue and epilogues change the frame. Here that becomes an
//! `.eh_frame` section, for gdb, for perf or for libgcc.

use super::elf::dwarf_encoding;
use gimli::write::{
    Address, CallFrameInstruction as Rule, CommonInformationEntry, EhFrame, EndianVec,
    FrameDescriptionEntry, FrameTable,
};
use gimli::{DW_EH_PE_datarel, DW_EH_PE_pcrel, DW_EH_PE_sdata4, DW_EH_PE_udata4};
use gimli::{DwEhPe, LittleEndian, X86_64};
use jitd_compiler::output::{CodeOffset, NativeFrame};
use std::io;
use std::ops::Range;

/// The size of an `.eh_frame_hdr` with one entry.
pub(crate) const INDEX_BYTES: usize = 20;

type Changes = [(CodeOffset, NativeFrame)];

/// `push rbp; mov rbp, rsp`.
pub(crate) const PROLOGUE: [u8; 4] = [0x55, 0x48, 0x89, 0xE5];

/// How the frame changes in code from another compiler, as far as its first bytes tell.
pub(crate) fn changes_of_prologue(code: &[u8]) -> Vec<(CodeOffset, NativeFrame)> {
    match code.starts_with(&PROLOGUE) {
        true => vec![(CodeOffset(1), NativeFrame::Started), (CodeOffset(4), NativeFrame::Complete)],
        false => Vec::new(),
    }
}

/// An `.eh_frame` for the instructions at the offsets `code`. `address` is that of the first one, in the given
/// pointer encoding.
pub(crate) fn frames(
    changes: &Changes,
    code: Range<u32>,
    (address, encoding): (u64, DwEhPe),
) -> io::Result<Vec<u8>> {
    let mut common = CommonInformationEntry::new(dwarf_encoding(1), 1, -8, X86_64::RA);
    common.fde_address_encoding = encoding;
    common.add_instruction(Rule::Cfa(X86_64::RSP, 8));
    common.add_instruction(Rule::Offset(X86_64::RA, -8));

    let mut entry = FrameDescriptionEntry::new(Address::Constant(address), code.len() as u32);
    for &(CodeOffset(at), frame) in changes.iter().filter(|(at, _)| code.contains(&at.0)) {
        let saved = Rule::Offset(X86_64::RBP, -16);
        let rules = match frame {
            NativeFrame::Absent => [Rule::Cfa(X86_64::RSP, 8), Rule::SameValue(X86_64::RBP)],
            NativeFrame::Started => [Rule::Cfa(X86_64::RSP, 16), saved],
            NativeFrame::Complete => [Rule::Cfa(X86_64::RBP, 16), saved],
        };
        rules.into_iter().for_each(|rule| entry.add_instruction(at - code.start, rule));
    }
    let (mut table, mut section) = (FrameTable::default(), EhFrame(EndianVec::new(LittleEndian)));
    let common = table.add_cie(common);
    table.add_fde(common, entry);
    table.write_eh_frame(&mut section).map_err(io::Error::other)?;
    // A zero length ends the section.
    Ok([section.0.slice(), &[0; 4]].concat())
}

/// An `.eh_frame` that takes every instruction at these addresses to have a complete frame.
pub(crate) fn frame_pointer_rule(addresses: Range<usize>) -> io::Result<Vec<u8>> {
    let length = addresses.len().try_into().map_err(io::Error::other)?;
    let start = (addresses.start as u64, gimli::DW_EH_PE_absptr);
    frames(&[(CodeOffset(0), NativeFrame::Complete)], 0..length, start)
}

/// An `.eh_frame` followed by its `.eh_frame_hdr`. `perf inject` places them at the first multiple of 8 past the
/// code, and all offsets in them are relative to that place.
pub(crate) fn tables_for_perf(changes: &Changes, code: Range<u32>) -> io::Result<Vec<u8>> {
    let (relative, code_bytes) = (DW_EH_PE_pcrel | DW_EH_PE_sdata4, code.len().next_multiple_of(8));
    let mut bytes = frames(changes, code, (code_bytes.wrapping_neg() as u64, relative))?;
    let frames = -(bytes.len() as i32);
    let common_bytes = 4 + bytes.first_chunk().map_or(0, |&length| i32::from_le_bytes(length));
    bytes.extend([1, relative.0, DW_EH_PE_udata4.0, (DW_EH_PE_datarel | DW_EH_PE_sdata4).0]);
    let words = [frames - 4, 1, frames - code_bytes as i32, frames + common_bytes];
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    Ok(bytes)
}

/// The bytes to leave free after a unit. perf takes the tables to be mapped there, so no other code may be.
pub(crate) fn room_for_perf(changes: &Changes, code: Range<u32>) -> usize {
    tables_for_perf(changes, code).map_or(0, |tables| 8 + tables.len())
}
