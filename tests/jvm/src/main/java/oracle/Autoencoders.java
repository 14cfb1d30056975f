package oracle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.GradientNormalization;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.AutoEncoder;
import org.deeplearning4j.nn.conf.layers.OutputLayer;
import org.deeplearning4j.nn.conf.layers.variational.*;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.lossfunctions.impl.LossMAE;
import org.nd4j.shade.jackson.databind.JsonNode;

/** DL4J's autoencoders. */
final class Autoencoders {
    /** Decodes with the first layer if it is variational, and then pretrains it on each batch. */
    static Map<String, Object> answer(JsonNode request) throws Exception {
        var net = MultiLayerNetwork.load(Oracle.file(request, "model"), true);
        INDArray[] batches = Oracle.arrays(request.get("batches"));
        Map<String, Object> answer = new HashMap<>();
        if (request.has("latent")) {
            var layer = (org.deeplearning4j.nn.layers.variational.VariationalAutoencoder) net.getLayer(0);
            answer.put("generated", Oracle.json(layer.generateAtMeanGivenZ(Oracle.array(request.get("latent")))));
            answer.put("measured", Oracle.json(layer.hasLossFunction()
                    ? layer.reconstructionError(batches[0])
                    : layer.reconstructionLogProbability(batches[0], 3)));
        }
        List<Double> scores = new ArrayList<>();
        for (INDArray batch : batches) {
            net.pretrainLayer(0, batch);
            scores.add(net.getLayer(0).score());
        }
        answer.put("scores", scores);
        answer.put("params", Oracle.json(net.params()));
        answer.put("iteration", net.getIterationCount());
        answer.put("updater_state", Oracle.json(net.getUpdater().getStateViewArray()));
        return answer;
    }

    static Model network(String name) {
        var mixed = new CompositeReconstructionDistribution.Builder()
                .addDistribution(2, new GaussianReconstructionDistribution(Activation.TANH))
                .addDistribution(1, new BernoulliReconstructionDistribution(Activation.HARDSIGMOID))
                .addDistribution(1, new ExponentialReconstructionDistribution())
                .addDistribution(1, new LossFunctionWrapper(Activation.SOFTPLUS, new LossMAE()))
                .build();
        var net = new MultiLayerNetwork(new NeuralNetConfiguration.Builder()
                .dataType(DataType.DOUBLE)
                .seed(1)
                .updater(new Adam(0.01))
                .l2(0.01)
                .gradientNormalization(GradientNormalization.ClipL2PerLayer)
                .gradientNormalizationThreshold(0.05)
                .list()
                .layer(new AutoEncoder.Builder(0.2).nOut(5).sparsity(0.1).visibleBiasInit(0.3).build())
                .layer(new VariationalAutoencoder.Builder()
                        .nOut(2)
                        .encoderLayerSizes(4, 3)
                        .decoderLayerSizes(6)
                        .activation(Activation.ELU)
                        .pzxActivationFunction(Activation.TANH)
                        .numSamples(3)
                        .dropOut(0.5)
                        .reconstructionDistribution(mixed)
                        .build())
                .layer(new OutputLayer.Builder().nOut(3).activation(Activation.SOFTMAX).build())
                .setInputType(InputType.feedForward(4))
                .build());
        net.init();
        return net;
    }
}
