"""HTML from templates, in which every value stays text."""

import functools
from datetime import UTC, tzinfo
from importlib import resources
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from pqmqtt._protocol import durations
from pqmqtt._protocol.body import FIRST_UNIX_TIME
from pqmqtt._protocol.kinds import kind_of, title
from pqmqtt._views import chart, glance, records, times


def when(time_us: int | None, where: tzinfo = UTC) -> str:
    moment = times.local(time_us, where) if time_us and time_us >= FIRST_UNIX_TIME else None
    return f"{moment:%Y-%m-%d %H:%M:%S}" if moment else "unknown"


@functools.cache
def static(name: str) -> str:
    return (resources.files(__package__) / "static" / name).read_text("utf-8")


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"records": records, "glance": glance, "durations": durations}
    environment.globals |= {"title": title, "kind_of": kind_of, "when": when, "static": static}
    environment.globals |= {"COLUMNS": chart.COLUMNS, "HEIGHT": chart.HEIGHT}
    environment.filters["thousands"] = "{:,}".format
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
