"""Comparing a new table with an earlier one."""

from seawall.tabular.shift._shift import shift
