//! Answers the daemon's questions about code.

use crate::Agent;
use crate::code::installed::Installed;
use jitd_proto::code::Record;
use jitd_proto::message::Inspect;

/// A generous bound on what making and queueing an answer takes.
pub(super) fn bytes_for_answer(agent: &Agent) -> usize {
    8 * agent.stats().code_bytes as usize
}

/// Returns a stream of records.
pub(super) fn answer(agent: &Agent, Inspect { since, function, .. }: &Inspect) -> Vec<u8> {
    let mut stream = Vec::new();
    Record::Interpreter(agent.options().interpreter.clone()).encode_to(&mut stream);
    agent.visit_code(|code| {
        if code.installed_at() >= *since && function.as_deref().is_none_or(|it| is_named(code, it))
        {
            Record::Map(code.map()).encode_to(&mut stream);
            if function.is_some() {
                Record::Listing(code.listing()).encode_to(&mut stream);
            }
        }
    });
    stream
}

/// By its name, by the end of its file's name and its line, or by both as a profile shows them.
fn is_named(code: &Installed, wanted: &str) -> bool {
    code.origin.functions.iter().any(|function| {
        let place = format!("/{}:{}", function.file, function.line);
        let end = wanted.strip_prefix(&format!("{} ", function.name)).unwrap_or(wanted);
        let end = end.trim_start_matches("./").trim_start_matches('/');
        function.name == wanted || place.ends_with(&format!("/{end}"))
    })
}
