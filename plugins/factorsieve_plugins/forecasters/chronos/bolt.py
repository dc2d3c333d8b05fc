"""Chronos-Bolt for complete series, one step ahead, straight from the published weights.

Importing Transformers would take longer than most forecasts. The decoder has a single token, so
its self-attention just passes values on, and its cross-attention can project the one query
instead of every encoder state's key and value.
"""

import json
import math
import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from factorsieve_plugins.pytorch.devices import linear, relu
from factorsieve_plugins.pytorch.int8 import Int8Linear, Rounded
from factorsieve_plugins.pytorch.memory import affordable

_TOKENS_AT_ONCE = {"cpu": 4_000, "cuda": 100_000}
_REGISTER_TOKEN = 1
_ENCODER_PRODUCT = re.compile(r"encoder\..*\.([qkvo]|wi|wo)\.weight")


class Bolt:
    """A T5 encoder and decoder on patches of a standardised series."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype, int8: bool) -> None:
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        if self.config["feed_forward_proj"] != "relu":
            raise ValueError("its layers are not ReLU ones, as the published models' are")
        self.settings, self.heads = self.config["chronos_config"], self.config["num_heads"]
        self.device, self.dtype = device, dtype
        stored = load_file(folder / "model.safetensors")
        self.weights = {name: tensor.to(device, dtype) for name, tensor in stored.items()}
        # The encoder is nine tenths of the work.
        names = [name for name in stored if int8 and _ENCODER_PRODUCT.fullmatch(name)]
        self.rounded = {name: Int8Linear(self.weights.pop(name)) for name in names}

    def __call__(self, context: Tensor) -> Tensor:
        """Series × levels, from series × periods without gaps."""
        context = context[:, -self.settings["context_length"] :].to(self.device)
        tokens = context.shape[1] // self.settings["input_patch_size"] + 2
        size = max(1, affordable(_TOKENS_AT_ONCE[self.device.type]) // tokens)
        return torch.cat([self._forward(batch) for batch in torch.split(context, size)])

    def _forward(self, context: Tensor) -> Tensor:
        mean = context.nanmean(dim=-1, keepdim=True)
        scale = (context - mean).square().nanmean(dim=-1, keepdim=True).sqrt()
        scale = torch.where(scale == 0, 1e-5, scale)
        states = self._residual_block(
            "input_patch_embedding", self._patch((context - mean) / scale)
        )
        if self.settings.get("use_reg_token"):
            register = self.weights["shared.weight"][_REGISTER_TOKEN]
            states = torch.cat([states, register.expand(len(states), 1, -1)], dim=1)
        steps = self._residual_block("output_patch_embedding", self._decode(self._encode(states)))
        return steps.view(len(steps), len(self.settings["quantiles"]), -1)[..., 0] * scale + mean

    def _patch(self, scaled: Tensor) -> Tensor:
        """Each patch's values, and which of them exist: the first one is padded."""
        size = self.settings["input_patch_size"]
        padded = torch.nn.functional.pad(scaled, (-scaled.shape[1] % size, 0), value=math.nan)
        patches = padded.unfold(-1, size, self.settings["input_patch_stride"])
        return torch.cat([patches.nan_to_num(), patches.isfinite()], dim=-1).to(self.dtype)

    def _encode(self, states: Tensor) -> Tensor:
        series, tokens, _ = states.shape
        bias = self._position_bias(tokens)
        for block in range(self.config["num_layers"]):
            layer = f"encoder.block.{block}.layer"
            attention = f"{layer}.0.SelfAttention"
            normed = self._norm(f"{layer}.0.layer_norm", states)
            query, key, value = (
                part.view(series, tokens, self.heads, -1).transpose(1, 2)
                for part in self._linears([f"{attention}.{part}" for part in "qkv"], normed)
            )
            shares = (query @ key.mT).float().add_(bias).softmax(-1).to(value.dtype)
            states += self._linear(f"{attention}.o", (shares @ value).transpose(1, 2).flatten(2))
            states += self._feed_forward(f"{layer}.1", states)
        return self._norm("encoder.final_layer_norm", states)

    def _position_bias(self, tokens: int) -> Tensor:
        """T5's, as heads × queries × keys.

        Each direction has half of the buckets. Half of those hold one distance each, and the rest
        widen geometrically up to the greatest distance.
        """
        positions = torch.arange(tokens)
        ahead = positions - positions[:, None]
        each_way = self.config["relative_attention_num_buckets"] // 2
        exact, distance = each_way // 2, ahead.abs()
        reach = math.log(self.config["relative_attention_max_distance"] / exact)
        far = exact + ((distance.clamp(min=1) / exact).log() / reach * (each_way - exact)).long()
        buckets = torch.where(distance < exact, distance, far.clamp(max=each_way - 1))
        table = self.weights["encoder.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        return table[(buckets + each_way * (ahead > 0)).to(self.device)].permute(2, 0, 1)

    def _decode(self, encoded: Tensor) -> Tensor:
        state = self.weights["shared.weight"][self.config["decoder_start_token_id"]].float()
        state = state.repeat(len(encoded), 1)
        for block in range(self.config["num_decoder_layers"]):
            layer = f"decoder.block.{block}.layer"
            own, cross = f"{layer}.0.SelfAttention", f"{layer}.1.EncDecAttention"
            normed = self._norm(f"{layer}.0.layer_norm", state)
            state += self._linear(f"{own}.o", self._linear(f"{own}.v", normed))
            key, value = (
                self.weights[f"{cross}.{part}.weight"].view(self.heads, -1, state.shape[1])
                for part in "kv"
            )
            query = self._linear(f"{cross}.q", self._norm(f"{layer}.1.layer_norm", state))
            query = query.view(len(state), self.heads, -1).transpose(0, 1) @ key
            shares = (query.transpose(0, 1) @ encoded.mT).softmax(-1)
            attended = (shares @ encoded).transpose(0, 1) @ value.mT
            state += self._linear(f"{cross}.o", attended.transpose(0, 1).flatten(1))
            state += self._feed_forward(f"{layer}.2", state)
        return self._norm("decoder.final_layer_norm", state)

    def _feed_forward(self, layer: str, states: Tensor) -> Tensor:
        normed = self._norm(f"{layer}.layer_norm", states)
        hidden = relu(self._linear(f"{layer}.DenseReluDense.wi", normed))
        return self._linears([f"{layer}.DenseReluDense.wo"], hidden, signed=False)[0]

    def _residual_block(self, name: str, inputs: Tensor) -> Tensor:
        """In float32, as the states are between layers, since rounding there would add up."""
        hidden = relu(self._affine(f"{name}.hidden_layer", inputs))
        output = self._linear(f"{name}.output_layer", hidden).float()
        output += self.weights[f"{name}.output_layer.bias"]
        return output.add_(self._affine(f"{name}.residual_layer", inputs))

    def _linear(self, name: str, inputs: Tensor) -> Tensor:
        return self._linears([name], inputs)[0]

    def _linears(self, names: list[str], inputs: Tensor, signed: bool = True) -> list[Tensor]:
        if f"{names[0]}.weight" not in self.rounded:
            return [linear(inputs, self.weights[f"{name}.weight"]) for name in names]
        rounded = Rounded.of(inputs, signed)
        return [self.rounded[f"{name}.weight"](rounded) for name in names]

    def _affine(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return torch.nn.functional.linear(inputs, weight, bias)

    def _norm(self, name: str, states: Tensor) -> Tensor:
        square = torch.linalg.vector_norm(states, dim=-1, keepdim=True).square() / states.shape[-1]
        scaled: Tensor = states * (square + self.config["layer_norm_epsilon"]).rsqrt()
        return scaled.to(self.dtype).mul_(self.weights[f"{name}.weight"])
