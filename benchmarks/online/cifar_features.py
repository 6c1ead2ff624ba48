"""ResNet-50 features of CIFAR-10's training images, cached in shards so that a run can stop and go on.

python -m benchmarks.online.cifar_features --data DIR --resolution 64
"""

import argparse
import io
import zlib
from pathlib import Path

import numpy as np
import torch

from benchmarks._data import find
from benchmarks.online.harness import CACHE, Deadline, options

IMAGES, SHARD, BATCH = 50_000, 500, 100
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Images:
    """The official binary files, or one ``.npz`` of JPEG copies if only that is there."""

    def __init__(self, data: Path) -> None:
        self.jpeg = data / "cifar10/cifar10_jpegbytes.npz"
        self.official = data / "cifar10/cifar-10-batches-bin"
        self.source = "jpeg" if self.jpeg.exists() and not self.official.exists() else "official"

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Bytes shaped (images, 3, 32, 32), and labels."""
        if self.source == "official":
            files = [np.fromfile(find(self.official / f"data_batch_{part}.bin"), np.uint8) for part in range(1, 6)]
            records = np.concatenate(files).reshape(-1, 1 + 3 * 32 * 32)[start:stop]
            return records[:, 1:].reshape(-1, 3, 32, 32), records[:, 0]
        from PIL import Image

        with np.load(self.jpeg) as archive:
            content, offsets, labels = archive["jpeg_train"], archive["offsets_train"], archive["y_train"]
        pictures = [Image.open(io.BytesIO(content[offsets[i] : offsets[i + 1]])) for i in range(start, stop)]
        return np.stack(pictures).transpose(0, 3, 1, 2), labels[start:stop]


def load_features(
    data: Path, resolution: int, deadline: Deadline, count: int = IMAGES
) -> tuple[torch.Tensor, torch.Tensor]:
    """The 2,048 pooled features and the label of each image. Missing shards are computed first."""
    images = Images(data)
    folder = CACHE / f"cifar-{images.source}-{resolution}-{zlib.crc32(Path(__file__).read_bytes()):x}"
    folder.mkdir(parents=True, exist_ok=True)
    paths = {start: folder / f"{start}.pt" for start in range(0, count, SHARD)}
    network = None
    for start, path in paths.items():
        if not path.exists():
            deadline.check()
            network = network or resnet()
            pixels, labels = map(torch.tensor, images.read(start, start + SHARD))
            features = torch.cat([features_of(network, batch, resolution) for batch in pixels.split(BATCH)])
            torch.save((features, labels.long()), path.with_suffix(".part"))
            path.with_suffix(".part").rename(path)
    features, labels = zip(*(torch.load(path) for path in paths.values()), strict=True)
    return torch.cat(features), torch.cat(labels)


def resnet() -> torch.nn.Module:
    from transformers import ResNetForImageClassification

    classifier = ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    return classifier.resnet.eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def features_of(network: torch.nn.Module, pixels: torch.Tensor, resolution: int) -> torch.Tensor:
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1)
    resized = torch.nn.functional.interpolate(pixels / 255, resolution, mode="bilinear")
    return network(((resized - mean) / std).contiguous(memory_format=torch.channels_last)).pooler_output.flatten(1)


def add_resolution(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--resolution", type=int, default=64, help="pixels a side; ResNet-50 was trained at 224")
    return parser


if __name__ == "__main__":
    arguments = add_resolution(options(__doc__)).parse_args()
    features, _ = load_features(arguments.data, arguments.resolution, Deadline(arguments.seconds))
    print(f"Cached features of shape {tuple(features.shape)}.")
