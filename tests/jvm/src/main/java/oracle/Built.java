package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.CNN2DFormat;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration.GraphBuilder;
import org.deeplearning4j.nn.conf.ConvolutionMode;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.RNNFormat;
import org.deeplearning4j.nn.conf.graph.ElementWiseVertex;
import org.deeplearning4j.nn.conf.graph.MergeVertex;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.Convolution3D.DataFormat;
import org.deeplearning4j.nn.conf.layers.convolutional.*;
import org.deeplearning4j.nn.conf.layers.misc.*;
import org.deeplearning4j.nn.conf.layers.recurrent.*;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.learning.config.Nesterovs;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;

/** Networks as DL4J's users write them, for samediff to read. */
final class Built {
    static Model network(String name) {
        switch (name) {
            case "cnn":
                return cnn(InputType.convolutional(9, 8, 2));
            case "cnn_flat":
                return cnn(InputType.convolutionalFlat(9, 8, 2));
            case "cnn_channels_last":
                return cnn(InputType.convolutional(9, 8, 2, CNN2DFormat.NHWC));
            case "rnn":
                return chain(InputType.recurrent(3),
                        new LSTM.Builder().nOut(4).build(),
                        new DenseLayer.Builder().nOut(5).build(),
                        new RnnOutputLayer.Builder(LossFunction.MCXENT)
                                .activation(Activation.SOFTMAX).nOut(3).build());
            case "dropout":
                return chain(InputType.feedForward(4),
                        new DenseLayer.Builder().nOut(5).dropOut(0.8).name("hidden").build(),
                        new DropoutLayer(0.6),
                        output());
            case "pool_over_features":
                return chain(InputType.recurrent(3, RNNFormat.NWC),
                        new LSTM.Builder().nOut(4).build(),
                        new GlobalPoolingLayer(),
                        output());
            case "resampled":
                return resampled();
            case "words":
                return chain(InputType.recurrent(7),
                        new EmbeddingSequenceLayer.Builder().nOut(3).build(),
                        new ZeroPadding1DLayer(1, 2),
                        new Convolution1DLayer.Builder(3).nOut(2).build(),
                        new Upsampling1D.Builder().size(2).build(),
                        new Cropping1D(0, 1),
                        new Subsampling1DLayer.Builder(SubsamplingLayer.PoolingType.AVG, 2, 2)
                                .build(),
                        new GlobalPoolingLayer(PoolingType.PNORM),
                        output());
            case "encoder":
                return chain(InputType.recurrent(3),
                        new LastTimeStep(new Bidirectional(new LSTM.Builder().nOut(2).build())),
                        new ElementWiseMultiplicationLayer.Builder().nOut(4).build(),
                        new RepeatVector.Builder().repetitionFactor(3).build(),
                        new SimpleRnn.Builder().nOut(2).build(),
                        new RnnOutputLayer.Builder(LossFunction.MSE).nOut(2).build());
            case "volumes":
                return volumes(DataFormat.NCDHW);
            case "volumes_channels_last":
                return volumes(DataFormat.NDHWC);
            case "residual":
                return residual();
            case "wide":
                return wide();
            default:
                throw new IllegalArgumentException("No network is called " + name);
        }
    }

    private static NeuralNetConfiguration.Builder settings() {
        return new NeuralNetConfiguration.Builder()
                .seed(-7)
                .dataType(DataType.DOUBLE)
                .activation(Activation.TANH)
                .updater(new Adam(0.01))
                .l2(0.01);
    }

    private static Layer output() {
        return new OutputLayer.Builder(LossFunction.MCXENT)
                .activation(Activation.SOFTMAX).nOut(3).build();
    }

    private static Model chain(InputType input, Layer... layers) {
        return chain(settings(), input, layers);
    }

    private static Model chain(
            NeuralNetConfiguration.Builder settings, InputType input, Layer... layers) {
        var network = new MultiLayerNetwork(settings.list(layers).setInputType(input).build());
        network.init();
        return network;
    }

    private static Model graph(GraphBuilder builder) {
        var graph = new ComputationGraph(builder.setOutputs("out").build());
        graph.init();
        return graph;
    }

    private static Model cnn(InputType input) {
        return chain(input,
                new ConvolutionLayer.Builder(3, 2).nOut(4).build(),
                new BatchNormalization(),
                new SubsamplingLayer.Builder(PoolingType.MAX).kernelSize(2, 2).stride(2, 2).build(),
                new DenseLayer.Builder().nOut(5).updater(new Nesterovs(0.05, 0.8)).build(),
                output());
    }

    /** DL4J applies the penalty of its depthwise and separable layers to the wrong parameters. */
    private static Model resampled() {
        return chain(settings().l2(0), InputType.convolutional(6, 4, 3),
                new LocalResponseNormalization(),
                new DepthwiseConvolution2D.Builder(2, 2).depthMultiplier(2).build(),
                new PReLULayer.Builder().inputShape(6, 5, 3).sharedAxes(3).build(),
                new Upsampling2D.Builder(2).build(),
                new ZeroPaddingLayer(1, 0, 0, 2),
                new SeparableConvolution2D.Builder(2, 2).nOut(2).build(),
                new Cropping2D(0, 2, 1, 0),
                new SpaceToDepthLayer.Builder().blocks(2).build(),
                new Deconvolution2D.Builder(2, 1).nOut(2).build(),
                new DenseLayer.Builder().nOut(3).build(),
                new LossLayer.Builder(LossFunction.MSE).build());
    }

    private static Model volumes(DataFormat format) {
        return chain(InputType.convolutional3D(format, 3, 4, 5, 2),
                new Convolution3D.Builder(2, 2, 2).dataFormat(format).nOut(3).build(),
                new Subsampling3DLayer.Builder().kernelSize(1, 2, 2).stride(2, 2, 2)
                        .dataFormat(format).build(),
                output());
    }

    private static Model residual() {
        return graph(settings().convolutionMode(ConvolutionMode.Same).graphBuilder()
                .addInputs("image", "meta")
                .setInputTypes(InputType.convolutional(6, 5, 2), InputType.feedForward(4))
                .addLayer("conv", new ConvolutionLayer.Builder(3, 3).nOut(2).build(), "image")
                .addLayer("norm", new BatchNormalization(), "conv")
                .addVertex("sum", new ElementWiseVertex(ElementWiseVertex.Op.Add), "norm", "image")
                .addLayer("relu", new ActivationLayer(Activation.RELU), "sum")
                .addLayer("pool", new GlobalPoolingLayer(PoolingType.AVG), "relu")
                .addVertex("both", new MergeVertex(), "pool", "meta")
                .addLayer("out", output(), "both"));
    }

    /** Its branches have vertex numbers on both sides of 16, where Java's sets do not sort. */
    private static Model wide() {
        GraphBuilder builder = settings().graphBuilder()
                .addInputs("d0")
                .setInputTypes(InputType.feedForward(4));
        for (int i = 1; i <= 17; i++) {
            String source = "d" + Math.min(i - 1, 14);
            builder.addLayer("d" + i, new DenseLayer.Builder().nOut(4).build(), source);
        }
        return graph(builder
                .addVertex("all", new MergeVertex(), "d15", "d16", "d17")
                .addLayer("out", output(), "all"));
    }
}
