// A VM with its own JIT, whose code returns 1, or 2 once its patchpoint has fired.

#define _DEFAULT_SOURCE
#include "rig.h"

#include <sched.h>
#include <sys/mman.h>

// The patchpoint straddles two words.
enum { PATCHPOINT = 6, EXIT = 17 };
static const uint8_t BYTES[] = {0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc,
                                0xb8, 1,    0,    0,    0,    0xc3, 0xb8, 2,    0,    0,    0,    0xc3};
static const JitdPlace AREA = {"area", "shapes.src", 10}, INSIDE = {"area", "shapes.src", 12};

static int result_of(size_t entry) { return ((int (*)(void))entry)(); }

static JitdCode *described(JitdCode *code) {
  CHECK(jitd_code_add_patchpoint(code, PATCHPOINT, EXIT) && jitd_code_add_line(code, EXIT, &INSIDE));
  return code;
}

static JitdCode *make_code(void *data) { return described(jitd_code_new(BYTES, sizeof BYTES)); }

static _Atomic int releases;
static void release(void *data) { releases++; }
static const JitdBackend BACKEND = {make_code, release, NULL};

static bool may_speculate;

static void translate(void *data, JitdBuilder b) {
  jitd_assume(b, 1, 1);
  may_speculate = jitd_may_speculate_at(b, function, 1, JITD_REASON_TYPE);
  jitd_compile_with(b, BACKEND);
}

static JitdCode *make_plain_code(void *data) { return jitd_code_new(BYTES, sizeof BYTES); }
static void translate_plainly(void *data, JitdBuilder b) { jitd_compile_with(b, (JitdBackend){.compile = make_plain_code}); }

static void with_the_agents_tiering(void) {
  open_rig((JitdVmSpec){0});
  CHECK(!try_compile(translate_plainly) && strstr(events, "no patchpoint"));

  open_rig((JitdVmSpec){0});
  size_t entry = compile(translate);
  CHECK(result_of(entry) == 1 && releases == 1 && may_speculate);
  jitd_agent_invalidate(agent, 1, 1, "it changed");
  CHECK(result_of(entry) == 2);
  jitd_vm_report_exit(vm, entry, function, 0, JITD_REASON_INVALIDATED);
  for (int failures = 0; failures < 2; failures++) {
    entry = compile(translate);
    CHECK(result_of(entry) == 1 && may_speculate);
    jitd_vm_report_exit(vm, entry, function, 1, JITD_REASON_TYPE);
    CHECK(*jitd_function_is_profiled(function));
  }
  CHECK(compile(translate) && !may_speculate && jitd_agent_stat(agent, "deopts") == 3);
}

static void in_its_own_memory(void) {
  open_rig((JitdVmSpec){0});
  uint8_t *memory = mmap(NULL, sizeof BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(memory, BYTES, sizeof BYTES);
  JitdUnit *unit = jitd_unit_start(agent, &AREA, "trace 1");
  jitd_unit_assume(unit, 1, 1);
  CHECK(jitd_unit_finish(unit, described(jitd_code_at((size_t)memory, sizeof BYTES, memory))) == (size_t)memory);
  CHECK(result_of((size_t)memory) == 1 && jitd_agent_stat(agent, "code_bytes") == sizeof BYTES);
  jitd_agent_invalidate(agent, 1, 1, "it changed");
  CHECK(result_of((size_t)memory) == 2 && !jitd_unit_entry(unit));
  jitd_unit_report_deopt(unit, &INSIDE, JITD_REASON_GUARD);
  CHECK(strstr(events, "compile area shapes.src:10 (trace 1): 23 bytes") && strstr(events, "deopt area shapes.src:12: guard"));
  jitd_unit_free(unit);
  CHECK(!jitd_agent_stat(agent, "code_bytes"));

  unit = jitd_unit_start(agent, &AREA, NULL);
  CHECK(!jitd_unit_finish(unit, described(jitd_code_at((size_t)memory, sizeof BYTES, NULL))) && strstr(events, "can be written"));
  jitd_unit_free(unit);
}

static void on_the_pool(void) {
  open_rig_with("", (JitdVmSpec){0});
  JitdUnit *unit = jitd_unit_start(agent, &AREA, NULL);
  jitd_unit_compile_with(unit, BACKEND);
  while (jitd_unit_is_compiling(unit)) sched_yield();
  size_t entry = jitd_unit_entry(unit);
  CHECK(entry && result_of(entry) == 1 && !jitd_agent_is_off(agent));
  jitd_unit_invalidate(unit, "flushed");
  CHECK(result_of(entry) == 2 && strstr(events, "invalidate area shapes.src:10: flushed"));
  jitd_unit_free(unit);
}

static void that_ends_without_code(void) {
  open_rig((JitdVmSpec){0});
  JitdUnit *unit = jitd_unit_start(agent, &AREA, NULL);
  CHECK(!jitd_unit_finish(unit, jitd_code_abort("too long", &INSIDE)) && strstr(events, "too long, at shapes.src:12"));
  jitd_unit_free(unit);

  unit = jitd_unit_start(agent, &AREA, NULL);
  jitd_unit_assume(unit, 1, 1);
  jitd_agent_invalidate(agent, 1, 1, "it changed");
  CHECK(!jitd_unit_finish(unit, make_code(NULL)));
  jitd_unit_free(unit);

  unit = jitd_unit_start(agent, &AREA, NULL);
  CHECK(!jitd_unit_finish(unit, described(jitd_code_new(BYTES, EXIT))) && strstr(events, "past the code"));
  jitd_unit_free(unit);
  CHECK(!jitd_agent_stat(agent, "compiles") && jitd_agent_stat(agent, "compile_failures") == 2);

  JitdCode *none = jitd_code_abort("too long", NULL);
  FAILS(jitd_code_add_line(none, 0, &AREA), "no code");
  jitd_code_free(none);
}

int main(void) {
  with_the_agents_tiering();
  in_its_own_memory();
  on_the_pool();
  that_ends_without_code();
}
