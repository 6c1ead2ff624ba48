"""Comparing a new table with an earlier one."""

from seawall.workflow.shift._shift import shift
