import pickle

import pytest

from seawall._core import InputError, Message, Note, Option, Private, for_command_line, for_report, message_of


@pytest.mark.parametrize(
    ("option", "keyword", "flag"),
    [
        (Option("skip_rows"), "skip_rows=", "--skip-rows"),
        (Option("skip_rows", 1), "skip_rows=1", "--skip-rows 1"),
        (Option("header", True), "header=True", "--header"),
        (Option("header", False), "header=False", "--no-header"),
        (Option("decimal", "comma"), 'decimal="comma"', "--decimal comma"),
        (Option("missing", ["-999"]), 'missing=["-999"]', "--missing=-999"),
        (Option("types", {"zip code": "text"}), 'types={"zip code": "text"}', "--types 'zip code=text'"),
    ],
)
def test_an_option_is_spelled_for_its_reader(option, keyword, flag):
    message = Message("Give ", option, ".")
    assert (message, for_command_line(message)) == (f"Give {keyword}.", f"Give {flag}.")


def test_the_users_text_is_never_respelled():
    message = Message("Cannot read runs --no-cache.csv or a=1")
    assert message == for_command_line(message) == for_report(message) == "Cannot read runs --no-cache.csv or a=1"


def test_a_report_holds_no_private_words():
    note = Note("'age' has 1 stray cell", Private(", 'x@example.org'"), ".", column="age")
    assert note == for_command_line(note) == "'age' has 1 stray cell, 'x@example.org'."
    assert for_report(Message("Note: ", note)) == "Note: 'age' has 1 stray cell."


def test_an_error_keeps_its_tokens_across_processes():
    error = pickle.loads(pickle.dumps(InputError(Message("Give ", Option("seed"), "."))))
    assert (str(error), for_command_line(message_of(error))) == ("Give seed=.", "Give --seed.")
