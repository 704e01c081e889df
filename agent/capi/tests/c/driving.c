// A host with its own counters, which reports and starts warm.

#include "rig.h"

static JitdAdvice advice(void) { return (JitdAdvice){sizeof(JitdAdvice), JITD_TOPIC_TYPES, 0, function, "Slow.", "Mend it.", 10}; }

static void answers(void *data, JitdBuilder b) {
  JitdAdvice slow = advice();
  begin(b);
  jitd_advise_if(b, jitd_bool(b, true), &slow);
  end(b, jitd_int(b, 42));
}

static size_t call_entry;
static void note_entry(void *data, size_t token, size_t entry) { call_entry = token == TOKEN ? entry : 1; }

static size_t tick_until_entered(void) {
  JitdSite site = jitd_function_site(function, 1);
  for (int ticks = 0; ticks < 1000; ticks++) {
    size_t detail;
    switch (jitd_vm_tick(vm, function, 0, &detail)) {
    case JITD_TICK_PROFILE:
      jitd_site_record_run(site);
      jitd_site_record_branch(site, true);
      jitd_site_record_flags(site, 4);
      jitd_site_record(site, JITD_TARGETS, (size_t)events & ~(size_t)7);
      jitd_site_record(site, JITD_SECOND_SHAPE, 12);
      break;
    case JITD_TICK_COMPILE:
      jitd_vm_compile(vm, function, 0, answers, NULL);
      break;
    case JITD_TICK_ENTER:
      return detail;
    }
  }
  return 0;
}

static void introduce(uint64_t key) {
  jitd_vm_name_object(vm, (size_t)events & ~(size_t)7, jitd_key("rig 1", "events", 6));
  jitd_vm_introduce(vm, function, key, (const bool[LENGTH]){[1] = true});
}

static void check_profile(void) {
  JitdSite site = jitd_function_site(function, 1);
  CHECK(jitd_site_runs(site) > 0 && jitd_site_branches(site, true) > 0 && !jitd_site_branches(site, false) && jitd_site_flags(site) == 4);
  CHECK(jitd_site_seen(site, JITD_TARGETS).items[0] == ((size_t)events & ~(size_t)7) && jitd_site_seen(site, JITD_SECOND_SHAPE).items[0] == 12);
}

static uint64_t differs(void *runs, const JitdAgent *stressed) { return ++*(int *)runs; }

int main(void) {
  uint64_t key = jitd_key("rig 1", "code", 4), mark;
  CHECK(key != jitd_key("rig 2", "code", 4));
  open_rig_with("sync,threshold=100,save-profile=saved", (JitdVmSpec){.call_entry_changed = note_entry});
  CHECK(jitd_vm_cold_count(vm) < 100 && !jitd_vm_expects_profiles(vm) && !jitd_agent_wants_advice(agent));
  CHECK(jitd_flow_set_calls(flow, 0) && jitd_flow_is_live(flow, 0, 3) && !jitd_flow_is_live(flow, 0, 4));
  introduce(key);
  jitd_function_postpone(function, 5);
  jitd_function_mark(function, 31);
  JitdAdvice slow = advice();
  jitd_agent_advise(agent, &slow, 1);
  size_t entry = tick_until_entered();
  CHECK(entry && entry == call_entry && jitd_enter(slots, NULL, entry) == 42);
  check_profile();
  jitd_vm_count_direct_call(vm);
  CHECK(jitd_agent_stat(agent, "call_entries") == 2);
  char text[8];
  CHECK(jitd_agent_metrics(agent, text, sizeof text) > 1000 && !strcmp(text, "# HELP "));
  jitd_restart_threads(jitd_agent_stop_threads(agent));
  jitd_vm_save_profiles(vm);
  jitd_agent_report(agent);
  jitd_vm_set_enabled(vm, function, false);
  CHECK(!jitd_function_is_enabled(function) && !tick_until_entered() && !call_entry);

  open_rig_with("sync,profile=saved", (JitdVmSpec){0});
  jitd_vm_keep_up(vm);
  CHECK(jitd_vm_expects_profiles(vm) && jitd_vm_prospect(vm, key) == JITD_PROSPECT_HOT && jitd_vm_prospect(vm, ~key) == JITD_PROSPECT_COLD);
  introduce(key);
  CHECK(jitd_function_has_inherited(function) && jitd_function_marks(function, &mark, 1) == 1 && mark == 31);
  check_profile();

  FAILS(jitd_stress(differs, &(int){0}), "the result is 2, and not 1");
}
