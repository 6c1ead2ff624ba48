"""DROSD under Hugging Face's own Trainer and Accelerate, with their clipping and accumulation."""

import accelerate
import peft
import pytest
import torch
import transformers

from seawall.optim import DROSD

TOKENS = (torch.arange(64)[:, None] + torch.arange(8)) % 16


def language_model():
    torch.manual_seed(0)
    sizes = {"vocab_size": 16, "n_embd": 16, "n_layer": 1, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, initializer_range=0.1))


@pytest.mark.parametrize("lora", [False, True])
def test_the_stock_trainer_gets_most_of_adamws_drop(lora, tmp_path):
    def drop(build):
        model = language_model()
        if lora:
            model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["c_attn", "c_fc"], fan_in_fan_out=True))
        before = model.eval()(input_ids=TOKENS, labels=TOKENS).loss
        settings = {
            "max_steps": 30 if lora else 60,
            "gradient_accumulation_steps": 2,
            "learning_rate": 0.02,
            "save_strategy": "no",
        }
        arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, disable_tqdm=True, **settings)
        texts = [{"input_ids": each, "labels": each} for each in TOKENS]
        transformers.Trainer(model, arguments, train_dataset=texts, optimizers=(build(model), None)).train()
        return before - model.eval()(input_ids=TOKENS, labels=TOKENS).loss

    assert drop(DROSD) > 0.8 * drop(lambda _: None) > 0.3


def test_accelerate_equals_a_plain_loop():
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=2)
    model, plain = language_model().eval(), language_model().eval()
    model, optimizer = accelerator.prepare(model, DROSD(model))
    own = DROSD(plain)
    for batch in TOKENS.split(8):
        for part in batch.split(4):
            with accelerator.accumulate(model):
                accelerator.backward(model(part, labels=part).loss)
                optimizer.step()
                optimizer.zero_grad()
            (plain(part, labels=part).loss / 2).backward()
        own.step()
        own.zero_grad()
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
