"""Chronos-Bolt's forward pass for complete series, one step ahead, on the library's own weights.

The decoder has a single token. Its self-attention therefore just passes values on, and its
cross-attention can project the one query instead of every encoder state's key and value.
"""

from typing import Any

import torch
from torch import Tensor

from factorsieve_plugins.devices import linear, relu
from factorsieve_plugins.memory import affordable

_TOKENS_AT_ONCE = {"cpu": 4_000, "cuda": 100_000}


def bolt_quantiles(model: Any, context: Tensor) -> Tensor:
    """Series × levels, from series × periods without gaps."""
    settings = model.chronos_config
    context = context[:, -settings.context_length :].to(model.device)
    tokens = context.shape[1] // settings.input_patch_size + 2
    batches = torch.split(context, max(1, affordable(_TOKENS_AT_ONCE[model.device.type]) // tokens))
    return torch.cat([_forward(model, batch) for batch in batches])


def _forward(model: Any, context: Tensor) -> Tensor:
    scaled, moments = model.instance_norm(context)
    patches = model.patch(scaled)
    inputs = torch.cat([patches.nan_to_num(), patches.isfinite()], dim=-1)
    states = _residual_block(model.input_patch_embedding, inputs.to(model.dtype))
    if model.chronos_config.use_reg_token:
        register = model.shared.weight[model.config.reg_token_id]
        states = torch.cat([states, register.expand(len(states), 1, -1)], dim=1)
    decoded = _decode(model, _encode(model.encoder, states))
    steps = _residual_block(model.output_patch_embedding, decoded)
    quantiles: Tensor = model.instance_norm.inverse(
        steps.view(len(steps), model.num_quantiles, -1)[..., 0], moments
    )
    return quantiles


def _encode(encoder: Any, states: Tensor) -> Tensor:
    series, tokens, _ = states.shape
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(tokens, tokens)
    for block in encoder.block:
        attention, normed = block.layer[0].SelfAttention, _norm(block.layer[0].layer_norm, states)
        query, key, value = (
            linear(normed, part.weight).view(series, tokens, attention.n_heads, -1).transpose(1, 2)
            for part in (attention.q, attention.k, attention.v)
        )
        weights = (query @ key.mT).float().add_(bias).softmax(-1).to(value.dtype)
        states += linear((weights @ value).transpose(1, 2).flatten(2), attention.o.weight)
        states += _feed_forward(block.layer[1], states)
    return _norm(encoder.final_layer_norm, states)


def _decode(model: Any, encoded: Tensor) -> Tensor:
    state: Tensor = model.shared.weight[model.config.decoder_start_token_id].float()
    state = state.repeat(len(encoded), 1)
    for block in model.decoder.block:
        own, cross = block.layer[0].SelfAttention, block.layer[1].EncDecAttention
        state += linear(linear(_norm(block.layer[0].layer_norm, state), own.v.weight), own.o.weight)
        key, value = (p.weight.view(cross.n_heads, -1, state.shape[1]) for p in (cross.k, cross.v))
        query = linear(_norm(block.layer[1].layer_norm, state), cross.q.weight)
        query = query.view(len(state), cross.n_heads, -1).transpose(0, 1) @ key
        weights = (query.transpose(0, 1) @ encoded.mT).softmax(-1)
        attended = (weights @ encoded).transpose(0, 1) @ value.mT
        state += linear(attended.transpose(0, 1).flatten(1), cross.o.weight)
        state += _feed_forward(block.layer[2], state)
    return _norm(model.decoder.final_layer_norm, state)


def _feed_forward(layer: Any, states: Tensor) -> Tensor:
    dense = layer.DenseReluDense
    return linear(relu(linear(_norm(layer.layer_norm, states), dense.wi.weight)), dense.wo.weight)


def _residual_block(block: Any, inputs: Tensor) -> Tensor:
    """In float32, as the states are between layers, since rounding there would add up."""
    output = linear(relu(block.hidden_layer(inputs)), block.output_layer.weight).float()
    return output.add_(block.output_layer.bias).add_(block.residual_layer(inputs))


def _norm(norm: Any, states: Tensor) -> Tensor:
    mean_square = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square() / states.shape[-1]
    scaled: Tensor = (states * (mean_square + norm.variance_epsilon).rsqrt()).to(norm.weight.dtype)
    return scaled.mul_(norm.weight)
