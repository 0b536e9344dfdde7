"""Finds the devices that a job may measure on. Nothing here changes a device's settings."""

import pkgutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regress_action.devices.base import Finder, Found, Host


def find(kind: str, host: "Host", detect: Sequence[str] | None = None) -> "list[Found]":
    """Gives at least one device, or raises NoDeviceError. `detect` replaces a built-in finder too."""
    if detect:
        from regress_action.devices import custom

        return custom.find(kind, host, detect)
    finder: Finder = pkgutil.resolve_name(f"{__package__}.{kind}:find")
    return finder(host)
