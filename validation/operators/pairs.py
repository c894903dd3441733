"""Runs a PyTorch operator, which is modelled, and a Triton kernel of its shape, which is not.

Usage: pairs.py KIND SIZE ... Each has operands of its own, and starts with them out of L2.
"""

import sys

import torch
import triton
import triton.language as tl
from torch.nn import functional
from triton_kernels import attend, multiply


@triton.jit
def add_kernel(a, b, c, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(c + places, tl.load(a + places) + tl.load(b + places))


@triton.jit
def softmax_kernel(source, target, WIDTH: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(source + places)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(target + places, weights / tl.sum(weights, 0))


@triton.jit
def convolution_kernel(images, filters, out, SIDE: tl.constexpr, CHANNELS: tl.constexpr):
    """Three by three, padded, with the channels last."""
    pixels = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    outputs = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((128, 64), tl.float32)
    for start in range(0, 9 * CHANNELS, 64):
        down, across = start // CHANNELS // 3 - 1, start // CHANNELS % 3 - 1
        y, x = pixels // SIDE % SIDE + down, pixels % SIDE + across
        inner = tl.arange(0, 64)
        places = (pixels + down * SIDE + across) * CHANNELS + start % CHANNELS + inner[None, :]
        left = tl.load(images + places, (y >= 0) & (y < SIDE) & (x >= 0) & (x < SIDE), 0.0)
        right = tl.load(filters + outputs * 9 * CHANNELS + start + inner[:, None])
        total = tl.dot(left, right, total)
    tl.store(out + pixels * CHANNELS + outputs, total)


def new(*shape, dtype=torch.float16):
    return torch.empty(shape, dtype=dtype, device="cuda")


def add(count):
    held = [new(count) for _ in range(6)]
    torch.add(*held[:2], out=held[2])
    add_kernel[count // 1024,](*held[3:], 1024)


def softmax(rows, width):
    held = [new(rows, width, dtype=torch.float32) for _ in range(3)]
    held.append(held[0].softmax(1))
    softmax_kernel[rows,](*held[1:3], width)


def matmul(m, n, k):
    held = [new(m, k), new(k, n), new(m, k), new(k, n)]
    held.append(held[0] @ held[1])
    if m < 128:
        multiply(*held[2:4], rows=16, columns=32, num_stages=6)
    else:
        multiply(*held[2:4], rows=128, columns=128, num_warps=4, num_stages=3)


def attention(heads, tokens, width):
    held = [new(1, heads, tokens, width) for _ in range(6)]
    held.append(functional.scaled_dot_product_attention(*held[:3]))
    attend(*(each[0] for each in held[3:6]), rows=128, num_warps=4)


def convolution(batch, side, channels):
    images = [new(batch, side, side, channels) for _ in range(3)]
    filters = [new(channels, 3, 3, channels) for _ in range(2)]
    last = (each[0].permute(0, 3, 1, 2) for each in (images, filters))
    images.append(functional.conv2d(*last, padding=1))
    grid = batch * side * side // 128, channels // 64
    convolution_kernel[grid](images[1], filters[1], images[2], side, channels)


globals()[sys.argv[1]](*map(int, sys.argv[2:]))
