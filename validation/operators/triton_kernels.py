"""A pipelined matrix product and attention in Triton, checked against the CPU."""

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns, (columns < n) & (inner[:, None] < k), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, out, tokens, WIDTH: tl.constexpr, ROWS: tl.constexpr, STEP: tl.constexpr):
    first = tl.program_id(1) * tokens * WIDTH + tl.arange(0, WIDTH)[None, :]
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    queries = tl.load(q + first + rows * WIDTH)
    highest = tl.full((ROWS,), -1e30, tl.float32)
    sums = tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, tokens, STEP):
        places = first + (start + tl.arange(0, STEP))[:, None] * WIDTH
        scores = tl.dot(queries, tl.trans(tl.load(k + places))) * WIDTH**-0.5
        new = tl.maximum(highest, tl.max(scores, 1))
        weights, shrink = tl.exp(scores - new[:, None]), tl.exp(highest - new)
        sums = sums * shrink + tl.sum(weights, 1)
        total = tl.dot(weights.to(queries.dtype), tl.load(v + places), total * shrink[:, None])
        highest = new
    tl.store(out + first + rows * WIDTH, total / sums[:, None])


def multiply(a, b, rows=64, columns=64, **options):
    (m, k), n = a.shape, b.size(1)
    c = torch.empty(m, n, dtype=a.dtype, device="cuda")
    grid = triton.cdiv(m, rows), triton.cdiv(n, columns)
    matmul[grid](a, b, c, m, n, k, rows, columns, 128 // a.element_size() // 2, **options)
    return c


def attend(q, k, v, rows=64, **options):
    out = torch.empty_like(q)
    tokens, width = q.shape[-2:]
    attention[tokens // rows, len(q)](q, k, v, out, tokens, width, rows, 64, **options)
    return out


if __name__ == "__main__":
    torch.manual_seed(0)
    for dtype, error in (torch.float16, 2e-3), (torch.bfloat16, 2e-2), (torch.float32, 4e-3):
        a, b = torch.randn(100, 144).to(dtype) / 12, torch.randn(144, 80).to(dtype)
        product = multiply(a.cuda(), b.cuda()).cpu().float()
        torch.testing.assert_close(product, a.float() @ b.float(), atol=error, rtol=error)
    choices = [triton.Config({"ROWS": rows}) for rows in (16, 32)]
    tuned = triton.autotune(choices, ["m"])(matmul)
    c = torch.empty(16, 80, device="cuda")
    tuned[1, 3](a.cuda(), b.cuda(), c, 16, 80, 144, COLUMNS=32, STEP=16)
    torch.testing.assert_close(c.cpu(), a[:16] @ b, atol=4e-3, rtol=4e-3)
    q, k, v = torch.randn(3, 2, 128, 64).half()
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    actual = attend(q.cuda(), k.cuda(), v.cuda()).cpu().float()
    torch.testing.assert_close(actual, expected, atol=3e-3, rtol=3e-3)
