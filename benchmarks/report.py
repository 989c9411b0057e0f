"""Markdown tables, for the terminal and for docs/."""


def table(header, rows):
    """The lines of a table."""
    for part in ([header, ["---"] * len(header)], rows):
        for row in part:
            cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row)
            yield f"| {' | '.join(cells)} |"


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for line in table(header, rows):
        print(line, flush=True)


def print_table_and_targets(title, header, rows):
    """The table for docs/, and then the targets, which end the rows that have one."""
    rows = list(rows)
    print_table(title, header, (row[:-1] for row in rows))
    print_table("Targets", [header[0], "target"], ((row[0], row[-1]) for row in rows if row[-1]))
