"""The real Trainer takes the steps of a plain loop, reports held-out risks, and resumes exactly."""

import pytest
import torch
import transformers
from torch import nn

import seawall as sw
from seawall import optim
from seawall.integrations.hugging_face import RiskTrainer
from tests.support.language import (
    BY_DOMAIN,
    DOMAINS,
    VOCABULARY,
    assert_same_weights,
    domain_numbers,
    logged_losses,
    make_arguments,
    make_model,
    make_texts,
    make_trainer,
    plain_loop,
    sgd,
    token_losses,
)

TEXTS = make_texts(21)  # the last step has two micro-batches, and the last of them one row

CASES = {
    "tail": (sgd, sw.CVaR(tail=0.3)),
    "domains": (sgd, sw.WorstSubgroup(penalty=0.1)),
    "measured curvature": (optim.DROSD, sw.WorstSubgroup()),
    "measured curvature and noise": (lambda model: optim.DROSD(model, optim.WassersteinBall()), sw.Chi2(radius=0.3)),
    "measured noise": (lambda model: optim.DROSD(model, optim.WassersteinBall(smoothness=50.0)), None),
    "double sgd": (lambda model: optim.DoubleSGD(model.parameters(), sw.CVaR(tail=0.3), lr=0.1), None),
    "spider": (lambda model: optim.DoubleSpider(model.parameters(), sw.Chi2(penalty=1), lr=0.1, period=3), None),
}


@pytest.mark.parametrize("case", CASES)
def test_training_equals_a_plain_loop(case, tmp_path):
    make_optimizer, risk = CASES[case]
    trainer = make_trainer(tmp_path, TEXTS, make_optimizer, risk=risk, settings={"logging_steps": 1}, **BY_DOMAIN)
    trainer.train()
    expected, losses = plain_loop(TEXTS, make_optimizer, risk)
    assert_same_weights(trainer.model, expected)
    assert logged_losses(trainer) == pytest.approx(losses, rel=1e-5)


def test_a_risk_of_rows_equals_a_plain_loop(tmp_path):
    trainer = make_trainer(tmp_path, TEXTS, sgd, risk=sw.CVaR(tail=0.3), per_row=True)
    trainer.train()
    assert_same_weights(trainer.model, plain_loop(TEXTS, sgd, sw.CVaR(tail=0.3), per_row=True)[0])


def test_accumulation_equals_one_large_batch_and_masked_batches_add_nothing(tmp_path):
    settings = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 6}
    trainer = make_trainer(tmp_path, TEXTS, sgd, settings=settings)
    trainer.train()
    assert_same_weights(trainer.model, plain_loop(TEXTS, sgd, batch=6, accumulation=1)[0])


@pytest.mark.parametrize("case", ["tail", "measured curvature", "double sgd"])
def test_a_step_without_any_target_warns_and_moves_nothing(case, tmp_path):
    make_optimizer, risk = CASES[case]
    trainer = make_trainer(tmp_path, [TEXTS[1]] * 4, make_optimizer, risk=risk, **BY_DOMAIN)
    with pytest.warns(sw.SkippedStepWarning, match="learns nothing.*-100"):
        trainer.train()
    torch.testing.assert_close(trainer.model.state_dict(), make_model().state_dict(), rtol=0, atol=0)
    with pytest.warns(UserWarning, match="has no loss.*-100"):
        trainer.evaluate([TEXTS[1]])


def test_a_trainer_without_a_private_method_is_refused(tmp_path, monkeypatch):
    monkeypatch.delattr(transformers.Trainer, "_save_optimizer_and_scheduler")
    with pytest.raises(ImportError, match=r"_save_optimizer_and_scheduler, which transformers .* lacks"):
        make_trainer(tmp_path, TEXTS, sgd)


SMALL = {"vocab_size": VOCABULARY, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
BERT = transformers.BertConfig(**SMALL, intermediate_size=8, num_labels=VOCABULARY)
T5 = transformers.T5Config(vocab_size=VOCABULARY, d_model=8, d_kv=4, d_ff=8, num_layers=1, decoder_start_token_id=0)
DECODER = {"vocab_size": VOCABULARY, "d_model": 8, "decoder_layers": 1, "decoder_attention_heads": 2}
KINDS = {
    "bart's decoder": lambda: transformers.BartForCausalLM(transformers.BartConfig(**DECODER, decoder_ffn_dim=8)),
    "trocr's decoder": lambda: transformers.TrOCRForCausalLM(transformers.TrOCRConfig(**DECODER, decoder_ffn_dim=8)),
    "causal": lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL, intermediate_size=8)),
    "masked": lambda: transformers.BertForMaskedLM(BERT),
    "tokens": lambda: transformers.BertForTokenClassification(BERT),
    "texts": lambda: transformers.BertForSequenceClassification(BERT),
    "translation": lambda: transformers.T5ForConditionalGeneration(T5),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_mean_equals_the_ordinary_trainer(kind, tmp_path):
    texts = [text | {"labels": int(text["input_ids"][0])} for text in TEXTS] if kind == "texts" else TEXTS
    settings = {"per_device_train_batch_size": 7, "gradient_accumulation_steps": 1, "max_grad_norm": 1}
    weights = []
    for make in (transformers.Trainer, RiskTrainer):
        torch.manual_seed(0)
        model = KINDS[kind]()
        make(model, make_arguments(tmp_path, **settings), train_dataset=texts, optimizers=(sgd(model), None)).train()
        weights.append(model.state_dict())
    torch.testing.assert_close(*weights)


def test_a_loss_function_serves_a_regression(tmp_path):
    def squares(outputs, targets):
        return (outputs.logits[:, 0] - targets).square()

    model = transformers.BertForSequenceClassification(transformers.BertConfig(**SMALL, num_labels=1))
    texts = [text | {"labels": index / 10} for index, text in enumerate(TEXTS)]
    with pytest.raises(sw.InputError, match=r"not one class for each of the logits.*Pass loss_fn="):
        RiskTrainer(model, make_arguments(tmp_path)).evaluate(texts)
    metrics = RiskTrainer(model, make_arguments(tmp_path), risk=sw.CVaR(tail=1 / 7), loss_fn=squares).evaluate(texts)
    batch = transformers.default_data_collator(texts)
    worst = squares(model(batch["input_ids"]), batch["labels"]).topk(3).values
    assert metrics["eval_risk"] == pytest.approx(worst.mean().item())


@pytest.mark.parametrize("case", ["tail", "domains", "measured curvature and noise", "spider"])
def test_a_resumed_run_equals_an_unbroken_one(case, tmp_path):
    make_optimizer, risk = CASES[case]
    settings = {"save_strategy": "steps", "save_steps": 2, "train_sampling_strategy": "random", "max_steps": 5}
    settings |= {"lr_scheduler_type": "linear"}
    unbroken, resumed = (
        make_trainer(tmp_path / name, TEXTS, make_optimizer, dropout=0.1, risk=risk, settings=settings, **BY_DOMAIN)
        for name in ("unbroken", "resumed")
    )
    unbroken.train()
    resumed.train(str(tmp_path / "unbroken/checkpoint-2"))
    assert_same_weights(resumed.model, unbroken.model, tolerance=0)


def test_state_that_is_missing_or_means_something_else_starts_anew_with_a_warning(tmp_path):
    def train(checkpoint=None, names=DOMAINS):
        settings = {"save_strategy": "steps", "save_steps": 1, "max_steps": 2}
        options = BY_DOMAIN | {"subgroup_names": names, "risk": sw.WorstSubgroup()}
        make_trainer(tmp_path, TEXTS, sgd, settings=settings, **options).train(checkpoint and str(checkpoint))

    train()
    with pytest.warns(UserWarning, match=r"was saved with .*'news', 'code', 'law'.* starts anew"):
        train(tmp_path / "checkpoint-1", DOMAINS[::-1])
    (tmp_path / "checkpoint-1/online_risk.pt").unlink()
    with pytest.warns(UserWarning, match=r"has no online_risk\.pt"):
        train(tmp_path / "checkpoint-1")


def test_a_checkpoint_of_another_risk_loads_with_a_warning(tmp_path):
    settings = {"save_strategy": "steps", "save_steps": 1, "max_steps": 2}
    make_trainer(tmp_path, TEXTS, sgd, settings=settings, risk=sw.CVaR(tail=0.3)).train()
    with pytest.warns(UserWarning, match=r"saved under CVaR\(tail=0.3\).* under KL"):
        make_trainer(tmp_path, TEXTS, sgd, settings=settings, risk=sw.KL(penalty=1)).train(f"{tmp_path}/checkpoint-1")


OVERLAPPING = sw.Subgroups([[True, False], [True, True]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": sw.WorstSubgroup(adjustment=1)}, "Give subgroup_sizes"),
        ({"risk": sw.WorstSubgroup(shrinkage=1)}, "Give subgroup_sizes"),
        ({"subgroup_column": OVERLAPPING}, "subgroup_column must be the name of a column"),
        ({"subgroup_names": OVERLAPPING}, "subgroup_names must be a list"),
    ],
)
def test_sized_and_overlapping_subgroups_are_refused(options, message, tmp_path):
    with pytest.raises(sw.InputError, match=message):
        make_trainer(tmp_path, TEXTS, sgd, **BY_DOMAIN | {"risk": sw.WorstSubgroup()} | options)


def test_each_run_of_model_init_starts_anew(tmp_path):
    options = {"optimizer_cls_and_kwargs": (optim.DROSD, {}), "risk": sw.CVaR(tail=0.3), "train_dataset": TEXTS}
    trainer = RiskTrainer(args=make_arguments(tmp_path), model_init=lambda: make_model(), **options)
    trainer.train()
    first = trainer.model
    trainer.train()
    assert trainer.model is not first
    assert_same_weights(trainer.model, first, tolerance=0)


def test_evaluation_reports_each_domain_and_the_risk_of_all_tokens(tmp_path):
    options = BY_DOMAIN | {"subgroup_names": [*DOMAINS, "absent"]}
    metrics = RiskTrainer(make_model(), make_arguments(tmp_path), risk=sw.KL(penalty=1), **options).evaluate(TEXTS)
    losses, mask = token_losses(make_model(), TEXTS)
    means = {name: losses[mask & (domain_numbers(TEXTS) == n)[:, None]].mean().item() for n, name in enumerate(DOMAINS)}
    assert {name: metrics[f"eval_{name}_loss"] for name in DOMAINS} == pytest.approx(means)
    assert metrics["eval_worst_subgroup_loss"] == pytest.approx(max(means.values()))
    assert metrics["eval_loss"] == pytest.approx(losses[mask].mean().item())
    assert metrics["eval_risk"] == pytest.approx(losses[mask].exp().mean().log().item())
    assert "eval_absent_loss" not in metrics


def test_evaluating_between_steps_leaves_training_as_it_is_and_can_choose_the_best_model(tmp_path):
    settings = {"eval_strategy": "steps", "eval_steps": 1, "metric_for_best_model": "worst_subgroup_loss"}
    risk = sw.WorstSubgroup()
    trainer = make_trainer(tmp_path, TEXTS, sgd, risk=risk, settings=settings, eval_dataset=TEXTS, **BY_DOMAIN)
    trainer.train()
    assert_same_weights(trainer.model, plain_loop(TEXTS, sgd, risk)[0])
    risks = [entry["eval_risk"] for entry in trainer.state.log_history if "eval_risk" in entry]
    assert trainer.state.best_metric == pytest.approx(min(risks))


@pytest.mark.parametrize("columns", [["input_ids"], ["input_ids", "domain"]])
def test_predicting_needs_no_labels(columns, tmp_path):
    trainer = RiskTrainer(make_model(), make_arguments(tmp_path), risk=sw.WorstSubgroup(), **BY_DOMAIN)
    logits = trainer.predict([{key: text[key] for key in columns} for text in TEXTS]).predictions
    expected = make_model()(torch.stack([text["input_ids"] for text in TEXTS])).logits
    torch.testing.assert_close(torch.from_numpy(logits), expected)


def test_drosd_measures_under_bf16_and_activation_checkpointing(tmp_path):
    model = make_model(dropout=0.1).float()
    arguments = make_arguments(tmp_path, bf16=True, activation_checkpointing=True, max_steps=3)
    optimizer = optim.DROSD(model)
    RiskTrainer(model, arguments, train_dataset=TEXTS, optimizers=(optimizer, None), risk=sw.CVaR(tail=0.5)).train()
    assert optimizer.diagnostics["step"] == 3
    assert optimizer.diagnostics["curvature"] > 0


def test_only_a_length_that_ignores_the_gradients_scale_may_be_clipped(tmp_path):
    settings = {"max_grad_norm": 1.0}
    for make_optimizer in (lambda model: optim.DROSD(model, optim.FixedLength(0.01)), optim.DROSD):
        make_trainer(tmp_path, TEXTS, make_optimizer, settings=settings).train()
    for case in ("measured noise", "spider"):
        with pytest.raises(sw.InputError, match="Set max_grad_norm=0"):
            make_trainer(tmp_path, TEXTS, CASES[case][0], settings=settings).train()


def test_a_model_whose_loss_has_another_term_is_refused(tmp_path):
    experts = {"num_local_experts": 2, "num_experts_per_tok": 1, "output_router_logits": True}
    config = transformers.MixtralConfig(**SMALL, **experts, intermediate_size=8, num_key_value_heads=2)
    trainer = RiskTrainer(transformers.MixtralForCausalLM(config), make_arguments(tmp_path), train_dataset=TEXTS)
    with pytest.raises(sw.InputError, match=r"own loss.*is not the mean cross-entropy"):
        trainer.train()


def without(column):
    return [{key: value for key, value in text.items() if key != column} for text in TEXTS]


def mean_loss(outputs, targets):
    return nn.functional.cross_entropy(outputs.logits.mT, targets)


def packed(rows):
    return {key: torch.cat([row[key][:3] for row in rows])[None] for key in ("input_ids", "labels")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"risk": "cvar"}, "must be a seawall risk"),
        ({"risk": sw.WorstSubgroup()}, "pass subgroup_column= and subgroup_names="),
        ({"subgroup_column": "domain"}, "subgroup_names must be a list"),
        ({"subgroup_names": DOMAINS}, "subgroup_column must be the name"),
        (BY_DOMAIN | {"subgroup_names": set(DOMAINS)}, "subgroup_names must be a list"),
        (BY_DOMAIN | {"subgroup_names": ["news", "code", "laws"]}, "got 'law'. Did you mean 'laws'"),
        (BY_DOMAIN | {"subgroup_column": "topic"}, "no column 'topic'"),
        (BY_DOMAIN | {"texts": [TEXTS[0], *without("domain")]}, "Some rows lack the column"),
        (BY_DOMAIN | {"data_collator": packed}, "made 1 rows of 2"),
        ({"texts": without("labels")}, "must hold a tensor named 'labels'"),
        ({"loss_fn": mean_loss}, 'reduction="none"'),
        ({"compute_loss_func": mean_loss}, "Pass loss_fn="),
        ({"settings": {"label_smoothing_factor": 0.1}}, "Pass loss_fn="),
        ({"make_optimizer": CASES["spider"][0], "risk": sw.Mean()}, "brings its own risk"),
    ],
)
def test_bad_input_is_named(options, message, tmp_path):
    with pytest.raises(sw.InputError, match=message):
        make_trainer(tmp_path, **{"texts": TEXTS, "make_optimizer": sgd} | options).train()


@pytest.mark.parametrize("case", ["measured curvature and noise", "measured noise"])
def test_a_lone_micro_batch_gives_no_step_under_measured_noise(case, tmp_path):
    settings = {"per_device_train_batch_size": 7, "gradient_accumulation_steps": 2, "num_train_epochs": 2}
    trainer = make_trainer(tmp_path, TEXTS, CASES[case][0], settings=settings)
    trainer.train()
    assert (trainer.state.global_step, trainer._bare_optimizer.param_groups[0]["progress"]["step"]) == (4, 2)
    with pytest.raises(sw.InputError, match="gradient_accumulation_steps to 2"):
        make_trainer(tmp_path, TEXTS, CASES[case][0], settings={"gradient_accumulation_steps": 1}).train()


def test_subgroups_are_logged_and_the_worst_accuracy_is_reported(tmp_path):
    trainer = make_trainer(tmp_path, TEXTS, sgd, risk=sw.WorstSubgroup(), settings={"logging_steps": 1}, **BY_DOMAIN)
    trainer.train()
    last = trainer.state.log_history[-2]
    assert sum(last[f"subgroup_weight/{name}"] for name in DOMAINS) == pytest.approx(1)
    assert all(1 < last[f"subgroup_loss/{name}"] < 4 for name in DOMAINS)
    assert list(trainer.averaged_subgroup_weights) == DOMAINS
    metrics, accuracies = trainer.evaluate(TEXTS), []
    for name in DOMAINS:
        batch = transformers.default_data_collator([text for text in TEXTS if text["domain"] == name])
        targets = batch["labels"][:, 1:]
        hits = trainer.model(batch["input_ids"]).logits[:, :-1].argmax(-1) == targets
        accuracies.append(hits[targets != -100].double().mean().item())
        assert metrics[f"eval_{name}_accuracy"] == pytest.approx(accuracies[-1])
    assert metrics["eval_worst_subgroup_accuracy"] == pytest.approx(min(accuracies))


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("by_token", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_model_has_no_excess_over_its_own_losses(by_token, per_row, side, tmp_path):
    model, texts = make_model(), []
    for text in TEXTS[2:8]:
        tokens = text["labels"][text["labels"] != -100]
        losses = token_losses(model, [{"input_ids": tokens, "labels": tokens}])[0][0].detach()
        reference = [99.0, *losses.tolist()] if by_token else losses.mean().item()
        texts.append({"input_ids": tokens, "domain": text["domain"], "reference": reference})

    def collate(rows):
        tokens = nn.utils.rnn.pad_sequence([row["input_ids"] for row in rows], True, -100, side)
        mask = (tokens != -100).long()
        places = (mask.cumsum(1) - 1).clamp(min=0)
        labels = tokens.masked_fill(places == 0, -100)
        return {"input_ids": tokens.clamp(min=0), "attention_mask": mask, "position_ids": places, "labels": labels}

    options = {"risk": sw.WorstSubgroup(), "baseline_column": "reference", "per_row": per_row, "data_collator": collate}
    trainer = make_trainer(tmp_path, texts, sgd, **options, **BY_DOMAIN)
    assert trainer.train().training_loss == pytest.approx(0, abs=1e-5)


def test_a_baseline_of_the_wrong_length_is_refused(tmp_path):
    trainer = make_trainer(tmp_path, [text | {"old": [1.0, 2.0]} for text in TEXTS], sgd, baseline_column="old")
    with pytest.raises(sw.InputError, match="one for each of its labels"):
        trainer.train()


@pytest.mark.parametrize(
    ("metric", "held_out", "logged"),
    [("eval_risk", TEXTS, "eval_risk"), ("risk", TEXTS, "eval_risk"), ("new_risk", {"new": TEXTS}, "eval_new_risk")],
    ids=["prefixed", "bare", "named dataset"],
)
def test_the_checkpoint_with_the_lowest_risk_is_kept(metric, held_out, logged, tmp_path):
    settings = {"eval_strategy": "steps", "save_strategy": "steps", "eval_steps": 2, "save_steps": 2}
    settings |= {"load_best_model_at_end": True, "metric_for_best_model": metric}
    trainer = make_trainer(tmp_path, TEXTS, sgd, risk=sw.CVaR(tail=0.5), settings=settings, eval_dataset=held_out)
    trainer.train()
    risks = [entry[logged] for entry in trainer.state.log_history if logged in entry]
    assert trainer.evaluate()[logged] == pytest.approx(min(risks), rel=1e-9)
    assert min(risks) < 0.99 * max(risks)


def test_a_metric_of_the_users_own_keeps_its_direction(tmp_path):
    assert make_trainer(tmp_path, TEXTS, sgd, settings={"metric_for_best_model": "credit_risk"}).args.greater_is_better


@pytest.mark.parametrize("compute_metrics", [None, lambda _: {"score": 0.25}], ids=["alone", "with a metric"])
def test_a_search_does_not_add_losses_and_accuracies_together(compute_metrics, tmp_path, monkeypatch):
    monkeypatch.setattr(transformers.Trainer, "hyperparameter_search", lambda _, space, objective: objective)
    trainer = make_trainer(tmp_path, TEXTS, sgd, risk=sw.WorstSubgroup(), compute_metrics=compute_metrics, **BY_DOMAIN)
    objective, metrics = trainer.hyperparameter_search(), trainer.evaluate(TEXTS)
    assert objective(metrics) == (0.25 if compute_metrics else metrics["eval_risk"])
