"""What the two dashboards show. Each leads with time and cost, and has the JIT's counts last."""

from grafana_foundation_sdk.builders import dashboard

from panels import SOURCE, Panel, board, graph, listing, number, stacked, top_services
from queries import HOSTS, OVERHEAD, Scope, host_rate

COHORT = "release, jit"
COHORT_LEGEND = "{{release}} (JIT {{jit}})"

OVERHEAD_MEANS = "The share of CPU time in counting, profiling, compiling and side exits."
ADVICE_MEANS = "The share of CPU time at lines that `jitd deopts` has advice on."
MEMORY_MEANS = "All that the JITs hold in the running processes."
INACTIVE_MEANS = "Processes whose JIT is on, but is kept from running, as by a debug hook."
FULLEST_MEANS = "The highest share of its code limit that one process uses."
SITES_NEED = "It needs top_deopt_sites in the daemon's config."


def overview(it: Scope) -> list[Panel]:
    compiled = it.share('state="compiled"')
    inactive = f"{it.total('inactive_processes')} or 0 * {it.total('agents')}"
    by_state = {"{{state}}": it.split("cpu_seconds_total", "state")}
    by_kind = {"{{kind}}": it.total("memory_bytes", "kind")}
    states = "Native code counts as whatever has called it."
    return [
        number("CPU", "The cores in use, by all threads.", "short", it.cpu()),
        number("Compiled", "The share of CPU time in compiled code.", "percentunit", compiled),
        number("The JIT's time", OVERHEAD_MEANS, "percentunit", it.share(OVERHEAD)),
        number("The JIT's memory", MEMORY_MEANS, "bytes", it.total("memory_bytes")),
        number("Worth changing", ADVICE_MEANS, "percentunit", it.advice_share()),
        number("Inactive JITs", INACTIVE_MEANS, "short", inactive),
        stacked(graph("Share of time by state", states, "percentunit", by_state)).max(1),
        stacked(graph("Cores by state", states, "short", {"{{state}}": it.cpu("state")})),
        stacked(graph("The JIT's memory by kind", MEMORY_MEANS, "bytes", by_kind)),
    ]


def deploys(it: Scope, by: str, legend: str) -> list[Panel]:
    """A line for each release, with and without the JIT."""

    def compare(title: str, description: str, query: str, *, is_share: bool = True) -> Panel:
        return graph(title, description, "percentunit" if is_share else "short", {legend: query})

    processes = it.total("processes", by)
    per_process = f"{it.cpu(by)} / ({processes} > 0)"
    memory = {legend: f"{it.total('memory_bytes', by)} / ({processes} > 0)"}
    load = "Compare two lines only if their processes get the same load."
    return [
        compare("Cores for each process", load, per_process, is_share=False),
        compare("Compiled share", "Time in compiled code.", it.share('state="compiled"', by)),
        compare("Share worth changing", ADVICE_MEANS, it.advice_share(by)),
        compare("The JIT's share", OVERHEAD_MEANS, it.share(OVERHEAD, by)),
        graph("The JIT's memory for each process", "All kinds together.", "bytes", memory),
        compare("Processes", "Set JITD=release=NAME at a deploy.", processes, is_share=False),
    ]


def sites(it: Scope, *columns: str) -> Panel:
    labels = [*columns, "file", "line", "function", "reason"]
    query = f"topk(20, {it.total('site_deopts_total', ', '.join(labels))})"
    description = f"Deopts since each daemon started. {SITES_NEED}"
    return listing("Top deopt sites", description, query, [*labels, "deopts"])


def inactive(it: Scope, by: str, legend: str) -> Panel:
    query = f"{it.total('inactive_processes', by)} or 0 * {it.total('agents')}"
    return graph("Inactive JITs by reason", INACTIVE_MEANS, "short", {legend: query})


def with_deploys(page: dashboard.Dashboard, it: Scope) -> dashboard.Dashboard:
    marks = dashboard.AnnotationQuery().name("Deploys").datasource(SOURCE).icon_color("orange")
    return page.annotation(marks.expr(it.new_releases()))


def fleet_costs(it: Scope) -> list[Panel]:
    def rate(title: str, description: str, metric: str) -> Panel:
        return top_services(title, description, "ops", it.rate(metric, "service"))

    by = "service"
    fullest = f"max by (service) ({it.series('code_fullest_ratio')})"
    queued = it.total("compile_queue_length", by)
    return [
        top_services("Cores", "CPU time of all threads.", "short", it.cpu(by)),
        top_services("The JIT's share", OVERHEAD_MEANS, "percentunit", it.share(OVERHEAD, by)),
        top_services("The JIT's memory", MEMORY_MEANS, "bytes", it.total("memory_bytes", by)),
        top_services("Share worth changing", ADVICE_MEANS, "percentunit", it.advice_share(by)),
        inactive(it, "service, reason", "{{service}} {{reason}}"),
        top_services("Fullest code memory", FULLEST_MEANS, "percentunit", fullest),
        rate("Compiles", "Units compiled and installed.", "compiles_total"),
        rate("Compile failures", "Their functions stay interpreted.", "compile_failures_total"),
        top_services("Compile queue", "Units that wait for a compile thread.", "short", queued),
        sites(it, "service"),
    ]


def daemons() -> list[Panel]:
    it = Scope(HOSTS)
    versions = {"{{version}}": f"count by (version) ({it.series('build_info')})"}
    down = {
        "daemons": f'sum(1 - up{{job="jitd", {HOSTS}}})',
        "{{store}} stores": f"sum by (store) (1 - {it.series('store_up')})",
    }
    refusals = {
        "{{cause}}": host_rate("daemon_refusals_total", "cause"),
        "dropped by agents": host_rate("dropped_events_total"),
    }
    starts = {"{{result}}": host_rate("store_recalls_total", "result")}
    in_use = {"{{instance}}": f"{it.series('store_bytes')} / {it.series('store_limit_bytes')}"}
    profiles = {
        "written": host_rate("store_writes_total"),
        "{{direction}}": host_rate("store_shared_total", "direction"),
        "removed: {{cause}}": host_rate("store_removed_total", "cause"),
        "{{store}} errors": host_rate("store_errors_total", "store"),
    }
    return [
        graph("Down", "Daemons that do not answer, or cannot use a store.", "short", down),
        graph("Daemons by version", "Daemons that answer.", "short", versions),
        graph("Refusals", "Connections and names with no room. The log has more.", "ops", refusals),
        graph("Starts", "On a hit, the service had saved profiles.", "ops", starts),
        graph("Store in use", "At store_limit, a tenth is removed.", "percentunit", in_use),
        graph("Saved profiles", "In the local stores and the fleet's.", "ops", profiles),
    ]


def service_costs(it: Scope) -> list[Panel]:
    topics = {"{{topic}}": it.split("advice_seconds_total", "topic")}
    hosts = {"{{instance}} {{user}}": f"topk(10, {it.advice_share('instance, user')})"}
    return [
        stacked(graph("Advice by topic", ADVICE_MEANS, "percentunit", topics)),
        graph("Advice by host", "Where to run `jitd deopts`, and as whom.", "percentunit", hosts),
        inactive(it, "instance, reason", "{{instance}} {{reason}}"),
        sites(it),
    ]


def service_counts(it: Scope) -> list[Panel]:
    def rates(**metrics: str) -> dict[str, str]:
        return {legend.replace("_", " "): it.rate(name) for legend, name in metrics.items()}

    def times(histogram: str) -> dict[str, str]:
        return {"median": it.quantile(0.5, histogram), "p99": it.quantile(0.99, histogram)}

    exits = {"{{reason}}": it.rate("deopts_total", "reason")}
    compiles = rates(
        installed="compiles_total", failed="compile_failures_total", evicted="evictions_total"
    )
    phases = {"{{phase}}": it.quantile(0.99, "compile_duration_seconds", "le, phase")}
    entries = rates(at_a_call="call_entries_total", at_a_loop="osr_entries_total")
    invalidations = rates(units="invalidations_total", patchpoints="patches_total")
    warm = rates(functions="warm_functions_total", compiles="warm_compiles_total")
    waits = times("compile_queue_wait_seconds")
    fullest = {"fullest process": f"max({it.series('code_fullest_ratio')})"}
    return [
        graph("Exits by reason", "They matter only if the state deopt takes time.", "ops", exits),
        graph("Compiles", "Units installed, given up, and removed for room.", "ops", compiles),
        graph("Compile time, p99", "Only the build phase holds the program up.", "s", phases),
        graph("Queue wait", "Meanwhile the function is interpreted.", "s", waits),
        graph("Entries", "From the interpreter into compiled code.", "ops", entries),
        graph("Invalidations", "Units whose assumptions broke.", "ops", invalidations),
        graph("Patch time", "Until all cores see it.", "s", times("patch_duration_seconds")),
        graph("Code memory in use", FULLEST_MEANS, "percentunit", fullest),
        graph("Warm starts", "Functions that started from a saved profile.", "ops", warm),
    ]


def fleet() -> dashboard.Dashboard:
    it = Scope(f'{HOSTS}, service=~"$service"')
    rows = {
        "Where the time goes": overview(it),
        "Releases and canaries": deploys(it, f"service, {COHORT}", "{{service}} " + COHORT_LEGEND),
        "By service": fleet_costs(it),
        "Daemons and stores": daemons(),
    }
    description = "What the JITs of all hosts gain and cost, by service."
    return with_deploys(board("fleet", description, rows, has_all_services=True), it)


def service() -> dashboard.Dashboard:
    it = Scope(f'{HOSTS}, service="$service"')
    rows = {
        "Where the time goes": overview(it),
        "Releases and canaries": deploys(it, COHORT, COHORT_LEGEND),
        "What to change": service_costs(it),
        "The JIT's counts": service_counts(it),
    }
    description = "What the JIT of one service gains and costs, and what a deploy has changed."
    return with_deploys(board("service", description, rows, has_all_services=False), it)
