"""Markdown output."""

Column = dict[str, str]
"""Maps a row's label to the text of its cell."""


def print_table(title: str, columns: dict[str, Column]) -> None:
    row_labels = dict.fromkeys(label for cells in columns.values() for label in cells)
    print(f"| {title} | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for label in row_labels:
        print(f"| {label} | {' | '.join(cells.get(label, '') for cells in columns.values())} |")
    print(flush=True)


def format_ms(milliseconds: float) -> str:
    decimal_count = 2 if milliseconds < 1 else 1 if milliseconds < 100 else 0
    return f"{milliseconds:,.{decimal_count}f} ms"


def format_mib(mebibytes: float) -> str:
    return f"{mebibytes:.0f} MiB"


def format_rate(rate: float, reference_rate: float | None = None) -> str:
    """Appends the ratio to `reference_rate`, if there is one."""
    return f"{rate:,.0f}" + (f" ({rate / reference_rate:.2f}x)" if reference_rate else "")
