// jitd: a speculative JIT that an interpreter can link. SPDX-License-Identifier: MIT OR Apache-2.0
//
// Generated from the sources of jitd-capi. The manual's c-api.md gives the rules. In short:
// - A function that fails returns NULL, false or zero, and jitd_last_error() says why. A NULL handle is such a failure.
// - A misuse of a JitdBuilder gives its unit up. The error goes to the log and the observer.
// - Strings and arrays are copied, unless a function says otherwise.
// - A struct that starts with `size` may grow. Set that to its sizeof, and what you do not need to zero.
// - No callback may longjmp or throw. A routine that compiled code calls may do either, if it declares JITD_THROW.

#ifndef JITD_H
#define JITD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A list of values from its items, as in jitd_op(b, JITD_IADD, JITD_VALUES(left, right)). Not for C++.
#define JITD_VALUES(...) ((JitdValues){(const JitdValue[]){__VA_ARGS__}, sizeof((const JitdValue[]){__VA_ARGS__}) / sizeof(JitdValue)})

// The empty list.
#define JITD_NO_VALUES ((JitdValues){NULL, 0})

// The set with one kind or alias class. Join sets with `|`.
#define JITD_SET(member) ((uint32_t)1 << (member))

// What a JitdSite points to.
typedef struct JitdSiteProfile JitdSiteProfile;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// =====================================================================================================================
// Errors and text.
// =====================================================================================================================

// A string that ends with a zero. NULL is empty, and bytes that are not UTF-8 are replaced.
typedef const char *JitdText;

// Says why this thread's last failed call failed. The text lasts until the next failure.
const char *jitd_last_error(void);

// =====================================================================================================================
// The agent: options, counters, events and advice.
// =====================================================================================================================

// What has happened to code. A later version may add more.
typedef enum JitdEvent {
  JITD_EVENT_OTHER,
  JITD_EVENT_COMPILE,
  // A unit was given up, as after a misuse.
  JITD_EVENT_ABORT,
  JITD_EVENT_DEOPT,
  JITD_EVENT_INVALIDATION,
} JitdEvent;

// What a piece of advice is about.
typedef enum JitdTopic {
  JITD_TOPIC_TYPES,
  JITD_TOPIC_REDEFINITION,
  JITD_TOPIC_NOT_INLINED,
  JITD_TOPIC_NOT_COMPILED,
} JitdTopic;

// What the VMs of a process share. Any thread can use it.
typedef struct JitdAgent JitdAgent;

// Stands for threads that are stopped.
typedef struct JitdStoppedThreads JitdStoppedThreads;

// How to make an agent.
typedef struct JitdAgentSpec {
  size_t size;
  // The name of the VM, for metrics.
  JitdText vm;
  // Options as in JITD. With NULL, they come from that variable, and the agent looks for a daemon.
  JitdText options;
  // The symbols of the interpreter's own functions, with commas between, for `jitd profile`.
  JitdText interpreter;
  // The VM itself may add to the perf map, so that is never emptied.
  bool shares_perf_map;
  // The path of the guest's script, which names the service unless the options do.
  JitdText script;
  // Gives the one agent of the process, which the first such call makes, and which reports by itself at exit.
  bool is_of_process;
  // The agent cannot tell when the VM runs compiled code, as with a JIT of the VM's own, and so reports no CPU time.
  bool is_unmetered;
  // The options are only the host's defaults. JITD may change them, and the agent looks for a daemon.
  bool options_are_defaults;
} JitdAgentSpec;

// A guest function's profile and code. It serves one VM.
typedef struct JitdFunction JitdFunction;

// Something slow in a guest program, for `jitd run` and `jitd deopts` to show.
typedef struct JitdAdvice {
  size_t size;
  // A JitdTopic.
  uint32_t topic;
  // The instruction to change.
  uint32_t pc;
  const struct JitdFunction *function;
  // A sentence each.
  JitdText problem;
  JitdText remedy;
  // An estimate for each time that it happens.
  uint64_t nanoseconds;
} JitdAdvice;

// A process needs one. Making it starts a thread only if a daemon answers.
struct JitdAgent *jitd_agent_new(const struct JitdAgentSpec *spec);

// Its VMs may outlive it.
void jitd_agent_free(struct JitdAgent *agent);

// Sends the daemon what it lacks, and writes the files that the options ask for. Call it at exit.
void jitd_agent_report(const struct JitdAgent *agent);

// Whether the JIT is off now, by the option or by `jitd set`.
bool jitd_agent_is_off(const struct JitdAgent *agent);

// A counter by its name, such as "compiles".
uint64_t jitd_agent_stat(const struct JitdAgent *agent, JitdText name);

// Writes the Prometheus text of this process as snprintf would, and returns its whole length.
size_t jitd_agent_metrics(const struct JitdAgent *agent, char *out, size_t size);

// Has `observer` called with each JitdEvent and its line of the log. An agent takes one. It is called
// on any thread with locks held, so it must be quick, and must not fork or call jitd.
bool jitd_agent_observe(const struct JitdAgent *agent, void (*observer)(void *data,
                                                                        uint32_t event,
                                                                        const char *line), void *data);

// Whether advice would be shown to anyone.
bool jitd_agent_wants_advice(const struct JitdAgent *agent);

// Reports that something slow has happened so many times.
void jitd_agent_advise(const struct JitdAgent *agent, const struct JitdAdvice *advice, uint64_t times);

// Ends the agent's threads, for a host that must be alone when it forks. The fork is safe without this.
struct JitdStoppedThreads *jitd_agent_stop_threads(const struct JitdAgent *agent);

// Lets the threads start again.
void jitd_restart_threads(struct JitdStoppedThreads *threads);

// Runs a program with the JIT off, and then under each way of forcing its rare paths. `run` makes a new
// VM on the agent that it is given, and returns a digest of the program's results. This succeeds if that
// is the same each time, no compile fails, and compiled code runs.
bool jitd_stress(uint64_t (*run)(void *data, const struct JitdAgent *agent), void *data);

// =====================================================================================================================
// Terms: operations, reasons, and the parts of a description.
// =====================================================================================================================

// The alias class of frame slots, and of whatever else an exit need not undo.
#define JITD_FRAME 0

// How a callee takes its arguments.
typedef enum JitdConvention {
  JITD_CALL_C,
  // A C function with integer arguments that is rarely called. The call saves all registers.
  JITD_CALL_COLD,
  // Another unit's entry, with one argument.
  JITD_CALL_COMPILED,
} JitdConvention;

// What a callee may do besides reading and writing memory. Join them with `|`. With one of the first three it *can see
// frames*, so all slots are in memory during the call.
typedef enum JitdEffect {
  // It may leave by longjmp.
  JITD_THROW = 1,
  // It may run the collector.
  JITD_COLLECT = 2,
  // It may run guest code, and so cannot be repeated.
  JITD_RUN_GUEST = 4,
  // It may invalidate an assumption.
  JITD_INVALIDATE = 8,
  // It returns something new each time, and is otherwise harmless to call again after an exit.
  JITD_ALLOCATE = 16,
} JitdEffect;

// When the memory of an alias class can change.
typedef enum JitdMutability {
  // At a store to the class, or in a call that says that it writes there.
  JITD_MUTABLE,
  // Never, once compiled code can see it.
  JITD_IMMUTABLE,
  // At any time.
  JITD_VOLATILE,
} JitdMutability;

// An operation of jitd_op. Integers have 64 bits, and wrap around.
typedef enum JitdOp {
  // () -> int. The native stack pointer, for a limit on recursion.
  JITD_STACK_POINTER,
  // (int, int) -> int. The sum.
  JITD_IADD,
  // (int, int) -> int. The difference.
  JITD_ISUB,
  // (int, int) -> int. The low 64 bits of the product.
  JITD_IMUL,
  // (int, int) -> int. The high 64 bits of the signed product.
  JITD_SMUL_HIGH,
  // (int, int) -> int. The high 64 bits of the unsigned product.
  JITD_UMUL_HIGH,
  // (int, int) -> int. Bitwise and.
  JITD_IAND,
  // (int, int) -> int. Bitwise or.
  JITD_IOR,
  // (int, int) -> int. Bitwise exclusive or.
  JITD_IXOR,
  // (int, int) -> int. Shifts left. All shifts take their count modulo 64.
  JITD_SHL,
  // (int, int) -> int. Shifts right, with zeros.
  JITD_SHR,
  // (int, int) -> int. Shifts right, with the sign.
  JITD_SAR,
  // (int, int) -> int. Division rounds towards zero. The host rules out a zero divisor and overflow.
  JITD_SDIV,
  // (int, int) -> int. The remainder of that division.
  JITD_SREM,
  // (int, int) -> int. Unsigned division. The host rules out a zero divisor.
  JITD_UDIV,
  // (int, int) -> condition. Equal.
  JITD_IEQ,
  // (int, int) -> condition. Less, signed.
  JITD_ILT,
  // (int, int) -> condition. Less or equal, signed.
  JITD_ILE,
  // (int, int) -> condition. Less, unsigned.
  JITD_ULT,
  // (float, float) -> float. The sum of floats.
  JITD_FADD,
  // (float, float) -> float. The difference of floats.
  JITD_FSUB,
  // (float, float) -> float. The product of floats.
  JITD_FMUL,
  // (float, float) -> float. The quotient of floats.
  JITD_FDIV,
  // (float) -> float. The float with the other sign.
  JITD_FNEG,
  // (float) -> float. The absolute value.
  JITD_FABS,
  // (float) -> float. The square root.
  JITD_FSQRT,
  // (float) -> float. Rounds down, to a float.
  JITD_FFLOOR,
  // (float) -> float. Rounds up, to a float.
  JITD_FCEIL,
  // (float, float) -> condition. Equal floats. No comparison holds for NaN.
  JITD_FEQ,
  // (float, float) -> condition. Less, of floats.
  JITD_FLT,
  // (float, float) -> condition. Less or equal, of floats.
  JITD_FLE,
  // (int) -> float. The nearest float.
  JITD_INT_TO_FLOAT,
  // (float) -> int. Truncates. NaN and floats out of range give the lowest integer.
  JITD_FLOAT_TO_INT,
  // (float) -> int. The bits of a float.
  JITD_BITS_OF,
  // (int) -> float. The float with these bits.
  JITD_FROM_BITS,
  // (condition) -> condition. The opposite of a condition.
  JITD_NOT,
  // (condition, condition) -> condition. Whether either condition holds.
  JITD_OR,
  // (float) -> int. The 32 bits of the nearest single-precision float.
  JITD_SINGLE_BITS_OF,
  // (int) -> float. The single-precision float with the low 32 of these bits, widened.
  JITD_FROM_SINGLE_BITS,
} JitdOp;

// What a routine takes in one position, or returns.
typedef enum JitdOperand {
  JITD_VOID,
  // An integer or an address.
  JITD_INT,
  JITD_FLOAT,
  // A guest value, as the words of its encoding.
  JITD_GUEST,
  // A parameter of a host op, or the result of a routine that returns C's `bool`.
  JITD_CONDITION,
} JitdOperand;

// Why compiled code hands control to the host. Those up to UNREACHED, and GUARD, are failed speculations.
typedef enum JitdReason {
  // A value had another kind.
  JITD_REASON_TYPE,
  // A callee, class or other object was not the expected one.
  JITD_REASON_TARGET,
  // An object had another layout.
  JITD_REASON_SHAPE,
  // An index was out of bounds.
  JITD_REASON_BOUNDS,
  // A number was outside the range that the code handles.
  JITD_REASON_RANGE,
  // There were more or fewer values than expected.
  JITD_REASON_ARITY,
  // The guest overrides the operation, or it raises an error.
  JITD_REASON_OVERRIDE,
  // The code had not run when it was compiled.
  JITD_REASON_UNREACHED,
  // An assumption was invalidated, and a patchpoint fired.
  JITD_REASON_INVALIDATED,
  // A hook or signal wants the interpreter.
  JITD_REASON_INTERRUPT,
  // The guest stack has to grow.
  JITD_REASON_STACK,
  // A collection is due.
  JITD_REASON_COLLECT,
  // An allocation failed, so the interpreter collects and tries again.
  JITD_REASON_MEMORY,
  // The write invalidates an assumption, so the interpreter makes it.
  JITD_REASON_WATCHED,
  // The rest of a deep nest of loops was left out, to keep the unit small.
  JITD_REASON_SIZE,
  // The host does not translate the instruction.
  JITD_REASON_UNSUPPORTED,
  // The `deopt-every` option.
  JITD_REASON_FORCED,
  // An exception was raised, and the interpreter handles it.
  JITD_REASON_EXCEPTION,
  // Guest code has got hold of a frame.
  JITD_REASON_INTROSPECTION,
  // A debugger, a tracer or a profiler has started.
  JITD_REASON_TOOL,
  // The code has come to a jitd_suspend_at.
  JITD_REASON_SUSPENDED,
  // A guard has failed in code from the VM's own JIT, which does not say what it tested.
  JITD_REASON_GUARD,
  // The callee has no code, so the interpreter makes the call.
  JITD_REASON_UNCOMPILED,
} JitdReason;

// How a kind's payload is held.
typedef enum JitdRepr {
  // The kind has one value, like nil.
  JITD_REPR_UNIT,
  JITD_REPR_INT,
  JITD_REPR_FLOAT,
  JITD_REPR_POINTER,
} JitdRepr;

// What the compiler knows of a function that it calls. Start from jitd_callee or jitd_pure_callee.
typedef struct JitdCallee {
  // A JitdOperand. A guest value has to be one word, and of a VM whose objects do not move.
  uint32_t result;
  // A JitdConvention.
  uint32_t convention;
  // Sets of alias classes.
  uint32_t reads;
  uint32_t writes;
  // A set of JitdEffect.
  uint32_t effects;
} JitdCallee;

// A guest value, taken apart.
typedef struct JitdGuestValue {
  uint32_t kind;
  // An integer, the bits of a float, or an address.
  uint64_t payload;
} JitdGuestValue;

// A C function that may do anything.
struct JitdCallee jitd_callee(uint32_t result);

// A C function of its arguments alone.
struct JitdCallee jitd_pure_callee(uint32_t result);

// =====================================================================================================================
// Making a VM: its values, its memory and its callbacks.
// =====================================================================================================================

// How a value lies in memory.
typedef enum JitdEncoding {
  // Sixteen bytes: an 8-byte payload, then a tag byte. The rest is never touched.
  JITD_PAIR,
  // One word. A float is itself; any other kind has a tag above 0xFFF8 in the top 16 bits.
  JITD_NAN_BOXED,
  // One word with a tag in its low bits. Integers are shifted; pointers are aligned.
  JITD_LOW_BITS,
  // One word, NaN-boxed in the VM's own way. JitdVmSpec has the mask and the tags.
  JITD_NAN_MASKED,
} JitdEncoding;

// The JIT of one interpreter. One thread uses it and its functions at a time.
typedef struct JitdVm JitdVm;

// One kind of guest value.
typedef struct JitdKind {
  JitdText name;
  // A JitdRepr.
  uint32_t repr;
  // Unused for JITD_NAN_MASKED.
  uint16_t tag;
} JitdKind;

// A part of memory. Accesses in different classes never overlap.
typedef struct JitdAliasClass {
  JitdText name;
  // A JitdMutability.
  uint32_t mutability;
} JitdAliasClass;

// Compiled code that has stopped. It lasts until the callback returns.
typedef struct JitdExit JitdExit;

// The fields of an object that was virtual.
typedef struct JitdFields JitdFields;

// All that a host declares once. Each callback may be NULL, and gets `data` first.
typedef struct JitdVmSpec {
  size_t size;
  // A JitdEncoding, and for JITD_LOW_BITS how many there are.
  uint32_t encoding;
  uint8_t tag_bits;
  // Up to 32, numbered from 0. A bare integer or float is boxed as the first kind that holds one.
  const struct JitdKind *kinds;
  size_t kind_count;
  // Up to 31, numbered from 1.
  const struct JitdAliasClass *classes;
  size_t class_count;
  // The set of kinds whose objects a call that can collect may move.
  uint32_t moving_kinds;
  void *data;
  // Rebuilds the interpreter's frames, and sets what the unit returns. Returning true lets the code go
  // on instead, if jitd_exit_can_resume. Without this, jitd_vm_run hands the frames back.
  bool (*exit)(void *data, const struct JitdExit *exit, uint64_t *result);
  // Allocates an object that is still virtual at an exit, without failing or collecting.
  uint64_t (*allocate_object)(void *data,
                              const struct JitdExit *exit,
                              size_t shape,
                              const struct JitdFields *fields);
  // Gives such an object its fields, once all are allocated.
  void (*fill_object)(void *data,
                      const struct JitdExit *exit,
                      size_t shape,
                      uint64_t object,
                      const struct JitdFields *fields);
  // Calls to the function can go straight to `entry` from now on, or with zero no longer.
  void (*call_entry_changed)(void *data, size_t token, size_t entry);
  // The function's profile and marks have been added to, from saved ones.
  void (*profile_inherited)(void *data, size_t token);
  // For JITD_NAN_MASKED: the bits of a payload, which are the lowest 32 to 51.
  uint64_t payload_mask;
  // Likewise: for each kind, its whole word with a payload of zero. Kinds without a payload may differ under the
  // mask alone. That of the floats is zero.
  const uint64_t *tags;
  // The name of a class or a callee that a failed jitd_require_target has expected or met, or NULL. It is copied at once.
  JitdText (*name_target)(void *data, size_t address);
} JitdVmSpec;

// Fails if the kinds cannot be told apart in the encoding.
struct JitdVm *jitd_vm_new(const struct JitdAgent *agent, const struct JitdVmSpec *spec);

// Frees its code, of which no frame may be left on any stack, and cancels its compiles.
void jitd_vm_free(struct JitdVm *vm);

// Takes a value of one word apart.
struct JitdGuestValue jitd_vm_decode(const struct JitdVm *vm, uint64_t word);

// Puts such a value together.
uint64_t jitd_vm_encode(const struct JitdVm *vm, struct JitdGuestValue value);

// For a host whose frames of compiled code may be copied off their stack. No code is freed from then on.
void jitd_vm_note_hidden_stacks(const struct JitdVm *vm);

// =====================================================================================================================
// Guest functions.
// =====================================================================================================================

// What the agent is told of a guest function.
typedef struct JitdFunctionSpec {
  size_t size;
  // The host's way back to its own record, such as an address or an index.
  size_t token;
  JitdText name;
  // Where it is defined.
  JitdText file;
  uint32_t line;
  // How many pcs there are. Where a pc is an offset in bytes, so is this.
  uint32_t instruction_count;
  // The source line of each pc, or NULL.
  const uint32_t *lines;
  // The bytecode is for a stack machine, whose instructions count for half in the inlining budget.
  bool is_stack_code;
} JitdFunctionSpec;

// It takes 20 bytes for each instruction, and more for those that record a profile.
struct JitdFunction *jitd_function_new(const struct JitdFunctionSpec *spec);

// Cancels its compiles and lets go of its code. Call it when the guest frees the function.
void jitd_function_free(struct JitdFunction *function);

// False while jitd_vm_set_enabled has switched it off. It must not be inlined then.
bool jitd_function_is_enabled(const struct JitdFunction *function);

// An address that stands for the function in jitd_require_code_of, for the host to keep in its own object. It lasts as
// long as the function.
size_t jitd_function_call_target(const struct JitdFunction *function);

// For a function that is ticked early, for its profile. It gets no code for so many more ticks.
void jitd_function_postpone(const struct JitdFunction *function, uint32_t ticks);

// =====================================================================================================================
// Flows: a host's description of a function's bytecode.
// =====================================================================================================================

// What an instruction does to a slot.
typedef enum JitdRole {
  // It reads the slot, or the guest language keeps that alive here.
  JITD_READS,
  // The old value is gone afterwards, on every path.
  JITD_WRITES,
  // It writes the slot on some paths only.
  JITD_MAY_WRITE,
  // Other code can reach the slot through a pointer afterwards, so it stays in memory.
  JITD_SHARES,
  // It no longer can.
  JITD_UNSHARES,
} JitdRole;

// What each instruction of a function does to its slots, and where it goes. It is analysed when it is
// first used, and cannot be added to afterwards.
typedef struct JitdFlow JitdFlow;

// At first each instruction touches no slot and goes nowhere, as a return does. A pc may be an offset in bytes, with
// nothing said of the pcs in between.
struct JitdFlow *jitd_flow_new(uint32_t instruction_count);

// It may be freed once no translation is using it.
void jitd_flow_free(struct JitdFlow *flow);

// Gives `count` slots from `first` on a JitdRole in an instruction. A frame has at most 65,536.
bool jitd_flow_add_slots(const struct JitdFlow *flow,
                         uint32_t pc,
                         uint32_t role,
                         uint32_t first,
                         uint32_t count);

// Says that `successor` may come after the instruction at `pc`.
bool jitd_flow_add_successor(const struct JitdFlow *flow, uint32_t pc, uint32_t successor);

// Says that an instruction usually needs the frame in memory.
bool jitd_flow_set_calls(const struct JitdFlow *flow, uint32_t pc);

// Whether a slot's value matters before the instruction at `pc`.
bool jitd_flow_is_live(const struct JitdFlow *flow, uint32_t pc, uint32_t slot);

// =====================================================================================================================
// Profiles: what the interpreter sees at each instruction.
// =====================================================================================================================

// What a site keeps the first four of, with counts.
typedef enum JitdChannel {
  // Kinds.
  JITD_FIRST_OPERAND,
  JITD_SECOND_OPERAND,
  JITD_RESULT,
  // Addresses or handles of callees, classes and the like.
  JITD_TARGETS,
  // Numbers of 32 bits that mean something to the host.
  JITD_FIRST_SHAPE,
  JITD_SECOND_SHAPE,
} JitdChannel;

// The profile of one instruction. It lasts as long as its function.
typedef const JitdSiteProfile *JitdSite;

// What a channel has seen.
typedef struct JitdSeen {
  // Most frequent first.
  uint64_t items[4];
  uint32_t count;
  // Others are known to come too.
  bool has_others;
} JitdSeen;

// The profile of any instruction, or NULL if there is no such pc.
JitdSite jitd_function_site(const struct JitdFunction *function, uint32_t pc);

// For a host that uses jitd_vm_count: a flag that is set while the function is profiled. It lasts as long
// as the function. Before each instruction, test it, and call jitd_site_record_run.
const bool *jitd_function_is_profiled(const struct JitdFunction *function);

// Counts a run of the instruction. One that has never run is left out of the code.
void jitd_site_record_run(JitdSite site);

// How often it has run while it was profiled.
uint32_t jitd_site_runs(JitdSite site);

// Records an item in a JitdChannel.
void jitd_site_record(JitdSite site, uint32_t channel, uint64_t item);

// What has been recorded in a JitdChannel.
struct JitdSeen jitd_site_seen(JitdSite site, uint32_t channel);

// Counts the way that a branch went.
void jitd_site_record_branch(JitdSite site, bool taken);

// How often it has gone that way.
uint32_t jitd_site_branches(JitdSite site, bool taken);

// Sets bits that mean something to the host.
void jitd_site_record_flags(JitdSite site, uint16_t flags);

// All bits that have been recorded.
uint16_t jitd_site_flags(JitdSite site);

// =====================================================================================================================
// Counting, compiling and entering.
// =====================================================================================================================

// What to do at a call or a back edge. Take one that a later version adds for JITD_TICK_INTERPRET.
typedef enum JitdTick {
  JITD_TICK_INTERPRET,
  // Interpret. So many of the function's next ticks as `detail` says may be left out.
  JITD_TICK_REST,
  // Interpret, and record a profile until the next tick.
  JITD_TICK_PROFILE,
  // Call jitd_vm_compile, then tick again.
  JITD_TICK_COMPILE,
  // Run the code whose entry is in `detail`.
  JITD_TICK_ENTER,
} JitdTick;

// What a JitdBuilder points to.
typedef struct JitdBuilderState JitdBuilderState;

// Makes the code of one unit. It folds as it goes: after an exit, or a test that cannot pass, the current
// path is dead, and all that is emitted is dropped until a label is bound. A callback uses the builder that
// it is given.
typedef const struct JitdBuilderState *JitdBuilder;

// Builds a unit. The builder lasts until this returns.
typedef void (*JitdTranslate)(void *data, JitdBuilder b);

// Counts a call (at pc 0) or a back edge to `pc`, and returns the entry of the code to run there, or
// zero. When a compile is due, it calls `translate`. Code may be freed here, so use no earlier entry.
size_t jitd_vm_count(const struct JitdVm *vm,
                     const struct JitdFunction *function,
                     uint32_t pc,
                     JitdTranslate translate,
                     void *data);

// The countdown that jitd_vm_count keeps, which lasts as long as the function. While it is above zero, the host may
// subtract one in place of that call, unless the frame that calls the function is being profiled.
uint32_t *jitd_function_countdown(const struct JitdFunction *function);

// The most frames that a unit can have at once, its own among them.
#define JITD_MAX_FRAMES 16

// A frame for the interpreter to finish.
typedef struct JitdFrameState {
  // That of its function.
  size_t token;
  // Where the last frame resumes. Each other waits on the call at its pc.
  uint32_t pc;
  // Its slot 0, counted from the first frame's.
  uint32_t base;
  // See jitd_set_note.
  uint32_t note;
  uint32_t reserved;
} JitdFrameState;

// How a run of compiled code ended.
typedef struct JitdRun {
  // What the unit returned.
  uint64_t result;
  // After an exit: a JitdReason, the tally, and the frames, the unit's own first.
  uint32_t reason;
  int64_t tally;
  size_t frame_count;
  // Only jitd_call_suspendable_code can make more than fit here.
  struct JitdFrameState frames[JITD_MAX_FRAMES];
  // All of them, until the thread next runs compiled code.
  const struct JitdFrameState *all_frames;
  uint64_t reserved[3];
} JitdRun;

// Runs compiled code on the frame whose slot 0 is at `slots`, and returns true if the unit returned. After
// an exit or a suspension the slots are written, and the interpreter finishes the frames; it must interpret at least one
// instruction before the next count. No argument but `context` may be NULL. A longjmp or an exception may cross this.
bool jitd_vm_run(const struct JitdVm *vm,
                 size_t entry,
                 void *slots,
                 void *context,
                 struct JitdRun *run);

// For a host with its own counters: how many calls and back edges of a function pass before it starts to
// tick. UINT32_MAX if the JIT is off.
uint32_t jitd_vm_cold_count(const struct JitdVm *vm);

// Reports a call or a back edge in a function that is no longer cold, and returns a JitdTick. Code may
// be freed here.
uint32_t jitd_vm_tick(const struct JitdVm *vm,
                      const struct JitdFunction *function,
                      uint32_t pc,
                      size_t *detail);

// Answers JITD_TICK_COMPILE.
void jitd_vm_compile(const struct JitdVm *vm,
                     const struct JitdFunction *function,
                     uint32_t pc,
                     JitdTranslate translate,
                     void *data);

// Counts a call for which the host took the entry from `call_entry_changed`, and made no tick.
void jitd_vm_count_direct_call(const struct JitdVm *vm);

// Lets a function be compiled and inlined, or keeps it interpreted and invalidates the code that has it.
void jitd_vm_set_enabled(const struct JitdVm *vm, const struct JitdFunction *function, bool is_enabled);

// Runs compiled code, for a host that has an `exit` callback. A longjmp or an exception may cross this.
extern uint64_t jitd_enter(void *argument, void *context, size_t entry);

// =====================================================================================================================
// The handle that a translation builds with, and its values.
// =====================================================================================================================

// What an op yields: an integer, a float, a condition or a guest value. It can be used only on paths that
// have passed the place where it was made.
typedef struct JitdValue {
  // Zero is none.
  uint32_t id;
} JitdValue;

// A list of values. JITD_VALUES makes one.
typedef struct JitdValues {
  const struct JitdValue *items;
  size_t count;
} JitdValues;

// Gives the unit up, with an error that names `call` and the current instruction.
void jitd_misuse(JitdBuilder b, JitdText call, JitdText problem);

// =====================================================================================================================
// Frames, their slots, and the walk over their instructions.
// =====================================================================================================================

// A frame to translate.
typedef struct JitdFrame {
  size_t size;
  const struct JitdFunction *function;
  const struct JitdFlow *flow;
  // For an inlined frame: the slot of its caller that becomes its slot 0.
  uint32_t base;
  // Where it starts. With zero, the unit's own frame starts at the unit's entry.
  uint32_t pc;
  // The kinds that a slot in memory can hold. Zero is all.
  uint32_t slot_kinds;
  // The alias class through which other code reaches shared slots.
  uint32_t shared_class;
  // For jitd_translate: interprets one instruction, as its general case. It returns the next pc, or else a
  // negative number that the unit returns at once. It may do anything but move the slots or return from the
  // frame. Without it, the general case is an exit.
  int64_t (*interpret)(void *context, void *slots, size_t token, uint32_t pc);
} JitdFrame;

// Translates a frame, the unit's own or an inlined one, and gives what it passes to jitd_return_value. If it
// never does, that has an `id` of zero, and the path is dead. `instruction` is called for each pc that control reaches,
// perhaps more than once. A path that it leaves open goes on at the nearest successor ahead, or else at the only
// one. In a function that has a profile, code that has not run is an exit.
struct JitdValue jitd_translate(JitdBuilder b,
                                const struct JitdFrame *frame,
                                void (*instruction)(void *data, JitdBuilder b, uint32_t pc),
                                void *data);

// Ends the current path, and the frame of jitd_translate, with a result.
void jitd_return_value(JitdBuilder b, struct JitdValue value);

// Starts a frame, for a host that takes the instructions itself with jitd_next_instruction.
void jitd_push_frame(JitdBuilder b, const struct JitdFrame *frame);

// Moves to the next instruction that some path reaches, if there is one. Each iteration of a loop passes
// one that `starts_loop`, which may be NULL.
bool jitd_next_instruction(JitdBuilder b, uint32_t *pc, bool *starts_loop);

// Returns to the instruction that made an inlined call. Bind the label of the callee's returns next.
void jitd_pop_frame(JitdBuilder b);

// Ends the current instruction, and with it the current path, with an edge to `pc`.
void jitd_continue_at(JitdBuilder b, uint32_t pc);

// Says that the current instruction is complete, so that later guards resume at `pc`.
void jitd_resume_at(JitdBuilder b, uint32_t pc);

// Captures the frame state now, so that the instruction can set slots and still exit.
void jitd_checkpoint(JitdBuilder b);

// Where the unit enters its function: 0 for a call, or else the head of a loop.
uint32_t jitd_entry_pc(JitdBuilder b);

// How many frames wait on an inlined call.
size_t jitd_depth(JitdBuilder b);

// A frame of the translation, from 0 for the unit's own up to jitd_depth, as an exit here would list it.
struct JitdFrameState jitd_frame_state(JitdBuilder b, size_t index);

// How much has been built, for an inlining budget.
size_t jitd_size(JitdBuilder b);

// False if the options forbid inlining.
bool jitd_may_inline(JitdBuilder b);

// Whether it pays to inline a call of `callee` at the current instruction, by the agent's budget.
bool jitd_should_inline(JitdBuilder b, const struct JitdFunction *callee);

// The guest value in a slot of the current frame.
struct JitdValue jitd_get(JitdBuilder b, uint32_t slot);

// A bare integer or float is boxed. A guard that comes later in the instruction needs jitd_checkpoint first.
void jitd_set(JitdBuilder b, uint32_t slot, struct JitdValue value);

// Says that memory has the value of a slot, as after a call that wrote it.
void jitd_forget(JitdBuilder b, uint32_t slot);

// Likewise, for a slot and all above it.
void jitd_forget_from(JitdBuilder b, uint32_t first);

// Puts `better`, which equals `value` on this path, in each slot that holds `value`.
void jitd_refine(JitdBuilder b, struct JitdValue value, struct JitdValue better);

// Stores the slots of all frames that memory lacks.
void jitd_write_out(JitdBuilder b);

// The address of a slot of the current frame. Its value is there only after jitd_write_out, or in a call that
// can see frames.
struct JitdValue jitd_slot_address(JitdBuilder b, uint32_t slot);

// The address of slot 0 of the unit's own frame. It starts as the unit's argument.
struct JitdValue jitd_frame_base(JitdBuilder b);

// Says where the frames are, at the start and after a call that may have moved them.
void jitd_set_frame_base(JitdBuilder b, struct JitdValue base);

// Sets the word that exits hand to the host with the current frame, from now on.
void jitd_set_note(JitdBuilder b, uint32_t note);

// For a host that takes the instructions itself: has dead slots given a harmless value wherever a collector may
// look, as jitd_translate does. Call it first.
void jitd_clear_dead_slots(JitdBuilder b);

// Puts a patchpoint in each loop, as is needed if another thread may invalidate. Call it first.
void jitd_patch_loops(JitdBuilder b);

// Has innermost loops that span up to so many pcs peeled, in place of 48.
void jitd_peel_loops_up_to(JitdBuilder b, uint32_t instructions);

// For a frame whose memory is no array of values. Its slots are never loaded. A callee can see the first
// `visible`, which `store` writes to JITD_FRAME; any other reaches the host only at an exit. `data` must last
// until the translation ends.
void jitd_set_storage(JitdBuilder b, uint32_t visible, void (*store)(void *data,
                                                                     JitdBuilder b,
                                                                     uint32_t slot,
                                                                     struct JitdValue value), void *data);

// =====================================================================================================================
// Constants, operations, and what is known of a value.
// =====================================================================================================================

// How a value was made, and what its parts are. Take one that a later version adds for JITD_OTHER.
typedef enum JitdDefinition {
  JITD_OTHER,
  // A symbol.
  JITD_ADDRESS,
  // A kind and a value.
  JITD_BOXED,
  // A value and a set of kinds.
  JITD_KIND_TEST,
  // Three values.
  JITD_SELECT,
  // Where paths met, or at the head of a loop.
  JITD_MERGE,
} JitdDefinition;

// The word that the unit is entered with.
struct JitdValue jitd_argument(JitdBuilder b);

// The word that it is entered with as its context.
struct JitdValue jitd_context(JitdBuilder b);

// An integer constant. For an address, use jitd_address.
struct JitdValue jitd_int(JitdBuilder b, int64_t number);

// A float constant.
struct JitdValue jitd_float(JitdBuilder b, double number);

// A condition that is known.
struct JitdValue jitd_bool(JitdBuilder b, bool truth);

// A guest value that is known. An object of a moving kind is named by its handle; any other must outlive the code.
struct JitdValue jitd_constant(JitdBuilder b,
                               struct JitdGuestValue value);

// An integer constant whose number jitd_settle gives later.
struct JitdValue jitd_unsettled(JitdBuilder b);

// Gives such a constant its number.
void jitd_settle(JitdBuilder b, struct JitdValue unsettled, int64_t number);

// Emits a JitdOp. A guest value whose kinds agree on a payload is unboxed as an operand.
struct JitdValue jitd_op(JitdBuilder b, uint32_t op, struct JitdValues operands);

// Emits a JitdOp whose right operand is a constant.
struct JitdValue jitd_op_int(JitdBuilder b, uint32_t op, struct JitdValue left, int64_t right);

// The nearest single-precision float. Arithmetic whose results are rounded in this way has single precision.
struct JitdValue jitd_round_to_single(JitdBuilder b, struct JitdValue number);

// Division that rounds down, or its remainder. The host rules out a zero divisor and overflow.
struct JitdValue jitd_floor_divide(JitdBuilder b,
                                   bool wants_remainder,
                                   struct JitdValue dividend,
                                   struct JitdValue divisor);

// `yes` if the condition holds, or else `no`, without a branch. If their types differ, both are boxed.
struct JitdValue jitd_select(JitdBuilder b,
                             struct JitdValue condition,
                             struct JitdValue yes,
                             struct JitdValue no);

// The guest value of a kind that has a payload.
struct JitdValue jitd_boxed(JitdBuilder b, uint32_t kind, struct JitdValue payload);

// The condition that an integer fits the payload of a guest value.
struct JitdValue jitd_fits_payload(JitdBuilder b, struct JitdValue number);

// The guest value of a kind that has none.
struct JitdValue jitd_singleton(JitdBuilder b, uint32_t kind);

// The payload of a guest value whose kinds agree on one. Anything else is returned as it is.
struct JitdValue jitd_unboxed(JitdBuilder b, struct JitdValue value);

// The condition that a guest value has one of a set of kinds.
struct JitdValue jitd_is_kind(JitdBuilder b, struct JitdValue value, uint32_t kinds);

// The set of all kinds of the VM.
uint32_t jitd_any_kind(JitdBuilder b);

// The set of kinds that a value may have.
uint32_t jitd_kinds(JitdBuilder b, struct JitdValue value);

// Whether it is an integer constant, and which.
bool jitd_as_int(JitdBuilder b, struct JitdValue value, int64_t *number);

// Whether it is a float constant, and which.
bool jitd_as_float(JitdBuilder b, struct JitdValue value, double *number);

// Whether a condition is known, and which way.
bool jitd_as_bool(JitdBuilder b, struct JitdValue condition, bool *truth);

// Whether it is a constant or an address, bare or boxed.
bool jitd_is_constant(JitdBuilder b, struct JitdValue value);

// The value as it was before any guard or branch told more about it.
struct JitdValue jitd_unrefined(JitdBuilder b, struct JitdValue value);

// Returns a JitdDefinition. A part that is a value or a symbol is its `id`.
uint32_t jitd_definition(JitdBuilder b, struct JitdValue value, uint32_t (*parts)[3]);

// Keeps a word about a value, such as its exact class, while a slot has it and all paths agree.
void jitd_learn(JitdBuilder b, struct JitdValue value, uint64_t fact);

// Whether jitd_learn has a word about the value, and which.
bool jitd_fact(JitdBuilder b, struct JitdValue value, uint64_t *fact);

// For the start of a loop, or a call, after which some facts may no longer hold. NULL keeps none.
void jitd_keep_facts(JitdBuilder b, bool (*still_holds)(uint64_t fact));

// Has the unit keep a tally: an integer that costs no store, and that exits report. Call it first.
void jitd_start_tally(JitdBuilder b);

// The tally's current value.
struct JitdValue jitd_tally(JitdBuilder b);

// Unlike a slot, it can be set before the instruction's guards.
void jitd_set_tally(JitdBuilder b, struct JitdValue value);

// =====================================================================================================================
// Addresses, which code names by symbols, and advice.
// =====================================================================================================================

// Stands for an address in one unit.
typedef struct JitdSymbol {
  // Zero is none.
  uint32_t id;
} JitdSymbol;

// A symbol for an address that outlives the code. `name` is for dumps.
struct JitdSymbol jitd_symbol(JitdBuilder b, size_t address, JitdText name);

// Such an address as an integer value, which is jitd_address_of its symbol.
struct JitdValue jitd_address(JitdBuilder b, size_t address, JitdText name);

// A symbol for a remembered object, whose death invalidates the code.
struct JitdSymbol jitd_object(JitdBuilder b, size_t address, JitdText name);

// A symbol's address, as an integer value.
struct JitdValue jitd_address_of(JitdBuilder b, struct JitdSymbol symbol);

// The address that a symbol was made from.
size_t jitd_address_bound_to(JitdBuilder b, struct JitdSymbol symbol);

// The address that a value is known to be, bare or boxed, or zero.
size_t jitd_as_address(JitdBuilder b, struct JitdValue value);

// The object of a live jitd_vm_handle, loaded from wherever it is when the code runs.
struct JitdValue jitd_moving_object(JitdBuilder b, uint32_t kind, size_t handle, JitdText name);

// Has the code count each pass in which the condition holds as one case of the advice.
void jitd_advise_if(JitdBuilder b, struct JitdValue condition, const struct JitdAdvice *advice);

// =====================================================================================================================
// Loads and stores.
// =====================================================================================================================

// A place in memory, relative to an address.
typedef struct JitdAccess {
  uint32_t alias_class;
  int32_t offset;
  // 8, which zero stands for too. An integer may have 1, 2 or 4, and a float 4.
  uint32_t bytes;
  // Places with different keys never overlap.
  struct JitdSymbol key;
} JitdAccess;

// Loads an integer or an address, and extends a narrow one with zeros.
struct JitdValue jitd_load(JitdBuilder b, struct JitdValue address, struct JitdAccess access);

// Likewise, and extends with the sign.
struct JitdValue jitd_load_signed(JitdBuilder b, struct JitdValue address, struct JitdAccess access);

// Loads a float. One of 4 bytes is widened.
struct JitdValue jitd_load_float(JitdBuilder b, struct JitdValue address, struct JitdAccess access);

// Loads a guest value from a place that can only hold a set of kinds.
struct JitdValue jitd_load_value(JitdBuilder b,
                                 struct JitdValue address,
                                 struct JitdAccess access,
                                 uint32_t kinds);

// Stores an integer or an address. After a store outside JITD_FRAME, a guard needs jitd_resume_at.
void jitd_store(JitdBuilder b, struct JitdValue address, struct JitdAccess access, struct JitdValue value);

// Stores a float. To 4 bytes, it is rounded to single precision.
void jitd_store_float(JitdBuilder b,
                      struct JitdValue address,
                      struct JitdAccess access,
                      struct JitdValue value);

// Stores a guest value in its encoding. A bare integer or float is boxed.
void jitd_store_value(JitdBuilder b,
                      struct JitdValue address,
                      struct JitdAccess access,
                      struct JitdValue value);

// Stores in a new object, at a place that nothing has read. A guard may follow.
void jitd_initialize(JitdBuilder b,
                     struct JitdValue address,
                     struct JitdAccess access,
                     struct JitdValue value);

// =====================================================================================================================
// Guards, labels and the ends of paths.
// =====================================================================================================================

// A place that paths go forward to. It is bound once, after all have.
typedef struct JitdLabel {
  // Zero is none.
  uint32_t id;
} JitdLabel;

// Where control goes when a requirement does not hold: to `label`, or with none, out for `reason`.
typedef struct JitdOtherwise {
  // A JitdReason. The interpreter then runs the current instruction from its start.
  uint32_t reason;
  struct JitdLabel label;
  // The way to the label is rarely taken.
  bool is_cold;
} JitdOtherwise;

// Whether the current instruction may exit for a JitdReason. If not, it must handle every case.
bool jitd_may_speculate(JitdBuilder b, uint32_t reason);

// An exit while the instruction may speculate, and after that its general case.
struct JitdOtherwise jitd_otherwise(JitdBuilder b, uint32_t reason);

// Where the current instruction goes with whatever its fast paths do not handle, having changed nothing.
struct JitdLabel jitd_general_case(JitdBuilder b);

// Ends the current path with a jump to the general case.
void jitd_fall_back(JitdBuilder b);

// For a host that takes the instructions itself. If any path went there, it must emit the general case.
bool jitd_bind_general_case(JitdBuilder b);

// Goes on only where the condition holds.
void jitd_require(JitdBuilder b, struct JitdValue condition, struct JitdOtherwise otherwise);

// Likewise, and returns `checked` as a bare integer whose users stay below the test. A guest value is unboxed, so
// the result is its payload.
struct JitdValue jitd_require_for(JitdBuilder b,
                                  struct JitdValue checked,
                                  struct JitdValue condition,
                                  struct JitdOtherwise otherwise);

// Goes on only where the address `found`, such as an object's class or a callee, is `expected`. The report of an exit
// names both, through the VM's `name_target`. Returns `checked`, usually that object, as jitd_require_for does.
struct JitdValue jitd_require_target(JitdBuilder b,
                                     struct JitdValue checked,
                                     struct JitdValue found,
                                     struct JitdValue expected,
                                     struct JitdOtherwise otherwise);

// Returns the value, narrowed to a set of kinds. The slots that hold it are narrowed too.
struct JitdValue jitd_require_kind(JitdBuilder b,
                                   struct JitdValue value,
                                   uint32_t kinds,
                                   struct JitdOtherwise otherwise);

// States what the branches above have proved.
struct JitdValue jitd_narrow(JitdBuilder b, struct JitdValue value, uint32_t kinds);

// Ends the current path as a failed requirement would.
void jitd_give_up(JitdBuilder b, struct JitdOtherwise otherwise);

// Hands the frames to the host if the condition holds. Its `exit` may let the code go on.
void jitd_pause_if(JitdBuilder b, struct JitdValue condition, uint32_t reason);

// False on a dead path.
bool jitd_is_reachable(JitdBuilder b);

// A new label.
struct JitdLabel jitd_label(JitdBuilder b);

// Ends the current path. Each jump to a label passes as many values.
void jitd_goto(JitdBuilder b, struct JitdLabel label, struct JitdValues values);

// Goes on from the paths that went to the label, once the current one has ended, and writes their
// `count` values. If none did, it returns false, the path is dead, and the values are dummies.
bool jitd_bind(JitdBuilder b, struct JitdLabel label, struct JitdValue *values, size_t count);

// Starts a loop inside one instruction, which changes no slot, and returns its one integer variable.
struct JitdValue jitd_start_loop(JitdBuilder b, struct JitdValue initial);

// Ends the current path with the next iteration of the loop that has this variable.
void jitd_repeat(JitdBuilder b, struct JitdValue variable, struct JitdValue next);

// Leaves the unit with an integer, which jitd_vm_run gives as its result. A guest value is unboxed.
void jitd_ret(JitdBuilder b, struct JitdValue result);

// Leaves the unit for another compiled entry.
void jitd_tail_call(JitdBuilder b, struct JitdValue entry, struct JitdValue argument);

// =====================================================================================================================
// Calls of the host's routines and of other units, and host ops.
// =====================================================================================================================

// What a routine or a host op takes, and what it may do.
typedef struct JitdSignature {
  struct JitdCallee callee;
  // A JitdOperand each, up to the first JITD_VOID. They must fit six integer registers and eight for floats.
  uint8_t params[16];
} JitdSignature;

// Calls the function at `target`. If that can see frames, the slots are written back first; afterwards,
// jitd_forget those that it has changed.
struct JitdValue jitd_call(JitdBuilder b,
                           struct JitdSignature signature,
                           struct JitdValue target,
                           struct JitdValues args);

// Likewise, for a function at a known address, whose parameters are as its arguments are: integers, floats or guest
// values. To pass a guest value's payload, use jitd_unboxed.
struct JitdValue jitd_call_routine(JitdBuilder b,
                                   struct JitdCallee callee,
                                   size_t function,
                                   struct JitdValues args);

// Calls a function that either changes what the guest can see, or changes nothing and returns a negative
// number. It runs no guest code.
void jitd_try_call(JitdBuilder b,
                   struct JitdSignature signature,
                   struct JitdValue target,
                   struct JitdValues args,
                   struct JitdOtherwise failed);

// The failure edge of a call that fails with a negative result.
void jitd_unless_failed(JitdBuilder b, struct JitdValue result, struct JitdLabel failed);

// The entry of the code that a function has when the call is made. While it has none, the instruction takes
// its general case, which must count the call, and the function is compiled without waiting to become hot by
// itself. This also guards against a full native stack, so call it before the instruction changes anything.
struct JitdValue jitd_require_code(JitdBuilder b, const struct JitdFunction *callee);

// Likewise for a callee that is known only when the code runs. `target` is its jitd_function_call_target. Such a
// callee gets its code when the interpreter's calls make it hot.
struct JitdValue jitd_require_code_of(JitdBuilder b,
                                      struct JitdValue target);

// Runs such code on the frame that starts at `base`, and gives the word that its unit returns. The host has
// checked that the frame has room. If the callee exits, `finish` interprets its frames to their end, and
// returns the word that the unit would have. It may longjmp.
struct JitdValue jitd_call_code(JitdBuilder b,
                                struct JitdValue entry,
                                uint32_t base,
                                uint64_t (*finish)(void *context, void *slots, const struct JitdRun *run));

// Likewise, for a VM whose interpreter never runs above compiled frames. If the callee exits or is suspended, so is
// this unit, with its current frame waiting on the call, and jitd_vm_run hands back the frames of both.
struct JitdValue jitd_call_suspendable_code(JitdBuilder b,
                                            struct JitdValue entry,
                                            uint32_t base);

// Ends the current path, and has jitd_vm_run hand back all compiled frames, with the current one to go on at `pc`.
// This is for after a routine that has switched fibers, raised an error or moved the slots, and is no deopt. Set no
// slot between a routine that moves them and this.
void jitd_suspend_at(JitdBuilder b,
                     uint32_t pc);

// Emits a short sequence with branches, such as a write barrier, that the passes see as one node. Those with
// one name are the same. `body` builds it from its parameters, and returns an integer or no value. It has no
// slots, symbols or guards, and but for its calls, stores only to JITD_FRAME and to new objects.
struct JitdValue jitd_host_op(JitdBuilder b,
                              JitdText name,
                              struct JitdSignature signature,
                              struct JitdValue (*body)(void *data, JitdBuilder b, struct JitdValues params),
                              void *data,
                              struct JitdValues args);

// =====================================================================================================================
// Assumptions: facts that the code does not test, and whose change invalidates it.
// =====================================================================================================================

// What code has to do if it may not assume. The more that costs, the more changes a watch is worth.
typedef enum JitdFallback {
  // A load from a known address.
  JITD_FALLBACK_LOAD,
  // A search, as of a hash table.
  JITD_FALLBACK_LOOKUP,
  JITD_FALLBACK_GENERAL_CASE,
} JitdFallback;

// Counts how often something that code assumes has changed of late. Keep one beside each such thing.
typedef struct JitdWatchpoint JitdWatchpoint;

// Makes the code depend on an assumption, which the two words name. Call it before reading the value.
void jitd_assume(JitdBuilder b, size_t subject, size_t property);

// Patches all code that has made an assumption, and returns once all cores see that. Running frames
// leave at their next patchpoint. `cause` is for the log.
void jitd_agent_invalidate(const struct JitdAgent *agent, size_t subject, size_t property, JitdText cause);

// One that has seen no change.
struct JitdWatchpoint *jitd_watchpoint_new(void);

// Code that has watched it may outlive it.
void jitd_watchpoint_free(struct JitdWatchpoint *watchpoint);

// Like jitd_assume, but it returns false and assumes nothing while the thing keeps changing. `fallback` is a JitdFallback.
bool jitd_watch(JitdBuilder b,
                const struct JitdWatchpoint *watchpoint,
                size_t subject,
                size_t property,
                uint32_t fallback);

// Like jitd_agent_invalidate, and counts the change. It is quick while no code watches.
void jitd_vm_fire(const struct JitdVm *vm,
                  const struct JitdWatchpoint *watchpoint,
                  size_t subject,
                  size_t property,
                  JitdText cause);

// =====================================================================================================================
// Exits: the frames that compiled code hands back, and what a host's callbacks can ask about them.
// =====================================================================================================================

// A slot, counted from its own frame's first.
typedef struct JitdSlot {
  uint32_t slot;
  struct JitdGuestValue value;
} JitdSlot;

// A JitdReason.
uint32_t jitd_exit_reason(const struct JitdExit *exit);

// The context that the code was entered with.
size_t jitd_exit_context(const struct JitdExit *exit);

// The unit's own frame, which has index 0, and those that were inlined.
size_t jitd_exit_frame_count(const struct JitdExit *exit);

// One of those frames.
struct JitdFrameState jitd_exit_frame(const struct JitdExit *exit, size_t index);

// The live slots of a frame that memory lacks. Writes as many as fit, and returns how many there are.
size_t jitd_exit_slots(const struct JitdExit *exit, size_t frame, struct JitdSlot *out, size_t capacity);

// Likewise, one value for each reference count that the code leaves to the host. Those in the frames
// come with none.
size_t jitd_exit_counts(const struct JitdExit *exit, struct JitdGuestValue *out, size_t capacity);

// The unit's tally, as it was before the instruction at which the guest resumes.
int64_t jitd_exit_tally(const struct JitdExit *exit);

// The token and the pc of the instruction whose speculation failed.
struct JitdFrameState jitd_exit_blame(const struct JitdExit *exit);

// The kind that failed a guard on kinds, or -1.
int32_t jitd_exit_guilty_kind(const struct JitdExit *exit);

// Whether this is a pause, in code whose assumptions still hold and whose objects have not moved.
bool jitd_exit_can_resume(const struct JitdExit *exit);

// One of them, in the order that jitd_new_object was given.
struct JitdGuestValue jitd_field(const struct JitdFields *fields, size_t index);

// =====================================================================================================================
// Weak handles, for objects that stay where they are and for those that move.
// =====================================================================================================================

// Makes an address a weak handle. Call jitd_vm_object_died before it is used for anything else.
void jitd_vm_remember(const struct JitdVm *vm, size_t object);

// Whether a remembered object is at an address that a profile holds. It may be a later one.
bool jitd_vm_is_remembered(const struct JitdVm *vm, size_t object);

// Forgets the object, and invalidates the code that names it.
void jitd_vm_object_died(const struct JitdVm *vm, size_t object);

// The one weak handle of an object that can move. Call jitd_vm_objects_moved at each collection.
size_t jitd_vm_handle(const struct JitdVm *vm, size_t object);

// Where the object of a handle is now, or zero if it has died.
size_t jitd_vm_locate(const struct JitdVm *vm, size_t handle);

// Updates the handles after a collection. `new_address` returns zero for a dead object, and must not
// call jitd.
void jitd_vm_objects_moved(const struct JitdVm *vm,
                           size_t (*new_address)(void *data, size_t old),
                           void *data);

// =====================================================================================================================
// Objects that need not be allocated.
// =====================================================================================================================

// How an object is made, wherever it turns out to be needed. Neither step may fail, collect or branch; a host
// op can hold the branches. Both may name addresses with jitd_symbol, and call routines.
typedef struct JitdShape {
  size_t size;
  uint32_t kind;
  // Names the shape at an exit, by its address. Shapes with one token are the same.
  struct JitdSymbol token;
  // It must last until the translation ends.
  void *data;
  // Emits the allocation, and returns the address. Objects among the fields may still be virtual.
  struct JitdValue (*allocate)(void *data, JitdBuilder b, struct JitdValues fields);
  // Emits the first stores.
  void (*fill)(void *data, JitdBuilder b, struct JitdValue address, struct JitdValues fields);
  // A bit for each of the first 64 fields that is better kept as it is across a loop than left to change.
  uint64_t settled_fields;
  // Such an object has a fair chance to stay virtual through a loop.
  bool may_outlast_loops;
  // Each field only ever has one kind.
  bool keeps_kinds;
} JitdShape;

// Returns a guest value that any operation accepts, and that is allocated once one needs it. The VM must
// have `allocate_object`.
struct JitdValue jitd_new_object(JitdBuilder b, const struct JitdShape *shape, struct JitdValues fields);

// The token of a value's shape, if it is virtual on the current path.
struct JitdSymbol jitd_virtual_token(JitdBuilder b, struct JitdValue value);

// A field of a value that is virtual.
struct JitdValue jitd_virtual_field(JitdBuilder b, struct JitdValue object, size_t index);

// Changes a virtual object. For a guard that follows, this counts as setting a slot.
void jitd_update_object(JitdBuilder b,
                        struct JitdValue object,
                        const struct JitdShape *shape,
                        struct JitdValues fields);

// Returns the real object, which is made here if it is virtual. Any other value stays.
struct JitdValue jitd_materialize(JitdBuilder b, struct JitdValue value);

// Counts an allocation, and returns whether to test here if a collection is due. That is so for the first in
// the unit and in each iteration, and then for every so many.
bool jitd_is_collection_test_due(JitdBuilder b, uint32_t every);

// =====================================================================================================================
// Reference counts.
// =====================================================================================================================

// Has the builder count references to a set of kinds. Call it first. `retain` emits an increment, with no branch or exit.
// An owned reference belongs to a value and not to a slot. `data` must last until the translation ends.
void jitd_count_references(JitdBuilder b,
                           uint32_t kinds,
                           void (*retain)(void *data, JitdBuilder b, struct JitdValue value),
                           void *data);

// Takes ownership of a reference, such as a routine's result.
void jitd_own(JitdBuilder b, struct JitdValue value);

// Returns the real object as an owned reference, which the host must store or release.
struct JitdValue jitd_give(JitdBuilder b, struct JitdValue value);

// Says that a reference, or any that is boxed from an address, need not be counted in this unit.
void jitd_set_uncounted(JitdBuilder b, struct JitdValue value);

// Whether a value is a reference that needs a count.
bool jitd_is_counted(JitdBuilder b, struct JitdValue value);

// Whether a slot or a virtual object has the value.
bool jitd_is_held(JitdBuilder b, struct JitdValue value);

// Makes all borrowed references owned. A call that can see frames does so by itself.
void jitd_protect(JitdBuilder b);

// Likewise for one.
void jitd_protect_one(JitdBuilder b, struct JitdValue value);

// Sets the order of the dead references, and of those that an exit lists.
void jitd_sort_counts(JitdBuilder b, int64_t (*key)(void *data, struct JitdValue value), void *data);

// Gives the dead references: owned ones that no slot needs, which the host must release before the instruction ends.
// Returns how many there are. If they do not fit, it takes none.
size_t jitd_take_spare_counts(JitdBuilder b,
                              struct JitdValue *out,
                              size_t capacity);

// =====================================================================================================================
// Warm starts.
// =====================================================================================================================

// What the saved profiles say about a function that has not run much.
typedef enum JitdProspect {
  JITD_PROSPECT_COLD,
  // The profiles are still on their way.
  JITD_PROSPECT_UNKNOWN,
  // It has a profile, for the sake of its callers.
  JITD_PROSPECT_PROFILED,
  // It was compiled. Make its JitdFunction, and tick from now on.
  JITD_PROSPECT_HOT,
} JitdProspect;

// A key for bytecode or for an object, the same on every host. `dialect` names the VM, and changes whenever
// its bytecode or the meaning of its profiles does.
uint64_t jitd_key(JitdText dialect, const void *bytes, size_t length);

// Lets a new function inherit a profile, and has its own saved. `portable_shapes` is NULL, or says for each
// instruction whether its shapes mean the same in every process. An inherited profile is outside input.
void jitd_vm_introduce(const struct JitdVm *vm,
                       const struct JitdFunction *function,
                       uint64_t key,
                       const bool *portable_shapes);

// Lets saved profiles name an object that JITD_TARGETS may hold, by its jitd_key. From then on any site may hold it.
void jitd_vm_name_object(const struct JitdVm *vm,
                         size_t address,
                         uint64_t key);

// Whether saved profiles may come.
bool jitd_vm_expects_profiles(const struct JitdVm *vm);

// A JitdProspect.
uint32_t jitd_vm_prospect(const struct JitdVm *vm, uint64_t key);

// Takes profiles that have come, and hands over what was learned. Each tick does this too.
void jitd_vm_keep_up(const struct JitdVm *vm);

// Has what the functions have learned sent or written. Call it before freeing them at exit.
void jitd_vm_save_profiles(const struct JitdVm *vm);

// Whether its profile began as a saved one.
bool jitd_function_has_inherited(const struct JitdFunction *function);

// Keeps a fact that means something to the host, to be saved with the profile.
void jitd_function_mark(const struct JitdFunction *function, uint64_t fact);

// Writes as many marks as fit, and returns how many there are. An inherited one may be any number.
size_t jitd_function_marks(const struct JitdFunction *function, uint64_t *out, size_t capacity);

// =====================================================================================================================
// For a VM with its own JIT: its code, its events, its compiles and its patchpoints.
// =====================================================================================================================

// What a compile by the VM's own JIT has yielded: code that is entered at its first byte, or the reason why there is none.
typedef struct JitdCode JitdCode;

// A function or a trace of a VM that decides by itself what to compile and when to free it. Any thread can use it.
typedef struct JitdUnit JitdUnit;

// A line of a guest program.
typedef struct JitdPlace {
  JitdText function;
  JitdText file;
  uint32_t line;
} JitdPlace;

// A compile for the agent's pool. Neither callback may fork, or call anything of jitd's but jitd_code_ functions.
typedef struct JitdBackend {
  // Runs on any thread, unless the compile is cancelled first. NULL counts as an abort.
  struct JitdCode *(*compile)(void *data);
  // Is called once in either case, on any thread. It may be NULL.
  void (*release)(void *data);
  void *data;
} JitdBackend;

// Code that the agent copies to its own memory. It must run at any address that is a multiple of 16.
struct JitdCode *jitd_code_new(const void *bytes, size_t length);

// Code that stays where the VM has put it. If it has patchpoints, the agent writes them through `writable`, which is
// its own address or that of another mapping, until its unit is freed. Otherwise that may be NULL.
struct JitdCode *jitd_code_at(size_t address,
                              size_t length,
                              void *writable);

// No code, for a reason that becomes a label in the metrics. `place` is the line to blame, or NULL for the unit's own.
struct JitdCode *jitd_code_abort(JitdText reason,
                                 const struct JitdPlace *place);

// Says that the code from `offset` on belongs to this line, which may be in another function.
bool jitd_code_add_line(struct JitdCode *code, uint32_t offset, const struct JitdPlace *place);

// Makes a patchpoint of the five bytes at `offset`, which the VM has left for that, at a place where the flags are dead.
// The agent fills them with an instruction that changes only the flags, and an invalidation turns that into a jump to
// the offset `exit`, by one atomic store. Patchpoints start at least 8 bytes apart, and need no alignment.
bool jitd_code_add_patchpoint(struct JitdCode *code,
                              uint32_t offset,
                              uint32_t exit);

// For code that is not passed on.
void jitd_code_free(struct JitdCode *code);

// In a translation: has the unit compiled by the VM's own back end, in place of what was built. The agent goes on to
// count, to patch and to free. The VM calls the entry by its own convention.
void jitd_compile_with(JitdBuilder b,
                       struct JitdBackend backend);

// Like jitd_may_speculate, for any instruction.
bool jitd_may_speculate_at(JitdBuilder b, const struct JitdFunction *function, uint32_t pc, uint32_t reason);

// Says that such code has left its work to the interpreter for a JitdReason, because of an instruction of its own
// function or of one that it has inlined. Code that keeps failing is compiled again. Call it before the next count.
void jitd_vm_report_exit(const struct JitdVm *vm,
                         size_t entry,
                         const struct JitdFunction *function,
                         uint32_t pc,
                         uint32_t reason);

// Says that a compile starts, for the function that is defined at `place`. `detail` tells its units apart in the log and
// in perf, as `trace 3` does, and may be NULL.
struct JitdUnit *jitd_unit_start(const struct JitdAgent *agent,
                                 const struct JitdPlace *place,
                                 JitdText detail);

// Makes its code depend on an assumption, as jitd_assume does. No other thread may be using the unit.
void jitd_unit_assume(struct JitdUnit *unit, size_t subject, size_t property);

// Ends the compile, and frees `code`. Returns the entry, or zero if the code must not run: it is an abort, or has been
// invalidated meanwhile, or finds no room, or is described wrongly, which counts as an abort.
size_t jitd_unit_finish(const struct JitdUnit *unit,
                        struct JitdCode *code);

// Has the pool run the compile, and ends it with the result.
void jitd_unit_compile_with(const struct JitdUnit *unit, struct JitdBackend backend);

// Whether the compile has yet to end. Each call raises its priority in the pool.
bool jitd_unit_is_compiling(const struct JitdUnit *unit);

// Where its code starts, or zero unless that is installed and valid.
size_t jitd_unit_entry(const struct JitdUnit *unit);

// Reports that its code has left its work to the interpreter at this line, for a JitdReason.
void jitd_unit_report_deopt(const struct JitdUnit *unit, const struct JitdPlace *place, uint32_t reason);

// Rewrites its patchpoints, if it has any, and reports that with its cause.
void jitd_unit_invalidate(const struct JitdUnit *unit, JitdText cause);

// Takes its code from the tools' lists, and frees that if the agent has copied it. No frame may be in it.
void jitd_unit_free(struct JitdUnit *unit);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* JITD_H */
