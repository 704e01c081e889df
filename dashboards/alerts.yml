# Prometheus alert rules for jitd. alerts.test.yml tests them.
#
# Any user can choose a service's name, so no label goes into a command that an operator may paste.
groups:
  - name: jitd
    rules:
      # The first four fire on CPU time, and only where a service uses a twentieth of a core. Their
      # `for` outlasts the rate's window, so one burst, such as a warm-up, cannot fire them.
      - alert: JitdSlowCode
        expr: |
          sum without (topic) (rate(jitd_advice_seconds_total[5m]))
            / (sum without (state) (rate(jitd_cpu_seconds_total[5m])) > 0.05) > 0.25
          unless ignoring (reason) jitd_inactive_processes > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) spends
            {{ $value | humanizePercentage }} of its time at lines that the JIT has advice on
          description: >-
            On the host, `jitd deopts --seconds 5` names each line, its share of the time, and what
            to change.

      - alert: JitdInactive
        expr: |
          jitd_inactive_processes > 0
          and ignoring (reason) sum without (state) (rate(jitd_cpu_seconds_total[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) is busy, and its JIT
            is inactive: {{ $labels.reason }}
          description: >-
            On the host, `jitd deopts --seconds 5` gives the cause, and the hot functions that stay
            interpreted. A forgotten debug hook or tracer also slows the interpreter many times.

      - alert: JitdDeoptStorm
        expr: |
          sum without (state) (rate(jitd_cpu_seconds_total{state="deopt"}[5m]))
            / (sum without (state) (rate(jitd_cpu_seconds_total[5m])) > 0.05) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) spends
            {{ $value | humanizePercentage }} of its time leaving compiled code
          description: >-
            On the host, `jitd deopts --seconds 5` names the line, the reason and the types. Until
            that is mended, `jitd set PID off` sends a process back to its interpreter.

      # Compiled code saves about half of the time that it takes, which may well pay for the JIT.
      - alert: JitdOverhead
        expr: |
          sum without (state) (rate(jitd_cpu_seconds_total{state="jit"}[5m]))
            / (sum without (state) (rate(jitd_cpu_seconds_total[5m])) > 0.05) > 0.1
          unless sum without (state) (rate(jitd_cpu_seconds_total{state="compiled"}[5m]))
            > 2 * sum without (state) (rate(jitd_cpu_seconds_total{state="jit"}[5m]))
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} ({{ $labels.user }} on {{ $labels.instance }}) spends
            {{ $value | humanizePercentage }} of its time profiling and compiling
          description: >-
            Its processes may not live long enough to gain from that, or may keep making new code.
            Run some with JITD=off, or use `jitd set PID off`, and compare them on the service's
            dashboard.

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
            holds it. On the host, `jitd top` notes `full` at the process.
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
            Hot code is interpreted while it waits. On the host, `jitd top` notes `queue` at the
            process. If it is short of CPU, give it more. Otherwise restart it with more compile
            threads (JITD=threads=2), or with fewer compiles (JITD=threshold=20000).

      # At least five failures, which are over a tenth of all attempts. LuaJIT gives traces up as a matter of course.
      - alert: JitdCompileFailures
        expr: |
          increase(jitd_compile_failures_total{vm!="luajit"}[15m]) >= 5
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
            These functions stay interpreted. On the host, `jitd top` notes `failing` at the
            process, and `jitd set PID log` logs why each further compile fails to the process's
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
