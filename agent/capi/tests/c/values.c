// Narrow numbers, encoded values, dead slots, watches, and the names in a report.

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
