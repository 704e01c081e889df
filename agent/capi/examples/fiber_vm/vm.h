// A small VM of the usual sort: a stack machine with NaN-boxed values, classes, closures, fibers, and a collector that
// scans whole stacks. vm.c is its interpreter, jit.c gives it a JIT on jitd.h, and main.c has a program.
//
//     cc -O2 *.c $(pkg-config --cflags --libs jitd) -o fiber_vm && ./fiber_vm

#ifndef VM_H
#define VM_H

#include <jitd.h>

// A number is itself. Nil and the booleans lie under a positive NaN, and objects under the negative one.
typedef uint64_t Value;
#define QUIET_NAN ((Value)0x7ffc000000000000)
#define OBJECT_TAG (QUIET_NAN | (Value)1 << 63)
#define NIL_VALUE (QUIET_NAN | 1)
#define FALSE_VALUE (QUIET_NAN | 2)
#define TRUE_VALUE (QUIET_NAN | 3)
#define IS_NUMBER(value) (((value) & QUIET_NAN) != QUIET_NAN)
#define IS_OBJECT(value) (((value) & OBJECT_TAG) == OBJECT_TAG)
#define AS_OBJECT(value) ((Object *)((value) & ~OBJECT_TAG))
#define OBJECT_VALUE(object) (OBJECT_TAG | (Value)(object))

// Each instruction takes its operands from the top of the stack, and leaves its result there.
typedef enum {
  LABEL,       // names its place `a`, for jumps
  NUMBER,      // pushes `a`
  GET,         // pushes the local `a`
  SET,         // pops to the local `a`
  POP,
  ADD,
  SUBTRACT,
  MULTIPLY,
  LESS,
  JUMP,        // to the label `a`
  JUMP_UNLESS, // likewise, if the operand is nil or false
  FUNCTION,    // pushes the one closure of the function `a`, which captures nothing
  CLOSURE,     // pushes a new closure of the function `a`, which captures the local `b`
  GET_UPVALUE,
  SET_UPVALUE,
  CALL,        // a closure, with `a` arguments above it. It is the callee's local 0
  NEW,         // pushes an instance of the class `a`
  GET_FIELD,   // the field `a` of an instance
  SET_FIELD,   // likewise, to the value above it
  INVOKE,      // the method `b` of an instance, with `a` arguments above it
  FIBER,       // makes a fiber from a closure that takes no argument
  RESUME,      // runs a fiber until it yields or returns a value
  YIELD,       // gives nil once it is resumed
  RETURN,
} Opcode;

typedef struct {
  Opcode opcode;
  int a, b;
} Instruction;

enum { MAX_LENGTH = 96, MAX_FUNCTIONS = 16, FIELD_COUNT = 2, METHOD_COUNT = 2 };

typedef struct {
  const char *name;
  int arity;
  // It ends with its only RETURN.
  Instruction code[MAX_LENGTH];
} Definition;

// It is never collected. The methods are indexes of functions.
typedef struct {
  const char *name;
  int methods[METHOD_COUNT];
} Class;

typedef struct Object {
  const Class *class;
  struct Object *next;
  bool is_marked;
} Object;

extern const Class CLOSURE_CLASS, UPVALUE_CLASS, FIBER_CLASS;

typedef struct {
  Object header;
  Value fields[FIELD_COUNT];
} Instance;

// `place` is a slot of `fiber` until that slot's frame returns, and then `closed`.
typedef struct Upvalue {
  Object header;
  Value *place, closed;
  struct Fiber *fiber;
  struct Upvalue *next_open;
} Upvalue;

typedef struct Function {
  const char *name;
  int arity, length;
  // The jumps have pcs in place of labels. A height is the number of slots that are in use before an instruction.
  Instruction code[MAX_LENGTH];
  int heights[MAX_LENGTH], max_height;
  bool captures;
  Value closure;
  JitdFunction *record;
  JitdFlow *flow;
  const bool *is_profiled;
  uint32_t *countdown;
} Function;

typedef struct {
  Object header;
  Function *function;
  Upvalue *upvalue;
} Closure;

typedef struct {
  Function *function;
  uint32_t pc;
  size_t base;
} Frame;

// Its stack moves when it grows.
typedef struct Fiber {
  Object header;
  Value *stack, *top, *limit;
  Frame *frames;
  size_t frame_count, frame_capacity;
  Upvalue *open_upvalues;
  struct Fiber *resumer;
} Fiber;

typedef struct {
  Fiber *fiber;
  Function functions[MAX_FUNCTIONS];
  size_t function_count;
  const Class *classes;
  Object *objects;
  size_t object_count, collect_at;
  const char *error;
  JitdVm *jit;
} Vm;

// vm.c. The routines work on the fiber's top, as their instructions do, and serve compiled code too.
void vm_open(Vm *vm, const Definition *definitions, size_t count, const Class *classes);
void vm_close(Vm *vm);
Value vm_call(Vm *vm, int function, double argument); // leaves any error in `vm`
Value number_value(double number);
double as_number(Value value);
int popped(Instruction i), pushed(Instruction i);
void push_frame(Fiber *fiber, Function *function, uint32_t pc, size_t base);
Object *new_instance(Vm *vm, const Class *class);
Object *new_closure(Vm *vm, Function *function, Value *captured);
void close_upvalues(Vm *vm, Value *slots);
void resume(Vm *vm), yield(Vm *vm);

// jit.c
bool jit_open(Vm *vm, const JitdAgent *agent);
void jit_close(Vm *vm);
void jit_profile(Vm *vm, Function *function, uint32_t pc);
bool jit_enter(Vm *vm);

#endif
