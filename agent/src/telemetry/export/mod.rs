//! Tells outside tools about compiled code. To them it is anonymous memory, so each needs the names, lines
//! and unwind rules in a format of its own.

pub(crate) mod dump;
mod elf;
pub(crate) mod gdb;
mod jitdump;
mod perf_map;
mod process_file;

use crate::base::context::Context;
use crate::base::stderr::warn;
use crate::code::installed::InstalledCode;
use jitd_proto::code::Record;
use jitd_proto::message::Switches;
use process_file::ProcessFile;

/// The code cache's listener.
pub(crate) fn on_install(context: &Context, code: &mut InstalledCode) {
    if context.options.gdb {
        match gdb::Registration::new(code) {
            Ok(registration) => code.keep_until_freed(registration),
            Err(error) => warn(format!("cannot tell gdb of code: {error}")),
        }
    }
    to_files(context, code);
}

/// Writes the code to each file that the options ask for. A forked child has files of its own.
pub(super) fn to_files(context: &Context, code: &InstalledCode) {
    if context.is_on(Switches::PERF_MAP) {
        to_perf_map(context, code);
    }
    if let Some(folder) = &context.options.jitdump {
        jitdump::add(folder, code);
    }
    if context.options.code_maps.is_some() {
        to_code_maps(context, code.records());
    }
}

/// Adds to the file that `jitd run --profile` reads. Even with no records, that names the interpreter's functions.
pub(super) fn to_code_maps(context: &Context, records: impl IntoIterator<Item = Record>) {
    static FILE: ProcessFile = ProcessFile::keeping_old("the code map");
    let Some(folder) = &context.options.code_maps else { return };
    FILE.append(&folder.join(format!("{}.code", std::process::id())), |_, is_new| {
        let mut bytes = Vec::new();
        if is_new {
            Record::Interpreter(context.options.interpreter.clone()).encode_to(&mut bytes);
        }
        records.into_iter().for_each(|record| record.encode_to(&mut bytes));
        Ok(bytes)
    });
}

pub(super) fn to_perf_map(context: &Context, code: &InstalledCode) {
    // The map has no way to say that code is gone, so its address must not be used again.
    code.memory.keep_address();
    perf_map::add(code.instructions(), &code.metadata.name, context.options.shares_perf_map);
}
