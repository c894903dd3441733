"""Runs a paper's experiments from its study file, and judges the paper's claims."""
