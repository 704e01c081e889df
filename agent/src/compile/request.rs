//! A unit under construction, with the addresses and assumptions that go with it.
//!
//! The compiler's [`Builder`] makes IR that holds no address and knows no function of the agent. A request adds
//! the tables that give the IR's indices their meaning in this process: the [`Function`] of each
//! frame, the objects that symbols name, and the assumptions on which the code depends.

use super::external::Backend;
use super::frame::{FrameSpec, FrameState, OpenFrame};
use super::routine::Routine;
use crate::code::assumptions::Assumption;
use crate::code::machine_code::{Abort, MachineCode};
use crate::code::units::{UnitRecord, Units};
use crate::ir::{Access, AliasClass, Kind, Pc, Schema, Symbol, Value, Width};
use crate::profile::function::Function;
use crate::profile::handles::WeakHandles;
use crate::profile::site::SiteProfile;
use jitd_compiler::build::{Builder, FrameSpec as BuilderFrame, Otherwise};
use jitd_compiler::ir::{FunctionRef, Site, Unit};
use jitd_compiler::skipped::INLINE;
use jitd_proto::message::Switches;
use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// What a request uses of its VM.
#[derive(Clone, Copy)]
pub(crate) struct VmParts<'vm> {
    pub units: &'vm Units,
    pub schema: &'vm Arc<Schema>,
    pub handles: &'vm WeakHandles,
    pub deopt_countdown: &'vm Cell<i64>,
    /// A daemon can switch the JIT off at any time, so even a loop that assumes nothing needs a patchpoint.
    pub may_be_switched_off: bool,
    /// The `Vm` itself. Only the methods that the top layer adds to a request know its type.
    pub owner: &'vm dyn Any,
}

/// A unit under construction: a [`Builder`] that also knows functions, addresses and assumptions.
///
/// The unit takes one word, which by default is the address of its frame's slot 0, and
/// [returns](Builder::ret) one word. What that means is the host's affair.
pub struct Request<'vm> {
    pub(crate) vm: VmParts<'vm>,
    pub(crate) unit: Rc<UnitRecord>,
    pub(super) builder: Builder,
    /// The unit's own, and then each that is being inlined.
    pub(crate) frames: Vec<OpenFrame>,
    /// How many frames have been inlined so far, and the sum of their lengths in operations.
    pub(crate) inlined: (u32, f32),
    /// The call at which each of the unit's functions is inlined.
    pub(super) inlined_at: Vec<Option<Site>>,
    /// The profile of an instruction that does not exist, at which a misused builder may be.
    pub(super) no_profile: SiteProfile,
    /// A unit to compile in place of what was built, with the address of each of its symbols.
    pub(super) ready_made: Option<(Unit, Vec<usize>)>,
    pub(super) backend: Option<Backend>,
    /// The entry has lost its code so often that every instruction gets its general case.
    pub(crate) speculates_on_nothing: bool,
    /// Why the host wants the unit built again, if it does.
    pub(super) starts_over: Option<&'static str>,
    /// The time by which penalties are read, so that each gives one answer throughout the unit.
    pub(super) started: Duration,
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

impl<'vm> Request<'vm> {
    /// None if the JIT has just been switched off.
    pub(crate) fn new(vm: VmParts<'vm>, unit: Rc<UnitRecord>) -> Option<Request<'vm>> {
        let context = &vm.units.cache.context;
        let mut request = Request {
            vm,
            unit: unit.clone(),
            builder: Builder::new(vm.schema.clone()),
            frames: Vec::new(),
            inlined: (0, 0.0),
            inlined_at: Vec::new(),
            no_profile: SiteProfile::default(),
            ready_made: None,
            backend: None,
            speculates_on_nothing: false,
            starts_over: None,
            started: context.now(),
        };
        request.function(&unit.function);
        request.assume(Assumption::JIT_IS_ON);
        if context.is_on(Switches::OFF) {
            unit.compilation.lifecycle.cancel();
            return None;
        }
        let options = &context.options;
        request.options.skipped = options.skipped;
        request.options.patch_loops = vm.may_be_switched_off;
        request.options.deopt_countdown =
            options.deopt_every.map(|_| request.countdown(vm.deopt_countdown, "deopt countdown"));
        request.options.invalidation_countdown = options
            .invalidate_every
            .map(|_| request.countdown(&unit.invalidation_countdown, "invalidation countdown"));
        Some(request)
    }
}

impl Request<'_> {
    /// Where the unit enters its function: 0 for a call, or else the head of a loop.
    pub fn entry_pc(&self) -> Pc {
        self.unit.pc
    }

    /// A symbol for an object that is held weakly, under the promise of [`Vm::remember`](crate::Vm::remember).
    pub fn object(&mut self, address: usize, name: impl FnOnce() -> String) -> Symbol {
        self.assume(Assumption::is_alive(address));
        self.symbol(address, name)
    }

    /// The object of a live [`Vm::handle`](crate::Vm::handle), loaded from wherever it is when the code runs.
    pub fn moving_object(
        &mut self,
        kind: Kind,
        handle: usize,
        name: impl FnOnce() -> String,
    ) -> Value {
        if !self.vm.schema.moving_kinds.iter().any(|moving| moving == kind) {
            self.misuse(
                "moving_object",
                format!("kind {} is not declared to move; add it to the moving kinds", kind.0),
            );
        }
        let symbol = self.object(handle, name);
        let word = self.address_of(symbol);
        let address = self.load(word, Access::new(AliasClass::FRAME, Width::U64, 0));
        self.boxed(kind, address)
    }

    /// A word in which the unit counts its suspended frames. None while all of the VM's stacks are
    /// its threads', where the agent finds frames by itself.
    ///
    /// Whoever asks for it must add one before each call in which the VM may tick or switch stacks, and
    /// subtract one afterwards. In return the unit can be freed. A call that never returns only keeps
    /// the unit for good.
    pub fn frame_count(&mut self) -> Option<Symbol> {
        if !self.vm.units.stacks.has_unknown() {
            return None;
        }
        let address = self.unit.frame_count.get_or_init(Cell::default).as_ptr().expose_provenance();
        Some(self.symbol(address, || "frame count".into()))
    }

    /// A symbol for the address of `data`, which the code keeps alive.
    pub fn keep(&mut self, data: Rc<dyn Any>, name: impl FnOnce() -> String) -> Symbol {
        let address = Rc::as_ptr(&data).addr();
        self.unit.kept.borrow_mut().push(data);
        self.symbol(address, name)
    }

    /// Makes the code depend on an assumption. Call it before reading the assumed value.
    pub fn assume(&mut self, assumption: Assumption) {
        if self.unit.assumptions.borrow_mut().insert(assumption) {
            self.vm.units.cache.dependents.add(assumption, &self.unit.compilation);
        }
    }

    #[doc(hidden)]
    pub fn function(&mut self, function: &Function) -> FunctionRef {
        self.function_at(function, None)
    }

    /// A function gets a reference for each call that inlines it. A site thus stands for a whole stack of frames, which
    /// a profiler can recover from an address.
    fn function_at(&mut self, function: &Function, call: Option<Site>) -> FunctionRef {
        let mut functions = self.unit.functions.borrow_mut();
        let mut known = functions.iter().zip(&self.inlined_at);
        if let Some(index) = known.position(|(known, at)| *at == call && known.is(function)) {
            return FunctionRef::from_u32(index as u32);
        }
        functions.push(function.clone());
        self.inlined_at.push(call);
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

    /// Has the unit thrown away when its translation ends, and built again at the next tick. This is for a choice
    /// that has turned out wrong, which the host must remember, so that it does not start over for good.
    pub fn start_over(&mut self, why: &'static str) {
        self.starts_over = Some(why);
    }

    /// The target for a [`Builder::call`] of the routine.
    pub fn address_of_routine(&mut self, routine: &Routine) -> Value {
        self.address(routine.address() as usize, || routine.name.into())
    }

    /// Calls a routine, and returns its result. If it can see frames, the slots are written back first;
    /// afterwards, [`forget`](Builder::forget) those that it has changed.
    pub fn call_routine(&mut self, routine: &Routine, args: &[Value]) -> Value {
        let target = self.address_of_routine(routine);
        self.builder.call(routine.callee(), target, routine.params(), args)
    }

    /// Calls a routine under the contract of [`Builder::try_change`].
    pub fn try_routine(&mut self, routine: &Routine, args: &[Value], failed: Otherwise) {
        let target = self.address_of_routine(routine);
        self.builder.try_change(failed, |builder| {
            builder.call(routine.callee(), target, routine.params(), args)
        });
    }

    /// Has the unit compiled by a back end of the host's own, in place of what was built. `backend` runs on the pool, so
    /// it must own all that it needs, and must not fork or call the agent. The request's assumptions hold for its code.
    ///
    /// The host calls that code's [`Entry`](crate::Entry) by its own convention, and tells of each exit from it with
    /// [`Vm::report_exit`](crate::Vm::report_exit).
    pub fn compile_with(
        &mut self,
        backend: impl FnOnce() -> Result<MachineCode, Abort> + Send + 'static,
    ) {
        self.backend = Some(Box::new(backend));
    }

    /// Compiles `unit` in place of what was built. `bindings` has the address of each of its
    /// symbols, no two alike, and its functions are those given to [`Request::function`], in order.
    #[doc(hidden)]
    pub fn submit(&mut self, unit: Unit, bindings: Vec<usize>) {
        assert_eq!(unit.symbols.len(), bindings.len(), "each symbol needs an address");
        self.ready_made = Some((unit, bindings));
    }

    fn countdown(&mut self, counter: &Cell<i64>, name: &str) -> Symbol {
        self.symbol(counter.as_ptr() as usize, || name.into())
    }
}

/// The frames of the translation.
impl Request<'_> {
    /// Starts the unit's own frame, or an inlined one whose arguments are in their slots. The host
    /// then takes each [`next_instruction`](crate::build::Builder::next_instruction) and ends with
    /// [`Request::pop_frame`]. [`Request::translate`] does all three.
    pub fn push_frame(&mut self, spec: FrameSpec) {
        let pc = spec.pc.unwrap_or(if self.frames.is_empty() { self.entry_pc() } else { 0 });
        let mut runs = spec.function.profile().iter().map(SiteProfile::runs);
        let frequency_per_run = match self.frames.is_empty() {
            true => 1.0 / runs.max().unwrap_or(0).max(1) as f32,
            // The callee's first instruction runs as often as this call.
            false => self.frequency() / runs.find(|&runs| runs > 0).unwrap_or(1) as f32,
        };
        let call = (!self.frames.is_empty()).then(|| self.site());
        let frame = BuilderFrame {
            function: self.function_at(&spec.function, call),
            flow: spec.flow.clone(),
            base: spec.base,
            pc,
            slot_kinds: spec.slot_kinds.unwrap_or(self.any_kind()),
            shared_class: spec.shared_class,
        };
        self.builder.push_frame(frame);
        let (steps, lines) = (spec.flow.length(), spec.function.profile().len());
        if steps as usize != lines {
            let problem = format!(
                "the flow has {steps} instructions, and the function {lines}; give both one for each pc"
            );
            self.misuse("push_frame", problem);
        }
        if !self.frames.is_empty() {
            self.inlined.0 += 1;
            self.inlined.1 += lines as f32 / spec.function.instructions_per_operation();
        }
        self.frames.push(OpenFrame { spec, frequency_per_run, general_case: None, returns: None });
    }

    /// Returns to the instruction that made an inlined call, which can no longer exit. The callee's
    /// returns have gone to a label, which the host binds next.
    pub fn pop_frame(&mut self) {
        self.builder.pop_frame();
        self.frames.pop();
    }

    /// How many frames wait on an inlined call: 0 in the unit's own.
    pub fn depth(&self) -> usize {
        self.frames.len().saturating_sub(1)
    }

    /// The unit's own frame, and then each inlined one, as an exit here would list them. A routine that
    /// walks the stack has to be told of them.
    pub fn frames(&self) -> impl DoubleEndedIterator<Item = FrameState> {
        let frames = self.frames.iter().zip(self.builder.frame_positions());
        frames.map(|(frame, (base, pc, note))| FrameState {
            token: frame.spec.function.token(),
            pc,
            base,
            note,
        })
    }

    /// The function of the current frame.
    pub fn current_function(&self) -> &Function {
        self.frames.last().map_or(&self.unit.function, |frame| &frame.spec.function)
    }
}
