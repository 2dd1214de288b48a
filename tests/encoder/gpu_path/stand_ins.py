"""CUDA's two attention kernels, for the CPU. They demand what LibTorch's sources demand."""

import contextlib
import itertools

import torch


def _attend(query, key, value, starts, key_starts, longest, longest_key, scale, causal, reach):
    """On [tokens, heads, width]."""
    for each in (query, key, value):
        assert (each.dim(), each.dtype, each.stride(-1)) == (3, query.dtype, 1)
        assert all(
            size % 8 == 0 for size in (each.size(-1), each.storage_offset(), *each.stride()[:2])
        )
    assert (starts.dtype, starts.dim(), starts.is_contiguous()) == (torch.int32, 1, True)
    assert torch.equal(starts, key_starts)
    assert (starts[0], starts[-1]) == (0, len(query))
    assert longest == longest_key == starts.diff().max()
    parts = []
    for first, end in itertools.pairwise(starts.tolist()):
        ahead = torch.arange(end - first) - torch.arange(end - first)[:, None]
        seen = (ahead.abs() <= (longest if reach is None else reach)) & ~(causal & (ahead > 0))
        heads = (each[first:end].transpose(0, 1).float() for each in (query, key, value))
        parts.append(
            torch.nn.functional.scaled_dot_product_attention(
                *heads, seen, scale=scale, enable_gqa=True
            )
        )
    return torch.cat(parts, 1).transpose(0, 1).contiguous().to(query.dtype)


def _flash(*arguments, scale=None, window_size_left=None, window_size_right=None):
    *packed, dropout, causal, debug = arguments
    assert packed[0].dtype in (torch.float16, torch.bfloat16)
    assert (dropout, debug, window_size_left) == (0, False, window_size_right)
    return _attend(*packed, scale, causal, window_size_left), *[torch.empty(0)] * 4


def _efficient(query, key, value, bias, *arguments, scale=None):
    *lengths, dropout, mask_type = arguments
    assert (bias, dropout, len(query)) == (None, 0, 1)
    assert query.shape == key.shape == value.shape
    result = _attend(
        query[0], key[0], value[0], *lengths, scale, {0: False, 1: True}[mask_type], None
    )
    return result[None], *[torch.empty(0)] * 3, *lengths[2:]


@contextlib.contextmanager
def installed():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", _flash, "CPU")
        library.impl("_efficient_attention_forward", _efficient, "CPU")
        yield
