"""The kinds of panel that the dashboards have, as builders of Grafana's SDK."""

from typing import Literal

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

type Unit = Literal["bytes", "ops", "percentunit", "s", "short"]
type Panel = stat.Panel | table.Panel | timeseries.Panel

SOURCE = model.DataSourceRef(type_val="prometheus", uid="${datasource}")
# As in the flame graphs, compiled code is green and the interpreter is yellow.
STATE_COLORS = {
    "compiled": "green",
    "interpreted": "yellow",
    "gc": "blue",
    "deopt": "red",
    "jit": "purple",
}
SERVICE_URL = (
    "/d/jitd-service?var-service=${__field.labels.service:percentencode}"
    "&${datasource:queryparam}&${instance:queryparam}&${__url_time_range}"
)


def instant(query: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(query).instant()


def number(title: str, description: str, unit: Unit, query: str) -> stat.Panel:
    panel = stat.Panel().title(title).description(description).datasource(SOURCE).unit(unit)
    panel.color_mode(styles.BigValueColorMode.NONE)
    panel.reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    return panel.span(4).height(4).with_target(instant(query))


def graph(title: str, description: str, unit: Unit, queries: dict[str, str]) -> timeseries.Panel:
    """`queries` has each one's legend as its key."""
    panel = timeseries.Panel().title(title).description(description).datasource(SOURCE).unit(unit)
    for ref_id, (legend, query) in zip("ABCDEFGH", queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(ref_id).expr(query).legend_format(legend))
    return panel.min(0).span(8).height(8)


def stacked(panel: timeseries.Panel) -> timeseries.Panel:
    for state, color in STATE_COLORS.items():
        fixed = model.DynamicConfigValue("color", {"mode": "fixed", "fixedColor": color})
        panel.override_by_name(state, [fixed])
    stacking = common.StackingConfig().mode(styles.StackingMode.NORMAL)
    return panel.stacking(stacking).fill_opacity(60)


def top_services(title: str, description: str, unit: Unit, query: str) -> timeseries.Panel:
    """`query` has a series for each service. Each links to that service's dashboard."""
    description += " The ten highest services are shown."
    panel = graph(title, description, unit, {"{{service}}": f"topk(10, {query})"})
    return panel.data_links([dashboard.DashboardLink("Open this service").url(SERVICE_URL)])


def listing(title: str, description: str, query: str, columns: list[str]) -> table.Panel:
    """`columns` are the query's labels, and last the name of its value."""
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: index for index, name in enumerate([*columns[:-1], "Value"])},
        "renameByName": {"Value": columns[-1]},
    }
    panel = table.Panel().title(title).description(description).datasource(SOURCE)
    panel.with_target(instant(query).format(PromQueryFormat.TABLE))
    panel.with_transformation(model.DataTransformerConfig("organize", options=layout))
    return panel.span(24).height(8)


def variable(name: str, label: str, query: str, *, has_all: bool) -> dashboard.QueryVariable:
    choice = dashboard.QueryVariable(name).label(label).datasource(SOURCE).query(query)
    choice.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    choice.sort(model.VariableSort.ALPHABETICAL_ASC)
    if has_all:
        choice.multi(True).include_all(True).all_value(".*")
        choice.current(model.VariableOption(text="All", value="$__all"))
    return choice


def board(
    name: str, description: str, rows: dict[str, list[Panel]], *, has_all_services: bool
) -> dashboard.Dashboard:
    page = dashboard.Dashboard(f"jitd: {name}").uid(f"jitd-{name}").description(description)
    page.tags(["jitd"]).refresh("30s").time("now-3h", "now")
    page.tooltip(model.DashboardCursorSync.CROSSHAIR)
    others = dashboard.DashboardLink("jitd").type(model.DashboardLinkType.DASHBOARDS)
    page.link(others.tags(["jitd"]).include_vars(True).keep_time(True))
    source = dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus")
    hosts = 'label_values(up{job="jitd"}, instance)'
    services = 'label_values(jitd_agents{instance=~"$instance"}, service)'
    page.with_variable(source).with_variable(variable("instance", "Host", hosts, has_all=True))
    page.with_variable(variable("service", "Service", services, has_all=has_all_services))
    for title, panels in rows.items():
        page.with_row(dashboard.Row(title))
        for panel in panels:
            page.with_panel(panel)
    return page
