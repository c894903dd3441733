"""Compiling CUDA programs, and running them on sealsim's runtime."""
