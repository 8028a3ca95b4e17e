"""Benchmarks. Each script here prints its figures, and fails if it misses a target."""

import os

# A distribution may name a public server there, which the agent and its peers would ask.
os.environ.pop("DEBUGINFOD_URLS", None)
