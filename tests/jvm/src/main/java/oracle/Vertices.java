package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration.GraphBuilder;
import org.deeplearning4j.nn.conf.InputPreProcessor;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration.ListBuilder;
import org.deeplearning4j.nn.conf.RNNFormat;
import org.deeplearning4j.nn.conf.graph.*;
import org.deeplearning4j.nn.conf.graph.rnn.*;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.recurrent.SimpleRnn;
import org.deeplearning4j.nn.conf.preprocessor.*;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.preprocessors.*;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;

/** Networks with DL4J's vertices and preprocessors, and with no input type. */
final class Vertices {
    static Model network(String name) {
        switch (name) {
            case "video":
                return chain(settings()
                        .list(conv(2, 3), dense(18, 4), rnn(4, 3, RNNFormat.NCW), rnnOutput(3))
                        .inputPreProcessor(0, new RnnToCnnPreProcessor(3, 4, 2))
                        .inputPreProcessor(1, new CnnToFeedForwardPreProcessor(2, 3, 3))
                        .inputPreProcessor(2, new FeedForwardToRnnPreProcessor()));
            case "reshapes":
                return chain(settings()
                        .list(dense(4, 12), volumeConv(), conv(1, 2), rnn(4, 9, RNNFormat.NCW),
                                rnn(3, 3, RNNFormat.NCW), output(9))
                        .inputPreProcessor(1, new FeedForwardToCnn3DPreProcessor(2, 3, 2, 1, true))
                        .inputPreProcessor(2, both(
                                new Cnn3DToFeedForwardPreProcessor(1, 2, 1, 3, true),
                                new FeedForwardToCnnPreProcessor(2, 3, 1)))
                        .inputPreProcessor(3, new CnnToRnnPreProcessor(1, 2, 2))
                        .inputPreProcessor(4, both(
                                new ReshapePreprocessor(new long[] {9, 1}, new long[] {3, 3}, false),
                                new PermutePreprocessor(2, 1)))
                        .inputPreProcessor(5, new KerasFlattenRnnPreprocessor(3, 3)));
            case "words":
                return chain(settings()
                        .list(new EmbeddingLayer.Builder().nIn(7).nOut(3).build(), rnnOutput(3))
                        .inputPreProcessor(0, new RnnToFeedForwardPreProcessor())
                        .inputPreProcessor(1, new FeedForwardToRnnPreProcessor()));
            case "headless":
                return chain(settings()
                        .list(rnn(3, 4, RNNFormat.NCW), dense(4, 2))
                        .inputPreProcessor(1, new RnnToFeedForwardPreProcessor()));
            case "translator":
                return graph(settings().graphBuilder().addInputs("source", "target")
                        .addVertex("back", new ReverseTimeSeriesVertex("source"), "source")
                        .addLayer("encoder", rnn(3, 4, RNNFormat.NCW), "back")
                        .addVertex("thought", new LastTimeStepVertex("source"), "encoder")
                        .addVertex("again", new DuplicateToTimeSeriesVertex("target"), "thought")
                        .addVertex("flipped", new ReverseTimeSeriesVertex(), "target")
                        .addVertex("both", new MergeVertex(), "again", "flipped")
                        .addLayer("out", rnnOutput(6), "both"));
            case "siamese":
                return graph(settings().graphBuilder().addInputs("a", "b")
                        .addVertex("pair", new StackVertex(), "a", "b")
                        .addLayer("shared", rnn(3, 4, RNNFormat.NCW), "pair")
                        .addVertex("left", new UnstackVertex(0, 2), "shared")
                        .addVertex("right", new UnstackVertex(1, 2), "shared")
                        .addLayer("first", new GlobalPoolingLayer(PoolingType.AVG), "left")
                        .addLayer("second", new GlobalPoolingLayer(PoolingType.SUM), "right")
                        .addVertex("unit", new L2NormalizeVertex(), "first")
                        .addVertex("apart", new L2Vertex(), "unit", "second")
                        .addLayer("out", output(1), "apart"));
            case "tiles":
                MergeVertex tall = new MergeVertex();
                tall.setMergeAxis(2);
                return graph(settings().graphBuilder().addInputs("x")
                        .addVertex("image", new ReshapeVertex(-1, 2, 4, 4), "x")
                        .addLayer("conv", conv(2, 3), "image")
                        .addVertex("inner", new PoolHelperVertex(), "conv")
                        .addVertex("gate", new SubsetVertex(2, 2), "inner")
                        .addVertex("sum", new ElementWiseVertex(ElementWiseVertex.Op.Add),
                                "gate", "inner")
                        .addVertex("tall", tall, "sum", "inner")
                        .addVertex("flat", new PreprocessorVertex(
                                new CnnToFeedForwardPreProcessor(4, 2, 3)), "tall")
                        .addVertex("rows", new ReshapeVertex(-1, 6), "flat")
                        .addLayer("each", dense(6, 2), "rows")
                        .addVertex("whole", new ReshapeVertex('f', new int[] {-1, 8}, null), "each")
                        .addLayer("out", output(8), "whole"));
            default:
                throw new IllegalArgumentException(name);
        }
    }

    private static NeuralNetConfiguration.Builder settings() {
        return new NeuralNetConfiguration.Builder()
                .seed(5).dataType(DataType.DOUBLE).activation(Activation.TANH)
                .updater(new Adam(0.01));
    }

    private static InputPreProcessor both(InputPreProcessor first, InputPreProcessor second) {
        return new ComposableInputPreProcessor(first, second);
    }

    private static Layer dense(int in, int out) {
        return new DenseLayer.Builder().nIn(in).nOut(out).build();
    }

    private static Layer conv(int in, int out) {
        return new ConvolutionLayer.Builder(2, 2).nIn(in).nOut(out).build();
    }

    private static Layer volumeConv() {
        return new Convolution3D.Builder(2, 2, 2)
                .dataFormat(Convolution3D.DataFormat.NCDHW).nIn(1).nOut(3).build();
    }

    private static Layer rnn(int in, int out, RNNFormat format) {
        return new SimpleRnn.Builder().dataFormat(format).nIn(in).nOut(out).build();
    }

    private static Layer output(int in) {
        return new OutputLayer.Builder(LossFunction.MCXENT)
                .activation(Activation.SOFTMAX).nIn(in).nOut(3).build();
    }

    private static Layer rnnOutput(int in) {
        return new RnnOutputLayer.Builder(LossFunction.MCXENT).dataFormat(RNNFormat.NCW)
                .activation(Activation.SOFTMAX).nIn(in).nOut(3).build();
    }

    private static Model chain(ListBuilder builder) {
        var network = new MultiLayerNetwork(builder.build());
        network.init();
        return network;
    }

    private static Model graph(GraphBuilder builder) {
        var graph = new ComputationGraph(builder.setOutputs("out").build());
        graph.init();
        return graph;
    }
}
