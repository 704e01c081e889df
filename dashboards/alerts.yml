# Prometheus alert rules for jitd. alerts.test.yml tests them.
#
# Any user can choose a service's name, so no label goes into a command that an operator may paste.
groups:
  - name: jitd
    rules:
      # `for` outlasts the rate's window, so one burst, such as a warm-up, cannot fire it.
      - alert: JitdDeoptStorm
        # Healthy code leaves for each call of a count hook, and for each of Python's samples.
        expr: sum without (reason) (rate(jitd_deopts_total{reason!="interrupt"}[5m])) > 100
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) deopts
            {{ $value | humanize }} times a second
          description: >-
            On the host, `jitd deopts --running` names the line, the reason and the types, and
            `jitd top` the process. Keep the types at that line steady. Until then,
            `jitd set PID off` sends the process back to its interpreter.

      # The ratio is that of the fullest process, which a sum over the service would hide.
      - alert: JitdCodeMemoryFull
        expr: jitd_code_fullest_ratio > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            A process of {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) uses
            {{ $value | humanizePercentage }} of its code memory
          description: >-
            Eviction is not making room: the code is all in use, or an idle VM in the process
            holds it. On the host, `jitd top` shows the process under FULL, and its functions.
            Raise `code-limit` in its JITD variable.

      # A compile takes milliseconds, so a healthy queue is nearly always empty.
      - alert: JitdCompileBacklog
        expr: jitd_compile_queue_length > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) has {{ $value }}
            units waiting to be compiled
          description: >-
            Hot code is interpreted while it waits. On the host, `jitd top` shows the process under
            QUEUE. If it is short of CPU, give it more. Otherwise restart it with more compile
            threads (JITD=threads=2), or with fewer compiles (JITD=threshold=20000).

      # At least five failures, which are over a tenth of all attempts.
      - alert: JitdCompileFailures
        expr: |
          increase(jitd_compile_failures_total[15m]) >= 5
          and
          rate(jitd_compile_failures_total[15m])
            / (rate(jitd_compile_failures_total[15m]) + rate(jitd_compiles_total[15m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) failed
            {{ $value | printf "%.0f" }} compiles in 15 minutes
          description: >-
            These functions stay interpreted. On the host, `jitd top` shows the process under
            FAILED, and `jitd set PID log` logs why each further compile fails to the process's
            stderr. If code memory is full, restart the process. Report a compiler error with the
            unit that JITD=dump=DIR writes.

      - alert: JitdStoreDown
        expr: jitd_store_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: jitd on {{ $labels.instance }} cannot use its {{ $labels.store }} store
          description: >-
            New processes start cold, or from what this host alone has learned. On the host,
            `journalctl -u jitd` has the cause after "going on without this store". The daemon keeps
            trying, so it needs no restart once that is mended.

      # `absent` catches a missing scrape job, with which no other rule could fire.
      - alert: JitdDaemonDown
        expr: up{job="jitd"} == 0 or absent(up{job="jitd"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Prometheus cannot scrape jitd on {{ or $labels.instance "any host" }}
          description: >-
            Programs keep running with their JITs, but unwatched. On the host, read
            `journalctl -u jitd`, check the config with
            `jitd serve --config /etc/jitd/jitd.toml --check`, and run `systemctl restart jitd`. If
            `jitd top` answers, check the address and token of the scrape job, which must be named
            jitd.
