// A small register VM with a JIT on jitd.h: it enters hot loops, guards on kinds, inlines calls, takes a
// global for a constant, and raises errors with longjmp. Its interpreter recurses, and is its general case too.

#include <inttypes.h>
#include <jitd.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { INT, FLOAT };

typedef struct {
  union {
    int64_t integer;
    double number;
  };
  uint8_t kind;
} Value;

typedef enum {
  LOAD,         // r[a] = the integer b
  ADD,          // r[a] = r[b] + r[c]
  MULTIPLY,     // r[a] = r[b] * r[c]
  DIVIDE,       // r[a] = r[b] / r[c], as a float. Zero is an error.
  GET_SCALE,    // r[a] = the global
  SET_SCALE,    // the global = r[b]
  JUMP_IF_LESS, // to a, if r[b] < r[c]
  CALL,         // r[a] = function b of r[c]. The callee's frame starts at r[a].
  RETURN,       // r[b], which goes to r[0]
} Opcode;

typedef struct {
  Opcode opcode;
  uint32_t a, b, c;
} Instruction;

typedef struct {
  const char *name;
  const Instruction *code;
  uint32_t length;
} Function;

enum { MAIN, TERM, FUNCTION_COUNT, FRAME_SIZE = 8 };

// Sums term(i) for each i below its argument. It does that with a scale of 3, of 4, and of a half.
static const Instruction main_code[] = {
    {LOAD, 1, 0, 0},         {LOAD, 3, 1, 0},         {LOAD, 4, 3, 0},      {LOAD, 5, 0, 0},
    {SET_SCALE, 0, 4, 0},    {LOAD, 2, 0, 0},         {CALL, 6, TERM, 2},   {ADD, 1, 1, 6},
    {ADD, 2, 2, 3},          {JUMP_IF_LESS, 6, 2, 0}, {ADD, 4, 4, 3},       {ADD, 5, 5, 3},
    {LOAD, 6, 2, 0},         {JUMP_IF_LESS, 4, 5, 6}, {DIVIDE, 4, 3, 6},    {LOAD, 6, 3, 0},
    {JUMP_IF_LESS, 4, 5, 6}, {DIVIDE, 1, 1, 0},       {RETURN, 0, 1, 0},
};
static const Instruction term_code[] = {{GET_SCALE, 1, 0, 0}, {MULTIPLY, 1, 1, 0}, {RETURN, 0, 1, 0}};
static const Function functions[] = {{"main", main_code, COUNT(main_code)}, {"term", term_code, COUNT(term_code)}};

typedef struct {
  Value stack[FUNCTION_COUNT * FRAME_SIZE], scale;
  jmp_buf on_error;
  const JitdAgent *agent;
  JitdVm *vm;
  struct {
    JitdFunction *record;
    JitdFlow *flow;
    const bool *is_profiled;
  } jit[FUNCTION_COUNT];
} Machine;

// The interpreter.

static void execute(Machine *m, size_t function, Value *r, uint32_t pc, bool counts);

static Value integer(uint64_t bits) { return (Value){.integer = (int64_t)bits, .kind = INT}; }
static Value number(double x) { return (Value){.number = x, .kind = FLOAT}; }
static double as_float(Value v) { return v.kind == INT ? (double)v.integer : v.number; }

// Runs one instruction, and returns the next pc. It is compiled code's general case too.
static inline int64_t step(void *machine, void *slots, size_t function, uint32_t pc) {
  Machine *m = machine;
  Instruction i = functions[function].code[pc];
  Value *r = slots;
  bool ints = i.opcode != LOAD && r[i.b].kind == INT && r[i.c].kind == INT;
  switch (i.opcode) {
  case LOAD:
    r[i.a] = integer(i.b);
    break;
  case ADD:
    r[i.a] = ints ? integer((uint64_t)r[i.b].integer + r[i.c].integer) : number(as_float(r[i.b]) + as_float(r[i.c]));
    break;
  case MULTIPLY:
    r[i.a] = ints ? integer((uint64_t)r[i.b].integer * r[i.c].integer) : number(as_float(r[i.b]) * as_float(r[i.c]));
    break;
  case DIVIDE:
    if (as_float(r[i.c]) == 0) longjmp(m->on_error, 1);
    r[i.a] = number(as_float(r[i.b]) / as_float(r[i.c]));
    break;
  case GET_SCALE:
    r[i.a] = m->scale;
    break;
  case SET_SCALE:
    m->scale = r[i.b];
    jitd_agent_invalidate(m->agent, (size_t)&m->scale, 0, "the scale changed");
    break;
  case JUMP_IF_LESS:
    return (ints ? r[i.b].integer < r[i.c].integer : as_float(r[i.b]) < as_float(r[i.c])) ? i.a : pc + 1;
  case CALL:
    r[i.a] = r[i.c];
    execute(m, i.b, r + i.a, 0, true);
    break;
  case RETURN:
    r[0] = r[i.b];
    return -1;
  }
  return pc + 1;
}

// The translation.

typedef struct {
  Machine *m;
  size_t function;
} Scope;

static JitdValue translate_frame(Scope scope, JitdBuilder b, uint32_t base);

// Guards on the kinds that the profile saw, and emits one op. With several kinds it takes the general case.
static JitdValue arithmetic(JitdBuilder b, JitdSite site, Instruction i, JitdOp on_ints, JitdOp on_floats) {
  JitdSeen seen[] = {jitd_site_seen(site, JITD_FIRST_OPERAND), jitd_site_seen(site, JITD_SECOND_OPERAND)};
  if (seen[0].count != 1 || seen[1].count != 1) jitd_fall_back(b);
  bool ints = seen[0].items[0] == INT && seen[1].items[0] == INT;
  JitdValue operands[] = {jitd_get(b, i.b), jitd_get(b, i.c)};
  for (int n = 0; n < 2; n++) {
    operands[n] = jitd_require_kind(b, operands[n], JITD_SET(seen[n].items[0]), jitd_otherwise(b, JITD_REASON_TYPE));
    if (!ints && seen[n].items[0] == INT) operands[n] = jitd_op(b, JITD_INT_TO_FLOAT, JITD_VALUES(operands[n]));
  }
  return jitd_op(b, ints ? on_ints : on_floats, JITD_VALUES(operands[0], operands[1]));
}

static void translate_instruction(void *data, JitdBuilder b, uint32_t pc) {
  Scope *scope = data;
  Machine *m = scope->m;
  Instruction i = functions[scope->function].code[pc];
  JitdSite site = jitd_function_site(m->jit[scope->function].record, pc);
  switch (i.opcode) {
  case LOAD:
    jitd_set(b, i.a, jitd_int(b, i.b));
    break;
  case ADD:
    jitd_set(b, i.a, arithmetic(b, site, i, JITD_IADD, JITD_FADD));
    break;
  case MULTIPLY:
    jitd_set(b, i.a, arithmetic(b, site, i, JITD_IMUL, JITD_FMUL));
    break;
  case GET_SCALE:
    jitd_assume(b, (size_t)&m->scale, 0);
    jitd_set(b, i.a, jitd_constant(b, (JitdGuestValue){m->scale.kind, (uint64_t)m->scale.integer}));
    break;
  case JUMP_IF_LESS: {
    JitdLabel not_less = jitd_label(b);
    jitd_require(b, arithmetic(b, site, i, JITD_ILT, JITD_FLT), (JitdOtherwise){.label = not_less});
    jitd_continue_at(b, i.a);
    jitd_bind(b, not_less, NULL, 0);
    break;
  }
  case CALL: {
    if (!jitd_may_inline(b)) jitd_fall_back(b);
    jitd_set(b, i.a, jitd_get(b, i.c));
    JitdValue result = translate_frame((Scope){m, i.b}, b, i.a);
    if (result.id) jitd_set(b, i.a, result);
    break;
  }
  case RETURN:
    jitd_return_value(b, jitd_get(b, i.b));
    break;
  default:
    jitd_fall_back(b);
  }
}

static JitdValue translate_frame(Scope scope, JitdBuilder b, uint32_t base) {
  JitdFrame frame = {.size = sizeof frame, .base = base, .interpret = step};
  frame.function = scope.m->jit[scope.function].record;
  frame.flow = scope.m->jit[scope.function].flow;
  return jitd_translate(b, &frame, translate_instruction, &scope);
}

static void translate(void *scope, JitdBuilder b) {
  JitdValue result = translate_frame(*(Scope *)scope, b, 0);
  if (!result.id) return;
  jitd_store_value(b, jitd_frame_base(b), (JitdAccess){.alias_class = JITD_FRAME}, result);
  jitd_ret(b, jitd_int(b, 0));
}

static JitdFlow *describe(const Function *function) {
  JitdFlow *flow = jitd_flow_new(function->length);
  for (uint32_t pc = 0; pc < function->length; pc++) {
    Instruction i = function->code[pc];
    bool is_binary = i.opcode == ADD || i.opcode == MULTIPLY || i.opcode == DIVIDE || i.opcode == JUMP_IF_LESS;
    if (is_binary || i.opcode == SET_SCALE || i.opcode == RETURN) jitd_flow_add_slots(flow, pc, JITD_READS, i.b, 1);
    if (is_binary || i.opcode == CALL) jitd_flow_add_slots(flow, pc, JITD_READS, i.c, 1);
    if (i.opcode == RETURN) continue;
    jitd_flow_add_successor(flow, pc, pc + 1);
    if (i.opcode == JUMP_IF_LESS) jitd_flow_add_successor(flow, pc, i.a);
    else if (i.opcode != SET_SCALE) jitd_flow_add_slots(flow, pc, JITD_WRITES, i.a, i.opcode == CALL ? FRAME_SIZE : 1);
  }
  return flow;
}

// The ways between the two.

// Counts a call or a back edge, and runs compiled code if there is some. Returns the pc to interpret, or -1.
static int64_t enter(Machine *m, size_t function, Value *r, uint32_t pc) {
  size_t entry = jitd_vm_count(m->vm, m->jit[function].record, pc, translate, &(Scope){m, function});
  if (!entry) return pc;
  JitdRun run;
  if (jitd_vm_run(m->vm, entry, r, m, &run)) return -1;
  // Each frame but the last waits on a call, which is finished before it goes on.
  size_t last = run.frame_count - 1;
  for (size_t n = last; n > 0; n--) {
    execute(m, run.frames[n].token, r + run.frames[n].base, run.frames[n].pc + (n < last), false);
  }
  return run.frames[0].pc + (last > 0);
}

static void execute(Machine *m, size_t function, Value *r, uint32_t start, bool counts) {
  for (int64_t pc = counts ? enter(m, function, r, start) : start; pc >= 0;) {
    if (*m->jit[function].is_profiled) {
      Instruction i = functions[function].code[pc];
      JitdSite site = jitd_function_site(m->jit[function].record, pc);
      jitd_site_record_run(site);
      if (i.opcode == ADD || i.opcode == MULTIPLY || i.opcode == JUMP_IF_LESS) {
        jitd_site_record(site, JITD_FIRST_OPERAND, r[i.b].kind);
        jitd_site_record(site, JITD_SECOND_OPERAND, r[i.c].kind);
      }
    }
    int64_t next = step(m, r, function, pc);
    pc = next >= 0 && next <= pc ? enter(m, function, r, next) : next;
  }
}

// Returns false after an error of the guest's.
static bool call_main(Machine *m, int64_t argument) {
  if (setjmp(m->on_error)) return false;
  m->stack[0] = integer(argument);
  execute(m, MAIN, m->stack, 0, true);
  return true;
}

// Returns the bits of the program's result, or zero after an error.
static uint64_t run_program(void *argument, const JitdAgent *agent) {
  const JitdKind kinds[] = {[INT] = {"int", JITD_REPR_INT, INT}, [FLOAT] = {"float", JITD_REPR_FLOAT, FLOAT}};
  JitdVmSpec spec = {.size = sizeof spec, .encoding = JITD_PAIR, .kinds = kinds, .kind_count = COUNT(kinds)};
  Machine m = {.agent = agent, .vm = jitd_vm_new(agent, &spec)};
  for (size_t n = 0; n < FUNCTION_COUNT; n++) {
    JitdFunctionSpec function = {.size = sizeof function, .token = n, .name = functions[n].name};
    function.instruction_count = functions[n].length;
    m.jit[n].record = jitd_function_new(&function);
    m.jit[n].flow = describe(&functions[n]);
    m.jit[n].is_profiled = jitd_function_is_profiled(m.jit[n].record);
  }
  uint64_t result = call_main(&m, *(int64_t *)argument) ? (uint64_t)m.stack[0].integer : 0;
  for (size_t n = 0; n < FUNCTION_COUNT; n++) {
    jitd_function_free(m.jit[n].record);
    jitd_flow_free(m.jit[n].flow);
  }
  jitd_vm_free(m.vm);
  return result;
}

int main(int count, char **arguments) {
  int64_t small = 300, argument = count > 1 ? atoll(arguments[1]) : 10000000;
  JitdAgent *agent = jitd_agent_new(&(JitdAgentSpec){.size = sizeof(JitdAgentSpec), .vm = "register_vm"});
  if (!agent || !jitd_stress(run_program, &small)) {
    fprintf(stderr, "%s\n", jitd_last_error());
    return 1;
  }
  Value result = integer(run_program(&argument, agent));
  if (result.integer) printf("%.2f\n", result.number);
  else puts("division by zero");
  const char *counters[] = {"compiles", "osr_entries", "deopts", "invalidations"};
  for (size_t n = 0; n < COUNT(counters); n++) printf("%s %" PRIu64 "\n", counters[n], jitd_agent_stat(agent, counters[n]));
  jitd_agent_report(agent);
  jitd_agent_free(agent);
}
