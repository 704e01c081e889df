// A VM with one function of straight-line instructions, whose unit a test writes.

#include <jitd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n%s\n%s", __FILE__, __LINE__, #condition, jitd_last_error(), events), exit(1)))
#define FAILS(call, words) CHECK(!(call) && strstr(jitd_last_error(), words))

enum { OBJECT, INT, NIL, KIND_COUNT, TAG_BITS = 3, FIELDS = 1, LENGTH = 3, SLOT_COUNT = 4, TOKEN = 77 };
#define GUEST_INT(number) ((uint64_t)(number) << TAG_BITS | INT)

static char events[1 << 14];
static JitdAgent *agent;
static JitdVm *vm;
static JitdFunction *function;
static JitdFlow *flow;
static uint64_t slots[SLOT_COUNT];
static JitdRun run;

static inline void note_event(void *data, uint32_t event, const char *line) {
  size_t used = strlen(data);
  snprintf((char *)data + used, sizeof events - used, "%u %s\n", event, line);
}

static inline void close_rig(void) {
  jitd_function_free(function);
  jitd_flow_free(flow);
  jitd_vm_free(vm);
  jitd_agent_free(agent);
}

// `spec` has only the callbacks. Each instruction reads all slots.
static inline void open_rig_with(const char *options, JitdVmSpec spec) {
  static const JitdKind kinds[] = {{"object", JITD_REPR_POINTER, OBJECT}, {"int", JITD_REPR_INT, INT}, {"nil", JITD_REPR_UNIT, NIL}};
  static const JitdAliasClass classes[] = {{"fields", JITD_MUTABLE}};
  close_rig();
  events[0] = 0;
  CHECK(agent = jitd_agent_new(&(JitdAgentSpec){.size = sizeof(JitdAgentSpec), .vm = "rig", .options = options}));
  CHECK(jitd_agent_observe(agent, note_event, events));
  spec.size = sizeof spec, spec.encoding = JITD_LOW_BITS, spec.tag_bits = TAG_BITS;
  spec.kinds = kinds, spec.kind_count = KIND_COUNT, spec.classes = classes, spec.class_count = 1;
  CHECK(vm = jitd_vm_new(agent, &spec));
  CHECK(function = jitd_function_new(&(JitdFunctionSpec){sizeof(JitdFunctionSpec), TOKEN, "area", "shapes.src", 10, LENGTH, NULL, false}));
  CHECK(flow = jitd_flow_new(LENGTH));
  for (uint32_t pc = 0; pc < LENGTH; pc++) {
    CHECK(jitd_flow_add_slots(flow, pc, JITD_READS, 0, SLOT_COUNT));
    CHECK(pc + 1 == LENGTH || jitd_flow_add_successor(flow, pc, pc + 1));
  }
}

static inline void open_rig(JitdVmSpec spec) { open_rig_with("sync,threshold=2", spec); }

// Starts the frame and its first instruction.
static inline void begin(JitdBuilder b) {
  uint32_t pc = LENGTH;
  jitd_push_frame(b, &(JitdFrame){.size = sizeof(JitdFrame), .function = function, .flow = flow});
  CHECK(jitd_next_instruction(b, &pc, NULL) && pc == 0);
}

static inline void end(JitdBuilder b, JitdValue result) {
  jitd_ret(b, result);
  jitd_pop_frame(b);
}

static inline JitdValue checked(JitdBuilder b, uint32_t slot, uint32_t kind) {
  return jitd_require_kind(b, jitd_get(b, slot), JITD_SET(kind), jitd_otherwise(b, JITD_REASON_TYPE));
}

static inline JitdValue address(JitdBuilder b, size_t place) { return jitd_address_of(b, jitd_symbol(b, place, "place")); }

static inline size_t try_compile(JitdTranslate translate) {
  size_t entry = 0;
  for (int calls = 0; calls < 10 && !entry; calls++) entry = jitd_vm_count(vm, function, 0, translate, NULL);
  return entry;
}

static inline size_t compile(JitdTranslate translate) {
  size_t entry = try_compile(translate);
  CHECK(entry);
  return entry;
}

// Returns whether the unit returned. `run` has the rest.
static inline bool call(size_t entry, uint64_t first, uint64_t second) {
  slots[0] = first, slots[1] = second, slots[2] = slots[3] = NIL;
  return jitd_vm_run(vm, entry, slots, &run, &run);
}
