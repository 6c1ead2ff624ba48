"""Fine-tune a small language model on several text domains, and compare risks by the worst domain's held-out loss.

    python examples/text_domains.py [--model NAME_OR_FOLDER] [COMMON.txt RARE.txt ...]

Each UTF-8 file is a domain. The first makes up 70% of the training texts, and the others share the rest. The default is
quotations in four languages, from ``apt install fortunes fortunes-de fortunes-es fortunes-it`` on Debian or Ubuntu.
It needs seawall's ``hugging-face`` extra, and downloads the model on first use.
"""

import argparse
import random
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean

from transformers import AutoModelForCausalLM, AutoTokenizer, TrainingArguments

import seawall as sw
from seawall.integrations.hugging_face import RiskTrainer

FORTUNES = Path("/usr/share/games/fortunes")
DEBIAN_FILES = {"English": "cookie", "German": "de/zitate", "Spanish": "es/refranes.fortunes", "Italian": "it/italia"}
COMMON_SHARE = 0.7
STEPS, BATCH, LENGTH, HELD_OUT = 30, 8, 32, 32  # a text has LENGTH tokens, and each domain holds HELD_OUT texts out


def read(name: str, path: Path, tokenizer, count: int) -> list[dict]:
    """The file's first `count` texts."""
    if not path.is_file():
        raise SystemExit(f"{path} is missing. Run this script with --help to see where to get it.")
    words = [word for word in path.read_text(encoding="utf-8").split() if word != "%"]  # "%" parts two fortunes
    tokens = tokenizer(" ".join(words[: count * LENGTH]), add_special_tokens=False, verbose=False)["input_ids"]
    if len(tokens) < count * LENGTH:
        raise SystemExit(f"{path} has {len(tokens)} tokens, and needs {count * LENGTH}. Lower --steps.")
    texts = [tokens[start : start + LENGTH] for start in range(0, count * LENGTH, LENGTH)]
    return [{"input_ids": text, "labels": text, "domain": name} for text in texts]


def split(files: dict[str, Path], tokenizer, n_texts: int) -> tuple[list[dict], list[dict], list[dict]]:
    """The training texts; as many drawn from them evenly by domain; and the held-out texts."""
    generator, n_rare = random.Random(0), max(round(n_texts * (1 - COMMON_SHARE) / (len(files) - 1)), 1)
    counts = [n_texts - n_rare * (len(files) - 1)] + [n_rare] * (len(files) - 1)
    training, balanced, held_out = [], [], []
    for (name, path), count in zip(files.items(), counts, strict=True):
        texts = read(name, path, tokenizer, HELD_OUT + count)
        generator.shuffle(texts)
        held_out += texts[:HELD_OUT]
        training += texts[HELD_OUT:]
        balanced += [texts[HELD_OUT + index % count] for index in range(n_texts // len(files))]
    return training, balanced, held_out


def fine_tune(risk: sw.Risk, texts: list[dict], held_out: list[dict], options: argparse.Namespace, seed: int) -> dict:
    """The held-out metrics after training on `texts`."""
    model = AutoModelForCausalLM.from_pretrained(options.model)
    model.get_input_embeddings().requires_grad_(False)  # they are half of a small model, and a CPU is slow enough
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        arguments = TrainingArguments(
            folder,
            max_steps=options.steps,
            per_device_train_batch_size=BATCH,
            learning_rate=2e-4,
            seed=seed,
            save_strategy="no",
            dataloader_pin_memory=False,
        )
        # All that differs from ordinary training: this class, and its last three arguments.
        trainer = RiskTrainer(
            model,
            arguments,
            train_dataset=texts,
            risk=risk,
            subgroup_column="domain",
            subgroup_names=sorted({text["domain"] for text in held_out}),
        )
        trainer.train()
        return trainer.evaluate(held_out)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args(argv)
    files = {path.stem: path for path in options.files} or {key: FORTUNES / name for key, name in DEBIAN_FILES.items()}
    if len(files) < max(len(options.files), 2):
        parser.error("give two or more files, with different names")
    training, balanced, held_out = split(files, AutoTokenizer.from_pretrained(options.model), options.steps * BATCH)

    keys = {name: f"eval_{name}_loss" for name in files} | {"worst": "eval_worst_subgroup_loss"}
    rows = [f"{'Held-out loss':22}" + "".join(f"{name:>16}" for name in keys)]
    for label, risk, texts in (
        ("Mean()", sw.Mean(), training),  # ordinary training
        ("WorstSubgroup()", sw.WorstSubgroup(), training),
        ("Mean(), drawn evenly", sw.Mean(), balanced),  # the usual remedy
    ):
        runs = [fine_tune(risk, texts, held_out, options, seed) for seed in range(options.seeds)]
        columns = ([run[key] for run in runs] for key in keys.values())
        rows.append(
            f"{label:22}" + "".join(f"{fmean(each):8.3f} ± {(max(each) - min(each)) / 2:.3f}" for each in columns)
        )
    rows.append(f"Means over {options.seeds} seeds, with half their range.")
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
