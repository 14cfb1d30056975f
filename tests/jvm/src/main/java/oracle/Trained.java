package oracle;

import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.BackpropType;
import org.deeplearning4j.nn.conf.GradientNormalization;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.constraint.*;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.misc.FrozenLayerWithBackprop;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.nn.transferlearning.FineTuneConfiguration;
import org.deeplearning4j.nn.transferlearning.TransferLearning;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.learning.config.Nesterovs;

/** Networks with DL4J's settings of training. */
final class Trained {
    static Model network(String name) {
        var builder = new NeuralNetConfiguration.Builder()
                .seed(1).dataType(DataType.DOUBLE).activation(Activation.TANH).updater(new Adam(0.01));
        if (name.equals("truncated")) {
            return start(builder.list(
                            new LSTM.Builder().nOut(3).build(),
                            new RnnOutputLayer.Builder().activation(Activation.SOFTMAX).nOut(2).build())
                    .backpropType(BackpropType.TruncatedBPTT).tBPTTLength(3)
                    .setInputType(InputType.recurrent(2)));
        }
        MultiLayerNetwork net = start(builder
                .biasUpdater(new Nesterovs(0.05)).biasInit(0.2)
                .l2Bias(name.equals("frozen") ? 0 : 0.1) // DL4J would apply it to a frozen layer too.
                .gradientNormalization(GradientNormalization.ClipL2PerLayer)
                .gradientNormalizationThreshold(0.1)
                .constrainWeights(new MaxNormConstraint(0.7, 0))
                .list(
                        new DenseLayer.Builder().nOut(4).build(),
                        new BatchNormalization.Builder().build(),
                        new DenseLayer.Builder().nOut(3).constrainBias(new NonNegativeConstraint()).build(),
                        name.equals("frozen")
                                ? new FrozenLayerWithBackprop(new DenseLayer.Builder().nOut(3).build())
                                : new DenseLayer.Builder().nOut(3).build(),
                        new OutputLayer.Builder().activation(Activation.SOFTMAX).nOut(2).build())
                .setInputType(InputType.feedForward(3)));
        if (!name.equals("frozen")) {
            return net;
        }
        return new TransferLearning.Builder(net)
                .fineTuneConfiguration(new FineTuneConfiguration.Builder().seed(2).build())
                .setFeatureExtractor(1)
                .build();
    }

    private static MultiLayerNetwork start(MultiLayerConfiguration.Builder layers) {
        var net = new MultiLayerNetwork(layers.build());
        net.init();
        return net;
    }
}
