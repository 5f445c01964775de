"""Device names, whole or partial."""

from __future__ import annotations

import functools
import re
from typing import Any

_FIELDS = ("job", "replica", "task", "device_type", "device_index")
_PART = re.compile(
    r"job:(?P<job>[^/:]+)|replica:(?P<replica>\d+|\*)|task:(?P<task>\d+|\*)"
    r"|(?:device:(?P<device_type>\w+)|(?P<short_type>(?i:cpu|gpu)))(?::(?P<device_index>\d+|\*))?"
)


class DeviceSpec:
    """A device name in parts. A part that is None is left open."""

    def __init__(
        self,
        job: str | None = None,
        replica: int | None = None,
        task: int | None = None,
        device_type: str | None = None,
        device_index: int | None = None,
    ) -> None:
        self.job = job
        self.replica = None if replica is None else int(replica)
        self.task = None if task is None else int(task)
        self.device_type = device_type.upper() if device_type in ("cpu", "gpu") else device_type
        self.device_index = None if device_index is None else int(device_index)

    @classmethod
    def from_string(cls, spec: str) -> DeviceSpec:
        """Parse a name such as `/job:worker/task:1/gpu:0`."""
        fields: dict[str, Any] = {}
        for part in filter(None, spec.split("/")):
            match = _PART.fullmatch(part)
            if match is None:
                raise ValueError(
                    f"Cannot read {part!r} in the device name {spec!r}. "
                    "A name looks like '/cpu:0' or '/job:worker/task:1/device:GPU:0'."
                )
            given = {key: value for key, value in match.groupdict().items() if value not in (None, "*")}
            if "short_type" in given:
                given["device_type"] = given.pop("short_type").upper()
            if "device_type" in given and "device_type" in fields:
                raise ValueError(f"The device name {spec!r} has two device types. Keep one of them.")
            fields |= given
        return cls(**fields)

    def parse_from_string(self, spec: str) -> DeviceSpec:
        """Become the device that `spec` names."""
        vars(self).update(vars(self.from_string(spec)))
        return self

    def to_string(self) -> str:
        """The canonical name."""
        name = "".join(f"/{key}:{getattr(self, key)}" for key in _FIELDS[:3] if getattr(self, key) is not None)
        if self.device_type is not None:
            name += f"/device:{self.device_type}:{'*' if self.device_index is None else self.device_index}"
        return name

    def make_merged_spec(self, dev: DeviceSpec) -> DeviceSpec:
        """A new spec with the parts that `dev` sets, and this one's for the rest."""
        return self.replace(**_parts(dev))

    def merge_from(self, dev: DeviceSpec) -> None:
        """Take over the parts that `dev` sets."""
        vars(self).update(_parts(dev))

    def replace(self, **kwargs: Any) -> DeviceSpec:
        """A new spec with these parts changed."""
        return DeviceSpec(**(vars(self) | kwargs))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DeviceSpec) and self.to_string() == other.to_string()

    def __hash__(self) -> int:
        return hash(self.to_string())

    def __repr__(self) -> str:
        return f"DeviceSpec({self.to_string()!r})"


def _parts(spec: DeviceSpec) -> dict[str, Any]:
    return {key: getattr(spec, key) for key in _FIELDS if getattr(spec, key) is not None}


def agree(first: DeviceSpec, second: DeviceSpec) -> bool:
    """Whether some device could answer to both."""
    theirs = _parts(second)
    return all(theirs.get(key, value) == value for key, value in _parts(first).items())


@functools.lru_cache(maxsize=4096)
def merged_name(outer: str, inner: str) -> str:
    """The canonical name with the parts that `inner` sets, and `outer`'s for the rest."""
    return DeviceSpec.from_string(outer).make_merged_spec(DeviceSpec.from_string(inner)).to_string()


def canonical_name(device: str | DeviceSpec | None) -> str:
    """The one spelling of a device request."""
    return device.to_string() if isinstance(device, DeviceSpec) else merged_name("", device or "")
