"""Llama-3-8B, built from its configuration alone, makes tokens for a batch of prompts.

sealsim run examples/llama.py -m h100 -s cc --fast --skip-values -- [BATCH [PROMPT [TOKENS]]]
"""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

given = [int(word) for word in sys.argv[1:]]
batch, prompt, tokens = given + [4, 128, 150][len(given) :]
config = LlamaConfig(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
)
torch.set_default_dtype(torch.float16)
with torch.device("cuda"):
    model = LlamaForCausalLM(config).eval()
torch.set_default_dtype(torch.float32)
prompts = torch.ones(batch, prompt, dtype=torch.long)
with torch.cuda.nvtx.range("generate"):
    model.generate(prompts.cuda(), do_sample=True, top_k=50, max_new_tokens=tokens, pad_token_id=0)
