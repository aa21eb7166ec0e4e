"""A synthetic ImageFolder that costs about as much to decode as ImageNet."""

import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

_CLASSES, _IMAGES_A_CLASS = 8, 32
_WIDTH, _HEIGHT = 500, 375  # ImageNet's commonest size
_QUALITY = 90  # with the grain below, files come to its mean of about 110 kB
_GRAIN = 17


def synthetic_images(cache: Path) -> Path:
    """The folder of synthetic images, which is created atomically on first use."""
    folder = cache / "synthetic-images-1"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "synthetic-images.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as staging:
                _draw(Path(staging) / "images")
                (Path(staging) / "images").rename(folder)
    return folder


def _draw(folder: Path) -> None:
    from PIL import Image  # part of the worker extra

    random = np.random.default_rng(0)
    for label in range(_CLASSES):
        (folder / f"class{label}").mkdir(parents=True)
        for number in range(_IMAGES_A_CLASS):
            patches = Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8))
            scene = np.asarray(patches.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC))
            grain = random.normal(0, _GRAIN, (_HEIGHT, _WIDTH, 1))
            picture = Image.fromarray(np.clip(scene + grain, 0, 255).astype(np.uint8))
            picture.save(folder / f"class{label}" / f"{number}.jpg", quality=_QUALITY)
