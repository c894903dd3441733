"""A known pattern of calls."""

import torch

weights = torch.ones(1024, 1024).cuda()
state = weights[:4] @ weights
with torch.cuda.nvtx.range("steps"):
    for step in range(10):
        state = state + torch.tensor([step]).cuda()
        total = state.sum().item()
assert total == 4096 * (1024 + 45)
