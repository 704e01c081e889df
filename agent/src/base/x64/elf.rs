//! How ELF and DWARF name this processor.

use gimli::{Encoding, Format};
use object::build::elf::Builder;
use object::{Endianness, elf};

pub(crate) use gimli::LittleEndian as ByteOrder;
pub(crate) use object::elf::EM_X86_64 as MACHINE;

/// An empty relocatable object file.
pub(crate) fn object_file<'a>() -> Builder<'a> {
    let mut file = Builder::new(Endianness::Little, true);
    (file.header.e_type, file.header.e_machine) = (elf::ET_REL, MACHINE);
    file
}

pub(crate) fn dwarf_encoding(version: u16) -> Encoding {
    Encoding { format: Format::Dwarf32, version, address_size: 8 }
}
