"""Builds firmware with ATHENA, and runs it on an emulated Cortex-M7."""
