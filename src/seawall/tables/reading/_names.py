"""Column names: tidying them, and matching them however they are spelled."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

_INVISIBLE = re.compile("[\0\ufeff\u200b\ud800-\udfff]")


def tidy_name(name: str) -> str:
    tidy = " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", name)).split())
    return tidy.lstrip("^ ") if tidy.endswith("$") else tidy  # polars takes ^...$ for a pattern


def name_key(name: str) -> str:
    """The key is equal for names that differ only in letter case, spaces, underscores or a leading apostrophe."""
    return tidy_name(unicodedata.normalize("NFKC", name).replace("_", " ")).casefold().lstrip("'")


def position_name(index: int) -> str:
    return f"column_{index + 1}"


def distinct_names(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return tidy names, none empty or repeated, and the ones that were made up for repeats."""
    tidy = [tidy_name(name) or position_name(index) for index, name in enumerate(written)]
    taken, names, renamed = set(tidy), [], []
    last_suffix: dict[str, int] = {}
    for name in tidy:
        unique = name
        while name in last_suffix and unique in taken:
            last_suffix[name] += 1
            unique = f"{name}_{last_suffix[name]}"
        if unique != name:
            renamed.append(unique)
        last_suffix.setdefault(name, 1)
        taken.add(unique)
        names.append(unique)
    return names, renamed


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Find the column for each wanted name that has exactly one. No column serves two names."""
    names, columns = list(wanted), set(present)
    found = {name: name for name in names if name in columns}
    for key in (tidy_name, name_key):
        used, free = set(found.values()), defaultdict(list)
        seekers = defaultdict(set)
        for column in present:
            if column not in used:
                free[key(column)].append(column)
        for name in names:
            if name not in found:
                seekers[key(name)].add(name)
        for same, group in seekers.items():
            if len(group) == len(free[same]) == 1:
                found[group.pop()] = free[same][0]
    return found
