"""Renders a grouped bar chart as SVG."""

from html import escape
from itertools import cycle

COLOURS = ("#0b6e4f", "#58b393", "#7d8590", "#c3c8ce")
CHART_WIDTH, LABEL_WIDTH, MAX_BAR_LENGTH, ROW_HEIGHT = 760, 170, 510, 18


def render_chart(title: str, groups: dict[str, dict[str, float]]) -> str:
    max_value = max(value for bars in groups.values() for value in bars.values())
    elements, y = [f'<text x="16" y="28" font-size="16" font-weight="bold">{escape(title)}</text>'], 36
    for group, bars in groups.items():
        elements.append(f'<text x="16" y="{y + 22}" font-weight="bold">{escape(group)}</text>')
        y += 30
        for (label, value), colour in zip(bars.items(), cycle(COLOURS)):
            length = round(value / max_value * MAX_BAR_LENGTH)
            elements += [
                f'<text x="{LABEL_WIDTH - 8}" y="{y + 12}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{LABEL_WIDTH}" y="{y}" width="{length}" height="{ROW_HEIGHT - 3}" fill="{colour}"/>',
                f'<text x="{LABEL_WIDTH + length + 6}" y="{y + 12}">{value:,.0f}</text>',
            ]
            y += ROW_HEIGHT
    size = f'width="{CHART_WIDTH}" height="{y + 14}"'
    root_tag = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#1f2328">'
    return "\n".join([root_tag, f'<rect {size} fill="#fff"/>', *elements, "</svg>\n"])
