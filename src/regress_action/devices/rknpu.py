"""A Rockchip NPU, from the files of Rockchip's RKNPU kernel driver."""

import os
import re
from pathlib import Path

from regress_action.devices import sysfs
from regress_action.devices.base import Found, Host, NoDeviceError
from regress_action.model.results import Device

_BUSY_PERCENT = 50


def find(host: Host) -> list[Found]:
    folder = min(host.root.glob("sys/bus/platform/drivers/RKNPU/*npu*"), default=None)
    if folder is None:
        raise NoDeviceError("the kernel's RKNPU driver has no device")
    # By its build options, the driver makes either DRM nodes or a node of its own.
    nodes = [f"dev/dri/{node.name}" for node in sorted(folder.glob("drm/*"), reverse=True)] or ["dev/rknpu"]
    if not any(os.access(host.root / node, os.R_OK | os.W_OK) for node in nodes):
        raise NoDeviceError(f"this user cannot open the NPU's /{nodes[0]}")
    # Containers hide the device tree itself.
    chip = re.search(r"OF_COMPATIBLE_\d+=rockchip,(\w+)-rknpu", sysfs.text(folder / "uevent"))
    device = Device(
        kind="rknpu",
        model=f"Rockchip {chip[1].upper()} NPU" if chip else "Rockchip NPU",
        architecture=chip[1] if chip else "",
        identity=f"rknpu-{folder.name}",
        driver=sysfs.text(host.root / "sys/module/rknpu/version"),
        clocks=_clocks(host.root / "sys/class/devfreq" / folder.name),
    )
    return [Found(device, disturbances=lambda: _disturbances(host, folder.name))]


def _clocks(devfreq: Path) -> str:
    governor = sysfs.text(devfreq / "governor")
    # Only under this governor is the frequency a setting.
    hertz = sysfs.number(devfreq / "cur_freq") if governor == "userspace" else None
    return f"{governor}, {hertz // 10**6} MHz" if hertz else governor


def _disturbances(host: Host, name: str) -> list[str]:
    warnings = []
    # The first needs root, and the second is a build option.
    load = sysfs.text(host.root / "sys/kernel/debug/rknpu/load") or sysfs.text(host.root / "proc/rknpu/load")
    if (busiest := max(map(int, re.findall(r"(\d+)%", load)), default=0)) >= _BUSY_PERCENT:
        warnings.append(f"The NPU is busy: one of its cores has a load of {busiest}%.")
    for cooler in host.root.glob("sys/class/thermal/cooling_device*"):
        if sysfs.text(cooler / "type") == f"devfreq-{name}" and (step := sysfs.number(cooler / "cur_state")):
            warnings.append(f"The NPU is throttling: heat has lowered its clock by {step} steps.")
    return warnings
