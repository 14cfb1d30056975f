"""A network with both autoencoders, and every reconstruction distribution."""

from samediff import nn, train
from tests.networks.parts import graph

MIXED = nn.CompositeReconstruction(
    [
        (2, nn.GaussianReconstruction(activation="tanh")),
        (1, nn.BernoulliReconstruction()),
        (1, nn.ExponentialReconstruction(activation="softsign")),
        (2, nn.LossReconstruction(nn.Loss("l2", weights=(1, 3)), activation="softplus")),
    ]
)

NETWORKS = {
    "autoencoders": graph(
        {
            "steps": nn.SequenceInput(3),
            "image": nn.ImageInput(2, 1, 3, channels_last=True),
            "rows": nn.SequenceInput(2, channels_last=True),
        },
        {
            "tied": (nn.AutoEncoder(2, sparsity=0.1, visible_bias_init=0.2, loss="mae"), "steps"),
            "tags": (nn.RnnOutput(2), "tied"),
            "latent": (
                nn.VariationalAutoencoder(
                    2,
                    encoder=(4, 3),
                    decoder=(5,),
                    latent_activation="softsign",
                    distribution=MIXED,
                    samples=2,
                    bias_updater=train.Nesterovs(0.02),
                    bias_l2=0.02,
                ),
                "image",
            ),
            "codes": (nn.AutoEncoder(3, activation="tanh", bias_updater=train.Sgd(0.1)), "rows"),
            "mean": (nn.GlobalPool("avg"), "codes"),
            "both": (nn.Merge(), "latent", "mean"),
            "out": (nn.Output(3), "both"),
        },
        ("tags", "out"),
        updater=train.Adam(0.01),
        l2=0.01,
    )
}
