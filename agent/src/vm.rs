//! The agent's state for one interpreter.

use crate::base::counters::SiteId;
use crate::base::x64::trampolines::ExitHandler;
use crate::code::compilation::Compilation;
use crate::code::units::{Frames, Units};
use crate::driver::HandedBack;
use crate::ir::{Kind, Pc, Schema};
use crate::profile::handles::Handles;
use crate::tiering::policy::Churn;
use crate::warm::WarmStart;
use crate::{Agent, Assumption, Entry, Exit, Function, GuestValue, Outcome};
use rustc_hash::{FxHashMap, FxHashSet};
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::Duration;

/// What the agent asks of a VM. Its methods run on the VM's thread, and must not unwind or
/// `longjmp` out.
pub trait Host {
    /// Rebuilds the interpreter's frames from those of compiled code. By default [`Vm::run`] returns
    /// them, which takes memory. A host needs its own if its slots move or are no array of values, if
    /// it counts references or resumes after pauses, or if its units call each other.
    fn exit(&self, vm: &Vm, exit: &Exit) -> Outcome {
        vm.hand_back(exit)
    }

    /// For a host that calls [`new_object`](crate::build::Builder::new_object).
    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        None
    }

    /// Says that calls to `function` can go straight to `entry` from now on, or no longer. A host
    /// needs this only if its compiled code calls other compiled code.
    fn call_entry_changed(&self, _function: &Function, _entry: Option<Entry>) {}

    /// The function's profile and marks have been added to, from saved ones.
    fn profile_inherited(&self, _vm: &Vm, _function: &Function) {}
}

/// Makes the objects that are still virtual at an exit, before [`Host::exit`]. It cannot fail, and must
/// not collect. `shape` is the address of the [token](crate::build::Shape::token), and `field` gives
/// each field by its index.
pub trait ObjectMaker {
    /// Returns the new object's address. Other objects among its fields may have none yet.
    fn allocate(&self, exit: &Exit, shape: usize, field: &dyn Fn(usize) -> GuestValue) -> u64;

    /// Gives an object its fields, once all are allocated.
    fn fill(&self, exit: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue);
}

/// For a host that needs none of the methods.
impl Host for () {}

/// The JIT of one interpreter. One thread uses it at a time. It must outlive every frame of its compiled code.
pub struct Vm(pub(crate) Rc<State>);

pub(crate) struct State {
    agent: Agent,
    pub schema: Arc<Schema>,
    host: Box<dyn Host>,
    pub units: Units,
    objects: RefCell<FxHashSet<usize>>,
    pub handles: RefCell<Handles>,
    pub churn: Churn,
    pub deopt_countdown: Cell<i64>,
    pub warm: WarmStart,
    pub handed_back: Cell<Option<HandedBack>>,
    /// The earliest `pardon` of its units.
    pub next_pardon: Cell<Option<Duration>>,
}

impl State {
    pub fn agent(&self) -> &Agent {
        &self.agent
    }
}

/// Where the ledger counts each exit, by its index and the kind that it saw.
type SiteCounts = FxHashMap<(usize, Option<Kind>), Option<SiteId>>;

/// The part of a unit's record that only its VM touches. Exit stubs pass its address.
pub(crate) struct Compiled {
    pub vm: Weak<State>,
    pub exit_handler: ExitHandler,
    pub body: Arc<Compilation>,
    pub function: Function,
    pub pc: Pc,
    /// Indexed by `FunctionRef`.
    pub functions: RefCell<Vec<Function>>,
    pub sites: RefCell<SiteCounts>,
    pub invalidation_countdown: Cell<i64>,
    pub assumed: RefCell<FxHashSet<Assumption>>,
    /// What the host has asked to live as long as the code.
    pub kept: RefCell<Vec<Rc<dyn Any>>>,
    /// The code has been entered.
    pub is_adopted: Cell<bool>,
    /// The host has the entry, for calls from compiled code.
    is_linked: Cell<bool>,
    /// The last age of the VM's code in which it was seen to run.
    pub last_used: Cell<u32>,
    pub frames: Frames,
    /// When a penalty that kept it from speculating will have faded.
    pub pardon: Cell<Option<Duration>>,
}

impl Compiled {
    /// The function is gone, so the host is not told.
    pub fn retire(&self) {
        if self.is_linked.replace(false) {
            self.function.pace().call_entry.set(0);
        }
        if !self.is_adopted.get() {
            self.body.lifecycle.cancel();
        }
        self.vm.upgrade().inspect(|vm| vm.units.note_change());
    }
}

impl Vm {
    /// With a schema that is not valid, each compile fails and says why.
    pub fn new(agent: &Agent, schema: Schema, host: impl Host + 'static) -> Vm {
        let deopt_countdown =
            Cell::new(agent.options().deopt_every.map_or(0, |every| every.get().into()));
        let (agent, schema, host) = (agent.clone(), Arc::new(schema), Box::new(host));
        let (units, objects, handles, churn, warm) = Default::default();
        Vm(Rc::new(State {
            agent,
            schema,
            host,
            units,
            objects,
            handles,
            churn,
            deopt_countdown,
            warm,
            handed_back: Cell::new(None),
            next_pardon: Cell::new(None),
        }))
    }

    /// The agent that it was made with.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.0.host
    }

    pub(crate) fn new_unit(&self, function: &Function, pc: Pc, body: Compilation) -> Rc<Compiled> {
        let compiled = Rc::new_cyclic(|unit: &Weak<Compiled>| Compiled {
            exit_handler: {
                let unit = unit.clone();
                ExitHandler(Box::new(move |machine| {
                    let unit = unit.upgrade().expect("code with a frame is not freed");
                    match crate::deopt::exit::handle(&unit, machine) {
                        Outcome::Leave(result) => Some(result),
                        Outcome::Resume => None,
                    }
                }))
            },
            vm: Rc::downgrade(&self.0),
            body: Arc::new(body),
            function: function.clone(),
            pc,
            functions: Default::default(),
            sites: Default::default(),
            invalidation_countdown: Default::default(),
            assumed: Default::default(),
            kept: Default::default(),
            is_adopted: Default::default(),
            is_linked: Default::default(),
            last_used: Default::default(),
            frames: Default::default(),
            pardon: Default::default(),
        });
        self.0.units.add(&compiled);
        self.0.churn.note_compile();
        compiled
    }

    pub(crate) fn prepare_to_enter(&self, compiled: &Compiled, entry: Entry) {
        self.0.units.note_entry(compiled);
        if !compiled.is_adopted.replace(true) {
            self.0.units.note_adoption(compiled);
        }
        if compiled.pc == 0 && !compiled.is_linked.replace(true) {
            compiled.function.pace().call_entry.set(entry.address());
            self.host().call_entry_changed(&compiled.function, Some(entry));
        }
    }

    /// Sends calls to the unit's function through the interpreter, until that enters it again.
    pub(crate) fn unlink(&self, compiled: &Compiled) {
        if compiled.is_linked.replace(false) {
            compiled.function.pace().call_entry.set(0);
            self.host().call_entry_changed(&compiled.function, None);
        }
    }

    /// Makes an object's address a weak handle. The host promises to call [`Vm::object_died`]
    /// before the address is used for anything else.
    pub fn remember(&self, object: usize) {
        self.0.objects.borrow_mut().insert(object);
    }

    /// Whether a remembered object is at an address that a profile holds. It may be a later
    /// object, of another kind, than the one that was profiled.
    pub fn is_remembered(&self, object: usize) -> bool {
        self.0.objects.borrow().contains(&object)
    }

    /// Forgets the object, and invalidates the code and compiles that name it.
    pub fn object_died(&self, object: usize) {
        self.0.objects.borrow_mut().remove(&object);
        self.forget_name(object);
        self.agent().code().dependents.drain(Assumption::is_alive(object), |body| {
            if !body.lifecycle.is_invalid() {
                self.0.churn.note_orphan();
                self.0.units.note_change();
            }
            body.invalidate(self.agent().context(), &|| {
                "an object that it names was collected".into()
            });
        });
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.hand_over_news();
        let units = self.units.take_all();
        // A function and its units refer to each other.
        for unit in &units {
            drop(unit.function.entries().take());
            unit.function.pace().call_entry.set(0);
        }
        crate::code::units::free(&self.agent, units.into_iter());
    }
}

impl Vm {
    /// Runs `make`, which makes the [`Function`] and the host's own records for code of
    /// so many instructions, unless there may be no memory for that. The code then stays cold for now.
    pub fn with_memory_for<T>(&self, instructions: usize, make: impl FnOnce() -> T) -> Option<T> {
        let bytes = instructions * crate::base::memory::BYTES_PER_INSTRUCTION;
        crate::base::memory::reserve(self.agent().context(), bytes).map(|_reservation| make())
    }
}

impl crate::Request<'_> {
    /// Has the code count each time that it passes here as one case of the advice.
    pub fn advise(&mut self, advice: impl FnOnce() -> Option<crate::Advice>) {
        let always = self.bool(true);
        self.advise_if(always, advice);
    }

    /// Likewise, for the passes in which `condition` holds.
    pub fn advise_if(
        &mut self,
        condition: crate::ir::Value,
        advice: impl FnOnce() -> Option<crate::Advice>,
    ) {
        let link = self.agent().telemetry().link().filter(|_| self.is_reachable());
        if let Some(counter) = link.and_then(|link| link.advice_counter(advice)) {
            let counter = self.symbol(counter.as_ptr().addr(), || "advice".into());
            self.count_if(condition, counter);
        }
    }
}
