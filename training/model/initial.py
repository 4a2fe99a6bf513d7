"""The weights that training from scratch starts with."""

import math

import torch
from torch import Tensor, nn

from oag.training.model.model import ModelConfig, OagBert

SPREAD = 0.02
NEIGHBOURS = (-1, 1, -2, 2)
"""Where the first heads of each layer look at the start, counted in tokens from the one that asks."""
POSITION_SCALE = 0.06
FOCUS = 1.0


@torch.no_grad()
def initial_model(config: ModelConfig, log_frequencies: Tensor, seed: int) -> OagBert:
    """BERT's random weights, except that the model starts as the unigram model, and with heads on the neighbours."""
    torch.manual_seed(seed)
    model = OagBert(config)
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            adds_to_residual = name.endswith("_out")
            module.weight.normal_(std=SPREAD / math.sqrt(2 * config.num_hidden_layers) if adds_to_residual else SPREAD)
        if isinstance(module, nn.Linear):
            module.bias.zero_()
    model.head.bias.copy_(log_frequencies)
    _look_at_neighbours(model)
    return model


def _look_at_neighbours(model: OagBert) -> None:
    """From random positions, a BERT stays at the unigram's loss until it has found out which tokens are adjacent.

    That takes longer than a short run lasts. So both position tables start as waves, in coordinates of their own,
    and some heads start by matching those waves: the same entity, and a token or two away. All of it is trained on.
    """
    config = model.config
    size = config.hidden_size // config.num_attention_heads
    half = size // 2
    frequencies = torch.logspace(math.log10(2.0), math.log10(0.05), half // 2)
    angles = torch.arange(config.max_position_embeddings)[:, None] * frequencies
    waves = POSITION_SCALE * torch.stack([angles.cos(), angles.sin()], dim=2).flatten(1)
    model.embeddings.token_positions.weight.zero_()[:, :half] = waves
    model.embeddings.entity_positions.weight.zero_()[:, half:size] = waves
    for name, weight in model.layers.named_parameters():
        if name.endswith("qkv.weight"):
            queries, keys, _ = weight.view(3, config.num_attention_heads, size, config.hidden_size)
            for query, key, shift in zip(queries, keys, NEIGHBOURS, strict=False):
                cos, sin = (shift * frequencies).cos(), (shift * frequencies).sin()
                turns = torch.stack([cos, -sin, sin, cos], dim=1).view(-1, 2, 2)
                query[:, :size] = FOCUS * torch.block_diag(*turns, torch.eye(half))
                key[:, :size] = FOCUS * torch.eye(size)
