"""The example runs from files to its table, on small images whose class is a bright row."""

import gzip

import pytest
import torch

from examples import rare_classes


def write_images(folder, part, count):
    labels = (torch.arange(count) % 10).to(torch.uint8)
    images = torch.zeros(count, 28, 28, dtype=torch.uint8)
    images[torch.arange(count), 2 * labels.long() + 4] = 255
    for name, header, content in (("images-idx3", 16, images), ("labels-idx1", 8, labels)):
        (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(bytes(header) + content.numpy().tobytes()))


def test_each_risk_learns_even_the_rare_classes(tmp_path, capsys, monkeypatch):
    write_images(tmp_path, "train", 2000)
    write_images(tmp_path, "t10k", 20)
    monkeypatch.setattr(rare_classes, "BATCH", 32)
    rare_classes.main(["--data", str(tmp_path), "--steps", "80"])
    output = capsys.readouterr()
    rows = [line.split()[:3] for line in output.out.splitlines()[1:]]
    assert rows == [[repr(risk), "100.0%", "100.0%"] for risk in rare_classes.RISKS]
    assert "100%" in output.err


def test_missing_data_is_named(tmp_path):
    with pytest.raises(SystemExit, match=r"train-images-idx3-ubyte\.gz is missing"):
        rare_classes.main(["--data", str(tmp_path)])
