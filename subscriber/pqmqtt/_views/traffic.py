"""The stored figures of each QoS level, as rows of a table."""

from collections.abc import Iterable

from pqmqtt._store.traffic import MINUTE_US, Figures


def _cells(figures: Figures, first_minute: int, now_us: int) -> dict[str, str]:
    batches, sizes, latency = figures
    seconds = max(1, (now_us - first_minute * MINUTE_US) / 10**6)
    spread = dict.fromkeys(("mean", "median", "95th percentile", "99th percentile", "most"), "-")
    if latency.count:
        values = (latency.mean or 0, *map(latency.percentile, (50, 95, 99)), latency.most)
        spread = {name: f"{us / 1000:,.1f}" for name, us in zip(spread, values, strict=True)}
    return {
        "Samples": f"{batches.total:,}",
        "Frames": f"{sizes.count:,}",
        **{f"Latency, {name} (ms)": text for name, text in spread.items()},
        "Frame size, least (bytes)": f"{sizes.least:,}",
        "Frame size, mean (bytes)": f"{sizes.mean:,.0f}",
        "Frame size, most (bytes)": f"{sizes.most:,}",
        "Samples a second": f"{batches.total / seconds:,.2f}",
        "Bytes a second": f"{sizes.total / seconds:,.0f}",
    }


def rows(levels: Iterable[tuple[Figures, int]], now_us: int) -> list[tuple[str, list[str]]]:
    columns = [_cells(*each, now_us) for each in levels]
    return [(name, [each[name] for each in columns]) for name in next(iter(columns), ())]
