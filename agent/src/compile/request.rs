//! A unit under construction, with the addresses and assumptions that go with it.

use crate::base::memory::{BYTES_PER_INSTRUCTION, BYTES_PER_NODE};
use crate::base::panics;
use crate::build::{Builder, Otherwise};
use crate::code::compilation::Compilation;
use crate::code::installed::Metadata;
use crate::compile::frame::Activation;
use crate::compile::job::Job;
use crate::compile::pool;
use crate::ir::{Callee, Operand, Pc, Schema, Symbol, Value};
use crate::tiering::policy::{Loss, SETBACKS_BEFORE_CAUTION};
use crate::vm::Compiled;
use crate::{Agent, Assumption, Function, Obstacle, SiteProfile, Vm};
use jitd_compiler::Error as CompileError;
use jitd_compiler::ir::{FunctionRef, Site, Unit};
use jitd_compiler::skipped::INLINE;
use jitd_proto::counters::{Counter, Timing};
use jitd_proto::message::Switches;
use rustc_hash::FxHashMap;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A longer function is declined before anything is built.
const MAX_INSTRUCTIONS: usize = 500_000;

/// A host function that compiled code calls.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    name: &'static str,
    address: *const (),
    params: &'static [Operand],
    callee: Callee,
}

impl Routine {
    /// `address` is that of an `extern "C"` function with these parameters, which must fit six integer
    /// registers and eight for floats. `name` is for dumps.
    pub const fn new(
        name: &'static str,
        address: *const (),
        params: &'static [Operand],
        callee: Callee,
    ) -> Routine {
        Routine { name, address, params, callee }
    }

    /// Where its code is.
    pub const fn address(&self) -> *const () {
        self.address
    }

    /// What it takes.
    pub const fn params(&self) -> &'static [Operand] {
        self.params
    }

    /// What it may do.
    pub const fn callee(&self) -> Callee {
        self.callee
    }
}

/// A unit under construction: a [`Builder`] that also knows functions, addresses and assumptions.
///
/// The unit takes one word, which by default is the address of its frame's slot 0, and
/// [returns](Builder::ret) one word. What that means is the host's affair.
pub struct Request<'vm> {
    pub(crate) vm: &'vm Vm,
    pub(crate) compiled: Rc<Compiled>,
    pub(crate) builder: Builder,
    pub(crate) frames: Vec<Activation>,
    /// For an instruction that a misused builder is at.
    pub(crate) no_profile: SiteProfile,
    ready_made: Option<Unit>,
    bindings: Vec<usize>,
    symbols: FxHashMap<usize, Symbol>,
    pub(crate) is_cautious: bool,
    /// By the clock of penalties, so that each gives one answer throughout the unit.
    pub(crate) started: Duration,
}

impl Deref for Request<'_> {
    type Target = Builder;
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Request<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Request<'_> {
    /// That of the VM.
    pub fn agent(&self) -> &Agent {
        self.vm.agent()
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.vm.0.schema
    }

    pub(crate) fn entry_function(&self) -> &Function {
        &self.compiled.function
    }

    /// Where the unit enters its function: 0 for a call, or else the head of a loop.
    pub fn entry_pc(&self) -> Pc {
        self.compiled.pc
    }

    /// A symbol for an address that outlives the code. `name` is for dumps.
    pub fn symbol(&mut self, address: usize, name: impl FnOnce() -> String) -> Symbol {
        *self.symbols.entry(address).or_insert_with(|| {
            self.bindings.push(address);
            self.builder.declare_symbol(name())
        })
    }

    /// A symbol for an object that is held weakly, under the promise of [`Vm::remember`].
    pub fn object(&mut self, address: usize, name: impl FnOnce() -> String) -> Symbol {
        self.assume(Assumption::is_alive(address));
        self.symbol(address, name)
    }

    /// A symbol for the address of `data`, which the code keeps alive.
    pub fn keep(&mut self, data: Rc<dyn Any>, name: impl FnOnce() -> String) -> Symbol {
        let address = Rc::as_ptr(&data).addr();
        self.compiled.kept.borrow_mut().push(data);
        self.symbol(address, name)
    }

    /// The address that a symbol stands for.
    pub fn address_bound_to(&self, symbol: Symbol) -> usize {
        self.bindings[symbol.as_u32() as usize]
    }

    /// Makes the code depend on an assumption. Call it before reading the assumed value.
    pub fn assume(&mut self, assumption: Assumption) {
        if self.compiled.assumed.borrow_mut().insert(assumption) {
            self.vm.agent().code().dependents.add(assumption, &self.compiled.body);
        }
    }

    #[doc(hidden)]
    pub fn function(&mut self, function: &Function) -> FunctionRef {
        let mut functions = self.compiled.functions.borrow_mut();
        if let Some(index) = functions.iter().position(|known| known.is(function)) {
            return FunctionRef::from_u32(index as u32);
        }
        functions.push(function.clone());
        let declared = self.builder.declare_function(function.describe_entry(0));
        for &pc in function.escapes().borrow().iter() {
            self.builder.expect_escape(Site { function: declared, pc });
        }
        declared
    }

    /// Whether the host may inline calls, which `no=inline` forbids.
    pub fn may_inline(&self) -> bool {
        !self.options.skipped.contains(INLINE)
    }

    /// The target for a [`Builder::call`] of the routine.
    pub fn address_of_routine(&mut self, routine: &Routine) -> Value {
        let symbol = self.symbol(routine.address as usize, || routine.name.into());
        self.builder.address_of(symbol)
    }

    /// Calls a routine, and returns its result. If it can see frames, the slots are written out first;
    /// afterwards, [`forget`](Builder::forget) those that it has changed.
    pub fn call_routine(&mut self, routine: &Routine, args: &[Value]) -> Value {
        let target = self.address_of_routine(routine);
        self.builder.call(routine.callee, target, routine.params, args)
    }

    /// Calls a routine under the contract of [`Builder::try_change`].
    pub fn try_routine(&mut self, routine: &Routine, args: &[Value], failed: Otherwise) {
        let target = self.address_of_routine(routine);
        self.builder.try_change(failed, |builder| {
            builder.call(routine.callee, target, routine.params, args)
        });
    }

    /// Compiles `unit` in place of what was built. `bindings` has the address of each of its
    /// symbols, and its functions are those given to [`Request::function`], in order.
    #[doc(hidden)]
    pub fn submit(&mut self, unit: Unit, bindings: Vec<usize>) {
        assert_eq!(unit.symbols.len(), bindings.len(), "each symbol needs an address");
        (self.ready_made, self.bindings) = (Some(unit), bindings);
    }

    fn countdown(&mut self, counter: &Cell<i64>, name: &str) -> Symbol {
        self.symbol(counter.as_ptr() as usize, || name.into())
    }
}

impl Vm {
    /// Answers [`crate::Tick::Compile`]: has `translate` build the unit that enters `function` at
    /// `pc`, and queues it. If that panics or misuses the builder, the entry stays interpreted.
    pub fn compile(&self, function: &Function, pc: Pc, translate: impl FnOnce(&mut Request)) {
        let started = Instant::now();
        let Some(mut request) = self.begin(function, pc) else { return };
        let (agent, compiled) = (self.agent(), request.compiled.clone());
        if function.profile().len() > MAX_INSTRUCTIONS {
            let problem = format!("the function has more than {MAX_INSTRUCTIONS} instructions");
            return compiled.body.fail(agent.context(), problem);
        }
        if let Err(error) = jitd_compiler::verify_schema(&self.0.schema) {
            return compiled.body.fail(agent.context(), error);
        }
        let Some(claim) = crate::base::memory::reserve(
            self.agent().context(),
            function.profile().len() * BYTES_PER_INSTRUCTION,
        ) else {
            self.discard(&compiled, Loss::Eviction);
            return;
        };
        let claim = Rc::new(RefCell::new(claim));
        let growing = claim.clone();
        request.ask_before_growing(move |nodes| growing.borrow_mut().add(nodes * BYTES_PER_NODE));
        if let Err(panic) = panics::contain(|| translate(&mut request)) {
            let (pc, name) = (request.site().pc, request.current_function().describe_entry(0));
            return compiled
                .body
                .fail(agent.context(), format!("the host {panic}, at pc {pc} of {name}"));
        }
        if let Some(site) =
            request.first_virtual_object().filter(|_| self.host().object_maker().is_none())
        {
            request.misuse_at(site, "new_object", "the `Host` has no `object_maker`");
        }
        let unit = match request.ready_made.map_or_else(|| request.builder.finish(), Ok) {
            Ok(unit) => unit,
            Err(CompileError::Escaped(sites)) => return self.start_over(&compiled, &sites),
            Err(CompileError::NoMemory) => {
                agent.note_obstacle(Obstacle::NO_MEMORY);
                self.discard(&compiled, Loss::Eviction);
                return;
            }
            Err(error) => return compiled.body.fail(agent.context(), error),
        };
        function.warmth().hot_entries.borrow_mut().insert(pc);
        compiled.functions.borrow().iter().for_each(|it| self.note_news(it));
        // The process may never tick again, and be killed.
        self.0.hand_over_news();
        agent.context().counters.add(Counter::WarmCompiles, function.has_inherited().into());
        let build_time = started.elapsed();
        agent.context().counters.add_time(Timing::Build, build_time);
        agent.telemetry().dumps.write(agent.options(), compiled.body.number, &unit);
        let (body, owner) = (compiled.body.clone(), (&raw const compiled.exit_handler).addr());
        let origin = Metadata {
            number: body.number,
            name: body.name.clone(),
            schema: self.0.schema.clone(),
            functions: compiled.functions.borrow().iter().map(Function::info).collect(),
            bindings: request.bindings,
        };
        pool::submit(Job {
            cache: agent.code().clone(),
            compilation: body,
            unit,
            metadata: origin,
            exit_handler: owner,
            built_at: Instant::now(),
            build_time,
            _memory: claim.take(),
        });
    }

    /// The next tick asks for the unit again, so that no one request takes long.
    fn start_over(&self, compiled: &Compiled, escapes: &[Site]) {
        for Site { function, pc } in escapes {
            let function = &compiled.functions.borrow()[function.as_u32() as usize];
            function.escapes().borrow_mut().push(*pc);
        }
        let Compilation { name, number, .. } = &*compiled.body;
        self.agent()
            .context()
            .log(|| format!("rebuild {name}: an object escapes in a loop (unit {number})"));
        self.discard(compiled, Loss::Unbuilt);
    }

    fn begin(&self, function: &Function, pc: Pc) -> Option<Request<'_>> {
        let mut entries = function.entries().borrow_mut();
        let (entry, options) = (entries.get_mut(&pc)?, self.agent().options());
        let number = self.agent().code().next_unit_number();
        if !options.only.contains(&number) {
            let name = function.describe_entry(pc);
            self.agent()
                .context()
                .log(|| format!("skip {name}: left out by `only` (unit {number})"));
            entry.abandon();
            return None;
        };
        let interval = options
            .invalidate_every
            .map_or(0, |every| entry.forced_invalidation_interval(every.get()));
        self.agent().telemetry().link().inspect(|link| link.note_compile());
        let counts = self.agent().telemetry().link().and_then(|link| {
            let counts = function.place(None).and_then(|place| link.ledger().function(place));
            self.agent().context().counters.add(Counter::DroppedEvents, counts.is_none().into());
            counts
        });
        let body = Compilation::new(number, function.describe_entry(pc), counts);
        let compiled = self.new_unit(function, pc, body);
        compiled.invalidation_countdown.set(interval);
        entry.queue(compiled.clone());
        let mut request = Request {
            vm: self,
            compiled: compiled.clone(),
            builder: Builder::new(self.0.schema.clone()),
            ready_made: None,
            bindings: Vec::new(),
            symbols: FxHashMap::default(),
            frames: Vec::new(),
            no_profile: SiteProfile::default(),
            is_cautious: false,
            started: self.agent().context().now(),
        };
        request.is_cautious = request.is_penalized(&entry.setbacks, SETBACKS_BEFORE_CAUTION);
        request.function(function);
        request.assume(Assumption::JIT_IS_ON);
        if self.agent().context().is_on(Switches::OFF) {
            compiled.body.lifecycle.cancel();
            return None;
        }
        request.options.skipped = options.skipped;
        // The daemon can switch the JIT off while a loop runs.
        request.options.patch_loops = self.agent().telemetry().link().is_some();
        request.options.deopt_countdown = options
            .deopt_every
            .map(|_| request.countdown(&self.0.deopt_countdown, "deopt countdown"));
        request.options.invalidation_countdown = options
            .invalidate_every
            .map(|_| request.countdown(&compiled.invalidation_countdown, "invalidation countdown"));
        Some(request)
    }
}
