"""Keep users' text from becoming a formula in a spreadsheet."""


def as_text(value: str) -> str:
    """A CSV cell that a spreadsheet shows instead of running."""
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r")) else value
