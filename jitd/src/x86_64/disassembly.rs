//! Disassembles a unit in Intel syntax, with labels in place of addresses and a comment on each
//! side exit.

use iced_x86::{
    Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind,
    SymbolResolver, SymbolResult,
};
use std::collections::{BTreeMap, BTreeSet};

/// The column at which comments start.
const INSTRUCTION_WIDTH: usize = 44;

/// The label to show for each offset that an instruction can refer to.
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
        // The code is decoded as if at address zero, so a small immediate could pass for an offset.
        let is_address = match instruction.op_kind(instruction_operand?) {
            OpKind::Memory => instruction.is_ip_rel_memory_operand(),
            kind => kind == OpKind::NearBranch64,
        };
        let name = self.0.get(&address).filter(|_| is_address)?;
        Some(SymbolResult::with_str(address, name))
    }
}

/// What to show beside the code. Positions are offsets in it, and all text must be printable.
pub struct Annotations {
    /// Where the instructions start. Constants come before that.
    pub entry: u32,
    /// A comment to put above an instruction, such as its source line.
    pub headings: BTreeMap<u64, String>,
    /// The cause of each side exit, by the exit's index.
    pub exits: Vec<String>,
    /// Each patchpoint, and the exit stub that it jumps to once it is patched.
    pub patchpoints: BTreeMap<u64, u64>,
    /// Names for the words before `entry` that hold addresses.
    pub literals: Vec<(u64, String)>,
}

pub fn disassemble(bytes: &[u8], annotations: Annotations) -> String {
    let Annotations { entry, headings, exits, patchpoints: patched, literals } = annotations;
    let (start, (constants, bytes)) =
        (entry.into(), bytes.split_at(bytes.len().min(entry as usize)));
    let instructions: Vec<Instruction> =
        Decoder::with_ip(64, bytes, start, DecoderOptions::NONE).into_iter().collect();
    let destination = |instruction: &Instruction| match instruction.op0_kind() {
        OpKind::NearBranch64 => Some(instruction.near_branch64()),
        _ => patched.get(&instruction.ip()).copied(),
    };
    let targets: BTreeSet<u64> = instructions.iter().filter_map(destination).collect();
    let stubs: BTreeMap<u64, usize> = (instructions.iter())
        .filter(|instruction| targets.contains(&instruction.ip()))
        .filter_map(|instruction| Some((instruction.ip(), exit_pushed(instruction, exits.len())?)))
        .collect();

    let constants =
        constants.as_chunks().0.iter().map(|&word| format!("={:#x}", u64::from_le_bytes(word)));
    let mut names: BTreeMap<u64, String> =
        (0..).step_by(8).zip(constants).chain(literals).collect();
    let plain_targets = targets.iter().filter(|target| !stubs.contains_key(target));
    names.extend(plain_targets.zip(1..).map(|(&at, number)| (at, format!("L{number}"))));
    names.extend(stubs.iter().map(|(&at, index)| (at, format!("exit{index}"))));
    names.insert(start, "entry".into());

    let (mut text, mut formatter) = (String::new(), formatter(Names(names.clone())));
    for instruction in &instructions {
        let at = instruction.ip();
        text.extend(names.get(&at).map(|label| format!("{label}:\n")));
        text.extend(headings.get(&at).map(|heading| format!("  ; {heading}\n")));
        let mut assembly = String::new();
        formatter.format(instruction, &mut assembly);
        if let Some(&index) = destination(instruction).and_then(|target| stubs.get(&target)) {
            let patch = match (patched.contains_key(&at), instruction.mnemonic()) {
                (false, _) => String::new(),
                (true, Mnemonic::Nop) => format!("patchpoint for exit{index}: "),
                (true, _) => "patchpoint, PATCHED: ".into(),
            };
            let cause = &exits[index];
            assembly = format!("{assembly:<INSTRUCTION_WIDTH$}; {patch}{cause}");
        }
        text += &format!("  {at:04x}  {assembly}\n");
    }
    text
}

/// An exit's stub starts by pushing the exit's index.
fn exit_pushed(instruction: &Instruction, exits: usize) -> Option<usize> {
    let index = instruction.try_immediate(0).ok()? as usize;
    (instruction.mnemonic() == Mnemonic::Push && index < exits).then_some(index)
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
