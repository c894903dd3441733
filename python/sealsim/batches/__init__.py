"""Runs many simulations, here or on a cluster, and never the same one twice."""
