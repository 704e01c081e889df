//! Runs a unit as machine code, through the agent's own install, patching and exit decoding.

mod routines;

use crate::world::observation::{Event, ExitRecord, FrameRecord, ObjectRecord};
use crate::world::{self, Binding, LEFT, World};
use crate::{Case, Observation, Run};
use jitd_agent::*;
use jitd_compiler::Skipped;
use jitd_compiler::ir::{FunctionRef, Pc, Site, Symbol, Unit};
use std::cell::RefCell;

thread_local! {
    /// One agent for each set of skipped passes that has been asked for.
    static AGENTS: RefCell<Vec<Agent>> = const { RefCell::new(Vec::new()) };
    /// The world of the current run. It is kept here because routines get no pointer to it.
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

fn with_world<T>(action: impl FnOnce(&mut World) -> T) -> T {
    WORLD.with_borrow_mut(|world| action(world.as_mut().expect("a unit is running")))
}

fn agent_without(skipped: Skipped) -> Agent {
    AGENTS.with_borrow_mut(|agents| {
        let known = agents.iter().find(|agent| agent.options().skipped == skipped).cloned();
        known.unwrap_or_else(|| {
            // The threshold lets a few runs fail one guard before the code is discarded.
            let (mut options, _) = Options::parse("sync,verify,threshold=32");
            options.skipped = skipped;
            agents.push_mut(Agent::new(options)).clone()
        })
    })
}

/// The assumption that every unit depends on.
fn assumption() -> Assumption {
    Assumption::new(1, 0)
}

/// Does a routine's work, and returns whether it is to clobber the registers that C would keep.
extern "C" fn serve(call: &mut routines::Call) -> bool {
    with_world(|world| {
        let bindings = world.bindings.clone();
        let Some(Binding::Routine(routine)) = bindings.get(call.index) else {
            world.record(Event::BrokenConvention("a call to no routine"));
            return false;
        };
        if !call.is_stack_aligned() {
            world.record(Event::BrokenConvention("a call with a misaligned stack"));
        }
        if call.context != world.memory.address() {
            world.record(Event::BrokenConvention("a call without the context"));
        }
        call.results = world.call(Symbol::from_u32(call.index as u32), routine, &call.arguments);
        if routine.invalidates {
            AGENTS.with_borrow(|agents| {
                agents.iter().for_each(|agent| agent.invalidate(assumption(), String::new));
            });
        }
        routine.compiled
    })
}

#[derive(Default)]
struct Recorder {
    /// The objects that the current exit has allocated.
    objects: RefCell<Vec<ObjectRecord>>,
}

fn site(function: &Function, pc: Pc) -> Site {
    Site { function: FunctionRef::from_u32(function.token() as u32), pc }
}

impl Host for Recorder {
    fn object_maker(&self) -> Option<&dyn ObjectMaker> {
        Some(self)
    }

    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        let frames = exit.frames().map(|frame| FrameRecord {
            site: site(frame.function, frame.pc),
            base: frame.base,
            note: frame.note,
            slots: frame.slots().collect(),
        });
        let (reason, guilty, (function, pc)) = (exit.reason(), exit.guilty_kind(), exit.blame());
        let record = ExitRecord {
            reason,
            blame: site(function, pc),
            guilty,
            frames: frames.collect(),
            objects: self.objects.take(),
        };
        let resumes = with_world(|world| world.exit(record, exit.resume().is_some()));
        exit.resume().filter(|_| resumes).unwrap_or(Outcome::Leave(LEFT))
    }
}

impl ObjectMaker for Recorder {
    fn allocate(&self, _: &Exit, shape: usize, _: &dyn Fn(usize) -> GuestValue) -> u64 {
        let mut objects = self.objects.borrow_mut();
        objects.push(ObjectRecord { shape: shape as u64, fields: Vec::new() });
        world::object_address(objects.len() - 1)
    }

    fn fill(&self, _: &Exit, shape: usize, object: u64, field: &dyn Fn(usize) -> GuestValue) {
        let index = (object - world::object_address(0)) as usize;
        let fields = (0..world::field_count(shape as u64)).map(field);
        self.objects.borrow_mut()[index].fields.extend(fields);
    }
}

/// A VM with one unit, which it compiles again whenever the agent has dropped the code.
struct Machine<'a> {
    unit: &'a Unit,
    vm: Vm,
    functions: Vec<Function>,
}

impl Machine<'_> {
    fn entry(&self) -> Option<Entry> {
        let tick = || self.vm.tick(&self.functions[0], 0);
        loop {
            match tick() {
                Tick::Enter(entry) => return Some(entry),
                Tick::Compile => break,
                _ => {}
            }
        }
        self.vm.compile(&self.functions[0], 0, |request| self.submit(request));
        if let Tick::Enter(entry) = tick() { Some(entry) } else { None }
    }

    fn submit(&self, request: &mut Request) {
        let addresses = with_world(|world| {
            let (memory, routines) = (world.memory.address(), routines::first_address());
            world::addresses(&world.bindings, memory as u64, routines as u64)
        });
        request.assume(assumption());
        for function in &self.functions {
            request.function(function);
        }
        request.submit(self.unit.clone(), addresses.into_iter().map(|it| it as usize).collect());
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.functions.iter().for_each(Function::retire);
    }
}

/// Runs the unit on each input. None if it does not compile.
///
/// # Safety
///
/// The interpreter has found each run to be defined. A fault in the compiler can still crash the
/// process, which is why long runs use worker processes.
pub(crate) unsafe fn run(Case { unit, skipped, runs }: &Case) -> Option<Vec<Observation>> {
    let function = |token| Function::new(FunctionInfo::new(token, "", []));
    let machine = Machine {
        unit,
        vm: Vm::new(&agent_without(*skipped), (*unit.schema).clone(), Recorder::default()),
        functions: (0..unit.functions.len().max(1)).map(function).collect(),
    };
    WORLD.set(Some(World::new(unit)));
    let run = |Run { input, .. }: &Run| {
        let entry = machine.entry()?;
        let context = with_world(|world| {
            world.start(input);
            world.memory.address()
        });
        // SAFETY: the entry is this VM's, and a defined run touches nothing but the world.
        let result = unsafe { enter(input.argument as usize, context, entry) };
        Some(with_world(|world| world.finish(result)))
    };
    runs.iter().map(run).collect()
}
