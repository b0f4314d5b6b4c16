"""Draws the speed-ups in a page's tables: plot.py docs/performance.md > docs/performance.svg"""

import math
import re
import sys
from html import escape
from pathlib import Path

LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, LARGEST = 470, 330, 22, 64


def speedups(page: str) -> list[tuple[str, float | None]]:
    """Each row that ends in "N× faster" or "N× as fast", under its section's heading."""
    rows: list[tuple[str, float | None]] = []
    heading = job = ""
    for line in page.replace("`", "").splitlines():
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) != 5:
            continue
        job = cells[0] or job
        if ratio := re.match(r"([\d.]+)× (faster|as fast)", cells[4]):
            if (heading, None) not in rows:
                rows.append((heading, None))
            rows.append((f"{job}: {cells[1]}, beside {cells[3].split(',')[0]}", float(ratio[1])))
    return rows


def place_of(ratio: float) -> int:
    return round(LABEL_WIDTH + BAR_WIDTH * math.log(ratio) / math.log(LARGEST))


def draw(rows: list[tuple[str, float | None]]) -> str:
    bottom = ROW_HEIGHT * len(rows) + 10
    marks = []
    for tick in (1, 2, 4, 8, 16, 32, LARGEST):
        x = place_of(tick)
        marks.append(f'<path d="M{x} 10V{bottom}" stroke="#ddd"/>')
        marks.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}×</text>')
    for number, (label, ratio) in enumerate(rows, 1):
        y = ROW_HEIGHT * number
        style = 'font-weight="bold" ' if ratio is None else ""
        marks.append(
            f'<text x="{LABEL_WIDTH - 8}" y="{y}" {style}text-anchor="end">{escape(label)}</text>'
        )
        if ratio is not None:
            end = place_of(ratio)
            marks.append(
                f'<path d="M{LABEL_WIDTH} {y - 4}H{end}" stroke="#2a6fb0" stroke-width="14"/>'
            )
            marks.append(f'<text x="{max(end, LABEL_WIDTH) + 5}" y="{y}">{ratio:g}×</text>')
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 40}" height="{bottom + 28}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} style="font: 12px sans-serif">',
            f'<rect {size} fill="white"/>',
            *marks,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(draw(speedups(Path(sys.argv[1]).read_text(encoding="utf-8"))))
