// Runs a program for each part of the VM: first under jitd_stress, and then for as long as the argument says.

#include "vm.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define DO(...) {.opcode = __VA_ARGS__}
#define A(opcode, operand) {opcode, operand, 0}

// With the limit in local 1: declares a sum and a counter at `first`, adds the value of each pass, and returns the sum.
#define START_SUM(first) A(NUMBER, 0), A(NUMBER, 0), A(LABEL, 0), A(GET, first + 1), A(GET, 1), DO(LESS), A(JUMP_UNLESS, 1)
#define END_SUM(first) \
  A(GET, first), DO(ADD), A(SET, first), A(GET, first + 1), A(NUMBER, 1), DO(ADD), A(SET, first + 1), A(JUMP, 0), A(LABEL, 1), A(GET, first), DO(RETURN)
// Calls a function with the local 1 less a number.
#define RECURSE(function, less) A(FUNCTION, function), A(GET, 1), A(NUMBER, less), DO(SUBTRACT), A(CALL, 1)

enum { CALLS, OBJECTS, CLOSURES, FIBERS, DEPTH, PROGRAM_COUNT, FIB = PROGRAM_COUNT, SQUARE_AREA, STRIP_AREA, NEXT, PRODUCE, WALK };
enum { SQUARE, STRIP };
enum { AREA };

static const Class classes[] = {[SQUARE] = {"Square", {[AREA] = SQUARE_AREA}}, [STRIP] = {"Strip", {[AREA] = STRIP_AREA}}};

static const Definition definitions[] = {
    // The sum of fib(7).
    [CALLS] = {"calls", 1, {START_SUM(2), A(FUNCTION, FIB), A(NUMBER, 7), A(CALL, 1), END_SUM(2)}},
    [FIB] = {"fib", 1, {A(NUMBER, 1), A(GET, 1), DO(LESS), A(JUMP_UNLESS, 0), RECURSE(FIB, 1), RECURSE(FIB, 2), DO(ADD), A(SET, 1),
                        A(LABEL, 0), A(GET, 1), DO(RETURN)}},

    // The sum of the areas of new shapes: 2,000 squares, and then strips.
    [OBJECTS] = {"objects", 1, {A(NUMBER, 0), START_SUM(3), A(NEW, SQUARE), A(SET, 2),
                                A(NUMBER, 1999), A(GET, 4), DO(LESS), A(JUMP_UNLESS, 2), A(NEW, STRIP), A(SET, 2), A(LABEL, 2),
                                A(GET, 2), A(GET, 4), A(SET_FIELD, 0), A(GET, 2), {INVOKE, 0, AREA}, END_SUM(3)}},
    [SQUARE_AREA] = {"Square.area", 0, {A(GET, 0), A(GET_FIELD, 0), A(GET, 0), A(GET_FIELD, 0), DO(MULTIPLY), DO(RETURN)}},
    [STRIP_AREA] = {"Strip.area", 0, {A(GET, 0), A(GET_FIELD, 0), DO(RETURN)}},

    // The sum of what a closure counts, in a local that its maker reads too.
    [CLOSURES] = {"closures", 1, {A(NUMBER, 0), {CLOSURE, NEXT, 2}, START_SUM(4), A(GET, 3), A(CALL, 0), A(GET, 2), DO(ADD), END_SUM(4)}},
    [NEXT] = {"next", 0, {DO(GET_UPVALUE), A(NUMBER, 1), DO(ADD), DO(SET_UPVALUE), DO(GET_UPVALUE), DO(RETURN)}},

    // The sum of what a fiber yields from inside a recursion: fib(8), fib(7) and so on down to fib(1), again and again.
    [FIBERS] = {"fibers", 1, {A(FUNCTION, PRODUCE), DO(FIBER), START_SUM(3), A(GET, 2), DO(RESUME), END_SUM(3)}},
    [PRODUCE] = {"produce", 0, {A(NUMBER, 0), A(LABEL, 1), A(FUNCTION, WALK), A(NUMBER, 8), A(CALL, 1), DO(POP),
                                A(JUMP, 1), DO(RETURN)}},
    [WALK] = {"walk", 1, {A(NUMBER, 0), A(GET, 1), DO(LESS), A(JUMP_UNLESS, 0), A(FUNCTION, FIB), A(GET, 1), A(CALL, 1), DO(YIELD), DO(POP),
                          RECURSE(WALK, 1), DO(POP), A(LABEL, 0), A(GET, 1), DO(RETURN)}},

    // The sum of the numbers up to the limit, by a recursion that no native stack would hold.
    [DEPTH] = {"depth", 1, {A(NUMBER, 0), A(GET, 1), DO(LESS), A(JUMP_UNLESS, 0), RECURSE(DEPTH, 1), A(GET, 1), DO(ADD), A(SET, 1),
                            A(LABEL, 0), A(GET, 1), DO(RETURN)}},
};

typedef struct {
  double limit;
  bool prints;
} Job;

// Returns a digest of the results.
static uint64_t run_programs(void *data, const JitdAgent *agent) {
  static Vm vm;
  Job *job = data;
  vm_open(&vm, definitions, COUNT(definitions), classes);
  if (!jit_open(&vm, agent)) fprintf(stderr, "%s\n", jitd_last_error()), exit(1);
  uint64_t digest = 0;
  for (int program = 0; program < PROGRAM_COUNT; program++) {
    Value result = vm_call(&vm, program, job->limit);
    if (vm.error) fprintf(stderr, "%s: %s\n", definitions[program].name, vm.error), exit(1);
    if (job->prints) printf("%s %.0f\n", definitions[program].name, as_number(result));
    digest = 31 * digest + result;
  }
  jit_close(&vm);
  vm_close(&vm);
  return digest;
}

int main(int count, char **arguments) {
  JitdAgent *agent = jitd_agent_new(&(JitdAgentSpec){.size = sizeof(JitdAgentSpec), .vm = "fiber_vm", .is_of_process = true});
  if (!agent || !jitd_stress(run_programs, &(Job){.limit = 300})) {
    fprintf(stderr, "%s\n", jitd_last_error());
    return 1;
  }
  run_programs(&(Job){.limit = count > 1 ? atof(arguments[1]) : 1e6, .prints = true}, agent);
  const char *counters[] = {"compiles", "call_entries", "osr_entries", "deopts"};
  for (size_t n = 0; n < COUNT(counters); n++) printf("%s %" PRIu64 "\n", counters[n], jitd_agent_stat(agent, counters[n]));
  jitd_agent_free(agent);
}
