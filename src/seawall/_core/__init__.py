"""Argument checks, errors, files and text, which every other folder builds on."""

from seawall._core._checks import (
    check_choice,
    check_integer,
    check_number,
    check_share,
    check_unmasked,
    is_frame,
    is_missing,
    refuse,
    suggestion,
)
from seawall._core._clock import time_is_up, time_limit, time_share
from seawall._core._errors import CollapseWarning, InputError, SkippedStepWarning
from seawall._core._files import check_outputs, write_atomically
from seawall._core._flags import ON_COMMAND_LINE, errors_for_caller, for_caller
from seawall._core._json_checks import expect, expect_list
from seawall._core._lightgbm import load_lightgbm, safe_threads
from seawall._core._message import Message, Note, Option, Private, for_command_line, for_report, message_of
from seawall._core._outliers import OutlierGuard, guard_size
from seawall._core._text import counted, listed, printable, quoted
from seawall._core._value import Value, argument_names
