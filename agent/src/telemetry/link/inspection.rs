//! Answers the daemon's questions about code.

use crate::base::context::Context;
use crate::code::cache::CodeCache;
use crate::code::installed::InstalledCode;
use jitd_proto::code::Record;
use jitd_proto::counters::Gauge;
use jitd_proto::message::Inspect;
use std::sync::atomic::Ordering::Relaxed;

/// A generous bound on what making and queueing an answer takes.
pub(super) fn bytes_for_answer(context: &Context) -> usize {
    8 * context.counters.gauge(Gauge::CodeBytes).load(Relaxed) as usize
}

/// Returns a stream of records.
pub(super) fn answer(cache: &CodeCache, Inspect { since, function, .. }: &Inspect) -> Vec<u8> {
    let mut stream = Vec::new();
    Record::Interpreter(cache.context.options.interpreter.clone()).encode_to(&mut stream);
    cache.for_each(|code| {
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

/// Whether `wanted` names a function in the code: by its name, by the end of its file's name and its line, or by
/// both, as a profile shows them.
fn is_named(code: &InstalledCode, wanted: &str) -> bool {
    code.metadata.functions.iter().any(|function| {
        let place = format!("/{}:{}", function.file, function.line);
        let end = wanted.strip_prefix(&format!("{} ", function.name)).unwrap_or(wanted);
        let end = end.trim_start_matches("./").trim_start_matches('/');
        function.name == wanted || place.ends_with(&format!("/{end}"))
    })
}
