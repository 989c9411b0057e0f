"""Markdown tables, for the terminal and for docs/."""


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "|",
            " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in row),
            "|",
            flush=True,
        )
