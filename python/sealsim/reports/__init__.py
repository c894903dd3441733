"""Turns results into one HTML page, and figures for a paper."""
