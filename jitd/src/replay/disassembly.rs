//! Machine code in Intel syntax, with names in place of addresses.

use super::exits::{describe_cause, describe_site};
use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind,
    SymbolResolver, SymbolResult,
};
use jitd_compiler::Unit;
use jitd_compiler::output::{Code, CodeOffset, Relocation};
use jitd_proto::printable;
use std::collections::{BTreeMap, BTreeSet};

/// Where comments start.
const INSTRUCTION_WIDTH: usize = 44;

/// What is at each offset that an instruction refers to.
struct Names(BTreeMap<u64, String>);

impl SymbolResolver for Names {
    fn symbol(
        &mut self,
        instruction: &Instruction,
        _operand: u32,
        instruction_operand: Option<u32>,
        address: u64,
        _address_size: u32,
    ) -> Option<SymbolResult<'_>> {
        // The code is not placed, so any small number could pass for one of its addresses.
        let is_address = match instruction.op_kind(instruction_operand?) {
            OpKind::Memory => instruction.is_ip_rel_memory_operand(),
            kind => kind == OpKind::NearBranch64,
        };
        let name = self.0.get(&address).filter(|_| is_address)?;
        Some(SymbolResult::with_str(address, name))
    }
}

pub fn disassemble(unit: &Unit, code: &Code) -> String {
    let (start, bytes) = (u64::from(code.entry.0), &code.bytes[code.entry.bytes()..]);
    let instructions: Vec<Instruction> =
        Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter().collect();
    let patched: BTreeMap<u64, u64> =
        code.patchpoints.iter().map(|point| (point.at.0.into(), point.exit.0.into())).collect();
    let sites: BTreeMap<u64, _> =
        code.sites.iter().map(|&(CodeOffset(at), site)| (at.into(), site)).collect();
    let destination = |instruction: &Instruction| match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch64()),
        _ => patched.get(&instruction.ip()).copied(),
    };
    let targets: BTreeSet<u64> = instructions.iter().filter_map(destination).collect();
    let stubs: BTreeMap<u64, usize> = (instructions.iter())
        .filter(|instruction| targets.contains(&instruction.ip()))
        .filter_map(|instruction| Some((instruction.ip(), exit_pushed(instruction, code)?)))
        .collect();

    let mut names = literals(unit, code);
    let plain_targets = targets.iter().filter(|target| !stubs.contains_key(target));
    names.extend(plain_targets.zip(1..).map(|(&at, number)| (at, format!("L{number}"))));
    names.extend(stubs.iter().map(|(&at, index)| (at, format!("exit{index}"))));
    names.insert(start, "entry".into());

    let (mut text, mut formatter) = (String::new(), formatter(Names(names.clone())));
    for instruction in &instructions {
        let at = instruction.ip();
        text.extend(names.get(&at).map(|label| format!("{label}:\n")));
        text.extend(sites.get(&at).map(|&site| format!("  ; {}\n", describe_site(unit, site))));
        let mut assembly = String::new();
        formatter.format(instruction, &mut assembly);
        if let Some(&index) = destination(instruction).and_then(|target| stubs.get(&target)) {
            let patch = patched.get(&at).map(|_| format!("patchpoint for exit{index}: "));
            let (patch, cause) =
                (patch.unwrap_or_default(), describe_cause(unit, &code.exits[index]));
            assembly = format!("{assembly:<INSTRUCTION_WIDTH$}; {patch}{cause}");
        }
        text += &format!("  {at:04x}  {assembly}\n");
    }
    text
}

/// An exit's stub starts by pushing the exit's index.
fn exit_pushed(instruction: &Instruction, code: &Code) -> Option<usize> {
    let index = instruction.try_immediate(0).ok()? as usize;
    (instruction.mnemonic() == Mnemonic::Push && index < code.exits.len()).then_some(index)
}

/// Names each word before the entry by what it holds.
fn literals(unit: &Unit, code: &Code) -> BTreeMap<u64, String> {
    let words = code.bytes[..code.entry.bytes()].as_chunks().0.iter();
    let constants = words.map(|&word| format!("={:#x}", u64::from_le_bytes(word)));
    let addresses = code.relocations.iter().map(|&(CodeOffset(at), relocation)| {
        let name = match relocation {
            Relocation::Symbol(symbol) => printable(&unit.symbols[symbol]),
            Relocation::ExitHandler => "exit handler".into(),
            Relocation::Owner => "owner".into(),
        };
        (at.into(), format!("<{name}>"))
    });
    (0..).step_by(8).zip(constants).chain(addresses).collect()
}

fn formatter(names: Names) -> IntelFormatter {
    let mut formatter = IntelFormatter::with_options(Some(Box::new(names)), None);
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    options.set_first_operand_char_index(8);
    formatter
}
