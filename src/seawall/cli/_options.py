"""Arguments that several commands share."""


def column_list(text: str | None) -> list[str]:
    """The names in ``COL,COL``."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]
