//! Compiles what saved profiles say is hot before a `fork`, so that each worker of a server starts with the code.

use crate::cpython::{Thread, runtime};
use crate::jit::{Jit, watch};
use crate::translate::{self, Scope};

/// About what a survey lists for a large application, in the measure of `Vm::with_memory_for`.
const SURVEY_SIZE: usize = 10_000;

pub fn before_fork(jit: &Jit) {
    let is_monitored =
        Thread::current().frames().next().is_some_and(|it| runtime::jitd_is_monitored(it.code()));
    let may_compile = jit.is_on() && runtime::jitd_has_reserve() && !is_monitored;
    let Some(mut ahead) = may_compile.then(|| jit.vm.before_fork()).flatten() else { return };
    let records = jit.vm.with_memory_for(SURVEY_SIZE, || jit.survey());
    for record in records
        .into_iter()
        .flatten()
        .filter_map(|it| jit.active_record_of(it.code))
        .filter(|it| !it.are_events_suspended())
    {
        let Some(analysis) = record.analysis() else { continue };
        let [globals, builtins] =
            analysis.namespaces.get().map(|it| watch::resolve(&jit.vm, it)?.as_dict());
        if let (Some(globals), Some(builtins), true) =
            (globals, builtins, record.code.is_function())
        {
            let scope =
                Scope { namespaces: Some([globals, builtins]), has_globals_for_locals: false };
            jit.update_switch(record, analysis);
            ahead.compile(&analysis.function, &record.costs, |request| {
                translate::unit(jit, request, record, scope, 0)
            });
        }
    }
}
