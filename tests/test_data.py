"""Calibration data, in the forms in which users have it."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import Net
from torch_ethos import CompileError, Pixels
from torch_ethos.cli.loading import load_samples

X = torch.arange(12 * 3 * 4 * 6.0).reshape(12, 3, 4, 6)
RGB = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
PLANES = torch.tensor(RGB).movedim(-1, 0) / 255


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def exported(*shapes):
    return torch.export.export(Net(lambda *inputs: sum(inputs)), tuple(map(torch.ones, shapes)))


def read(path, shape=(1, 3, 4, 6), **options):
    return torch.cat([args[0] for args, _ in load_samples(Path(path), exported(shape), **options)])


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize(
    ("path", "save"),
    [
        ("x.npy", lambda: np.save("x.npy", X.double())),
        ("x.npy", lambda: np.save("x.npy", np.asfortranarray(X.numpy().astype(">f4")))),
        ("x.npz", lambda: np.savez_compressed("x.npz", X)),
        ("x.pt", lambda: torch.save(X.clone().requires_grad_(), "x.pt")),
        ("x.pt", lambda: torch.save((X, torch.arange(12)), "x.pt")),
        ("x.pt", lambda: torch.save([(x, 7) for x in X], "x.pt")),
        ("x.pt", lambda: torch.save([{"image": x} for x in X.split(5)], "x.pt")),
        (".", lambda: [np.save(f"{number}.npy", x) for number, x in enumerate(X)]),
    ],
)
def test_arrays(path, save, batch):
    save()
    torch.testing.assert_close(read(path, (batch, 3, 4, 6)), X)


def test_tuples_go_to_several_inputs():
    torch.save([(x, -x) for x in X], "x.pt")
    calls = list(load_samples(Path("x.pt"), exported((1, 3, 4, 6), (1, 3, 4, 6))))
    torch.testing.assert_close(torch.cat([args[1] for args, _ in calls]), -X)


def test_subfolders_take_turns_and_junk_is_skipped():
    for name in ("a/.DS_Store", "a/._1.npy", "b/Thumbs.db", "__MACOSX/1.npy", ".cache/1.npy", "labels.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("junk")
    for number, x in enumerate(X):
        np.save(f"{'ab'[number % 2]}/{number}.npy", x)
    torch.testing.assert_close(read("."), X)


def test_a_folder_is_read_a_file_at_a_time():
    np.save("1.npy", X[0])
    Path("2.npy").write_text("junk")
    samples = load_samples(Path(), exported((1, 3, 4, 6)))
    next(samples)
    with pytest.raises(CompileError, match=r"2\.npy is no complete"):
        next(samples)


def turned():
    image = Image.fromarray(np.rot90(RGB))
    image.getexif()[0x0112] = 6  # the orientation
    return image


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (turned(), PLANES),
        (Image.fromarray(RGB).convert("RGBA"), PLANES),
        (Image.fromarray(RGB).quantize(), PLANES),
        (Image.fromarray(RGB[..., 0]), PLANES[0]),
        (Image.fromarray(RGB[..., 0].astype(np.uint16) * 257), PLANES[0]),
        (Image.new("RGB", (50, 70), (255, 0, 51)), torch.tensor([1, 0, 0.2])[:, None, None]),
    ],
)
def test_images(image, expected):
    image.save("photo.PNG", exif=image.getexif())
    torch.testing.assert_close(read("."), expected.expand(1, 3, 4, 6))


def test_each_channel_is_normalised_in_either_layout():
    Image.fromarray(RGB).save("photo.bmp")
    mean, std = [0.1, 0.2, 0.3], [0.5, 1, 2]
    expected = ((PLANES.movedim(0, -1) - torch.tensor(mean)) / torch.tensor(std))[None]
    torch.testing.assert_close(read(".", normalize=Pixels(mean, std)), expected.movedim(-1, 1))
    Image.fromarray(RGB.transpose(1, 0, 2)).save("photo.bmp")
    torch.testing.assert_close(read(".", (1, 6, 4, 3), normalize=Pixels(mean, std)), expected.transpose(1, 2))


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pt", "x.png", "x.jpg"])
@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_a_file_cut_short_is_named(name, share):
    np.save("x.npy", X), np.savez("x.npz", X), torch.save(X, "x.pt")
    Image.fromarray(RGB).save("x.png"), Image.fromarray(RGB).save("x.jpg")
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(CompileError, match=f"{name} is no complete"):
        read(name)


class LeavesAMark:
    def __reduce__(self):
        return open, ("mark", "w")


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pt"])
def test_pickled_objects_are_not_loaded(name):
    objects = np.array([LeavesAMark()])
    np.save("x.npy", objects), np.savez("x.npz", objects), torch.save(LeavesAMark(), "x.pt")
    with pytest.raises(CompileError, match=name):
        read(name)
    assert not Path("mark").exists()


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (X.byte(), {}, "is uint8"),
        (X, {"normalize": Pixels()}, "is for images"),
        (X[:3], {"shape": (4, 3, 4, 6)}, "too few"),
    ],
)
def test_what_would_calibrate_wrongly_is_refused(array, options, message):
    np.save("x.npy", array)
    with pytest.raises(CompileError, match=message):
        read("x.npy", **options)
