"""Up to 1.0.0-alpha an object was wrapped in its name, `{"dense": {...}}`, and had no `@class`."""

from collections.abc import Mapping

from samediff.formats.dl4j.settings import LINALG, NN, Json

Names = Mapping[str, str]
"""The class for each name, in lower case."""


def _classes(package: str, simple_names: str, pattern: str = "{}") -> dict[str, str]:
    """Each is known by its simple name, and by its stem or by what follows its `=`."""
    table: dict[str, str] = {}
    for entry in simple_names.split():
        stem, _, alias = entry.partition("=")
        simple = pattern.format(stem)
        table |= dict.fromkeys([simple.lower(), (alias or stem).lower()], f"{package}.{simple}")
    return table


LAYERS: Names = {
    **_classes(
        f"{NN}.conf.layers",
        """ActivationLayer=activation AutoEncoder BatchNormalization CenterLossOutputLayer
        CnnLossLayer Convolution1DLayer=convolution1d Convolution2D Convolution3D
        ConvolutionLayer=convolution Deconvolution2D DenseLayer=dense DepthwiseConvolution2D
        DropoutLayer=dropout EmbeddingLayer=embedding EmbeddingSequenceLayer
        GlobalPoolingLayer=GlobalPooling GravesBidirectionalLSTM GravesLSTM GRU
        LocalResponseNormalization LossLayer=loss LSTM OutputLayer=output Pooling1D Pooling2D RBM
        RnnLossLayer RnnOutputLayer=rnnoutput SeparableConvolution2D SpaceToBatchLayer
        SpaceToDepthLayer Subsampling1DLayer=subsampling1d Subsampling3DLayer
        SubsamplingLayer=subsampling Upsampling1D Upsampling2D Upsampling3D
        ZeroPadding1DLayer=zeroPadding1d ZeroPadding3DLayer ZeroPaddingLayer=zeroPadding""",
    ),
    **_classes(f"{NN}.conf.layers.convolutional", "Cropping1D Cropping2D Cropping3D"),
    **_classes(
        f"{NN}.conf.layers.misc",
        "ElementWiseMultiplicationLayer=ElementWiseMult FrozenLayer FrozenLayerWithBackprop",
    ),
    **_classes(f"{NN}.conf.layers.objdetect", "Yolo2OutputLayer"),
    **_classes(f"{NN}.conf.layers.recurrent", "Bidirectional LastTimeStep SimpleRnn"),
    **_classes(f"{NN}.conf.layers.util", "MaskLayer MaskZeroLayer"),
    **_classes(f"{NN}.conf.layers.variational", "VariationalAutoencoder"),
}
VERTICES: Names = {
    **_classes(
        f"{NN}.conf.graph",
        """ElementWise L2 L2Normalize Layer Merge PoolHelper Preprocessor Reshape Scale Shift Stack
        Subset Unstack""",
        "{}Vertex",
    ),
    **_classes(
        f"{NN}.conf.graph.rnn", "DuplicateToTimeSeries LastTimeStep ReverseTimeSeries", "{}Vertex"
    ),
}
PREPROCESSORS: Names = {
    **_classes(
        f"{NN}.conf.preprocessor",
        """BinomialSampling CnnToFeedForward CnnToRnn ComposableInput FeedForwardToCnn
        FeedForwardToRnn RnnToCnn RnnToFeedForward UnitVariance ZeroMean ZeroMeanAndUnitVariance""",
        "{}PreProcessor",
    ),
    **_classes(f"{NN}.modelimport.keras.preprocessors", "TensorFlowCnnToFeedForwardPreProcessor"),
    **_classes(
        "org.deeplearning4j.preprocessors",
        "KerasFlattenRnnPreprocessor PermutePreprocessor ReshapePreprocessor",
    ),
}
ACTIVATIONS: Names = _classes(
    f"{LINALG}.activations.impl",
    """Cube ELU HardSigmoid HardTanH Identity Identity=linear LReLU LReLU=leakyrelu RationalTanh
    RectifiedTanh ReLU ReLU6 RReLU SELU Sigmoid Softmax SoftPlus SoftSign Swish TanH""",
    "Activation{}",
)
LOSSES: Names = _classes(
    f"{LINALG}.lossfunctions.impl",
    # The aliases are the constants of the enum that stood for a loss up to 0.5.
    """BinaryXENT BinaryXENT=XENT CosineProximity FMeasure Hinge KLD KLD=RECONSTRUCTION_CROSSENTROPY
    L1 L2 L2=SQUARED_LOSS MAE MAPE MCXENT MixtureDensity MSE MSE=RMSE_XENT MSLE MultiLabel
    NegativeLogLikelihood Poisson Poisson=EXPLL SquaredHinge""",
    "Loss{}",
) | _classes("org.deeplearning4j.rl4j.network.ac", "ActorCriticLoss")
RECONSTRUCTIONS: Names = {
    **_classes(
        f"{NN}.conf.layers.variational",
        "Bernoulli Composite Exponential Gaussian",
        "{}ReconstructionDistribution",
    ),
    **_classes(f"{NN}.conf.layers.variational", "LossFunctionWrapper=LossWrapper"),
}
DISTRIBUTIONS: Names = _classes(
    f"{NN}.conf.distribution", "Binomial Gaussian Normal Uniform", "{}Distribution"
)
INITIALIZERS: Names = _classes(
    f"{NN}.weights",
    # VI, SIZE and NORMALIZED are gone from DL4J, and get their nearest kin.
    """Identity LecunUniform Normal Normal=LecunNormal Normal=XavierFanIn Relu ReluUniform
    SigmoidUniform SigmoidUniform=Size Uniform Uniform=Normalized VarScalingNormalFanAvg
    VarScalingNormalFanIn VarScalingNormalFanOut VarScalingUniformFanAvg VarScalingUniformFanIn
    VarScalingUniformFanOut Xavier XavierLegacy XavierUniform XavierUniform=VI""",
    "WeightInit{}",
)


def tagged(java: Json | str, names: Names, tag: str = "@class") -> Json:
    """A copy of an object, or the object for a bare name, with its class under `tag`.

    A user's class keeps the name that the file has for it.

    >>> tagged({"LReLU": {"alpha": 0.1}}, ACTIVATIONS)
    {'@class': 'org.nd4j.linalg.activations.impl.ActivationLReLU', 'alpha': 0.1}
    """
    if isinstance(java, str):
        java = {java: {}}
    if tag in java:
        return dict(java)
    if len(java) != 1:
        raise KeyError(tag)
    ((name, fields),) = java.items()
    return {tag: names.get(name.lower(), name), **fields}
