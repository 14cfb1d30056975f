package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration.GraphBuilder;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.RNNFormat;
import org.deeplearning4j.nn.conf.graph.AttentionVertex;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.recurrent.*;
import org.deeplearning4j.nn.conf.layers.util.MaskLayer;
import org.deeplearning4j.nn.conf.layers.util.MaskZeroLayer;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.nn.weights.WeightInit;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.learning.config.Nesterovs;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;

/** Recurrent and attention networks as DL4J's users write them. */
final class Sequences {
    static Model network(String name) {
        switch (name) {
            case "graves":
                return graves();
            case "attention":
                return attention();
            case "wide_attention":
                return wideAttention();
            case "layer_norm":
                return chain(InputType.recurrent(3),
                        new SimpleRnn.Builder().nOut(3).hasLayerNorm(true).gainInit(0.75).build());
            case "mask_zero_across_time":
                return chain(InputType.recurrent(3, RNNFormat.NWC),
                        new MaskZeroLayer(new LastTimeStep(new LSTM.Builder().nOut(2).build()), 0),
                        new OutputLayer.Builder(LossFunction.MSE).nOut(2).build());
            default:
                throw new IllegalArgumentException("No network is called " + name);
        }
    }

    private static NeuralNetConfiguration.Builder settings() {
        return new NeuralNetConfiguration.Builder()
                .seed(5)
                .dataType(DataType.DOUBLE)
                .activation(Activation.TANH)
                .updater(new Adam(0.01))
                .l2(0.01);
    }

    private static Model chain(InputType input, Layer... layers) {
        var net = new MultiLayerNetwork(settings().list(layers).setInputType(input).build());
        net.init();
        return net;
    }

    private static Model graves() {
        return chain(InputType.recurrent(3),
                new MaskZeroLayer(new GravesLSTM.Builder().nOut(2).forgetGateBiasInit(0.5)
                        .weightInitRecurrent(WeightInit.RELU).build(), -1),
                new TimeDistributed(new DenseLayer.Builder().nOut(4).build()),
                new MaskLayer(),
                new GravesBidirectionalLSTM.Builder().nOut(2).dropOut(0.5).build(),
                new RnnOutputLayer.Builder(LossFunction.MSE).nOut(2).build());
    }

    /** The vertex reads all three inputs, so that only it can tell their sizes. */
    private static Model attention() {
        return graph(settings().graphBuilder()
                .addInputs("queries", "keys", "values")
                .setInputTypes(
                        InputType.recurrent(2), InputType.recurrent(3), InputType.recurrent(5))
                .addVertex("cross", new AttentionVertex.Builder().projectInput(true).nHeads(2)
                        .nInQueries(2).nInKeys(3).nInValues(5).nOut(4).build(),
                        "queries", "keys", "values")
                .addLayer("plain", new SelfAttentionLayer.Builder().nHeads(1).build(), "cross")
                .addLayer("self", new SelfAttentionLayer.Builder().projectInput(true).nHeads(2)
                        .headSize(3).nOut(3).weightInit(WeightInit.RELU)
                        .updater(new Nesterovs(0.05, 0.9)).build(), "plain")
                .addLayer("recurrent", new RecurrentAttentionLayer.Builder().nHeads(2).nOut(4)
                        .activation(Activation.LEAKYRELU).build(), "self")
                .addLayer("pool", new GlobalPoolingLayer(PoolingType.AVG), "recurrent")
                .addLayer("out", new OutputLayer.Builder(LossFunction.MSE).nOut(2).build(), "pool")
                .setOutputs("out"));
    }

    /** Enough weights to measure their spread, and sizes that tell the fans apart. */
    private static Model wideAttention() {
        return graph(settings().graphBuilder()
                .addInputs("x")
                .setInputTypes(InputType.recurrent(120))
                .addLayer("learned", new LearnedSelfAttentionLayer.Builder().projectInput(true)
                        .nHeads(4).headSize(8).nQueries(10).nOut(40).build(), "x")
                .addLayer("recurrent",
                        new RecurrentAttentionLayer.Builder().nHeads(4).nOut(32).build(), "x")
                .addVertex("cross", new AttentionVertex.Builder().projectInput(true).nHeads(4)
                        .nInQueries(120).nInKeys(120).nInValues(120).nOut(32).build(),
                        "x", "x", "x")
                .setOutputs("learned", "recurrent", "cross"));
    }

    private static Model graph(GraphBuilder graph) {
        var net = new ComputationGraph(graph.build());
        net.init();
        return net;
    }
}
