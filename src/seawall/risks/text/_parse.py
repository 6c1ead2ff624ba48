"""From a text to a risk."""

import inspect
from typing import Any

from seawall._core import InputError, argument_names, check_choice
from seawall.risks import KL, Chi2, CressieRead, CVaR, Mean, Risk, Trimmed, WorstSubgroup
from seawall.risks.features import MMD, Marginal, Wasserstein
from seawall.risks.spectral import Extremile, MeanCVaR, TotalVariation

_RISKS: dict[str, type[Risk]] = {
    "mean": Mean,
    "cvar": CVaR,
    "chi2": Chi2,
    "kl": KL,
    "cressie-read": CressieRead,
    "worst-subgroup": WorstSubgroup,
    "extremile": Extremile,
    "mean-cvar": MeanCVaR,
    "total-variation": TotalVariation,
    "wasserstein": Wasserstein,
    "mmd": MMD,
}
# A risk that holds another is written as a setting of that one.
_HOLDERS: dict[str, Any] = {"outliers": Trimmed, "lipschitz": Marginal}
_WORDS = ("divergence", "cost")


def parse_risk(text: str) -> Risk:
    """The risk of a text such as ``chi2:penalty=1`` or ``cvar:tail=0.2,outliers=0.05``."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    plain = name.lower().replace("-", "").replace("_", "")
    for key, holder in _HOLDERS.items():
        if plain == holder.__name__.lower():
            raise InputError(f"{name} holds another risk. Write it as a setting of that one: cvar:tail=0.2,{key}=0.1.")
    name = next((known for known in _RISKS if known.replace("-", "") == plain), name)
    kind = _RISKS[check_choice("The risk's name", name, _RISKS)]
    arguments: dict[str, float | str] = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if not argument_names(kind) and key not in _HOLDERS:
            raise InputError(f"The risk {name} takes no settings, got {setting!r}.")
        if check_choice(f"A setting of {name}", key, (*argument_names(kind), *_HOLDERS)) in arguments:
            raise InputError(f"The risk {text!r} sets {key} twice. Keep one.")
        try:
            arguments[key] = value if key in _WORDS or (key, value) == ("radius", "auto") else float(value)
        except ValueError:
            raise InputError(f"{key} must be a number, got {value!r}. Write it like {name}:{key}=0.5.") from None
    for key, parameter in inspect.signature(kind).parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            example = "k=1.5,penalty=1" if key == "k" else f"{key}=0.05"
            raise InputError(f"The risk {name} needs {key}. Write it like {name}:{example}.")
    risk = kind(**{key: value for key, value in arguments.items() if key not in _HOLDERS})
    for key in arguments:
        risk = _HOLDERS[key](risk, **{key: arguments[key]}) if key in _HOLDERS else risk
    return risk
