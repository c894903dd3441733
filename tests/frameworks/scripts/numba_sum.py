"""Adds two arrays in Numba."""

import numpy as np
from numba import cuda


@cuda.jit
def add(a, b):
    a[cuda.grid(1)] += b[cuda.grid(1)]


values = cuda.to_device(np.arange(4096.0))
add[128, 32](values, values)
on_host = np.ones(4096)
add[128, 32](on_host, values)
assert on_host[1] == 3
assert (values.copy_to_host() == 2 * np.arange(4096)).all()
