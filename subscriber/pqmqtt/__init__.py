"""Verifies and stores post-quantum signed and sealed MQTT telemetry."""

from typing import TYPE_CHECKING

from pqmqtt._errors import Error

__all__ = ["Error", "Reading", "Sample", "samples", "subscribe"]

if TYPE_CHECKING:
    from pqmqtt._api import Reading, Sample, samples, subscribe
else:
    # The API loads on first use, since the command cannot handle Ctrl-C until this file has run.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from pqmqtt import _api

        return getattr(_api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
