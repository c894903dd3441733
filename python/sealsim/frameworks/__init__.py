"""Runs inside a script's own interpreter, which need not have sealsim.

So these modules import only each other, the standard library and the script's own frameworks.
"""
