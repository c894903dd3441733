"""Each case runs on the GPU and on the CPU, and compares them. It prints the names that pass."""

import copy
import io
import sys

import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


def same_step(model, *inputs, pick=lambda output: output):
    outcomes = []
    for each, device in (copy.deepcopy(model).cuda(), "cuda"), (model, "cpu"):
        torch.manual_seed(1)
        output = pick(each(*(tensor.to(device) for tensor in inputs)))
        assert output.device.type == device
        output.square().mean().backward()
        outcomes.append([output, *(it.grad for it in each.parameters()), *each.buffers()])
    assert_close(*outcomes, check_device=False, atol=1e-3, rtol=1e-3)


def language_model():
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=500, **sizes, **heads)
    )
    prompt = torch.randint(500, (2, 6))
    for samples in False, True:
        tokens = []
        for device in "cpu", "cuda":
            torch.manual_seed(2)
            how = {"max_new_tokens": 5, "do_sample": samples, "pad_token_id": 0}
            tokens.append(model.to(device).generate(prompt.to(device), **how).tolist())
        assert tokens[0] == tokens[1]


def resnet():
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[1, 1], hidden_sizes=[8, 16], embedding_size=8
    )
    model = transformers.ResNetForImageClassification(config)
    same_step(model, torch.randn(4, 3, 32, 32), pick=lambda output: output.logits)


def recurrent_layers():
    for layer in nn.LSTM, nn.GRU:
        same_step(layer(8, 16, 2), torch.randn(5, 3, 8), pick=lambda output: output[0])


def attention():
    for dtype, error in (torch.float16, 0.02), (torch.float32, 1e-4):
        for queries, keys, causal, dropout in (
            (16, 16, True, 0),
            (1, 300, False, 0),
            (5, 9, False, 0.3),
        ):
            shapes = (4, queries), (2, keys), (2, keys)
            given = [
                torch.randn(2, *shape, 32).to(dtype).float().requires_grad_() for shape in shapes
            ]
            outcomes = []
            for tensors in given, [each.to("cuda", dtype) for each in given]:
                torch.manual_seed(3)
                how = {"is_causal": causal, "dropout_p": dropout, "enable_gqa": True}
                output = functional.scaled_dot_product_attention(*tensors, **how).float().cpu()
                outcomes.append([output, *torch.autograd.grad(output.square().sum(), given)])
            assert_close(*outcomes, atol=error, rtol=error)


def results_that_host_code_reads():
    values = torch.tensor([3.0, 1, 3, 0])
    checks = [torch.unique, torch.nonzero, torch.fft.fft, lambda x: x[x > 1], lambda x: 2**x]
    checks.append(lambda x: torch.searchsorted(x.sort().values, 2))
    checks += [lambda x: torch.equal(x, x + 1), lambda x: torch.linalg.inv(x.view(2, 2))]
    for check in checks:
        assert_close(check(values.cuda()), check(values), check_device=False)


def counting_integers():
    experts = torch.tensor([0, 3, 3, 1], dtype=torch.int32, device="cuda")
    assert_close(experts.histc(4, 0, 3).cpu(), torch.tensor([1, 1, 0, 2], dtype=torch.int32))


def mixed_precision():
    torch.backends.cudnn.enabled = True
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(), nn.Linear(288, 8)
    ).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), 0.01)
    scaler = torch.amp.GradScaler(init_scale=16)
    images, labels = torch.randn(8, 3, 8, 8, device="cuda"), torch.arange(8, device="cuda")
    losses = []
    for _ in range(3):
        optimiser.zero_grad()
        with torch.autocast("cuda"):
            loss = functional.cross_entropy(model(images), labels)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        losses.append(loss.item())
    assert losses[2] < losses[0] / 2


def graph():
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU()).cuda()
    given = torch.zeros(4, 8, device="cuda")
    model(given)
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        output, noise = model(given), torch.rand(2, device="cuda")
    for _ in range(2):
        before = noise.clone()
        given.copy_(torch.randn(4, 8))
        captured.replay()
        assert_close(output, model(given))
        assert not torch.equal(noise, before)


def checkpointed_dropout():
    def step(device):
        ones = torch.ones(100, device=device, requires_grad=True)
        output = checkpoint(lambda x: functional.dropout(x * x), ones, use_reentrant=False)
        return 2 * output.detach(), torch.autograd.grad(output.sum(), ones)[0]

    assert_close(*step("cuda:0"))
    assert_close(*step("cuda:1"))
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        pair = step("cuda:0")
    captured.replay()
    assert_close(*pair)
    assert pair[0].any()


def generators_keep_apart():
    torch.manual_seed(0)
    torch.rand(3, device="cuda")
    state, expected = torch.cuda.get_rng_state(), torch.rand(3, device="cuda")
    torch.manual_seed(0)
    before = torch.get_rng_state()
    functional.dropout(torch.rand(7, device="cuda"))
    assert torch.equal(torch.get_rng_state(), before)
    torch.cuda.set_rng_state(state)
    assert_close(torch.rand(3, device="cuda"), expected)


def half_precision_sums_in_single():
    for layer in nn.LayerNorm(8), nn.BatchNorm1d(8), nn.BatchNorm1d(8).eval():
        given = torch.randn(6, 8).bfloat16()
        outcomes = []
        for each in copy.deepcopy(layer).to("cuda", torch.bfloat16), layer:
            each(given.to(each.weight)).float().cos().sum().backward()
            outcomes.append([each.weight.grad, *each.buffers()])
        assert_close(*outcomes, check_device=False, check_dtype=False, atol=0.05, rtol=0.02)
    table = nn.Embedding(2, 1).to("cuda", torch.bfloat16)
    table(torch.zeros(2000, dtype=torch.long, device="cuda")).sum().backward()
    assert table.weight.grad[0].item() == 2000


def the_hosts_own_settings_change_nothing():
    near_one = torch.full((2, 2), 1.001, device="cuda")
    with torch.autocast("cpu"), torch.profiler.profile():
        assert (near_one @ near_one).min().item() > 2.004
    assert torch.ones(1, dtype=torch.uint8, device="cuda").copysign(-1).item() == -1
    factor, captured = torch.tensor(2.0), torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        scaled = near_one * factor
    factor.fill_(5)
    captured.replay()
    assert_close(scaled, near_one * 2)


def saving():
    tensor, file = torch.randn(3, 5, device="cuda").t(), io.BytesIO()
    torch.save(tensor, file)
    file.seek(0)
    assert_close(torch.load(file), tensor)


def refusal():
    try:
        torch.batch_norm_stats(torch.ones(2, 2, device="cuda"), 0.1)
    except NotImplementedError as error:
        assert "aten::batch_norm_stats" in str(error)
    else:
        raise AssertionError


torch.manual_seed(0)
for name in sys.argv[1:]:
    globals()[name]()
    print(name)
