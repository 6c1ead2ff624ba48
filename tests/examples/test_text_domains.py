"""The example runs from files to its table, with a tiny model whose rare domain needs the weight."""

import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

from examples import text_domains


@pytest.fixture
def folder(tmp_path, monkeypatch):
    tokenizer = Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2}))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"vocab_size": 3, "n_positions": 4, "n_embd": 32, "n_layer": 1, "n_head": 2, "initializer_range": 0.1}
    GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).save_pretrained(tmp_path)
    # The domains disagree on what follows "a", so one's gain is the other's loss.
    (tmp_path / "common.txt").write_text("a b % " * 1000)
    (tmp_path / "rare.txt").write_text("a c " * 1000)
    monkeypatch.setattr(text_domains, "LENGTH", 2)
    monkeypatch.setattr(text_domains, "HELD_OUT", 4)
    monkeypatch.chdir(tmp_path)
    return str(tmp_path)


def test_the_worst_domain_gains_what_the_common_one_loses(folder, capsys):
    text_domains.main(["--model", folder, "--steps", "40", "--seeds", "1", "common.txt", "rare.txt"])
    header, *lines, _ = capsys.readouterr().out.splitlines()
    assert header.split()[-3:] == ["common", "rare", "worst"]
    table = {line[:22].strip(): [float(cell) for cell in line[22:].split()[::3]] for line in lines}
    assert all(worst == max(common, rare) for common, rare, worst in table.values())
    for robust in ("WorstSubgroup()", "Mean(), drawn evenly"):
        assert table[robust][2] < table["Mean()"][2] - 0.1
        assert table[robust][0] > table["Mean()"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["none.txt"], r"none\.txt is missing"), (["rare.txt", "--steps", "999"], "Lower --steps")],
)
def test_missing_text_is_named(folder, arguments, message):
    with pytest.raises(SystemExit, match=message):
        text_domains.main(["--model", folder, "common.txt", *arguments])
