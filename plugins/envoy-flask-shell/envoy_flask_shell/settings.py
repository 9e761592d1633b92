"""The shell's settings. Each is read from `ENVOY_SHELL_<FIELD>`."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, field_validator

WORKSPACE = Path("/workspace")
"""Where a command in the sandbox finds its chat's folder."""


class ShellSettings(BaseModel):
    model_config = ConfigDict(frozen=True)

    roles: frozenset[str] = Field(default=frozenset({"operator"}), min_length=1)
    folder: Path | None = None
    timeout_seconds: float = Field(default=120, gt=0, allow_inf_nan=False)
    max_output_bytes: int = Field(default=16_000, ge=100)
    network: bool = False
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    untrusted: bool = True
    unsandboxed: bool = False

    @field_validator("readable", "hidden")
    @classmethod
    def _be_absolute(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        for path in paths:
            if not path.is_absolute() or ".." in path.parts:
                raise ValueError(f"write {path} as an absolute path, without '..'")
        return paths

    @field_validator("readable")
    @classmethod
    def _keep_the_sandbox_closed(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        reserved = (Path("/proc"), Path("/dev"), WORKSPACE)
        for path in paths:
            if not path.exists():
                raise ValueError(f"{path} does not exist")
            for form in (path, path.resolve()):
                if form == form.parent or any(map(form.is_relative_to, reserved)):
                    raise ValueError(f"{path} would undo the sandbox, so name a narrower folder")
        return paths
