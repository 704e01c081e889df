# Run with `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: slow code is summed over topics, and needs a busy service whose JIT is active
    interval: 1m
    input_series:
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+60x40
      - series: 'jitd_advice_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", topic="types"}'
        values: 0+15x20 300x20
      - series: 'jitd_advice_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", topic="not-inlined"}'
        values: 0+15x20 300x20
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="mild", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+60x40
      - series: 'jitd_advice_seconds_total{instance="a:9833", service="mild", user="www", vm="lua", jit="on", topic="types"}'
        values: 0+12x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="quiet", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+2x40
      - series: 'jitd_advice_seconds_total{instance="a:9833", service="quiet", user="www", vm="lua", jit="on", topic="types"}'
        values: 0+2x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="hooked", user="www", vm="lua", jit="on", state="interpreted"}'
        values: 0+60x40
      - series: 'jitd_advice_seconds_total{instance="a:9833", service="hooked", user="www", vm="lua", jit="on", topic="not-compiled"}'
        values: 0+60x40
      - series: 'jitd_inactive_processes{instance="a:9833", service="hooked", user="www", vm="lua", jit="on", reason="hook"}'
        values: 1x40
    alert_rule_test:
      - {alertname: JitdSlowCode, eval_time: 9m, exp_alerts: []}
      - {alertname: JitdSlowCode, eval_time: 30m, exp_alerts: []}
      - alertname: JitdSlowCode
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, jit: "on", severity: warning}
            exp_annotations:
              summary: "shop (www on a:9833) spends 50% of its time at lines that the JIT has advice on"
              description: >-
                On the host, `jitd deopts --seconds 5` names each line, its share of the time, and what
                to change.

  - name: an inactive JIT fires only in a busy service
    interval: 1m
    input_series:
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="interpreted"}'
        values: 0+60x40
      - series: 'jitd_inactive_processes{instance="a:9833", service="shop", user="www", vm="lua", jit="on", reason="hook"}'
        values: 1x20 stale
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="quiet", user="www", vm="lua", jit="on", state="interpreted"}'
        values: 0+2x40
      - series: 'jitd_inactive_processes{instance="a:9833", service="quiet", user="www", vm="lua", jit="on", reason="hook"}'
        values: 1x40
    alert_rule_test:
      - {alertname: JitdInactive, eval_time: 9m, exp_alerts: []}
      - {alertname: JitdInactive, eval_time: 25m, exp_alerts: []}
      - alertname: JitdInactive
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, jit: "on", reason: hook, severity: warning}
            exp_annotations:
              summary: "shop (www on a:9833) is busy, and its JIT is inactive: hook"
              description: >-
                On the host, `jitd deopts --seconds 5` gives the cause, and the hot functions that stay
                interpreted. A forgotten debug hook or tracer also slows the interpreter many times.

  - name: a storm is judged by its time, and not by a burst or by the number of exits
    interval: 1m
    input_series:
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+45x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="deopt"}'
        values: 0+15x20 300x20
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="burst", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+30x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="burst", user="www", vm="lua", jit="on", state="deopt"}'
        values: 0x12 60x28
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="cheap", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+60x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="cheap", user="www", vm="lua", jit="on", state="deopt"}'
        values: 0+0.06x40
      - series: 'jitd_deopts_total{instance="a:9833", service="cheap", user="www", vm="lua", reason="collect"}'
        values: 0+600000x40
    alert_rule_test:
      - {alertname: JitdDeoptStorm, eval_time: 9m, exp_alerts: []}
      - {alertname: JitdDeoptStorm, eval_time: 30m, exp_alerts: []}
      - alertname: JitdDeoptStorm
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, jit: "on", severity: warning}
            exp_annotations:
              summary: "shop (www on a:9833) spends 25% of its time leaving compiled code"
              description: >-
                On the host, `jitd deopts --seconds 5` names the line, the reason and the types. Until
                that is mended, `jitd set PID off` sends a process back to its interpreter.

  - name: overhead fires where it outlasts a warm-up, and is not paid for
    interval: 1m
    input_series:
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="interpreted"}'
        values: 0+48x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="shop", user="www", vm="lua", jit="on", state="jit"}'
        values: 0+12x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="warming", user="www", vm="lua", jit="on", state="interpreted"}'
        values: 0+30x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="warming", user="www", vm="lua", jit="on", state="jit"}'
        values: 0+30x8 240x32
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="gaining", user="www", vm="lua", jit="on", state="compiled"}'
        values: 0+48x40
      - series: 'jitd_cpu_seconds_total{instance="a:9833", service="gaining", user="www", vm="lua", jit="on", state="jit"}'
        values: 0+12x40
    alert_rule_test:
      - {alertname: JitdOverhead, eval_time: 14m, exp_alerts: []}
      - alertname: JitdOverhead
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, jit: "on", severity: warning}
            exp_annotations:
              summary: "shop (www on a:9833) spends 20% of its time profiling and compiling"
              description: >-
                Its processes may not live long enough to gain from that, or may keep making new code.
                Run some with JITD=off, or use `jitd set PID off`, and compare them on the service's
                dashboard.

  - name: code memory fires only where it stays nearly full
    interval: 1m
    input_series:
      - series: 'jitd_code_fullest_ratio{instance="a:9833", service="shop", user="www", vm="lua"}'
        values: 0.95x10 0.01x5
      - series: 'jitd_code_fullest_ratio{instance="a:9833", service="roomy", user="www", vm="lua"}'
        values: 0.85x15
    alert_rule_test:
      - {alertname: JitdCodeMemoryFull, eval_time: 4m, exp_alerts: []}
      - alertname: JitdCodeMemoryFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, severity: warning}
            exp_annotations:
              summary: A process of shop (www on a:9833) uses 95% of its code memory
              description: >-
                Eviction is not making room: the code is all in use, or an idle VM in the process
                holds it. On the host, `jitd top` notes `full` at the process.
                Raise `code-limit` in its JITD variable.
      - {alertname: JitdCodeMemoryFull, eval_time: 12m, exp_alerts: []}

  - name: a backlog fires only where the queue is never empty
    interval: 1m
    input_series:
      - series: 'jitd_compile_queue_length{instance="a:9833", service="shop", user="www", vm="lua"}'
        values: 2x15 0x5
      - series: 'jitd_compile_queue_length{instance="a:9833", service="idle", user="www", vm="lua"}'
        values: 0x20
      - series: 'jitd_compile_queue_length{instance="a:9833", service="drains", user="www", vm="lua"}'
        values: 2x5 0 2x5 0x8
    alert_rule_test:
      - {alertname: JitdCompileBacklog, eval_time: 9m, exp_alerts: []}
      - alertname: JitdCompileBacklog
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, severity: warning}
            exp_annotations:
              summary: shop (www on a:9833) has 2 units waiting to be compiled
              description: >-
                Hot code is interpreted while it waits. On the host, `jitd top` notes `queue`
                at the process. If it is short of CPU, give it more. Otherwise restart it with more
                compile threads (JITD=threads=2), or with fewer compiles (JITD=threshold=20000).
      - {alertname: JitdCompileBacklog, eval_time: 17m, exp_alerts: []}

  - name: failures fire only where they are both many and a large share
    interval: 1m
    input_series:
      - series: 'jitd_compile_failures_total{instance="a:9833", service="shop", user="www", vm="lua"}'
        values: 0+2x30 60x20
      - series: 'jitd_compiles_total{instance="a:9833", service="shop", user="www", vm="lua"}'
        values: 100x51
      - series: 'jitd_compile_failures_total{instance="a:9833", service="busy", user="www", vm="lua"}'
        values: 0+2x51
      - series: 'jitd_compiles_total{instance="a:9833", service="busy", user="www", vm="lua"}'
        values: 0+100x51
      - series: 'jitd_compile_failures_total{instance="a:9833", service="once", user="www", vm="lua"}'
        values: 0x15 1x35
      - series: 'jitd_compiles_total{instance="a:9833", service="once", user="www", vm="lua"}'
        values: 0x51
    alert_rule_test:
      - {alertname: JitdCompileFailures, eval_time: 5m, exp_alerts: []}
      - alertname: JitdCompileFailures
        eval_time: 25m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, severity: warning}
            exp_annotations:
              summary: shop (www on a:9833) failed 30 compiles in 15 minutes
              description: >-
                These functions stay interpreted. On the host, `jitd top` notes `failing` at the
                process, and `jitd set PID log` logs why each further compile fails to the process's
                stderr. If code memory is full, restart the process. Report a compiler error with
                the unit that JITD=dump=DIR writes.
      - {alertname: JitdCompileFailures, eval_time: 50m, exp_alerts: []}

  - name: a store that stays down fires, unlike a short outage
    interval: 1m
    input_series:
      - series: 'jitd_store_up{instance="a:9833", store="fleet"}'
        values: 1 0x20
      - series: 'jitd_store_up{instance="a:9833", store="local"}'
        values: 1x10 0x5 1x5
    alert_rule_test:
      - {alertname: JitdStoreDown, eval_time: 14m, exp_alerts: []}
      - alertname: JitdStoreDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: "a:9833", store: fleet, severity: warning}
            exp_annotations:
              summary: jitd on a:9833 cannot use its fleet store
              description: >-
                New processes start cold, or from what this host alone has learned. On the host,
                `journalctl -u jitd` has the cause after "going on without this store". The daemon keeps
                trying, so it needs no restart once that is mended.

  - name: a daemon that stays down fires, unlike a restart or another job
    interval: 1m
    input_series:
      - series: 'up{instance="a:9833", job="jitd"}'
        values: 1 0x9 1x5
      - series: 'up{instance="b:9833", job="jitd"}'
        values: 1x5 0 0 1x8
      - series: 'up{instance="a:9100", job="node"}'
        values: 0x16
    alert_rule_test:
      - {alertname: JitdDaemonDown, eval_time: 4m, exp_alerts: []}
      - alertname: JitdDaemonDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {instance: "a:9833", job: jitd, severity: warning}
            exp_annotations:
              summary: Prometheus cannot scrape jitd on a:9833
              description: &down >-
                Programs keep running with their JITs, but unwatched. On the host, read
                `journalctl -u jitd`, check the config with
                `jitd serve --config /etc/jitd/jitd.toml --check`, and run `systemctl restart jitd`.
                If `jitd top` answers, check the address and token of the scrape job, which must be
                named jitd.
      - {alertname: JitdDaemonDown, eval_time: 12m, exp_alerts: []}

  - name: a missing scrape job fires
    interval: 1m
    input_series:
      - series: 'up{instance="a:9100", job="node"}'
        values: 1x10
    alert_rule_test:
      - alertname: JitdDaemonDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: jitd, severity: warning}
            exp_annotations:
              summary: Prometheus cannot scrape jitd on any host
              description: *down
