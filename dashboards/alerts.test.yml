# Run with `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a storm is summed over reasons, and ends
    interval: 1m
    input_series:
      - series: 'jitd_deopts_total{instance="a:9833", service="shop", user="www", vm="lua", reason="type"}'
        values: 0+4500x20 90000x20
      - series: 'jitd_deopts_total{instance="a:9833", service="shop", user="www", vm="lua", reason="shape"}'
        values: 0+4500x20 90000x20
    alert_rule_test:
      - {alertname: JitdDeoptStorm, eval_time: 9m, exp_alerts: []}
      - alertname: JitdDeoptStorm
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: "a:9833", service: shop, user: www, vm: lua, severity: warning}
            exp_annotations:
              summary: shop (www on a:9833) deopts 150 times a second
              description: >-
                On the host, `jitd deopts --running` names the line, the reason and the types, and
                `jitd top` the process. Keep the types at that line steady. Until then,
                `jitd set PID off` sends the process back to its interpreter.
      - {alertname: JitdDeoptStorm, eval_time: 30m, exp_alerts: []}

  - name: a trickle, a burst, a count hook and a restart of the daemon are no storm
    interval: 1m
    input_series:
      - series: 'jitd_deopts_total{instance="a:9833", service="trickle", user="www", vm="lua", reason="type"}'
        values: 0+5400x30
      - series: 'jitd_deopts_total{instance="a:9833", service="burst", user="www", vm="lua", reason="type"}'
        values: 0x9 9000000x20
      - series: 'jitd_deopts_total{instance="a:9833", service="hooked", user="www", vm="lua", reason="interrupt"}'
        values: 0+600000x30
      - series: 'jitd_deopts_total{instance="a:9833", service="restart", user="www", vm="lua", reason="type"}'
        values: 9000000+60x9 stale _ 0+60x18
    alert_rule_test:
      - {alertname: JitdDeoptStorm, eval_time: 13m, exp_alerts: []}
      - {alertname: JitdDeoptStorm, eval_time: 20m, exp_alerts: []}
      - {alertname: JitdDeoptStorm, eval_time: 25m, exp_alerts: []}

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
                holds it. On the host, `jitd top` shows the process under FULL, and its functions.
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
                Hot code is interpreted while it waits. On the host, `jitd top` shows the process
                under QUEUE. If it is short of CPU, give it more. Otherwise restart it with more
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
                These functions stay interpreted. On the host, `jitd top` shows the process under
                FAILED, and `jitd set PID log` logs why each further compile fails to the process's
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
