"""A tiny language model, texts from three domains, and the plain loop that the Trainer must equal."""

from functools import partial

import torch
from torch import nn
from transformers import GPT2Config, GPT2LMHeadModel, TrainingArguments, default_data_collator

import seawall as sw
from seawall.integrations.hugging_face import RiskTrainer

DOMAINS = ["news", "code", "law"]
BY_DOMAIN = {"subgroup_column": "domain", "subgroup_names": DOMAINS}
VOCABULARY, LENGTH = 11, 6


def make_model(dropout=0.0):
    torch.manual_seed(0)
    sizes = {"vocab_size": VOCABULARY, "n_positions": LENGTH, "n_embd": 8, "n_layer": 1, "n_head": 2}
    dropouts = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), dropout)
    config = GPT2Config(**sizes, **dropouts, initializer_range=0.3, bos_token_id=0, eos_token_id=0)
    return GPT2LMHeadModel(config).double()


def make_texts(count):
    """Texts of unequal length. The second has no labels at all."""
    generator = torch.Generator().manual_seed(1)
    tokens = torch.randint(VOCABULARY, (count, LENGTH), generator=generator)
    lengths = torch.randint(2, LENGTH + 1, (count, 1), generator=generator)
    lengths[1] = 0
    labels = tokens.masked_fill(torch.arange(LENGTH) >= lengths, -100)
    domains = torch.randint(len(DOMAINS), (count,), generator=generator)
    return [
        {"input_ids": row, "labels": targets, "domain": DOMAINS[domain], "source": "unused"}
        for row, targets, domain in zip(tokens, labels, domains, strict=True)
    ]


def make_arguments(folder, **changes):
    quiet = {"use_cpu": True, "disable_tqdm": True, "report_to": "none", "save_strategy": "no"}
    plain = {"train_sampling_strategy": "sequential", "lr_scheduler_type": "constant", "max_grad_norm": 0}
    sizes = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 3, "num_train_epochs": 1}
    return TrainingArguments(str(folder), **quiet | plain | sizes | changes)


def make_trainer(folder, texts, make_optimizer, *, dropout=0.0, settings=None, **options):
    model = make_model(dropout)
    arguments = make_arguments(folder, **settings or {})
    return RiskTrainer(model, arguments, train_dataset=texts, optimizers=(make_optimizer(model), None), **options)


def logged_losses(trainer):
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def sgd(model):
    return torch.optim.SGD(model.parameters(), lr=0.1)


def token_losses(model, texts):
    """The loss of predicting each token from those before it, and which of them count."""
    batch = default_data_collator(texts)
    logits, targets = model(batch["input_ids"]).logits[:, :-1], batch["labels"][:, 1:]
    return nn.functional.cross_entropy(logits.mT, targets, reduction="none"), targets != -100


def domain_numbers(texts):
    return torch.tensor([DOMAINS.index(text["domain"]) for text in texts])


def plain_loop(texts, make_optimizer, risk=None, *, batch=2, accumulation=3, per_row=False):
    """The trained model, and each step's loss."""
    model, values = make_model(), []
    optimizer = make_optimizer(model)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1.0)
    by_domain = isinstance(risk, sw.WorstSubgroup)
    criterion = sw.OnlineRisk(risk or sw.Mean(), n_subgroups=len(DOMAINS) if by_domain else None)

    def closure(micro_batches):
        optimizer.zero_grad()
        tokens = sum(int((text["labels"][1:] != -100).sum()) for part in micro_batches for text in part)
        value = 0.0
        for part in micro_batches:
            losses, weights = token_losses(model, part)
            if per_row:
                losses, weights = (losses * weights).sum(1) / weights.sum(1).clamp(min=1), weights.sum(1)
            subgroups = domain_numbers(part) if by_domain else None
            loss = criterion(losses, sample_weight=weights, subgroups=subgroups, total_weight=tokens)
            loss.backward()
            value += loss.item()
            if isinstance(optimizer, sw.optim.DROSD):
                optimizer.observe()
        return value

    parts = [texts[start : start + batch] for start in range(0, len(texts), batch)]
    for start in range(0, len(parts), accumulation):
        micro_batches = parts[start : start + accumulation]
        if hasattr(optimizer, "threshold"):
            values.append(optimizer.step([partial(token_losses, model, part) for part in micro_batches]).item())
        else:
            values.append(closure(micro_batches))
            optimizer.step()
        schedule.step()
    return model, values


def assert_same_weights(model, expected, tolerance=1e-9):
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=tolerance)
    moved = [(a - b).abs().max() for a, b in zip(model.parameters(), make_model().parameters(), strict=True)]
    assert max(moved) > max(100 * tolerance, 1e-4)
