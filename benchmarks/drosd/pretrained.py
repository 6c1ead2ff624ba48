"""Models to fine-tune, and their data."""

import copy
import functools
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks._data import find
from benchmarks.drosd.datasets import Split
from benchmarks.online.cifar_features import IMAGENET_MEAN, IMAGENET_STD, Images

FORTUNES = Path("/usr/share/games/fortunes")  # Debian's fortunes


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> Tensor:
        return self.model(inputs).logits


@functools.cache
def _load(kind: str, name: str, **options: object) -> nn.Module:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng():
        torch.manual_seed(0)  # of a new head
        return getattr(transformers, kind).from_pretrained(name, **options).train()


def _with_lora(model: nn.Module, **options: object) -> nn.Module:
    from peft import LoraConfig, get_peft_model

    return Logits(get_peft_model(copy.deepcopy(model), LoraConfig(r=8, lora_alpha=16, **options)))


def distilgpt2_with_lora() -> nn.Module:
    return _with_lora(_load("AutoModelForCausalLM", "distilbert/distilgpt2"), fan_in_fan_out=True)


def resnet(depth: int) -> nn.Module:
    options = {"num_labels": 10, "ignore_mismatched_sizes": True}
    return Logits(copy.deepcopy(_load("AutoModelForImageClassification", f"microsoft/resnet-{depth}", **options)))


def dinov2() -> nn.Module:
    """Its first four blocks."""
    model = _load("AutoModelForImageClassification", "facebook/dinov2-small", num_labels=10, num_hidden_layers=4)
    return Logits(copy.deepcopy(model))


class T5WithLora(nn.Module):
    """Reads the first half of a row, and writes the second."""

    def __init__(self) -> None:
        super().__init__()
        self.model = _with_lora(_load("AutoModelForSeq2SeqLM", "google-t5/t5-small")).model

    def forward(self, tokens: Tensor) -> Tensor:
        read, written = tokens.chunk(2, 1)
        return self.model(input_ids=read, decoder_input_ids=written).logits


def _windows(name: str, text: str, length: int) -> Split:
    from transformers import AutoTokenizer

    rows = torch.tensor(AutoTokenizer.from_pretrained(name)(text, verbose=False)["input_ids"]).unfold(
        0, length + 1, length
    )
    training, held_out = rows[:-400], rows[-400::16]
    return training[:, :-1], training[:, 1:], held_out[:, :-1], held_out[:, 1:]


@functools.cache
def quotations(_: Path) -> Split:
    inputs, targets, held_inputs, held_targets = _windows(
        "google-t5/t5-small", find(FORTUNES / "computers").read_text(), 24
    )
    return inputs, targets[:, 12:], held_inputs, held_targets[:, 12:]


@functools.cache
def shakespeare(data: Path) -> Split:
    return _windows("distilbert/distilgpt2", find(data / "tinyshakespeare/input.txt").read_text()[:400_000], 48)


@functools.cache
def cifar(data: Path) -> Split:
    pixels, labels = map(torch.tensor, Images(data).read(0, 3500))
    mean, std = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1)
    images = (nn.functional.interpolate(pixels / 255, 48, mode="bilinear") - mean) / std
    return images[:3000], labels[:3000].long(), images[3000:], labels[3000:].long()
