//! What one compile speculates on. It is made on the VM's thread, and owns all that the back end reads on the pool.

use crate::bytecode::Program;
use jitd_agent::ir::{Kind, Pc, Reason};
use jitd_agent::{Function, Place, Request};

pub struct Plan {
    pub program: Program,
    pub entry: Pc,
    /// For each instruction, the kind that both of its operands are expected to have, if there is one.
    pub kinds: Vec<Option<Kind>>,
    pub places: Vec<Option<Place>>,
    pub flag: bool,
}

impl Plan {
    pub fn new(program: Program, function: &Function, flag: bool, request: &Request) -> Plan {
        let kind_at = |pc: Pc| {
            let [left, right] =
                function.profile()[pc as usize].operands.each_ref().map(|it| it.only());
            left.filter(|_| left == right && request.may_speculate_at(function, pc, Reason::Type))
        };
        let pcs = 0..program.code.len() as Pc;
        Plan {
            program,
            entry: request.entry_pc(),
            kinds: pcs.clone().map(kind_at).collect(),
            places: pcs.map(|pc| function.place(Some(pc))).collect(),
            flag,
        }
    }
}
