// The JIT. Compiled functions call each other on the native stack, and the fiber has no Frame for them meanwhile.
// Whenever the interpreter has to go on, at an exit or at a switch of fibers, jitd_vm_run hands all of them back.

#include "vm.h"

enum { KIND_NUMBER, KIND_NIL, KIND_FALSE, KIND_TRUE, KIND_OBJECT, KIND_COUNT };

// The alias classes. A fiber's stack stays where it is while compiled code runs, so its limit counts as fixed.
enum { FIELDS = 1, UPVALUES, FIXED };

#define AT(class, type, field) ((JitdAccess){.alias_class = (class), .offset = offsetof(type, field)})

// What is being translated.
typedef struct {
  Vm *vm;
  Function *function;
} Scope;

// Profiling.

void jit_profile(Vm *vm, Function *function, uint32_t pc) {
  JitdSite site = jitd_function_site(function->record, pc);
  jitd_site_record_run(site);
  Instruction i = function->code[pc];
  bool has_target = i.opcode == CALL || i.opcode == INVOKE || i.opcode == GET_FIELD || i.opcode == SET_FIELD;
  if (!has_target || !IS_OBJECT(vm->fiber->top[-popped(i)])) return;
  // Functions and classes outlive the code here. If they could die, each would need jitd_vm_remember.
  Object *object = AS_OBJECT(vm->fiber->top[-popped(i)]);
  if ((object->class == &CLOSURE_CLASS) != (i.opcode == CALL) || object->class == &FIBER_CLASS) return;
  jitd_site_record(site, JITD_TARGETS, i.opcode == CALL ? (size_t)((Closure *)object)->function : (size_t)object->class);
}

// Classes and functions both start with their names.
static const char *name_target(void *data, size_t address) {
  (void)data;
  return *(const char **)address;
}

// Translating.

static JitdValue translate_frame(Scope scope, JitdBuilder b, uint32_t base);

static JitdValue checked(JitdBuilder b, uint32_t slot, uint32_t kind) {
  return jitd_require_kind(b, jitd_get(b, slot), JITD_SET(kind), jitd_otherwise(b, JITD_REASON_TYPE));
}

static JitdValue current_fiber(JitdBuilder b) { return jitd_load(b, jitd_context(b), AT(FIXED, Vm, fiber)); }

// Calls a routine that works on the fiber's top, or may collect. The builder has all slots below that in memory by then.
static JitdValue call_with_top(JitdBuilder b, uint32_t height, uint32_t result, size_t routine, JitdValues args) {
  jitd_store(b, current_fiber(b), AT(JITD_FRAME, Fiber, top), jitd_slot_address(b, height));
  JitdCallee callee = jitd_pure_callee(result);
  callee.reads = ~0u, callee.writes = JITD_SET(JITD_FRAME) | JITD_SET(UPVALUES), callee.effects = JITD_COLLECT;
  return jitd_call_routine(b, callee, routine, args);
}

static void call(Vm *vm, JitdBuilder b, Function *callee, uint32_t base) {
  // If the stack has to grow, the interpreter makes the call.
  JitdValue limit = jitd_load(b, current_fiber(b), AT(FIXED, Fiber, limit));
  JitdValue fits = jitd_op(b, JITD_ILE, JITD_VALUES(jitd_slot_address(b, base + callee->max_height), limit));
  jitd_require(b, fits, (JitdOtherwise){.reason = JITD_REASON_STACK});
  if (jitd_should_inline(b, callee->record)) {
    JitdValue result = translate_frame((Scope){vm, callee}, b, base);
    if (result.id) jitd_set(b, base, result);
  } else {
    // The callee leaves its result in its slot 0, which is our slot `base`.
    jitd_call_suspendable_code(b, jitd_require_code(b, callee->record), base);
  }
}

// Translates an instruction once for each function or class that its operand has had.
static void dispatch(Scope *scope, JitdBuilder b, uint32_t pc, uint32_t first) {
  Instruction i = scope->function->code[pc];
  JitdSeen seen = jitd_site_seen(jitd_function_site(scope->function->record, pc), JITD_TARGETS);
  JitdValue object = checked(b, first, KIND_OBJECT), found = jitd_load(b, object, AT(FIXED, Object, class));
  if (i.opcode == CALL) {
    JitdValue expected = jitd_address(b, (size_t)&CLOSURE_CLASS, "Closure");
    // Only what this returns may be used to load from a closure, since a load moves as far up as its address allows.
    JitdValue closure = jitd_require_target(b, object, found, expected, jitd_otherwise(b, JITD_REASON_TYPE));
    found = jitd_load(b, closure, AT(FIXED, Closure, function));
  }
  if (!seen.count) jitd_fall_back(b);
  for (uint32_t n = 0; n < seen.count; n++) {
    size_t target = seen.items[n];
    JitdLabel next = jitd_label(b);
    JitdOtherwise otherwise = n + 1 < seen.count ? (JitdOtherwise){.label = next} : jitd_otherwise(b, JITD_REASON_TARGET);
    JitdValue instance = jitd_require_target(b, object, found, jitd_address(b, target, name_target(NULL, target)), otherwise);
    JitdAccess field = {.alias_class = FIELDS, .offset = offsetof(Instance, fields) + i.a * sizeof(Value)};
    if (i.opcode == GET_FIELD) {
      jitd_set(b, first, jitd_load_value(b, instance, field, jitd_any_kind(b)));
    } else if (i.opcode == SET_FIELD) {
      jitd_store_value(b, instance, field, jitd_get(b, first + 1));
    } else {
      Function *callee = i.opcode == CALL ? (Function *)target : &scope->vm->functions[((Class *)target)->methods[i.b]];
      if (callee->arity == i.a) call(scope->vm, b, callee, first);
      else jitd_fall_back(b);
    }
    jitd_continue_at(b, pc + 1);
    jitd_bind(b, next, NULL, 0);
  }
}

static JitdValue upvalue_place(JitdBuilder b) {
  JitdValue upvalue = jitd_load(b, checked(b, 0, KIND_OBJECT), AT(FIXED, Closure, upvalue));
  return jitd_load(b, upvalue, AT(UPVALUES, Upvalue, place));
}

static void translate_instruction(void *data, JitdBuilder b, uint32_t pc) {
  static const JitdOp ops[] = {[ADD] = JITD_FADD, [SUBTRACT] = JITD_FSUB, [MULTIPLY] = JITD_FMUL, [LESS] = JITD_FLT};
  Scope *scope = data;
  Instruction i = scope->function->code[pc];
  uint32_t height = scope->function->heights[pc], first = height - popped(i);
  JitdValue vm = jitd_context(b), result;
  switch (i.opcode) {
  case LABEL:
  case POP:
  case JUMP:
    // A path that is left open goes on where the flow says.
    break;
  case NUMBER:
    jitd_set(b, first, jitd_float(b, i.a));
    break;
  case GET:
    jitd_set(b, first, jitd_get(b, i.a));
    break;
  case SET:
    jitd_set(b, i.a, jitd_get(b, first));
    break;
  case ADD:
  case SUBTRACT:
  case MULTIPLY:
  case LESS:
    result = jitd_op(b, ops[i.opcode], JITD_VALUES(checked(b, first, KIND_NUMBER), checked(b, first + 1, KIND_NUMBER)));
    if (i.opcode == LESS) result = jitd_select(b, result, jitd_singleton(b, KIND_TRUE), jitd_singleton(b, KIND_FALSE));
    jitd_set(b, first, result);
    break;
  case JUMP_UNLESS: {
    JitdLabel is_true = jitd_label(b);
    jitd_require_kind(b, jitd_get(b, first), JITD_SET(KIND_NIL) | JITD_SET(KIND_FALSE), (JitdOtherwise){.label = is_true});
    jitd_continue_at(b, i.a);
    jitd_bind(b, is_true, NULL, 0);
    break;
  }
  case FUNCTION:
    jitd_set(b, first, jitd_constant(b, jitd_vm_decode(scope->vm->jit, scope->vm->functions[i.a].closure)));
    break;
  case CLOSURE: {
    JitdValue function = jitd_address(b, (size_t)&scope->vm->functions[i.a], "function");
    result = call_with_top(b, height, JITD_INT, (size_t)new_closure, JITD_VALUES(vm, function, jitd_slot_address(b, i.b)));
    jitd_set(b, first, jitd_boxed(b, KIND_OBJECT, result));
    break;
  }
  case GET_UPVALUE:
    jitd_set(b, first, jitd_load_value(b, upvalue_place(b), (JitdAccess){.alias_class = UPVALUES}, jitd_any_kind(b)));
    break;
  case SET_UPVALUE:
    jitd_store_value(b, upvalue_place(b), (JitdAccess){.alias_class = UPVALUES}, jitd_get(b, first));
    break;
  case NEW: {
    JitdValue class = jitd_address(b, (size_t)&scope->vm->classes[i.a], "class");
    result = call_with_top(b, height, JITD_INT, (size_t)new_instance, JITD_VALUES(vm, class));
    jitd_set(b, first, jitd_boxed(b, KIND_OBJECT, result));
    break;
  }
  case CALL:
  case INVOKE:
  case GET_FIELD:
  case SET_FIELD:
    dispatch(scope, b, pc, first);
    break;
  case RESUME:
  case YIELD:
    call_with_top(b, height, JITD_VOID, (size_t)(i.opcode == RESUME ? resume : yield), JITD_VALUES(vm));
    jitd_suspend_at(b, pc + 1);
    break;
  case RETURN:
    if (scope->function->captures) call_with_top(b, height, JITD_VOID, (size_t)close_upvalues, JITD_VALUES(vm, jitd_slot_address(b, 0)));
    jitd_return_value(b, jitd_get(b, first));
    break;
  default:
    // This is an exit, since the frame has no routine that interprets one instruction.
    jitd_fall_back(b);
  }
}

static JitdValue translate_frame(Scope scope, JitdBuilder b, uint32_t base) {
  JitdFrame frame = {.size = sizeof frame, .function = scope.function->record, .flow = scope.function->flow};
  frame.base = base, frame.shared_class = UPVALUES;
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
  for (int pc = 0; pc < function->length; pc++) {
    Instruction i = function->code[pc];
    int first = function->heights[pc] - popped(i);
    jitd_flow_add_slots(flow, pc, JITD_READS, first, popped(i));
    jitd_flow_add_slots(flow, pc, JITD_WRITES, first, pushed(i));
    if (i.opcode == GET || i.opcode == SET) jitd_flow_add_slots(flow, pc, i.opcode == GET ? JITD_READS : JITD_WRITES, i.a, 1);
    if (i.opcode == GET_UPVALUE || i.opcode == SET_UPVALUE) jitd_flow_add_slots(flow, pc, JITD_READS, 0, 1);
    if (i.opcode == CLOSURE) jitd_flow_add_slots(flow, pc, JITD_READS, i.b, 1), jitd_flow_add_slots(flow, pc, JITD_SHARES, i.b, 1);
    if (i.opcode == JUMP || i.opcode == JUMP_UNLESS) jitd_flow_add_successor(flow, pc, i.a);
    if (i.opcode != JUMP && i.opcode != RETURN) jitd_flow_add_successor(flow, pc, pc + 1);
  }
  return flow;
}

// Entering and leaving.

// Counts a call or a back edge of the current frame, and runs its code if it has some. Returns whether the frame has
// returned. If not, the interpreter goes on with whichever fiber is current.
bool jit_enter(Vm *vm) {
  Fiber *fiber = vm->fiber;
  Frame frame = fiber->frames[fiber->frame_count - 1];
  size_t entry = jitd_vm_count(vm->jit, frame.function->record, frame.pc, translate, &(Scope){vm, frame.function});
  if (!entry) return false;
  JitdRun run;
  if (jitd_vm_run(vm->jit, entry, fiber->stack + frame.base, vm, &run)) return true;
  fiber->frame_count--;
  for (size_t n = 0; n < run.frame_count; n++) {
    // Each frame but the last waits on a call, and goes on after it.
    JitdFrameState state = run.all_frames[n];
    Function *function = (Function *)state.token;
    push_frame(fiber, function, state.pc + (n + 1 < run.frame_count), frame.base + state.base);
    fiber->top = fiber->stack + frame.base + state.base + function->heights[state.pc];
  }
  return false;
}

bool jit_open(Vm *vm, const JitdAgent *agent) {
  static const JitdKind kinds[] = {{.name = "number", .repr = JITD_REPR_FLOAT}, {.name = "nil"}, {.name = "false"},
                                   {.name = "true"}, {.name = "object", .repr = JITD_REPR_POINTER}};
  static const uint64_t tags[] = {0, NIL_VALUE, FALSE_VALUE, TRUE_VALUE, OBJECT_TAG};
  static const JitdAliasClass classes[] = {{"fields", JITD_MUTABLE}, {"upvalues", JITD_MUTABLE}, {"fixed", JITD_IMMUTABLE}};
  JitdVmSpec spec = {.size = sizeof spec, .encoding = JITD_NAN_MASKED, .payload_mask = ~OBJECT_TAG, .name_target = name_target};
  spec.kinds = kinds, spec.tags = tags, spec.kind_count = KIND_COUNT, spec.classes = classes, spec.class_count = FIXED;
  if (!(vm->jit = jitd_vm_new(agent, &spec))) return false;
  for (Function *function = vm->functions; function < vm->functions + vm->function_count; function++) {
    JitdFunctionSpec info = {.size = sizeof info, .token = (size_t)function, .name = function->name, .file = "main.c"};
    info.instruction_count = function->length, info.is_stack_code = true;
    if (!(function->record = jitd_function_new(&info))) return false;
    function->is_profiled = jitd_function_is_profiled(function->record);
    function->countdown = jitd_function_countdown(function->record);
    function->flow = describe(function);
  }
  return true;
}

void jit_close(Vm *vm) {
  for (size_t n = 0; n < vm->function_count; n++) {
    jitd_function_free(vm->functions[n].record);
    jitd_flow_free(vm->functions[n].flow);
  }
  jitd_vm_free(vm->jit);
}
