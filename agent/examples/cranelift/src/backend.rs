//! Turns a plan into machine code with Cranelift.
//!
//! Cranelift has no patchpoints, but it has calls that may throw. Such a call is five bytes, after which the registers
//! suit both the next instruction and the handler. So each serves as a patchpoint, with its handler as the exit. The
//! agent writes over the call, which is never made.

use crate::bytecode::Instruction::{self, *};
use crate::bytecode::{self, FLOAT, INT, REGISTERS};
use crate::plan::Plan;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{
    AbiParam, Block, ExceptionTableData, ExceptionTableItem, ExtFuncData, ExternalName, Function,
    InstBuilder, MemFlagsData, Signature, SourceLoc, UserFuncName, Value,
};
use cranelift_codegen::isa::{self, CallConv};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context, FinalizedMachExceptionHandler};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};
use jitd_agent::ir::{Kind, Pc, Reason};
use jitd_agent::{Abort, MachineCode};

/// It stores the registers, and returns what [`decode_exit`] takes.
pub type Code = extern "C" fn(&mut [bytecode::Value; REGISTERS]) -> u64;

/// Why the code may leave. It also leaves at a `Return`, for no reason.
const REASONS: [Option<Reason>; 3] = [None, Some(Reason::Type), Some(Reason::Invalidated)];

/// The pc at which the interpreter goes on, and why.
pub fn decode_exit(word: u64) -> (Pc, Option<Reason>) {
    (word as Pc, REASONS[(word >> 32) as usize])
}

pub fn compile(plan: &Plan) -> Result<MachineCode, Abort> {
    let failed = |error: &dyn std::fmt::Display| Abort::new(format!("Cranelift: {error}"));
    let mut flags = settings::builder();
    for (name, value) in [("opt_level", "speed"), ("preserve_frame_pointers", "true")] {
        flags.set(name, value).map_err(|error| failed(&error))?;
    }
    let isa = isa::lookup_by_name("x86_64-unknown-linux-gnu").map_err(|error| failed(&error))?;
    let isa = isa.finish(settings::Flags::new(flags)).map_err(|error| failed(&error))?;

    let mut signature = Signature::new(CallConv::SystemV);
    (signature.params, signature.returns) = (vec![AbiParam::new(I64)], vec![AbiParam::new(I64)]);
    let (mut function, mut scratch) = (
        Function::with_name_signature(UserFuncName::default(), signature),
        FunctionBuilderContext::new(),
    );
    let mut translator = Translator::new(FunctionBuilder::new(&mut function, &mut scratch), plan);
    translator.translate()?;
    translator.b.seal_all_blocks();
    translator.b.finalize(isa.frontend_config());

    let mut context = Context::for_function(function);
    let compiled =
        context.compile(&*isa, &mut Default::default()).map_err(|error| failed(&error.inner))?;
    Ok(describe(compiled, plan))
}

fn describe(compiled: &CompiledCode, plan: &Plan) -> MachineCode {
    let mut code = MachineCode::new(compiled.code_buffer().into());
    for range in compiled.buffer.get_srclocs_sorted() {
        if let Some(Some(place)) = plan.places.get(range.loc.bits() as usize) {
            code.add_line(range.start, place.clone());
        }
    }
    for call in compiled.buffer.call_sites() {
        if let &[FinalizedMachExceptionHandler::Default(exit)] = call.exception_handlers {
            code.add_patchpoint(call.ret_addr - MachineCode::PATCHPOINT_BYTES as u32, exit);
        }
    }
    code
}

#[derive(Clone, Copy)]
struct Register {
    bits: Variable,
    tag: Variable,
}

struct Translator<'a> {
    b: FunctionBuilder<'a>,
    plan: &'a Plan,
    registers: [Register; REGISTERS],
    /// One for each instruction.
    blocks: Vec<Block>,
    /// It takes the code's result.
    exit: Block,
}

impl<'a> Translator<'a> {
    fn new(mut b: FunctionBuilder<'a>, plan: &'a Plan) -> Translator<'a> {
        let registers = [(); REGISTERS]
            .map(|()| Register { bits: b.declare_var(I64), tag: b.declare_var(I64) });
        let (blocks, exit) =
            (plan.program.code.iter().map(|_| b.create_block()).collect(), b.create_block());
        Translator { b, plan, registers, blocks, exit }
    }

    /// Each variable, with its offset in the interpreter's registers.
    fn variables(&self) -> impl Iterator<Item = (Variable, i32)> + use<> {
        self.registers.into_iter().flat_map(|it| [it.bits, it.tag]).zip((0..).step_by(8))
    }

    fn translate(&mut self) -> Result<(), Abort> {
        let entry = self.b.create_block();
        let (memory, result) =
            (self.b.append_block_param(entry, I64), self.b.append_block_param(self.exit, I64));
        self.b.switch_to_block(entry);
        for (variable, offset) in self.variables() {
            let word = self.b.ins().load(I64, MemFlagsData::trusted(), memory, offset);
            self.b.def_var(variable, word);
        }
        self.patchpoint(self.plan.entry);

        for (pc, &instruction) in (0..).zip(self.plan.program.code) {
            self.b.switch_to_block(self.blocks[pc as usize]);
            self.b.set_srcloc(SourceLoc::new(pc));
            self.instruction(pc, instruction)?;
        }

        self.b.switch_to_block(self.exit);
        for (variable, offset) in self.variables() {
            let word = self.b.use_var(variable);
            self.b.ins().store(MemFlagsData::trusted(), word, memory, offset);
        }
        self.b.ins().return_(&[result]);
        Ok(())
    }

    fn instruction(&mut self, pc: Pc, instruction: Instruction) -> Result<(), Abort> {
        let (result, (bits, tag)) = match instruction {
            Int(result, number) => (result, (self.int(number), self.tag(INT))),
            ReadFlag(result) => (result, (self.int(self.plan.flag.into()), self.tag(INT))),
            Add(result, left, right) | Subtract(result, left, right) => {
                let (Operands { are_ints, ints, floats }, adds) =
                    (self.operands(pc, [left, right]), matches!(instruction, Add(..)));
                let int = if adds {
                    self.b.ins().iadd(ints[0], ints[1])
                } else {
                    self.b.ins().isub(ints[0], ints[1])
                };
                let float = if adds {
                    self.b.ins().fadd(floats[0], floats[1])
                } else {
                    self.b.ins().fsub(floats[0], floats[1])
                };
                let (float, tags) = (
                    self.b.ins().bitcast(I64, MemFlagsData::new(), float),
                    [INT, FLOAT].map(|it| self.tag(it)),
                );
                (
                    result,
                    (
                        self.b.ins().select(are_ints, int, float),
                        self.b.ins().select(are_ints, tags[0], tags[1]),
                    ),
                )
            }
            JumpIfLess(target, left, right) => {
                let Operands { are_ints, ints, floats } = self.operands(pc, [left, right]);
                let of_ints = self.b.ins().icmp(IntCC::SignedLessThan, ints[0], ints[1]);
                let of_floats = self.b.ins().fcmp(FloatCC::LessThan, floats[0], floats[1]);
                let (is_less, taken) =
                    (self.b.ins().select(are_ints, of_ints, of_floats), self.b.create_block());
                self.b.ins().brif(is_less, taken, &[], self.blocks[pc as usize + 1], &[]);
                self.b.switch_to_block(taken);
                self.patchpoint(target);
                return Ok(());
            }
            Return(_) => {
                self.leave(pc, None);
                return Ok(());
            }
            Power(..) => {
                let abort = Abort::new("the back end has no powers");
                return Err(self.plan.places[pc as usize].iter().cloned().fold(abort, Abort::at));
            }
        };
        self.b.def_var(self.registers[result].bits, bits);
        self.b.def_var(self.registers[result].tag, tag);
        self.b.ins().jump(self.blocks[pc as usize + 1], &[]);
        Ok(())
    }

    /// Where the plan has a kind, a guard makes the tags constants, and Cranelift drops the other kind's case.
    fn operands(&mut self, pc: Pc, registers: [usize; 2]) -> Operands {
        let ints = registers.map(|it| self.b.use_var(self.registers[it].bits));
        let tags = registers.map(|it| {
            let tag = self.b.use_var(self.registers[it].tag);
            self.plan.kinds[pc as usize].map_or(tag, |kind| self.guard(pc, tag, kind))
        });
        let int_tag = self.tag(INT);
        let are_ints = tags.map(|tag| self.b.ins().icmp(IntCC::Equal, tag, int_tag));
        let floats = [0, 1].map(|it| {
            let (converted, same) = (
                self.b.ins().fcvt_from_sint(F64, ints[it]),
                self.b.ins().bitcast(F64, MemFlagsData::new(), ints[it]),
            );
            self.b.ins().select(are_ints[it], converted, same)
        });
        Operands { are_ints: self.b.ins().band(are_ints[0], are_ints[1]), ints, floats }
    }

    /// Returns the tag that the value is now known to have.
    fn guard(&mut self, pc: Pc, tag: Value, kind: Kind) -> Value {
        let (expected, passes, fails) =
            (self.tag(kind), self.b.create_block(), self.b.create_block());
        let is_expected = self.b.ins().icmp(IntCC::Equal, tag, expected);
        self.b.ins().brif(is_expected, passes, &[], fails, &[]);
        self.side_exit(fails, pc, Reason::Type);
        self.b.switch_to_block(passes);
        expected
    }

    /// Ends the current block with a jump to `pc` that an invalidation turns into an exit there.
    fn patchpoint(&mut self, pc: Pc) {
        let signature = self.b.import_signature(Signature::new(CallConv::PreserveAll));
        let name = ExternalName::testcase("patchpoint");
        let callee = self.b.import_function(ExtFuncData {
            name,
            signature,
            colocated: true,
            patchable: false,
        });
        let fired = self.b.create_block();
        let graph = &mut self.b.func.dfg;
        let [goes_on, handler] =
            [self.blocks[pc as usize], fired].map(|block| graph.block_call(block, &[]));
        let table = graph.exception_tables.push(ExceptionTableData::new(
            signature,
            goes_on,
            [ExceptionTableItem::Default(handler)],
        ));
        self.b.ins().try_call(callee, &[], table);
        self.side_exit(fired, pc, Reason::Invalidated);
    }

    fn side_exit(&mut self, block: Block, pc: Pc, reason: Reason) {
        self.b.set_cold_block(block);
        self.b.switch_to_block(block);
        self.leave(pc, Some(reason));
    }

    fn leave(&mut self, pc: Pc, reason: Option<Reason>) {
        let index = REASONS.iter().position(|&it| it == reason).expect("the list has each reason");
        let word = self.int((index as i64) << 32 | i64::from(pc));
        self.b.ins().jump(self.exit, &[word.into()]);
    }

    fn int(&mut self, number: i64) -> Value {
        self.b.ins().iconst(I64, number)
    }

    fn tag(&mut self, kind: Kind) -> Value {
        self.int(kind.0.into())
    }
}

/// Two operands, as each of the kinds.
struct Operands {
    are_ints: Value,
    ints: [Value; 2],
    floats: [Value; 2],
}
