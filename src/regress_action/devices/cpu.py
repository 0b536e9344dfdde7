"""The host's processor, from `/proc` and `/sys`. Starts no process: every command pays for this."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from regress_action.devices import sysfs
from regress_action.devices.base import Found, Host
from regress_action.model.results import Device

IDENTITY = "cpu"
_CPUS = "sys/devices/system/cpu"
_BUSY_SHARE = 0.5

# An arm64 kernel gives only these numbers, from the MIDR register.
_ARM_MAKERS = {
    "0x41": "Arm",
    "0x48": "HiSilicon",
    "0x4e": "NVIDIA",
    "0x51": "Qualcomm",
    "0x61": "Apple",
    "0xc0": "Ampere",
}
_ARM_CORES = {
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd0c": "Neoverse-N1",
    "0xd40": "Neoverse-V1",
    "0xd42": "Cortex-A78AE",
    "0xd49": "Neoverse-N2",
    "0xd4f": "Neoverse-V2",
}


def find(host: Host) -> list[Found]:
    device = Device(
        kind="cpu",
        model=_model(_processors(host)),
        architecture=os.uname().machine,
        identity=IDENTITY,
        clocks=", ".join(_governors(host)),
    )
    return [Found(device, disturbances=lambda: _disturbances(host))]


def features(host: Host) -> str:
    """All that `-march=native` can depend on."""
    processors = _processors(host)
    flags = {flag for one in processors for flag in one.get("flags", one.get("features", "")).split()}
    generations = {
        f"{one.get('cpu family', '')}.{one.get('model', one.get('cpu part', ''))}" for one in processors
    }
    return " ".join([os.uname().machine, _model(processors), *sorted(generations), *sorted(flags)])


def noise_sources(host: Host) -> list[str]:
    """What makes timings on this host vary, each with its remedy."""
    return [*_settings(host), *_competition(host)]


def _processors(host: Host) -> list[dict[str, str]]:
    processors: list[dict[str, str]] = [{}]
    with suppress(OSError), (host.root / "proc/cpuinfo").open(errors="replace") as file:
        for line in file:
            key, colon, value = line.partition(":")
            if colon:
                processors[-1][key.strip().lower()] = " ".join(value.split())
            elif "flags" in processors[-1]:
                break  # On x86 all entries say the same, and each takes the kernel a while.
            else:
                processors.append({})
    return [one for one in processors if "processor" in one]


def _model(processors: list[dict[str, str]]) -> str:
    names = {_core_name(one) for one in processors}
    return " + ".join(sorted(filter(None, names))) or os.uname().machine


def _core_name(processor: dict[str, str]) -> str:
    maker, part = processor.get("cpu implementer"), processor.get("cpu part")
    if not (maker and part):
        return processor.get("model name", "")
    return f"{_ARM_MAKERS.get(maker, maker)} {_ARM_CORES.get(part, part) if maker == '0x41' else part}"


def _governors(host: Host) -> list[str]:
    # Servers have a policy for each core. Eight cover every cluster of a board, and keep this quick.
    folder = host.root / _CPUS / "cpufreq"
    return sorted({sysfs.text(folder / f"policy{core}/scaling_governor") for core in range(8)} - {""})


def _settings(host: Host) -> Iterator[str]:
    cpus = host.root / _CPUS
    if scaling := [governor for governor in _governors(host) if governor != "performance"]:
        yield (
            f"The CPU governor is {', '.join(scaling)}, so the clock follows the load. "
            "Run `cpupower frequency-set -g performance`."
        )
    for name, on, off in (("intel_pstate/no_turbo", 0, 1), ("cpufreq/boost", 1, 0)):
        if sysfs.number(cpus / name) == on:
            yield f"Turbo is on, so the clock follows the temperature. Write {off} to /{_CPUS}/{name}."
    if sysfs.number(cpus / "smt/active") == 1:
        yield f"SMT is on, so hardware threads share a core. Write `off` to /{_CPUS}/smt/control."
    if level := sysfs.number(host.root / "proc/sys/kernel/randomize_va_space"):
        yield (
            f"Address randomisation is at level {level}, so each process has another memory layout. "
            "Paired runs average this out at the cost of more pairs; `setarch -R` in `run` turns it off."
        )
    if (quota := _quota_in_cores(host)) and quota < _core_count():
        yield (
            f"The cgroup allows {quota:g} of {_core_count()} cores' time, and pauses a run that uses more. "
            "Limit the container with `--cpuset-cpus` in place of `--cpus`."
        )


def _competition(host: Host) -> Iterator[str]:
    load = float((sysfs.text(host.root / "proc/loadavg") or "0").split()[0])
    if load > _BUSY_SHARE * _core_count():
        yield f"The load average is {load:.1f} on {_core_count()} cores. Stop other work on this machine."
    ticks = _ticks(host)
    working = sum(ticks) - sum(ticks[3:5])
    if len(ticks) == 8 and working and ticks[7] / working >= 0.01:
        yield (
            f"The hypervisor has taken {ticks[7] / working:.0%} of this virtual machine's working time "
            "since it started. Use dedicated cores or bare metal."
        )
    if (events := _throttle_events(host)) > 0:
        yield f"The CPU has slowed down for heat {events} times since it started. Improve its cooling."


def _disturbances(host: Host) -> list[str]:
    """The load average would blame the compiles that have just ended, so this looks at the present."""
    counts = []
    for _ in range(3):
        fields = sysfs.text(host.root / "proc/loadavg").split()
        counts.append(int(fields[3].partition("/")[0]) - 1 if len(fields) > 3 else 0)
        if counts[-1] < (cores := os.cpu_count() or 1):
            return []
        time.sleep(0.005)
    return [f"The CPU is busy: {min(counts)} other tasks are running on {cores} cores."]


def _core_count() -> int:
    return len(os.sched_getaffinity(0))


def _ticks(host: Host) -> list[int]:
    """User, nice, system, idle, I/O wait, interrupts, soft interrupts and stolen."""
    return [int(field) for field in sysfs.text(host.root / "proc/stat").partition("\n")[0].split()[1:9]]


def _throttle_events(host: Host) -> int:
    return sysfs.number(host.root / _CPUS / "cpu0/thermal_throttle/package_throttle_count") or 0


def _quota_in_cores(host: Host) -> float | None:
    groups = host.root / "sys/fs/cgroup"
    version_1 = [sysfs.text(groups / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = sysfs.text(groups / "cpu.max").split() or version_1
    return int(quota) / int(period) if quota.isdecimal() else None
