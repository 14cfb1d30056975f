"""Layers in the layouts that only the native file holds."""

from samediff import nn
from tests.networks.parts import chain, graph

NETWORKS = {
    "edges_of_volumes_channels_last": chain(
        nn.VolumeInput(2, 3, 2, 2, channels_last=True),
        nn.LayerNorm(),
        nn.ZeroPadding3D(((1, 0), (0, 2), 1)),
        nn.Cropping3D(((0, 1), (1, 0), (2, 0))),
        nn.Output(2),
    ),
    **{
        name: graph(
            {"x": nn.SequenceInput(3, channels_last=name.endswith("last"))},
            {
                "attention": (nn.MultiHeadAttention(2, 3, causal=True), "x", "x", "x"),
                "out": (nn.RnnOutput(2), "attention"),
            },
        )
        for name in ("multi_head", "multi_head_channels_last")
    },
    "normalized_volumes": chain(nn.VolumeInput(2, 1, 2, 3), nn.LayerNorm(), nn.Output(2)),
}
NATIVE_ONLY = [*NETWORKS]
