"""An image file, as the input of a model."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from torch_ethos.errors import CompileError
from torch_ethos.formats import Pixels
from torch_ethos.interface import Slot

SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")  # Pillow hands some others to outside programs
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def load_image(path: Path, slot: Slot, pixels: Pixels) -> torch.Tensor:
    """Upright, of the input's size and channels, and normalised; a uint8 input gets the pixels as they are."""
    shape, is_float = slot.shape[-3:], bool(slot.dtype and slot.dtype.is_floating_point)
    if len(slot.shape) not in (3, 4) or not {shape[0], shape[2]} & set(_MODES):
        raise CompileError(f"{path} is an image, but input {slot.name!r} has the shape {list(slot.shape)}")
    if not is_float and slot.dtype != torch.uint8:
        raise CompileError(f"{path} is an image, but input {slot.name!r} is {slot.dtype}")
    is_planar = shape[0] in _MODES
    channels, height, width = shape if is_planar else (shape[2], *shape[:2])
    gain, offset = (terms[0] for terms in pixels.terms(4))
    if len(gain) not in (1, channels):
        raise CompileError(f"input {slot.name!r} has {channels} channels; give one mean and std, or one each")
    with path.open("rb") as file:
        try:
            planes = _planes(ImageOps.exif_transpose(Image.open(file, formats=_FORMATS)), channels, (width, height))
        except Exception as error:
            raise CompileError(f"{path} is no complete image ({type(error).__name__}). Remove or replace it.") from None
    x = torch.from_numpy(planes * gain + offset if is_float else planes.round().astype(np.uint8))
    return (x if is_planar else x.movedim(0, -1)).reshape(*[1] * (len(slot.shape) - 3), *shape)


def _planes(image: Image.Image, channels: int, size: tuple[int, int]) -> np.ndarray:
    """From 0 to 255."""
    if image.mode.startswith(("I", "F")):  # grey of more than 8 bits, which convert() would clip
        white = 1 if image.mode == "F" else 65535
        grey = Image.fromarray(np.asarray(image, np.float32) * np.float32(255 / white))
        bands = [grey, grey, grey, Image.new("F", size, 255)][:channels]
    else:
        bands = list(image.convert(_MODES[channels]).split())
    return np.stack([np.asarray(band.resize(size, Image.Resampling.BILINEAR), np.float32) for band in bands])
