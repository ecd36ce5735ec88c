"""Draws measures of several servers as bars. Each measure has its own linear scale, from zero."""

from xml.sax.saxutils import escape

from harness import figure

COLOURS = ["#2563eb", "#e07b1a"]
WIDTH, LABEL_WIDTH, BAR_WIDTH, BAR_HEIGHT, TOP = 860, 330, 440, 14, 72


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" {attributes}>{escape(content)}</text>'


def bar(x: int, y: int, width: float, colour: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{BAR_HEIGHT}" rx="2" fill="{colour}"/>'


def draw(title: str, servers: dict[str, dict[str, float]], measures: list[str]) -> str:
    parts = [text(16, 28, title, 'font-size="15" font-weight="600"')]
    for index, name in enumerate(servers):
        x = LABEL_WIDTH + 120 * index
        parts += [bar(x, 42, BAR_HEIGHT, COLOURS[index]), text(x + 20, 54, name)]
    y = TOP
    for measure in measures:
        values = [figures.get(measure) for figures in servers.values()]
        longest = max(value or 0 for value in values) or 1
        parts.append(text(LABEL_WIDTH - 12, y + 8 * len(values) + 3, measure, 'text-anchor="end"'))
        for value, colour in zip(values, COLOURS):
            width = 0 if value is None else max(1, BAR_WIDTH * value / longest)
            label = "no figure" if value is None else figure(value)
            parts += [bar(LABEL_WIDTH, y, width, colour), text(LABEL_WIDTH + width + 6, y + 12, label)]
            y += BAR_HEIGHT + 2
        y += 12
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" height="{y}" role="img"'
            ' font-family="system-ui, sans-serif" font-size="13" fill="#1f2937">',
            f"<title>{escape(title)}</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )
