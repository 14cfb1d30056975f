"""Keras's layers of attention."""

import math
from dataclasses import replace

from samediff import nn
from samediff.arrays import Array
from samediff.errors import UnsupportedError
from samediff.formats.keras.assembly import Call, Flow, Rule
from samediff.formats.keras.description import Json
from samediff.formats.keras.rules.training import trained
from samediff.nn.layers.multi_head import Attending, MultiHeadAttention, ScoredAttention


def _steps(call: Call, x: Flow) -> Flow:
    """Images and volumes as sequences of their cells."""
    if x.rank == 2:
        return call.laid_out(x)
    if x.rank == 1 or x.mask:
        raise UnsupportedError(f"examples of the shape {x.shape}, which are no sequences")
    return call.reshaped(x, (math.prod(size or 0 for size in x.shape[:-1]) or None, x.shape[-1]))


def _as_row(call: Call, mask: Flow) -> Flow:
    return call.reshaped(mask, (1, mask.shape[0]))


def _common(call: Call) -> Json:
    causal, rate = call.kwargs.get("use_causal_mask") or call.get("causal"), call.get("dropout")
    if call.kwargs.pop("training", None) is False:
        rate = 0
    return {"causal": bool(causal), "dropout": nn.Dropout(rate=rate) if rate else None}


def _with_weights(
    call: Call, y: Flow, layer: Attending, sources: list[Flow], values: dict[str, Array]
) -> list[Flow]:
    if not call.kwargs.get("return_attention_scores"):
        return [y]
    if values and not call.frozen:
        call.note("its attention scores come from a copy of its weights, which is trained apart")
    return [y, call.add(replace(layer, gives_weights=True), *sources, **values)]


def _multi_head(call: Call) -> list[Flow]:
    call.refuse("use_gate", "sliding_window")
    given = dict(zip(("query", "value", "key"), call.args, strict=False)) | call.kwargs
    query, value = given["query"], given["value"]
    key = given.get("key") or value
    all_axes = tuple(range(1, query.rank))
    if call.axes(call.get("attention_axes", all_axes), query) != all_axes:
        raise UnsupportedError(f"attention_axes={call['attention_axes']}, which leaves some out")
    masks = []
    for name, x in {"query": query, "value": value, "key": key}.items():
        if mask := given.get(f"{name}_mask") or x.mask:
            masks.append(
                call.reshaped(mask, (mask.shape[0], 1)) if name == "query" else _as_row(call, mask)
            )
    if (stated := given.get("attention_mask")) is not None:
        if not isinstance(stated, Flow) or stated.rank != 2:
            raise UnsupportedError("an attention_mask that is no tensor (batch, queries, keys)")
        masks.append(call.laid_out(stated))

    bias, grouped = call.get("use_bias", True), call.spec.kind == "GroupedQueryAttention"
    arrays = call.weights(*[True, bias] * 4)
    values = {}
    for part, w, b in zip("qkvo", arrays[::2], arrays[1::2], strict=True):
        values[f"W{part}"] = w.reshape(math.prod(w.shape[: 2 if part == "o" else 1]), -1)
        values |= {f"b{part}": b.ravel()} if bias else {}
    settings = trained(call, {"kernel": ("Wq", "Wk", "Wv", "Wo")}, same_axes=False) | _common(call)
    # Keras's fused attention, and all of Keras 2, spread a query that sees nothing over all keys.
    fused = not call.get("dropout") and not given.get("return_attention_scores") and query.rank == 2
    layer = MultiHeadAttention(
        call["num_query_heads" if grouped else "num_heads"],
        call["head_dim" if grouped else "key_dim"],
        value_size=call.get("value_dim"),
        key_heads=call.get("num_key_value_heads"),
        n_out=values["Wo"].shape[1],
        bias=bias,
        uniform_when_blind=fused or call.origin.version < (3,),
        **settings,
    )
    sources = [*(_steps(call, x) for x in (query, value, key)), *masks]
    y = call.reshaped(
        call.add(layer, *sources, **values), (*query.shape[:-1], *arrays[6].shape[2:])
    )
    if query.rank > 2 and given.get("return_attention_scores"):
        raise UnsupportedError("attention scores over more than one axis")
    scoring = {name: array for name, array in values.items() if name[1] in "qk"}
    return _with_weights(call, y.masked_by(query.mask), layer, sources, scoring)


def _scored(call: Call) -> list[Flow]:
    query, value, *key = call.inputs
    if any(x.rank != 2 for x in call.inputs):
        raise UnsupportedError("inputs that are no sequences")
    if any(isinstance(mask, Flow) for mask in call.kwargs.get("mask") or ()):
        query, value = (
            x.masked_by(m) for x, m in zip((query, value), call.kwargs["mask"], strict=False)
        )
    score = "additive" if call.spec.kind == "AdditiveAttention" else call.get("score_mode", "dot")
    scaled = call.get("use_scale", False)
    arrays = zip(("scale", "weight"), call.weights(scaled, score == "concat"), strict=True)
    values = {name: array.ravel() for name, array in arrays if array is not None}
    settings: Json = _common(call) | {"uniform_when_blind": call.origin.version < (3,)}
    layer = ScoredAttention(score, scaled=scaled, frozen=call.frozen and bool(values), **settings)
    sources = [call.laid_out(x) for x in (query, value, *(key or [value]))]
    sources += [_as_row(call, value.mask)] if value.mask else []
    y = call.add(layer, *sources, **values)
    if query.mask:
        mask = call.reshaped(query.mask, (query.mask.shape[0], 1))
        y = call.add(nn.ElementWise("product"), y, mask).masked_by(mask)
    return _with_weights(call, y, layer, sources, values)


RULES: dict[str, Rule] = {
    "MultiHeadAttention": _multi_head,
    "GroupedQueryAttention": _multi_head,
    "Attention": _scored,
    "AdditiveAttention": _scored,
}
