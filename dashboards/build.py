"""Writes fleet.json and service.json with Grafana's SDK, whose types are its dashboard schema.

With --check, it writes nothing, and fails if a file is not what the SDK gives.
"""

import argparse
import json
import sys
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.encoder import JSONEncoder

import boards


def text_of(dashboard: Dashboard) -> str:
    """JSON with a line for each panel, so that a change to one is one line of a diff."""
    fields = json.loads(JSONEncoder().encode(dashboard.build()))
    panels = ",\n".join(
        json.dumps(panel | {"id": number}) for number, panel in enumerate(fields.pop("panels"), 1)
    )
    return f'{json.dumps(fields).removesuffix("}")}, "panels": [\n{panels}\n]}}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    for build in [boards.fleet, boards.service]:
        path, text = Path(__file__).with_name(f"{build.__name__}.json"), text_of(build())
        if not only_checks:
            path.write_text(text)
        elif path.read_text() != text:
            sys.exit(f"{path.name} is out of date; run `make dashboards`")


if __name__ == "__main__":
    main()
