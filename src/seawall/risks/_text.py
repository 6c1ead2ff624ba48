"""Risks as they are written on the command line."""

from seawall._core import InputError, argument_names, check_choice
from seawall.risks._cressie_read import Chi2, CressieRead
from seawall.risks._cvar import CVaR
from seawall.risks._kl import KL
from seawall.risks._mean import Mean
from seawall.risks._risk import Risk
from seawall.risks._worst_subgroup import WorstSubgroup

_RISKS: dict[str, type[Risk]] = {
    "mean": Mean,
    "cvar": CVaR,
    "chi2": Chi2,
    "kl": KL,
    "cressie-read": CressieRead,
    "worst-subgroup": WorstSubgroup,
}


def parse_risk(text: str) -> Risk:
    """The risk of a text such as ``chi2:penalty=1`` or ``cvar:tail=0.2,penalty=0.1``."""
    name, _, settings = (part.strip() for part in text.partition(":"))
    plain = name.lower().replace("-", "").replace("_", "")
    name = next((known for known in _RISKS if known.replace("-", "") == plain), name)
    kind = _RISKS[check_choice("The risk's name", name, _RISKS)]
    arguments: dict[str, float] = {}
    for setting in filter(None, settings.split(",")):
        key, _, value = (part.strip() for part in setting.partition("="))
        if not argument_names(kind):
            raise InputError(f"The risk {name} takes no settings, got {setting!r}.")
        if check_choice(f"A setting of {name}", key, argument_names(kind)) in arguments:
            raise InputError(f"The risk {text!r} sets {key} twice. Keep one.")
        try:
            arguments[key] = float(value)
        except ValueError:
            raise InputError(f"{key} must be a number, got {value!r}. Write it like {name}:{key}=0.5.") from None
    if kind is CressieRead and "k" not in arguments:
        raise InputError(f"The risk {name} needs k. Write it like {name}:k=1.5,penalty=1.")
    return kind(**arguments)
