//! An object file that gives a debugger a unit's name, lines and frames, but not its code.

use crate::base::x64::elf::{ByteOrder, dwarf_encoding, object_file};
use crate::base::x64::patch::PATCHPOINT_BYTES;
use crate::base::x64::unwind;
use crate::code::installed::InstalledCode;
use gimli::constants::*;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections,
};
use jitd_proto::code::CodeMap;
use jitd_proto::printable;
use object::build::elf::SectionData;
use object::elf;
use std::error::Error;
use std::os::unix::ffi::OsStringExt;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub(super) fn describe(installed: &InstalledCode) -> Result<Vec<u8>> {
    let map = installed.map();
    let (start, size) = (map.addresses().start, map.instructions.len() as u64);
    let mut file = object_file();
    let text = file.sections.add();
    (text.name, text.sh_type, text.sh_addr) = (".text".into(), elf::SHT_NOBITS, start);
    (text.sh_flags, text.data) =
        (elf::SHF_ALLOC | elf::SHF_EXECINSTR, SectionData::UninitializedData(size));
    let (text, symbol) = (text.id(), file.symbols.add());
    (symbol.name, symbol.section) = (printable(&map.name).into_bytes().into(), Some(text));
    symbol.set_st_info(elf::STB_GLOBAL, elf::STT_FUNC);
    symbol.st_size = size;

    let mut add = |name: &'static str, kind, data| {
        let section = file.sections.add();
        (section.name, section.sh_type, section.data) = (name.into(), kind, data);
        section.sh_addralign = if kind == elf::SHT_SYMTAB { 8 } else { 1 };
    };
    let frames = unwind::frames(
        &installed.frame_changes,
        map.instructions.clone(),
        (start, DW_EH_PE_absptr),
    )?;
    add(".eh_frame", elf::SHT_PROGBITS, SectionData::Data(frames.into()));
    debug_sections(installed, &map)?.for_each(|id, section| {
        if !section.slice().is_empty() {
            add(id.name(), elf::SHT_PROGBITS, SectionData::Data(section.slice().to_vec().into()));
        }
        Result::Ok(())
    })?;
    add(".symtab", elf::SHT_SYMTAB, SectionData::Symbol);
    add(".strtab", elf::SHT_STRTAB, SectionData::String);
    add(".shstrtab", elf::SHT_STRTAB, SectionData::SectionString);
    let mut bytes = Vec::new();
    file.write(&mut bytes)?;
    Ok(bytes)
}

/// DWARF has no room for an empty name.
fn text(name: &str) -> Vec<u8> {
    printable(if name.is_empty() { "?" } else { name }).into()
}

fn debug_sections(
    installed: &InstalledCode,
    map: &CodeMap,
) -> Result<Sections<EndianVec<ByteOrder>>> {
    let encoding = dwarf_encoding(4);
    let own = map.functions.first().ok_or("the unit has no function")?;
    let folder = std::env::current_dir().unwrap_or_else(|_| "/".into()).into_os_string().into_vec();
    let (folder_name, file_name) =
        (LineString::String(folder.clone()), LineString::String(text(&own.file)));
    let mut lines =
        LineProgram::new(encoding, Default::default(), folder_name, None, file_name, None);
    let start = Address::Constant(map.addresses().start);
    lines.begin_sequence(Some(start));
    for &(mut offset, source) in &map.lines {
        // A debugger would put back the byte under its breakpoint, and so undo a part of a patch.
        while installed.patchpoints.binary_search_by_key(&offset, |it| it.at.0).is_ok() {
            offset += PATCHPOINT_BYTES as u32;
        }
        let name = LineString::String(text(&map.functions[source.function as usize].file));
        lines.row().file = lines.add_file(name, lines.default_directory(), None);
        lines.row().line = source.line.into();
        lines.row().address_offset = (offset - map.instructions.start).into();
        lines.generate_row();
    }
    lines.end_sequence(map.instructions.len() as u64);

    let mut dwarf = DwarfUnit::new(encoding);
    dwarf.unit.line_program = lines;
    let (root, size) = (dwarf.unit.root(), map.instructions.len() as u64);
    dwarf.unit.get_mut(root).set(DW_AT_comp_dir, AttributeValue::String(folder));
    let function = dwarf.unit.add(root, DW_TAG_subprogram);
    for (entry, name) in [(root, &own.file), (function, &own.function)] {
        let entry = dwarf.unit.get_mut(entry);
        entry.set(DW_AT_name, AttributeValue::String(text(name)));
        entry.set(DW_AT_low_pc, AttributeValue::Address(start));
        entry.set(DW_AT_high_pc, AttributeValue::Udata(size));
    }
    let mut sections = Sections::new(EndianVec::new(ByteOrder));
    dwarf.write(&mut sections)?;
    Ok(sections)
}
