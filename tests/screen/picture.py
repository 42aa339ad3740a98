"""Draws a terminal's screen as a PNG."""

from PIL import Image, ImageDraw, ImageFont

FONTS = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono"
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 15, 9, 19, 12
DARK, LIGHT = ("#d8dadf", "#16181d"), ("#202226", "#ffffff")
NAMED = {"brown": "#c4a000", "cyan": "#06989a", "green": "#4e9a06", "blue": "#3465a4"}
LEVELS, EIGHTHS = "▁▂▃▄▅▆▇█", "▏▎▍▌▋▊▉"


def _colour(name, own):
    if name == "default":
        return own
    return (
        f"#{name}"
        if len(name) == 6 and set(name) <= set("0123456789abcdef")
        else NAMED.get(name, name)
    )


def _block(character):
    """Terminals draw these to the cell's edges, which fonts do not reach."""
    right, bottom = CELL_WIDTH - 1, CELL_HEIGHT - 1
    if character in LEVELS:
        return (
            0,
            CELL_HEIGHT - round(CELL_HEIGHT * (LEVELS.index(character) + 1) / 8),
            right,
            bottom,
        )
    if character in EIGHTHS:
        return 0, 0, round(CELL_WIDTH * (EIGHTHS.index(character) + 1) / 8) - 1, bottom
    return (0, CELL_HEIGHT // 2, right, CELL_HEIGHT // 2) if character == "─" else None


def save_picture(screen, path, theme=DARK):
    fonts = [ImageFont.truetype(f"{FONTS}{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")]
    size = screen.columns * CELL_WIDTH + 2 * MARGIN, screen.lines * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, theme[1])
    draw = ImageDraw.Draw(image)
    for line in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[line][column]
            colours = _colour(cell.fg, theme[0]), _colour(cell.bg, theme[1])
            front, back = colours[::-1] if cell.reverse else colours
            x, y = MARGIN + column * CELL_WIDTH, MARGIN + line * CELL_HEIGHT
            draw.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), back)
            if block := cell.data and _block(cell.data):
                draw.rectangle((x + block[0], y + block[1], x + block[2], y + block[3]), front)
            else:
                draw.text((x, y), cell.data, front, fonts[cell.bold])
    image.save(path, optimize=True)
