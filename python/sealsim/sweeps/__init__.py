"""Runs a grid of workloads, machines, schemes and keys. `docs/sweeps.md` describes its file."""
