"""Pictures for notebooks, as SVG. They are built as XML elements, so a name with markup in it stays text."""

from __future__ import annotations

from typing import Any
from xml.etree import ElementTree

CHARACTER_WIDTH = 7.3
_COLOURS = ["#9ecae1", "#fdd0a2", "#c7e9c0", "#dadaeb", "#fcbba1", "#fff7bc", "#b2e2e2", "#f1b6da"]
_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"]


def colour(index: int) -> str:
    """A fill on which black text can be read."""
    return _COLOURS[index % len(_COLOURS)]


def bytes_text(count: float) -> str:
    """A size as people read it."""
    power = min(max(int(count).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.{1 if power else 0}f} {_UNITS[power]}"


def short_device(name: str) -> str:
    """A device's name without the parts that one machine's devices all have."""
    return name.replace("/job:localhost/replica:0/task:0/device:", "").replace("/replica:0", "")


class Picture:
    """An SVG image with a white ground."""

    def __init__(self, width: float, height: float) -> None:
        size = {"width": f"{width:.0f}", "height": f"{height:.0f}", "viewBox": f"0 0 {width:.0f} {height:.0f}"}
        font = {"font-family": "monospace", "font-size": "12"}
        self._root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **size, **font})
        self.add("rect", width="100%", height="100%", fill="white")

    def add(self, tag: str, text: str | None = None, tip: str | None = None, **attributes: Any) -> None:
        """Draw an element, which shows `tip` under the pointer. An attribute's `_` stands for a `-`."""
        spelt = {key.replace("_", "-"): _spelt(value) for key, value in attributes.items()}
        element = ElementTree.SubElement(self._root, tag, spelt)
        element.text = text
        if tip is not None:
            ElementTree.SubElement(element, "title").text = tip

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, encoding="unicode")


def _spelt(value: Any) -> str:
    return f"{value:.1f}" if isinstance(value, float) else str(value)
