"""Files like Fashion-MNIST's, of images whose class is a bright row."""

import gzip

import torch


def write_images(folder, part, count):
    labels = (torch.arange(count) % 10).to(torch.uint8)
    images = torch.zeros(count, 28, 28, dtype=torch.uint8)
    images[torch.arange(count), 2 * labels.long() + 4] = 255
    for name, header, content in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
        (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(bytes(header) + content.numpy().tobytes()))
