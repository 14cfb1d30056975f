package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.ConvolutionMode;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.RNNFormat;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.misc.ElementWiseMultiplicationLayer;
import org.deeplearning4j.nn.conf.preprocessor.FeedForwardToRnnPreProcessor;
import org.deeplearning4j.nn.conf.preprocessor.RnnToFeedForwardPreProcessor;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;

/** Layers along time and space, norms and embeddings, as DL4J's users write them. */
final class Spatial {
    static Model network(String name) {
        switch (name) {
            case "local":
                return chain(settings(), InputType.convolutional(5, 4, 2),
                        new LocallyConnected2D.Builder().kernelSize(2, 3).nOut(3).build(),
                        new BatchNormalization.Builder(2.0, 0.5).minibatch(false).dropOut(0.5)
                                .build(),
                        new SubsamplingLayer.Builder(PoolingType.AVG).kernelSize(3, 2).stride(2, 2)
                                .convolutionMode(ConvolutionMode.Strict).dropOut(0.5).build(),
                        new GlobalPoolingLayer.Builder(PoolingType.AVG).collapseDimensions(false)
                                .build(),
                        new DenseLayer.Builder().nOut(4).hasLayerNorm(true).gainInit(0.5)
                                .hasBias(false).l2(0.1).build(),
                        output().build());
            case "capsules":
                return chain(settings(), InputType.convolutional(6, 5, 2),
                        new PrimaryCapsules.Builder(4, 2).kernelSize(3, 2).useReLU()
                                .convolutionMode(ConvolutionMode.Same).build(),
                        new CapsuleLayer.Builder(3, 5).build(),
                        new LocallyConnected1D.Builder().nOut(3).padding(1)
                                .activation(Activation.LEAKYRELU)
                                .convolutionMode(ConvolutionMode.Truncate).build(),
                        new CapsuleStrengthLayer.Builder().build(),
                        output().build());
            case "causal":
                return chain(settings().convolutionMode(ConvolutionMode.Causal),
                        InputType.recurrent(7),
                        new EmbeddingSequenceLayer.Builder()
                                .weightInit(Nd4j.rand(DataType.DOUBLE, 7, 3)).build(),
                        new Convolution1DLayer.Builder(2).nOut(3).build(),
                        new Subsampling1DLayer.Builder(SubsamplingLayer.PoolingType.AVG, 3, 2)
                                .build(),
                        new GlobalPoolingLayer(PoolingType.SUM),
                        output().build());
            case "norms":
                return chain(settings(), InputType.feedForward(3),
                        new BatchNormalization.Builder(2.0, 0.0, true).build(),
                        new DenseLayer.Builder().nOut(4).hasLayerNorm(true).l2(0.1).build(),
                        new BatchNormalization.Builder(1.5, 0.25, true).build(),
                        output().build());
            case "dropped":
                return chain(settings().dropOut(0.75), InputType.convolutional(2, 3, 2),
                        new Upsampling2D.Builder(2).build(),
                        new SpaceToDepthLayer.Builder().blocks(2).build(),
                        new SpaceToBatchLayer.Builder<>(new int[] {2, 2},
                                new int[][] {{0, 0}, {1, 0}}).build(),
                        new DenseLayer.Builder().nOut(4).build(),
                        new ElementWiseMultiplicationLayer.Builder().nOut(4).build(),
                        output().build());
            case "pooled_steps":
                return start(settings().list(
                        new LSTM.Builder().nIn(3).nOut(4).dataFormat(RNNFormat.NWC).build(),
                        new GlobalPoolingLayer.Builder().poolingDimensions(1).build(),
                        output().nIn(4).build()));
            case "pooled_width":
                return start(settings().list(
                        new ConvolutionLayer.Builder(2, 2).nIn(2).nOut(4).build(),
                        new GlobalPoolingLayer.Builder(PoolingType.AVG).poolingDimensions(3)
                                .build(),
                        new GlobalPoolingLayer.Builder().poolingDimensions(1).build(),
                        output().nIn(5).build()));
            case "embedded_steps":
                return start(settings().list(
                                new EmbeddingLayer.Builder().nIn(7).nOut(3).build(),
                                new RnnOutputLayer.Builder(LossFunction.MSE).nIn(3).nOut(2).build())
                        .inputPreProcessor(0, new RnnToFeedForwardPreProcessor())
                        .inputPreProcessor(1, new FeedForwardToRnnPreProcessor()));
            default:
                throw new IllegalArgumentException("No network is called " + name);
        }
    }

    private static NeuralNetConfiguration.Builder settings() {
        return new NeuralNetConfiguration.Builder()
                .seed(5)
                .dataType(DataType.DOUBLE)
                .activation(Activation.TANH)
                .updater(new Adam(0.01));
    }

    private static OutputLayer.Builder output() {
        return new OutputLayer.Builder(LossFunction.MCXENT).activation(Activation.SOFTMAX).nOut(3);
    }

    private static Model chain(
            NeuralNetConfiguration.Builder settings, InputType input, Layer... layers) {
        return start(settings.list(layers).setInputType(input));
    }

    private static Model start(MultiLayerConfiguration.Builder builder) {
        var network = new MultiLayerNetwork(builder.build());
        network.init();
        return network;
    }
}
