"""Any other accelerator, through the user's `detect` command. docs/runners.md gives the format."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from regress_action.devices.base import Found, Host, NoDeviceError
from regress_action.model.errors import UsageError
from regress_action.model.results import Device
from regress_action.suite.values import VariableName

# These go into the environment, which cannot hold a NUL.
_Value = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_REMEDY = 'Print one line for each device, such as {"identity": "serial-17", "model": "Acme X1"}.'


class _Line(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    identity: _Value = Field(min_length=1)
    model: str = ""
    architecture: str = ""
    driver: str = ""
    clocks: str = ""
    env: dict[VariableName, _Value] = {}
    warnings: list[str] = []


def find(kind: str, host: Host, detect: Sequence[str]) -> list[Found]:
    def warnings(identity: str) -> list[str]:
        try:
            return next((line.warnings for line in _ask(host, detect) if line.identity == identity), [])
        except NoDeviceError:
            return []

    def found(line: _Line) -> Found:
        device = Device(kind=kind, **line.model_dump(exclude={"env", "warnings"}))
        return Found(device, {"REGRESS_DEVICE": line.identity} | line.env, lambda: warnings(line.identity))

    lines = _ask(host, detect)
    if len({line.identity for line in lines}) < len(lines):
        raise UsageError(f"`detect` gave two {kind} devices the same `identity`.", _REMEDY)
    return [found(line) for line in lines]


def _ask(host: Host, detect: Sequence[str]) -> list[_Line]:
    lines = []
    for number, text in enumerate(host.ask(detect).splitlines(), 1):
        if not text.lstrip().startswith("{"):
            continue
        try:
            lines.append(_Line.model_validate_json(text))
        except ValidationError as error:
            first = error.errors()[0]
            place = "".join(f"`{part}`: " for part in first["loc"])
            raise UsageError(
                f"Line {number} of the output of `detect`: {place}{first['msg']}.", _REMEDY
            ) from None
    if not lines:
        raise NoDeviceError("`detect` printed no line with a JSON object")
    return lines
