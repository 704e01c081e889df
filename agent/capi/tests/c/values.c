// Narrow numbers, encoded values, results of routines, defaults, dead slots, watches, and the names in a report.

#define _POSIX_C_SOURCE 200112L
#include "rig.h"

static struct {
  int16_t small;
  float single, rounded;
} record = {-2, 1.5f, 0};

static void narrow_numbers(void *data, JitdBuilder b) {
  begin(b);
  JitdValue at = jitd_address(b, (size_t)&record, "record");
  JitdValue small = jitd_load_signed(b, at, (JitdAccess){.alias_class = FIELDS, .bytes = 2});
  JitdValue single = jitd_load_float(b, at, (JitdAccess){.alias_class = FIELDS, .offset = 4, .bytes = 4});
  JitdValue sum = jitd_round_to_single(b, jitd_op(b, JITD_FADD, JITD_VALUES(single, jitd_float(b, 16777216))));
  JitdValue rest = jitd_op(b, JITD_FSUB, JITD_VALUES(sum, jitd_float(b, 16777216.1)));
  jitd_store_float(b, at, (JitdAccess){.alias_class = FIELDS, .offset = 8, .bytes = 4}, rest);
  end(b, small);
}

static const char *name_target(void *data, size_t address) { return address == 16 ? "Circle" : address == 32 ? "Square" : NULL; }

static void expects_a_circle(void *data, JitdBuilder b) {
  begin(b);
  JitdValue found = checked(b, 0, OBJECT);
  end(b, jitd_require_target(b, found, found, jitd_address(b, 16, "Circle"), jitd_otherwise(b, JITD_REASON_TARGET)));
}

// Sets a slot that is dead at once, and exits.
static void drops_a_slot(void *data, JitdBuilder b) {
  jitd_clear_dead_slots(b);
  begin(b);
  jitd_set(b, SLOT_COUNT, jitd_int(b, 1));
  jitd_resume_at(b, 1);
  jitd_give_up(b, (JitdOtherwise){.reason = JITD_REASON_INTERRUPT});
  jitd_pop_frame(b);
}

static JitdWatchpoint *watchpoint;

static void watches(void *data, JitdBuilder b) {
  begin(b);
  end(b, jitd_int(b, jitd_watch(b, watchpoint, 1, 2, JITD_FALLBACK_LOAD)));
}

static uint64_t second_of(uint64_t first, uint64_t second) { return second; }

// The bits above a `bool` mean nothing.
static uint64_t is_odd(uint64_t number) { return 0xF00 | (number & 1); }

static void calls_for_a_value_and_a_bool(void *data, JitdBuilder b) {
  begin(b);
  JitdValue value = jitd_call_routine(b, jitd_pure_callee(JITD_GUEST), (size_t)second_of, JITD_VALUES(jitd_get(b, 0), jitd_get(b, 1)));
  JitdValue number = jitd_require_kind(b, value, JITD_SET(INT), jitd_otherwise(b, JITD_REASON_TYPE));
  JitdValue odd = jitd_call_routine(b, jitd_pure_callee(JITD_CONDITION), (size_t)is_odd, JITD_VALUES(jitd_unboxed(b, number)));
  CHECK(jitd_as_address(b, jitd_boxed(b, OBJECT, address(b, 64))) == 64 && !jitd_as_address(b, value));
  end(b, jitd_select(b, odd, jitd_int(b, 1), jitd_int(b, 2)));
}

// Gives the entry of the function whose call target is in slot 0.
static void finds_a_callee_at(void *data, JitdBuilder b, uint32_t pc) { jitd_ret(b, jitd_require_code_of(b, checked(b, 0, INT))); }

static void finds_a_callee(void *data, JitdBuilder b) {
  jitd_translate(b, &(JitdFrame){.size = sizeof(JitdFrame), .function = function, .flow = flow}, finds_a_callee_at, NULL);
}

// What the slot has after the test is the copy that depends on it.
static void narrows_the_slot(void *data, JitdBuilder b) {
  begin(b);
  JitdValue object = checked(b, 0, OBJECT);
  JitdValue copy = jitd_require_target(b, object, object, address(b, 16), jitd_otherwise(b, JITD_REASON_TARGET));
  CHECK(jitd_unboxed(b, jitd_get(b, 0)).id == copy.id);
  end(b, copy);
}

static uint32_t cold_count_with_default(const char *options) {
  JitdAgent *own = jitd_agent_new(&(JitdAgentSpec){.size = sizeof(JitdAgentSpec), .options = options, .options_are_defaults = true});
  JitdKind kind = {"int", JITD_REPR_INT, 0};
  JitdVm *other = jitd_vm_new(own, &(JitdVmSpec){.size = sizeof(JitdVmSpec), .encoding = JITD_LOW_BITS, .tag_bits = 1, .kinds = &kind, .kind_count = 1});
  CHECK(other);
  uint32_t count = jitd_vm_cold_count(other);
  jitd_vm_free(other);
  jitd_agent_free(own);
  return count;
}

int main(void) {
  open_rig((JitdVmSpec){0});
  CHECK(call(compile(narrow_numbers), 0, 0) && (int64_t)run.result == -2 && record.rounded == 1.9f);
  CHECK(jitd_vm_encode(vm, (JitdGuestValue){INT, -5}) == GUEST_INT(-5) && jitd_vm_encode(vm, jitd_vm_decode(vm, NIL)) == NIL);

  open_rig((JitdVmSpec){.name_target = name_target});
  size_t entry = compile(expects_a_circle);
  CHECK(call(entry, 16, 0) && run.result == 16);
  CHECK(!call(entry, 32, 0) && slots[0] == 32 && strstr(events, "target (expected Circle, saw Square)"));
  CHECK(!call(entry, 48, 0) && strstr(events, "shapes.src:10: target\n"));

  open_rig((JitdVmSpec){0});
  CHECK(call(compile(narrows_the_slot), 16, 0) && run.result == 16);

  open_rig((JitdVmSpec){0});
  entry = compile(calls_for_a_value_and_a_bool);
  CHECK(call(entry, NIL, GUEST_INT(7)) && run.result == 1 && call(entry, NIL, GUEST_INT(8)) && run.result == 2);
  CHECK(!call(entry, GUEST_INT(7), NIL) && run.reason == JITD_REASON_TYPE);

  open_rig((JitdVmSpec){0});
  JitdFunction *cold = jitd_function_new(&(JitdFunctionSpec){.size = sizeof(JitdFunctionSpec), .instruction_count = 1});
  entry = compile(finds_a_callee);
  CHECK(call(entry, GUEST_INT(jitd_function_call_target(function)), 0) && run.result == entry);
  CHECK(!call(entry, GUEST_INT(jitd_function_call_target(cold)), 0) && run.reason == JITD_REASON_UNCOMPILED);
  jitd_function_free(cold);

  // The host's default holds until the user says otherwise.
  CHECK(!setenv("JITD", "", 1) && cold_count_with_default("threshold=100000,socket=none") > 50000);
  CHECK(!setenv("JITD", "threshold=100", 1) && cold_count_with_default("threshold=100000,socket=none") < 100);

  open_rig((JitdVmSpec){0});
  uint64_t frame[SLOT_COUNT + 2] = {[SLOT_COUNT] = 64, 64};
  CHECK(!jitd_vm_run(vm, compile(drops_a_slot), frame, NULL, &run) && frame[SLOT_COUNT] == NIL && frame[SLOT_COUNT + 1] == 64);

  open_rig((JitdVmSpec){0});
  CHECK(watchpoint = jitd_watchpoint_new());
  entry = compile(watches);
  CHECK(call(entry, 0, 0) && run.result == 1);
  jitd_vm_fire(vm, watchpoint, 1, 2, "it changed");
  CHECK(!call(entry, 0, 0) && run.reason == JITD_REASON_INVALIDATED);
  CHECK(call(compile(watches), 0, 0) && run.result == 0);
  jitd_watchpoint_free(watchpoint);
}
