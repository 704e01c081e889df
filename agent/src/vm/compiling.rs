//! From a tick to a queued job.

use super::Vm;
use crate::agent::Agent;
use crate::base::activity::Activity;
use crate::base::memory::{self, BYTES_PER_INSTRUCTION};
use crate::compile::job::{Job, Work};
use crate::compile::pool;
use crate::compile::request::{Request, VmParts};
use crate::compile::submit::NoJob;
use crate::ir::{Pc, Value};
use crate::profile::function::Function;
use crate::telemetry::advice::Advice;
use crate::tiering::entry::Discard;
use crate::tiering::policy::{NotCompiled, Tick};
use jitd_proto::costs::State;
use jitd_proto::counters::{Counter, Timing};

const SINGLY_COUNTED_CALLS: usize = 1 << 16;
const CALLS_PER_BATCH: usize = 64;

impl Vm {
    /// Runs `make`, which makes the [`Function`] and the host's own records for code of so many
    /// instructions, unless there may be no memory for that. The code then stays cold for now.
    pub fn with_memory_for<T>(&self, instructions: usize, make: impl FnOnce() -> T) -> Option<T> {
        let _memory =
            memory::reserve(self.agent().context(), instructions * BYTES_PER_INSTRUCTION)?;
        Some(make())
    }

    /// Reports a call (at pc 0) or a back edge to `pc`, in a function that is no longer cold. This is one
    /// step of [`Vm::drive`], which most hosts call instead.
    /// Code may be freed here, so an [`Entry`](crate::Entry) that an earlier tick gave must not be used after it.
    pub fn tick(&self, function: &Function, pc: Pc) -> Tick {
        self.0.policy.sweep_if_due();
        self.keep_up();
        self.0.policy.tick(function, pc).unwrap_or_else(|it| self.advise_not_compiled(function, it))
    }

    #[cold]
    fn advise_not_compiled(&self, function: &Function, answer: NotCompiled) -> Tick {
        if !self.agent().wants_advice() {
            return answer.tick;
        }
        answer.count(function, |why| {
            let advice = || Some(Advice::not_compiled(function.place(None)?, why));
            self.agent().telemetry().advice_counter(advice)
        })
    }

    /// Counts a call for which the interpreter took the entry from
    /// [`Host::call_entry_changed`](crate::Host::call_entry_changed), and made no tick. After the first thousands,
    /// the counter gets these in batches, since an atomic addition takes longer than a small function.
    #[inline]
    pub fn count_direct_call(&self) {
        self.count_direct_entry(0);
    }

    #[inline]
    pub(crate) fn count_direct_entry(&self, pc: Pc) {
        let entries = &self.0.direct_entries[usize::from(pc != 0)];
        entries.update(|count| count + 1);
        let batch = if entries.get() <= SINGLY_COUNTED_CALLS { 1 } else { CALLS_PER_BATCH };
        if entries.get() & (batch - 1) == 0 {
            let counter = if pc == 0 { Counter::CallEntries } else { Counter::OsrEntries };
            self.agent().context().counters.add(counter, batch);
            self.agent().telemetry().note_activity();
        }
    }

    /// Answers [`Tick::Compile`]: has `translate` build the unit that enters `function` at
    /// `pc`, and queues it. If that panics or misuses the builder, the entry stays interpreted.
    pub fn compile(&self, function: &Function, pc: Pc, translate: impl FnOnce(&mut Request)) {
        let _activity = Activity::enter(State::Jit);
        // Compiled code may run for good, without another tick.
        self.agent().telemetry().meter.start();
        if let Some(job) = self.build(function, pc, translate) {
            pool::submit(job);
        }
    }

    pub(crate) fn build(
        &self,
        function: &Function,
        pc: Pc,
        translate: impl FnOnce(&mut Request),
    ) -> Option<Job> {
        let (policy, counts) =
            (&self.0.policy, || self.agent().telemetry().counts_of(|| function.place(None)));
        let request = policy.start_unit(self.parts(), function, pc, counts)?;
        let (unit, can_materialize) = (request.unit.clone(), self.0.host.object_maker().is_some());
        let agent = self.agent();
        let uses_disk_cache = agent.profiles().has_warm_starts() && !agent.options().cold;
        let _spares = memory::Spares::keep();
        let built =
            request.into_job(translate, can_materialize, self.exit_handler(&unit), uses_disk_cache);
        match built {
            Err(NoJob::NoMemory) => policy.discard(&unit, Discard::Evicted),
            Err(NoJob::Rebuild) => policy.discard(&unit, Discard::Rebuild),
            Ok(_) | Err(NoJob::Failed) => {}
        }
        let job = built.ok()?;
        policy.note_built(&unit);
        self.0.warm.note_compile(&unit);
        agent.context().counters.add_time(Timing::Build, job.build_time);
        agent
            .context()
            .compile_costs
            .add_translation(job.build_time, function.reached_instructions());
        if let Work::Ir(ir) = &job.work {
            agent.telemetry().dumps.write(agent.options(), unit.compilation.number, &ir.unit);
        }
        Some(job)
    }

    fn parts(&self) -> VmParts<'_> {
        VmParts {
            units: &self.0.policy.units,
            schema: &self.0.schema,
            handles: &self.0.handles,
            deopt_countdown: &self.0.deopt_countdown,
            may_be_switched_off: self.agent().telemetry().link().is_some(),
            owner: self,
        }
    }
}

/// What a translation needs of the layers above its own.
impl Request<'_> {
    pub(crate) fn owner(&self) -> &Vm {
        self.vm.owner.downcast_ref().expect("only a `Vm` makes requests")
    }

    /// The agent of the VM that the unit is for.
    pub fn agent(&self) -> &Agent {
        self.owner().agent()
    }

    /// Has the code count each time that it passes here, if the option `general-cases` is set. `name`
    /// says which operation this is, and why it has no fast path.
    pub fn count_general_case(&mut self, name: impl FnOnce() -> String) {
        if self.agent().options().general_cases {
            let counter = self.agent().telemetry().general_cases.counter(name());
            let (counter, always) =
                (self.symbol(counter, || "general case".into()), self.bool(true));
            self.count_if(always, counter);
        }
    }

    /// Has the code count each time that it passes here as one case of the advice.
    pub fn advise(&mut self, advice: impl FnOnce() -> Option<Advice>) {
        let always = self.bool(true);
        self.advise_if(always, advice);
    }

    /// Likewise, for the passes in which `condition` holds.
    pub fn advise_if(&mut self, condition: Value, advice: impl FnOnce() -> Option<Advice>) {
        if self.is_reachable()
            && let Some(counter) = self.agent().telemetry().advice_counter(advice)
        {
            let counter = self.symbol(counter.as_ptr().addr(), || "advice".into());
            self.count_if(condition, counter);
        }
    }
}
