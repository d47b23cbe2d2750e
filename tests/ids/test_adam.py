import torch

from ids.adam import FusedAdam


def test_its_steps_are_torchs():
    start = torch.randn(2, 5, 3, generator=torch.Generator().manual_seed(0))
    ours, theirs = ([weight.clone().requires_grad_() for weight in start] for _ in range(2))
    fused, plain = FusedAdam(ours, 0.1), torch.optim.Adam(theirs, 0.1)
    for _ in range(5):
        fused.descend((ours[0] * ours[1]).sin().sum())
        plain.zero_grad()
        (theirs[0] * theirs[1]).sin().sum().backward()
        plain.step()
    torch.testing.assert_close(ours, theirs)
