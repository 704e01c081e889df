//! Tells outside tools about compiled code.

mod elf;
pub(crate) mod gdb;
mod jitdump;
mod perf_map;
mod process_file;

use crate::Agent;
use crate::code::installed::Installed;
use jitd_proto::code::Record;
use jitd_proto::message::Switches;
use process_file::ProcessFile;

/// Writes the code to each file that the options ask for. A forked child has files of its own.
pub(crate) fn to_files(agent: &Agent, installed: &Installed) {
    if agent.is_on(Switches::PERF_MAP) {
        to_perf_map(agent, installed);
    }
    if let Some(folder) = &agent.options().jitdump {
        jitdump::add(folder, installed);
    }
    to_code_maps(agent, Some(installed));
}

/// Even with no code, the file tells a profiler what the interpreter is.
pub(crate) fn to_code_maps(agent: &Agent, installed: Option<&Installed>) {
    static FILE: ProcessFile = ProcessFile::keeping_old("the code map");
    let Some(folder) = &agent.options().code_maps else { return };
    FILE.append(&folder.join(format!("{}.code", std::process::id())), |_, is_new| {
        let header = is_new.then(|| Record::Interpreter(agent.options().interpreter.clone()));
        let (map, mut bytes) = (installed.map(|code| Record::Map(code.map())), Vec::new());
        header.into_iter().chain(map).for_each(|record| record.encode_to(&mut bytes));
        Ok(bytes)
    });
}

pub(crate) fn to_perf_map(agent: &Agent, installed: &Installed) {
    // The map cannot take a line back.
    installed.placed.keep_address();
    perf_map::add(
        installed.instructions(),
        &installed.origin.name,
        agent.options().shares_perf_map,
    );
}
