"""Adapters to training frameworks. Each imports its framework, so none is loaded here."""
