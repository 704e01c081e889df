"""The PromQL that both dashboards use."""

from dataclasses import dataclass

HOSTS = 'instance=~"$instance"'
OVERHEAD = 'state=~"jit|deopt"'


@dataclass(frozen=True)
class Scope:
    """The series that a dashboard's variables select."""

    selector: str

    def series(self, metric: str, *filters: str) -> str:
        return f"jitd_{metric}{{{', '.join([self.selector, *filters])}}}"

    def total(self, metric: str, by: str = "") -> str:
        return f"sum by ({by}) ({self.series(metric)})"

    def rate(self, metric: str, by: str = "", *filters: str) -> str:
        return f"sum by ({by}) (rate({self.series(metric, *filters)}[$__rate_interval]))"

    def cpu(self, by: str = "", *filters: str) -> str:
        return self.rate("cpu_seconds_total", by, *filters)

    def share(self, states: str, by: str = "") -> str:
        return f"{self.cpu(by, states)} / {self.cpu(by)}"

    def split(self, metric: str, label: str) -> str:
        """A metric of seconds, by one of its labels, as shares of all CPU time."""
        return f"{self.rate(metric, label)} / ignoring ({label}) group_left {self.cpu()}"

    def advice_share(self, by: str = "") -> str:
        return f"{self.rate('advice_seconds_total', by)} / {self.cpu(by)}"

    def quantile(self, fraction: float, histogram: str, by: str = "le") -> str:
        return f"histogram_quantile({fraction}, {self.rate(f'{histogram}_bucket', by)})"

    def new_releases(self) -> str:
        """The releases that have processes now, and had none two minutes before."""
        now = f"sum by (service, release) ({self.series('processes', 'release!=""')}"
        return f"{now}) > 0 unless {now} offset 2m) > 0"


def host_rate(metric: str, by: str = "") -> str:
    return Scope(HOSTS).rate(metric, by)
