// The interpreter and the collector. They call the JIT in two places: jit_profile and jit_enter.

#include "vm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const Class CLOSURE_CLASS = {.name = "Closure"}, UPVALUE_CLASS = {.name = "Upvalue"}, FIBER_CLASS = {.name = "Fiber"};

enum { FIRST_STACK_SIZE = 4, LEAST_GARBAGE = 64 };

Value number_value(double number) {
  Value value;
  memcpy(&value, &number, sizeof value);
  return value;
}

double as_number(Value value) {
  double number;
  memcpy(&number, &value, sizeof number);
  return number;
}

static void *resize(void *memory, size_t size) {
  memory = realloc(memory, size);
  if (!memory) perror("fiber_vm"), exit(1);
  return memory;
}

// The collector.

static void mark(Object *object);

static void mark_values(const Value *values, const Value *end) {
  for (; values < end; values++) {
    if (IS_OBJECT(*values)) mark(AS_OBJECT(*values));
  }
}

static void mark(Object *object) {
  if (!object || object->is_marked) return;
  object->is_marked = true;
  if (object->class == &CLOSURE_CLASS) {
    mark((Object *)((Closure *)object)->upvalue);
  } else if (object->class == &UPVALUE_CLASS) {
    Upvalue *upvalue = (Upvalue *)object;
    mark((Object *)upvalue->fiber);
    mark_values(upvalue->place, upvalue->place + 1);
  } else if (object->class == &FIBER_CLASS) {
    Fiber *fiber = (Fiber *)object;
    mark((Object *)fiber->resumer);
    mark_values(fiber->stack, fiber->top);
    for (Upvalue *open = fiber->open_upvalues; open; open = open->next_open) mark(&open->header);
  } else {
    mark_values(((Instance *)object)->fields, ((Instance *)object)->fields + FIELD_COUNT);
  }
}

static void sweep(Vm *vm) {
  for (Object **link = &vm->objects, *object; (object = *link);) {
    if (object->is_marked) {
      object->is_marked = false;
      link = &object->next;
      continue;
    }
    *link = object->next;
    if (object->class == &FIBER_CLASS) free(((Fiber *)object)->stack), free(((Fiber *)object)->frames);
    free(object);
    vm->object_count--;
  }
}

static void collect_if_due(Vm *vm) {
  if (vm->object_count < vm->collect_at) return;
  for (size_t n = 0; n < vm->function_count; n++) mark(AS_OBJECT(vm->functions[n].closure));
  mark(&vm->fiber->header);
  sweep(vm);
  vm->collect_at = 2 * vm->object_count + LEAST_GARBAGE;
}

static void *allocate(Vm *vm, const Class *class, size_t size) {
  Object *object = memset(resize(NULL, size), 0, size);
  object->class = class, object->next = vm->objects;
  vm->object_count++;
  return vm->objects = object;
}

// Objects.

Object *new_instance(Vm *vm, const Class *class) {
  collect_if_due(vm);
  Instance *instance = allocate(vm, class, sizeof *instance);
  for (int n = 0; n < FIELD_COUNT; n++) instance->fields[n] = NIL_VALUE;
  return &instance->header;
}

static Upvalue *capture(Vm *vm, Value *slot) {
  Upvalue **link = &vm->fiber->open_upvalues;
  while (*link && (*link)->place > slot) link = &(*link)->next_open;
  if (*link && (*link)->place == slot) return *link;
  Upvalue *upvalue = allocate(vm, &UPVALUE_CLASS, sizeof *upvalue);
  upvalue->place = slot, upvalue->fiber = vm->fiber, upvalue->next_open = *link;
  return *link = upvalue;
}

void close_upvalues(Vm *vm, Value *slots) {
  for (Upvalue *open; (open = vm->fiber->open_upvalues) && open->place >= slots;) {
    open->closed = *open->place, open->place = &open->closed, open->fiber = NULL;
    vm->fiber->open_upvalues = open->next_open;
  }
}

Object *new_closure(Vm *vm, Function *function, Value *captured) {
  if (captured) collect_if_due(vm);
  Closure *closure = allocate(vm, &CLOSURE_CLASS, sizeof *closure);
  closure->function = function;
  closure->upvalue = captured ? capture(vm, captured) : NULL;
  return &closure->header;
}

// Fibers.

static void grow_stack(Fiber *fiber, size_t size) {
  size_t used = fiber->top - fiber->stack;
  Value *stack = resize(NULL, size * sizeof *stack);
  if (used) memcpy(stack, fiber->stack, used * sizeof *stack);
  for (Upvalue *open = fiber->open_upvalues; open; open = open->next_open) open->place = stack + (open->place - fiber->stack);
  free(fiber->stack);
  fiber->stack = stack, fiber->top = stack + used, fiber->limit = stack + size;
}

void push_frame(Fiber *fiber, Function *function, uint32_t pc, size_t base) {
  size_t needed = base + function->max_height;
  if (needed > (size_t)(fiber->limit - fiber->stack)) grow_stack(fiber, 2 * needed);
  if (fiber->frame_count == fiber->frame_capacity) {
    fiber->frame_capacity = 2 * fiber->frame_capacity + 4;
    fiber->frames = resize(fiber->frames, fiber->frame_capacity * sizeof *fiber->frames);
  }
  fiber->frames[fiber->frame_count++] = (Frame){function, pc, base};
}

static Fiber *new_fiber(Vm *vm, Value closure) {
  Fiber *fiber = allocate(vm, &FIBER_CLASS, sizeof *fiber);
  grow_stack(fiber, FIRST_STACK_SIZE);
  *fiber->top++ = closure;
  push_frame(fiber, ((Closure *)AS_OBJECT(closure))->function, 0, 0);
  return fiber;
}

static void *object_of(Value value, const Class *class) {
  return IS_OBJECT(value) && AS_OBJECT(value)->class == class ? AS_OBJECT(value) : NULL;
}

void resume(Vm *vm) {
  Fiber *fiber = object_of(vm->fiber->top[-1], &FIBER_CLASS);
  if (!fiber || fiber->resumer || fiber == vm->fiber || !fiber->frame_count) {
    vm->error = "only a suspended fiber can be resumed";
    return;
  }
  fiber->resumer = vm->fiber;
  vm->fiber = fiber;
}

void yield(Vm *vm) {
  Fiber *fiber = vm->fiber;
  if (!fiber->resumer) {
    vm->error = "the main fiber cannot yield";
    return;
  }
  vm->fiber = fiber->resumer;
  vm->fiber->top[-1] = fiber->top[-1];
  fiber->top[-1] = NIL_VALUE, fiber->resumer = NULL;
}

// The interpreter.

static Instance *instance_of(Value value) {
  bool is_builtin = object_of(value, &CLOSURE_CLASS) || object_of(value, &FIBER_CLASS);
  return IS_OBJECT(value) && !is_builtin ? (Instance *)AS_OBJECT(value) : NULL;
}

static Value arithmetic(Opcode opcode, double left, double right) {
  if (opcode == LESS) return left < right ? TRUE_VALUE : FALSE_VALUE;
  return number_value(opcode == ADD ? left + right : opcode == SUBTRACT ? left - right : left * right);
}

// Ends the current frame, whose result is in its slot 0.
static void pop_frame(Vm *vm) {
  Fiber *fiber = vm->fiber;
  fiber->top = fiber->stack + fiber->frames[--fiber->frame_count].base + 1;
  if (!fiber->frame_count && fiber->resumer) yield(vm);
}

// Most calls and back edges only count down.
static bool is_due(Function *function) {
  if (*function->countdown == 0) return true;
  --*function->countdown;
  return false;
}

// Runs one instruction, and returns an error or NULL.
static const char *step(Vm *vm) {
  Fiber *fiber = vm->fiber;
  Frame *frame = &fiber->frames[fiber->frame_count - 1];
  Function *function = frame->function;
  if (*function->is_profiled) jit_profile(vm, function, frame->pc);
  Instruction i = function->code[frame->pc++];
  Value *slots = fiber->stack + frame->base, *operands = fiber->top - popped(i);
  bool is_counted = false;
  switch (i.opcode) {
  case LABEL:
  case POP:
    break;
  case NUMBER:
    operands[0] = number_value(i.a);
    break;
  case GET:
    operands[0] = slots[i.a];
    break;
  case SET:
    slots[i.a] = operands[0];
    break;
  case ADD:
  case SUBTRACT:
  case MULTIPLY:
  case LESS:
    if (!IS_NUMBER(operands[0]) || !IS_NUMBER(operands[1])) return "an operand is no number";
    operands[0] = arithmetic(i.opcode, as_number(operands[0]), as_number(operands[1]));
    break;
  case JUMP:
    is_counted = (uint32_t)i.a < frame->pc;
    frame->pc = i.a;
    break;
  case JUMP_UNLESS:
    if (operands[0] == NIL_VALUE || operands[0] == FALSE_VALUE) frame->pc = i.a;
    break;
  case FUNCTION:
    operands[0] = vm->functions[i.a].closure;
    break;
  case CLOSURE:
    operands[0] = OBJECT_VALUE(new_closure(vm, &vm->functions[i.a], &slots[i.b]));
    break;
  case GET_UPVALUE:
    operands[0] = *((Closure *)AS_OBJECT(slots[0]))->upvalue->place;
    break;
  case SET_UPVALUE:
    *((Closure *)AS_OBJECT(slots[0]))->upvalue->place = operands[0];
    break;
  case NEW:
    operands[0] = OBJECT_VALUE(new_instance(vm, &vm->classes[i.a]));
    break;
  case GET_FIELD:
  case SET_FIELD:
    if (!instance_of(operands[0])) return "only an instance has fields";
    if (i.opcode == SET_FIELD) instance_of(operands[0])->fields[i.a] = operands[1];
    else operands[0] = instance_of(operands[0])->fields[i.a];
    break;
  case CALL:
  case INVOKE: {
    if (i.opcode == CALL ? !object_of(operands[0], &CLOSURE_CLASS) : !instance_of(operands[0])) return "that cannot be called";
    Object *object = AS_OBJECT(operands[0]);
    Function *callee = i.opcode == CALL ? ((Closure *)object)->function : &vm->functions[object->class->methods[i.b]];
    if (callee->arity != i.a) return "a call has the wrong number of arguments";
    push_frame(fiber, callee, 0, operands - fiber->stack);
    if ((*function->is_profiled || is_due(callee)) && jit_enter(vm)) pop_frame(vm);
    return vm->error;
  }
  case FIBER: {
    Closure *closure = object_of(operands[0], &CLOSURE_CLASS);
    if (!closure || closure->function->arity) return "a fiber needs a closure that takes no argument";
    collect_if_due(vm);
    operands[0] = OBJECT_VALUE(new_fiber(vm, operands[0]));
    break;
  }
  case RESUME:
  case YIELD:
    (i.opcode == RESUME ? resume : yield)(vm);
    return vm->error;
  case RETURN:
    close_upvalues(vm, slots);
    slots[0] = operands[0];
    pop_frame(vm);
    return NULL;
  }
  fiber->top = operands + pushed(i);
  if (is_counted && is_due(function) && jit_enter(vm)) pop_frame(vm);
  return vm->error;
}

Value vm_call(Vm *vm, int function, double argument) {
  Fiber *main = vm->fiber = new_fiber(vm, vm->functions[function].closure);
  *main->top++ = number_value(argument);
  for (vm->error = NULL; main->frame_count && !vm->error;) vm->error = step(vm);
  return vm->error ? NIL_VALUE : main->stack[0];
}

// Loading.

int popped(Instruction i) {
  static const int counts[] = {
      [SET] = 1,         [POP] = 1,         [ADD] = 2,       [SUBTRACT] = 2,  [MULTIPLY] = 2, [LESS] = 2,   [JUMP_UNLESS] = 1,
      [SET_UPVALUE] = 1, [GET_FIELD] = 1,   [SET_FIELD] = 2, [FIBER] = 1,     [RESUME] = 1,   [YIELD] = 1,  [RETURN] = 1};
  return i.opcode == CALL || i.opcode == INVOKE ? i.a + 1 : counts[i.opcode];
}

int pushed(Instruction i) {
  static const bool pushes_nothing[] = {[LABEL] = 1,       [SET] = 1,         [POP] = 1,       [JUMP] = 1,
                                        [JUMP_UNLESS] = 1, [SET_UPVALUE] = 1, [SET_FIELD] = 1, [RETURN] = 1};
  return !pushes_nothing[i.opcode];
}

// A jump leaves the stack as high as it is where its label stands.
static void load(Function *function, const Definition *definition) {
  *function = (Function){.name = definition->name, .arity = definition->arity, .max_height = definition->arity + 1};
  for (int pc = 0, height = function->max_height; !function->length; pc++) {
    Instruction *i = memcpy(&function->code[pc], &definition->code[pc], sizeof *i);
    if (i->opcode == JUMP || i->opcode == JUMP_UNLESS) {
      const Instruction *label = definition->code;
      while (label->opcode != LABEL || label->a != i->a) label++;
      i->a = (int)(label - definition->code);
    }
    function->heights[pc] = height;
    height += pushed(*i) - popped(*i);
    if (height > function->max_height) function->max_height = height;
    function->captures |= i->opcode == CLOSURE;
    if (i->opcode == RETURN) function->length = pc + 1;
  }
}

void vm_open(Vm *vm, const Definition *definitions, size_t count, const Class *classes) {
  *vm = (Vm){.function_count = count, .classes = classes};
  for (size_t n = 0; n < count; n++) {
    load(&vm->functions[n], &definitions[n]);
    vm->functions[n].closure = OBJECT_VALUE(new_closure(vm, &vm->functions[n], NULL));
  }
}

void vm_close(Vm *vm) { sweep(vm); }
