//! A VM with one function and no interpreter.

use jitd_agent::build::{Flow, FrameSpec, Step};
use jitd_agent::ir::*;
use jitd_agent::*;
pub use jitd_compiler::ir::ValueModel;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub const INT: Kind = Kind(0);
pub const NIL: Kind = Kind(1);
pub const TRUE: Kind = Kind(2);
pub const OBJECT: Kind = Kind(3);
/// Not in [`Encoding::LowBits`], whose word has no room for a float.
pub const FLOAT: Kind = Kind(4);
pub const HEAP: AliasClass = AliasClass(1);
pub const ENCODINGS: [Encoding; 4] =
    [Encoding::Pair, Encoding::NanBoxed, Encoding::LowBits(3), Encoding::NanMasked((1 << 49) - 1)];

/// The result of a unit that has left through an exit.
pub const EXITED: u64 = 0xE817;
pub const EAGER: &str = "sync,threshold=2,verify";
const SLOTS: u32 = 64;

pub fn model(encoding: Encoding) -> ValueModel {
    let [float, int, nil, truth, object] = match encoding {
        Encoding::NanBoxed => [0xFFF8, 0xFFF9, 0xFFFA, 0xFFFB, 0xFFFC],
        Encoding::NanMasked(_) => {
            [0, 0x7FFE << 48, 0x7FFC << 48 | 1, 0x7FFC << 48 | 3, 0xFFFC << 48]
        }
        _ => [0, 1, 2, 3, 4],
    };
    let mut kinds = vec![
        KindInfo::new("int", int, Repr::Int),
        KindInfo::new("nil", nil, Repr::Unit),
        KindInfo::new("true", truth, Repr::Unit),
        KindInfo::new("object", object, Repr::Pointer),
    ];
    if !matches!(encoding, Encoding::LowBits(_)) {
        kinds.push(KindInfo::new("float", float, Repr::Float));
    }
    ValueModel { encoding, kinds }
}

/// The word at `index` from an address.
pub fn word(index: usize) -> Access {
    Access::new(HEAP, Width::U64, 8 * index)
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::yield_now();
    }
}

/// Overwrites every register that a C function may.
pub fn clobber_registers() {
    // SAFETY: the block changes only registers that it declares as clobbered.
    unsafe {
        std::arch::asm!(
            ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
            "mov \\register, -1",
            ".endr",
            ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
            "movq xmm\\number, rax",
            ".endr",
            clobber_abi("C"),
        );
    }
}

/// What the host was told at an exit.
#[derive(Debug)]
pub struct Seen {
    pub reason: Reason,
    pub pc: Pc,
    pub guilty: Option<Kind>,
    pub slots: Vec<GuestValue>,
}

struct Recorder(Rc<RefCell<Vec<Seen>>>);

impl Host for Recorder {
    fn exit(&self, _: &Vm, exit: &Exit) -> Outcome {
        let frame = exit.frames().next().unwrap();
        let slots = frame.slots().map(|(_, value)| value).collect();
        let (reason, pc, guilty) = (exit.reason(), frame.pc, exit.guilty_kind());
        self.0.borrow_mut().push(Seen { reason, pc, guilty, slots });
        clobber_registers();
        exit.resume().unwrap_or(Outcome::Leave(EXITED))
    }
}

/// Four instructions in a row, of which the second may also repeat. Every slot is live.
fn flow() -> Flow {
    let mut steps = [1, 2, 3, 4].map(|next| Step::new().reading(0..SLOTS).going_to([next]));
    steps[1] = steps[1].clone().going_to([1]).writing(0..3);
    Flow::new(&steps)
}

pub struct Rig {
    pub agent: Agent,
    pub vm: Vm,
    pub function: Function,
    pub exits: Rc<RefCell<Vec<Seen>>>,
}

impl Rig {
    pub fn new(options: &str) -> Rig {
        Rig::encoded(options, Encoding::Pair)
    }

    pub fn encoded(options: &str, encoding: Encoding) -> Rig {
        let (options, errors) = Options::parse(options);
        assert_eq!(errors, []);
        Rig::sharing(&Agent::new(options), encoding)
    }

    pub fn sharing(agent: &Agent, encoding: Encoding) -> Rig {
        let exits = Rc::new(RefCell::default());
        let schema = Schema::of_model(model(encoding), &[("heap", Mutability::Mutable)]);
        let vm = Vm::new(agent, schema, Recorder(exits.clone()));
        let function =
            Function::new(FunctionInfo::new(0, "area", 11..15).defined_at("shapes.src", 10));
        Rig { agent: agent.clone(), vm, function, exits }
    }

    pub fn tick(&self) -> Tick {
        self.vm.tick(&self.function, 0)
    }

    /// Answers [`Tick::Compile`]. `build` starts inside the function's frame.
    pub fn translate(&self, build: impl FnOnce(&mut Request)) {
        self.vm.compile(&self.function, 0, |b| {
            b.push_frame(FrameSpec::new(&self.function, &flow().into()).shared_through(HEAP));
            build(b);
        });
    }

    pub fn queue(&self, build: impl FnOnce(&mut Request)) {
        wait_until("the function is hot", || self.tick() == Tick::Compile);
        self.translate(build);
    }

    pub fn entry(&self) -> Entry {
        let mut tick = Tick::Interpret;
        wait_until("the code is installed", || {
            assert_eq!(self.agent.stats().compile_failures, 0);
            tick = self.tick();
            tick != Tick::Interpret
        });
        let Tick::Enter(entry) = tick else { panic!("expected code, got {tick:?}") };
        entry
    }

    pub fn compile(&self, build: impl FnOnce(&mut Request)) -> Entry {
        self.queue(build);
        self.entry()
    }

    /// Runs a unit with `memory` as its argument and its context.
    pub fn run(&self, entry: Entry, memory: &mut [u64]) -> u64 {
        let address = memory.as_mut_ptr() as usize;
        // SAFETY: each test passes an entry of this VM, and the memory that it built the unit for.
        unsafe { enter(address, address, entry) }
    }

    pub fn last_exit(&self) -> Seen {
        self.exits.borrow_mut().pop().expect("the code took no exit")
    }
}

pub fn return_int(b: &mut Request, number: i64) {
    let number = b.int(number);
    b.ret(number);
}

/// Builds a unit that returns `number` for as long as `assumption` holds.
pub fn assuming(assumption: Assumption, number: i64) -> impl Fn(&mut Request) {
    move |b| {
        b.assume(assumption);
        return_int(b, number);
    }
}
