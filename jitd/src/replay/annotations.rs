//! Builds the disassembler's annotations from a unit and the compiler's output.

use super::exits::{describe_cause, describe_site};
use crate::x86_64::Annotations;
use jitd_compiler::Unit;
use jitd_compiler::output::{Code, CodeOffset, Relocation};
use jitd_proto::printable;

pub fn annotate(unit: &Unit, code: &Code) -> Annotations {
    let literal = |&(CodeOffset(at), relocation)| {
        let name = match relocation {
            Relocation::Symbol(symbol) => printable(&unit.symbols[symbol]),
            Relocation::ExitHandler => "exit handler".into(),
            Relocation::Owner => "owner".into(),
        };
        (at.into(), format!("<{name}>"))
    };
    Annotations {
        entry: code.entry.0,
        headings: code
            .sites
            .iter()
            .map(|&(at, site)| (at.0.into(), describe_site(unit, site)))
            .collect(),
        exits: code.exits.iter().map(|exit| describe_cause(unit, exit)).collect(),
        patchpoints: code.patchpoints.iter().map(|it| (it.at.0.into(), it.exit.0.into())).collect(),
        literals: code.relocations.iter().map(literal).collect(),
    }
}
