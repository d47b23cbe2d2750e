"""Named parts (augmentations, detectors, samplers, α policies) that users' modules can add to."""

from collections.abc import Callable

from ids.errors import InputError, UnknownPart


class Registry[Part](dict[str, Part]):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind

    def __missing__(self, name: str) -> Part:
        raise UnknownPart.of(self.kind, name, self)

    def register(self, name: str) -> Callable[[Part], Part]:
        """Decorator that makes a part available to sweeps under `name`."""

        def add(part: Part) -> Part:
            if name in self:
                raise InputError(f"the {self.kind} name {name!r} is already taken")
            self[name] = part
            return part

        return add
