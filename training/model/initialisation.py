"""Initialise the weights of a model that is trained from scratch, or of an adapter."""

import math

import torch
from torch import Tensor, nn

from oag.training.model.layers import ModelConfig
from oag.training.model.model import OagBert

INIT_STD = 0.02
HEAD_OFFSETS = (-1, 1, -2, 2)
"""The relative token positions that the first attention heads of each layer attend to at the start."""
POSITION_SCALE = 0.06
"""The amplitude of the sinusoids that the position embeddings start as."""


@torch.no_grad()
def initial_model(config: ModelConfig, log_frequencies: Tensor, seed: int) -> OagBert:
    """Return a model with BERT's random weights, and two changes that shorten early training.

    The output bias is the tokens' log-frequencies, so the model starts as a unigram model. Some attention heads start
    by attending to neighbouring tokens.
    """
    torch.manual_seed(seed)
    model = OagBert(config)
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            # Layers that add to the residual stream start smaller, so that its variance does not grow with depth.
            divisor = math.sqrt(2 * config.num_hidden_layers) if name.endswith("_out") else 1
            module.weight.normal_(std=INIT_STD / divisor)
        if isinstance(module, nn.Linear):
            module.bias.zero_()
    model.head.bias.copy_(log_frequencies)
    if model.external is None:
        _init_local_attention(model)
    return model


@torch.no_grad()
def initial_adapter(config: ModelConfig, log_frequencies: Tensor, seed: int) -> OagBert:
    """Return a model with a new adapter and token head. The caller supplies the encoder's weights.

    The embeddings of words, names and entity positions start at zero, and so does the name head. A part of them that is
    never trained then has no effect.
    """
    torch.manual_seed(seed)
    model = OagBert(config)
    assert model.adapter
    for table in (model.adapter.words, model.adapter.names, model.adapter.entity_positions):
        table.weight.zero_()
    for tensor in model.adapter.name_head.parameters():
        tensor.zero_()
    model.head.bias.copy_(log_frequencies)
    return model


def _init_local_attention(model: OagBert) -> None:
    """Make some attention heads attend to the tokens one or two positions away, within the same entity.

    With random position embeddings, a BERT stays at the unigram loss until it learns which tokens are adjacent, and
    that takes longer than a short run. So both position tables start as sinusoids, in separate dimensions, and the
    queries and keys of these heads are set to match them. All these weights are then trained as usual.
    """
    config = model.config
    head_size = config.hidden_size // config.num_attention_heads
    half = head_size // 2
    frequencies = torch.logspace(math.log10(2.0), math.log10(0.05), half // 2)
    angles = torch.arange(config.max_position_embeddings)[:, None] * frequencies
    sinusoids = POSITION_SCALE * torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1)
    model.embeddings.token_positions.weight.zero_()[:, :half] = sinusoids
    model.embeddings.entity_positions.weight.zero_()[:, half:head_size] = sinusoids
    for name, weight in model.layers.named_parameters():
        if name.endswith("qkv.weight"):
            queries, keys, _ = weight.view(3, config.num_attention_heads, head_size, config.hidden_size)
            for query, key, offset in zip(queries, keys, HEAD_OFFSETS, strict=False):
                # Rotating a position's sinusoids by these angles gives those of the position `offset` tokens away. The
                # entity position is not rotated, so it matches only itself.
                cos, sin = (offset * frequencies).cos(), (offset * frequencies).sin()
                rotations = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
                query[:, :head_size] = torch.block_diag(*rotations, torch.eye(half))
                key[:, :head_size] = torch.eye(head_size)
