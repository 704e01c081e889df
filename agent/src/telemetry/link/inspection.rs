//! Answers the daemon's questions about code and stacks.

use crate::base::context::Context;
use crate::code::cache::CodeCache;
use crate::code::installed::InstalledCode;
use crate::telemetry::meter::Meter;
use jitd_proto::code::Record;
use jitd_proto::counters::Gauge;
use jitd_proto::message::{Inspect, Sample};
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
            match function {
                Some(_) => [Record::Map(code.map()), Record::Listing(code.listing())],
                None => code.records(),
            }
            .iter()
            .for_each(|record| record.encode_to(&mut stream));
        }
    });
    stream
}

/// Returns the new code, and then the new samples. The samples are taken first, so that the code covers them all.
pub(super) fn answer_with_stacks(cache: &CodeCache, meter: &Meter, request: &Sample) -> Vec<u8> {
    let stacks = meter.stacks(request.frequency, request.stacks_since);
    let mut stream = answer(cache, &Inspect { since: request.code_since, ..Inspect::default() });
    Record::Stacks(stacks).encode_to(&mut stream);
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
