//! The agent's state for one interpreter.

use crate::body::{Body, Status};
use crate::ir::{Kind, Pc, Schema};
use crate::link::SiteCount;
use crate::{Agent, Assumption, Entry, Exit, Function, Outcome};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

/// What the agent asks of a VM. Both methods run on the VM's thread, and must not unwind or
/// `longjmp` out.
pub trait Host {
    /// Rebuilds the interpreter's frames from those of compiled code.
    fn exit(&self, vm: &Vm, exit: &Exit) -> Outcome;

    /// Says that calls to `function` can go straight to `entry` from now on, or no longer. A host
    /// needs this only if its compiled code calls other compiled code.
    fn call_entry_changed(&self, _function: &Function, _entry: Option<Entry>) {}
}

/// One thread uses a VM at a time. It must outlive every frame of its compiled code.
pub struct Vm(pub(crate) Rc<State>);

pub(crate) struct State {
    agent: Agent,
    pub schema: Arc<Schema>,
    host: Box<dyn Host>,
    /// Every unit that was ever entered, since a frame may still return into it.
    adopted: RefCell<Vec<Rc<Compiled>>>,
    objects: RefCell<FxHashSet<usize>>,
    /// Units that went with an object that they named.
    pub orphaned_units: Cell<u32>,
    pub deopt_countdown: Cell<i64>,
}

/// Where the ledger counts each exit, by its index and the kind that it saw.
type SiteCounts = FxHashMap<(usize, Option<Kind>), Option<Arc<SiteCount>>>;

/// The part of a unit's record that only its VM touches. Exit stubs pass its address.
pub(crate) struct Compiled {
    pub vm: Weak<State>,
    pub body: Arc<Body>,
    pub function: Function,
    pub pc: Pc,
    /// Indexed by `FunctionRef`.
    pub functions: RefCell<Vec<Function>>,
    pub exit_counts: OnceCell<Box<[Cell<u32>]>>,
    pub sites: RefCell<SiteCounts>,
    pub invalidation_countdown: Cell<i64>,
}

impl Vm {
    pub fn new(agent: &Agent, schema: Schema, host: impl Host + 'static) -> Vm {
        let deopt_countdown =
            Cell::new(agent.options().deopt_every.map_or(0, |every| every.get().into()));
        let (agent, schema, host) = (agent.clone(), Arc::new(schema), Box::new(host));
        let (adopted, objects, orphaned_units) = Default::default();
        Vm(Rc::new(State {
            agent,
            schema,
            host,
            adopted,
            objects,
            orphaned_units,
            deopt_countdown,
        }))
    }

    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    pub(crate) fn host(&self) -> &dyn Host {
        &*self.0.host
    }

    pub(crate) fn adopt(&self, compiled: &Rc<Compiled>, entry: Entry) {
        self.0.adopted.borrow_mut().push(compiled.clone());
        if compiled.pc == 0 {
            self.host().call_entry_changed(&compiled.function, Some(entry));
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
        let (agent, orphaned) = (self.agent(), &self.0.orphaned_units);
        agent.dependents().drain(Assumption::is_alive(object), |body| {
            if !matches!(body.status(), Status::Invalid) {
                orphaned.set(orphaned.get().saturating_add(1));
            }
            body.invalidate(agent, &|| "an object that it names was collected".into());
        });
    }
}

impl Drop for State {
    /// A function and its units refer to each other.
    fn drop(&mut self) {
        for compiled in self.adopted.take() {
            compiled.function.entries().take();
        }
    }
}
