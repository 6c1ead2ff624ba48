"""Risks as they are written on the command line."""

import inspect

import seawall
from seawall._core import InputError, argument_names, check_choice
from seawall.risks._risk import Risk

# Each name in a text, with the public name of its class. Some of the classes are in subfolders that import this one.
_RISKS = {
    "mean": "Mean",
    "cvar": "CVaR",
    "chi2": "Chi2",
    "kl": "KL",
    "cressie-read": "CressieRead",
    "worst-subgroup": "WorstSubgroup",
    "extremile": "Extremile",
    "mean-cvar": "MeanCVaR",
    "total-variation": "TotalVariation",
    "wasserstein": "Wasserstein",
    "mmd": "MMD",
}
# A risk that wraps another is written as a setting of that one.
_WRAPPERS = {"outliers": "Trimmed", "lipschitz": "Marginal"}
_TEXT_SETTINGS = ("divergence", "cost")


def parse_risk(text: str) -> Risk:
    """The risk of a text such as ``chi2:penalty=1`` or ``cvar:tail=0.2,outliers=0.05``."""
    written, _, settings = (part.strip() for part in text.partition(":"))
    name = _known_name(written)
    kind = getattr(seawall, _RISKS[name])
    arguments = _read_settings(settings, name, argument_names(kind))
    _check_required(kind, name, arguments)
    risk: Risk = kind(**{key: value for key, value in arguments.items() if key not in _WRAPPERS})
    for key, value in arguments.items():
        if key in _WRAPPERS:
            risk = getattr(seawall, _WRAPPERS[key])(risk, **{key: value})
    return risk


def _known_name(written: str) -> str:
    """Letter case, hyphens and underscores do not count."""
    plain = written.lower().replace("-", "").replace("_", "")
    for key, wrapper in _WRAPPERS.items():
        if plain == wrapper.lower():
            raise InputError(
                f"{written} holds another risk. Write it as a setting of that one: cvar:tail=0.2,{key}=0.1."
            )
    name = next((known for known in _RISKS if known.replace("-", "") == plain), written)
    return check_choice("The risk's name", name, _RISKS)


def _read_settings(settings: str, name: str, keys: tuple[str, ...]) -> dict[str, float | str]:
    arguments: dict[str, float | str] = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if not keys and key not in _WRAPPERS:
            raise InputError(f"The risk {name} takes no settings, got {setting!r}.")
        check_choice(f"A setting of {name}", key, (*keys, *_WRAPPERS))
        if key in arguments:
            raise InputError(f"The risk '{name}:{settings}' sets {key} twice. Keep one.")
        arguments[key] = _read_value(name, key, value)
    return arguments


def _read_value(name: str, key: str, value: str) -> float | str:
    if key in _TEXT_SETTINGS or (key, value) == ("radius", "auto"):
        return value
    try:
        return float(value)
    except ValueError:
        raise InputError(f"{key} must be a number, got {value!r}. Write it like {name}:{key}=0.5.") from None


def _check_required(kind: type[Risk], name: str, arguments: dict[str, float | str]) -> None:
    for key, parameter in inspect.signature(kind).parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            example = "k=1.5,penalty=1" if key == "k" else f"{key}=0.05"
            raise InputError(f"The risk {name} needs {key}. Write it like {name}:{example}.")
