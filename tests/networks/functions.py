"""Networks with each kind of dropout, and the activations that `general` leaves out."""

from samediff import nn
from tests.networks.parts import chain

NETWORKS = {
    "noisy_images": chain(
        nn.ImageInput(4, 3, 2),
        nn.Conv2D(2, 3, padding="same", activation="rrelu", weight_init=nn.ScaledIdentity(0.5)),
        nn.SpatialDropout(keep=0.75),
        nn.GaussianNoise(0.1),
        nn.Conv2D(3, 2, activation="leakyrelu(0.25)", dropout=nn.SpatialDropout(rate=0.25)),
        nn.AlphaDropout(keep=0.9),
        nn.GaussianDropout(rate=0.1),
        nn.Output(2, dropout=nn.GaussianNoise(0.2), weight_init=nn.VarianceScaling(2, fan="out")),
        weight_init=nn.TruncatedNormalDistribution(0, 0.5),
    ),
    "noisy_steps_channels_last": chain(
        nn.SequenceInput(3, channels_last=True),
        nn.SimpleRnn(3, activation="elu(0.5)", dropout=nn.Dropout(rate=0.25)),
        nn.SpatialDropout(keep=0.75),
        nn.Dense(3, activation="sloped_rrelu", weight_init=nn.OrthogonalDistribution()),
        nn.GaussianNoise(0.1),
        nn.Activation("exact_gelu"),
        nn.AlphaDropout(keep=0.9),
        nn.Activation("tanh_gelu"),
        nn.GaussianDropout(rate=0.1),
        nn.RnnOutput(2),
    ),
}
NATIVE_ONLY = ["noisy_steps_channels_last"]
NOT_TRAINED_ALIKE = [*NETWORKS]
