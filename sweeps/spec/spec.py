"""What a user asks for, from the command line or a YAML file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from ids.errors import InputError, unknown
from sweeps.files import in_real_home
from sweeps.spec.options import plain_key


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _as_paths(value: Any) -> Any:
    return [str(item) if isinstance(item, Path) else item for item in _as_list(value)]


_Key = Annotated[str, AfterValidator(lambda key: key.replace("-", "_"))]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    study: str
    data: Annotated[list[str], BeforeValidator(_as_paths)] = []
    test: Annotated[list[str], BeforeValidator(_as_paths)] = []  # reported, and never chosen on
    preset: Literal["paper"] | None = None
    set: dict[_Key, Annotated[list[str | int | float], BeforeValidator(_as_list)]] = {}
    plugins: Annotated[list[str], BeforeValidator(_as_paths)] = []

    @classmethod
    def of(cls, fields: dict[str, Any], folder: Path = Path()) -> "Spec":
        """Checks `fields`, and makes their paths absolute, taking them to start in `folder`."""
        try:
            spec = cls.model_validate(fields)
        except ValidationError as errors:
            error = errors.errors()[0]
            where = ".".join(map(str, error["loc"][:2]))
            if error["type"] == "extra_forbidden":
                raise unknown("spec key", where, cls.model_fields) from None
            raise InputError(f"{where or 'spec'}: {error['msg']}") from None

        def located(paths: list[str]) -> list[str]:
            return [
                p if "://" in p else str((folder / in_real_home(Path(p))).absolute()) for p in paths
            ]

        return spec.model_copy(
            update={key: located(getattr(spec, key)) for key in ("data", "test", "plugins")}
        )

    @classmethod
    def read(cls, path: Path) -> "Spec":
        fields = read_yaml(path)
        fields.pop("recorded", None)  # a sweep's own file also says what it ran on
        return cls.of(fields, path.parent)

    @classmethod
    def asked(
        cls,
        study: str | Path,
        data: Sequence[str | Path],
        preset: str | None,
        settings: dict[str, Any],
        plugins: Iterable[str | Path],
        test: Sequence[str | Path] | str | Path = (),
    ) -> "Spec":
        """A study's name or a spec file, with what was given beside it laid over that."""
        is_file = Path(study).suffix.lower() in (".yaml", ".yml")
        base = cls.read(in_real_home(Path(study))) if is_file else cls(study=str(study))
        return cls.of(
            {
                "study": base.study,
                "data": data or base.data,
                "test": test or base.test,
                "preset": preset or base.preset,
                "set": {
                    k: v
                    for k, v in base.set.items()
                    if k == plain_key(k) or plain_key(k) not in settings
                }
                | settings,
                "plugins": [*base.plugins, *plugins],
            }
        )

    @property
    def paths(self) -> dict[str, list[str]]:
        """The files and URLs that it names, by key."""
        return {key: value for key, value in self if isinstance(value, list) and value}

    def as_yaml_fields(self) -> dict[str, Any]:
        settings = {
            key: values[0] if len(values) == 1 else values for key, values in self.set.items()
        }
        return self.model_dump(exclude_defaults=True) | {"set": settings}


class _UniqueKeys(yaml.SafeLoader):
    """YAML forbids a repeated key, but PyYAML would drop its earlier value."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                line = key.start_mark.line + 1
                raise yaml.YAMLError(f"line {line} repeats the key `{key.value}`: give it once")
            seen.add(key.value)
        return node


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        fields = yaml.load(path.read_bytes(), _UniqueKeys)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path} must hold keys such as `study` and `data`")
    return fields
