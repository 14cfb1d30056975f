"""Networks of locally connected layers, capsules, and the norms' and pools' further settings."""

from samediff import nn, train
from tests.networks.parts import chain

ADAM = train.Adam(0.01)


def _local_images(channels_last):
    return chain(
        nn.ImageInput(5, 3, 2, channels_last=channels_last),
        nn.SpaceToBatch(1, padding=((1, 0), (0, 1))),
        nn.LocallyConnected2D(3, (3, 2), stride=(2, 1), padding="same", activation="tanh"),
        nn.BatchNorm(gamma_init=1.5, beta_init=-0.25, lock_gamma_beta=True),
        nn.LocallyConnected2D(2, 2, padding=(0, 1), bias=False, strict=True),
        nn.Dense(4, layer_norm=True, gain_init=0.5, activation="tanh", l2=0.05),
        nn.Output(3),
        updater=ADAM,
    )


NETWORKS = {
    "local_images": _local_images(False),
    "local_images_channels_last": _local_images(True),
    "capsules": chain(
        nn.ImageInput(5, 4, 2),
        nn.PrimaryCapsules(3, 2, kernel=(3, 2), padding=(1, 0), relu=True, leak=0.2),
        nn.Capsule(4, 5, bias=True),
        nn.LocallyConnected1D(3, 2, stride=2, padding="same", activation="softsign"),
        nn.CapsuleStrength(),
        nn.Output(3),
        updater=ADAM,
    ),
    "capsules_channels_last": chain(
        nn.ImageInput(5, 4, 2, channels_last=True),
        nn.LayerNorm(),
        nn.PrimaryCapsules(3, 2, kernel=2, padding="same", bias=False),
        nn.Capsule(4, 5, routings=2),
        nn.LocallyConnected1D(3, 2, padding="causal", dilation=2),
        nn.LayerNorm(eps=0.1),
        nn.CapsuleStrength(),
        nn.Output(3),
        updater=ADAM,
    ),
}
NATIVE_ONLY = ["capsules_channels_last"]
NOT_TRAINED_ALIKE = [*NETWORKS]  # DL4J doubles the gradient in each of its SameDiff layers.
