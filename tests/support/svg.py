"""Reads the flame graphs that ptop writes as SVG."""

import dataclasses
import re
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"
LEFT, WIDTH, ROW = 10, 1180, 18


@dataclasses.dataclass
class Box:
    path: tuple  # the names from below "all" down to its own
    tooltip: list
    label: str
    x: float
    y: int
    width: float
    fill: str
    italic: bool

    @property
    def hue(self):
        red, green, blue = bytes.fromhex(self.fill[1:])
        if red == green == blue:
            return "grey"
        if blue >= green and blue > red:
            return "blue"
        return "green" if green > red else "red" if green == blue else "warm"


class Picture:
    def __init__(self, data):
        root = ElementTree.fromstring(data)
        # Nothing in it may run, or refer to anything else.
        assert {element.tag[len(SVG) :] for element in root.iter()} <= {
            *"svg desc style rect path text g title".split()
        }
        for element in root.iter():
            assert not any("href" in name or name.startswith("on") for name in element.attrib)
        assert not re.search(r"url\(|@import", root.findtext(SVG + "style"))
        self.height = int(root.get("height"))
        self.notes = "\n".join(text.text for text in root.findall(SVG + "text"))
        self.graphs, rows = [], {}
        for group in root.findall(SVG + "g"):
            self._add(group, rows)

    def _add(self, group, rows):
        rect, text = group.find(SVG + "rect"), group.find(SVG + "text")
        x, y, width = float(rect.get("x")), int(rect.get("y")), float(rect.get("width"))
        tooltip, path = group.findtext(SVG + "title").split("\n"), ()
        if y - ROW in rows:
            (parent,) = (box for box in rows[y - ROW] if 0 < x + width / 2 - box.x < box.width)
            assert parent.x <= x + 0.02 and x + width <= parent.x + parent.width + 0.02
            path = (*parent.path, re.sub(r" \((partly )?inlined\)$", "", tooltip[0]))
        else:
            self.graphs.append({})
        label = "" if text is None else text.text
        italic = text is not None and text.get("font-style") == "italic"
        box = Box(path, tooltip, label, x, y, width, rect.get("fill"), italic)
        assert y + ROW <= self.height
        rows.setdefault(y, []).append(box)
        self.graphs[-1][path] = box

    @property
    def boxes(self):
        """By path, where there is one graph."""
        (graph,) = self.graphs
        return graph

    def widest(self, name):
        named = (box for path, box in self.boxes.items() if path[-1:] == (name,))
        return max(named, key=lambda box: box.width)
