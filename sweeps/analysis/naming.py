"""Short names for trials: only the settings that tell one from another."""

from collections.abc import Callable

from sweeps.spec.options import plain_key
from sweeps.spec.spec import Spec
from sweeps.spec.study import Study
from sweeps.store.trials import Trial


def varying_keys(study: Study, spec: Spec) -> list[str]:
    swept = [key for key, values in spec.set.items() if len(values) > 1]
    searched = [key for key in study.searched if key not in spec.set]
    return list(dict.fromkeys(map(plain_key, swept + searched)))


def namer(study: Study, spec: Spec) -> Callable[[Trial], str]:
    others = [key for key in varying_keys(study, spec) if key not in (*study.headline, "method")]

    def name(trial: Trial) -> str:
        used = {key: value for key, value in trial.settings.items() if value is not None}
        keys = (study.control_key,) if trial.role == "control" else study.headline
        words = [used[key] for key in keys if isinstance(used.get(key), str)]
        numbers = [key for key in keys if not isinstance(used.get(key), str)]
        rest = [f"{key}={used[key]}" for key in (*numbers, *others) if key in used]
        method = used["method"] if used["method"] != study.method or not study.headline else ""
        return " ".join(filter(None, [method, " / ".join(words), *rest])) or "no encoder"

    return name
