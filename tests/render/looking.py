"""Reads what a browser shows."""

import io

import numpy as np
from PIL import Image

MARKUP = '</script><img src=x onerror="throw 1">&amp;'


def pixels(png):
    """Red, green and blue, each by row and column."""
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), int).transpose(2, 0, 1)


def places(picture, strong):
    """(n, 2): x and y of the pixels in which the named channels outshine the others, as "rg" does for yellow."""
    chosen = np.array([channel in strong for channel in "rgb"])
    return np.argwhere(picture[chosen].min(axis=0) > 2 * picture[~chosen].max(axis=0) + 30)[:, ::-1]


def table(page, name):
    rows = page.locator(f"#{name} tr")
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
