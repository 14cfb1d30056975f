package oracle;

import java.util.HashMap;
import java.util.Map;
import org.deeplearning4j.nn.api.Layer;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.distribution.*;
import org.deeplearning4j.nn.conf.dropout.*;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.weightnoise.*;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.nn.weights.*;
import org.deeplearning4j.nn.workspace.LayerWorkspaceMgr;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.activations.IActivation;
import org.nd4j.linalg.activations.impl.*;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.schedule.ExponentialSchedule;
import org.nd4j.linalg.schedule.ISchedule;
import org.nd4j.linalg.schedule.ScheduleType;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/** Activations, initializers, dropout and weight noise, each on its own. */
final class Functions {
    private static final ObjectMapper JSON = NeuralNetConfiguration.mapper();
    private static final LayerWorkspaceMgr MEMORY = LayerWorkspaceMgr.noWorkspaces();
    private static final ISchedule HALVING = new ExponentialSchedule(ScheduleType.ITERATION, 0.8, 0.5);

    /** Gives the JSON of the setting that is `built`, or reads the JSON `java` and applies it to `x`. */
    static Map<String, Object> answer(JsonNode request) throws Exception {
        if (request.has("built")) {
            return Map.of("java", JSON.valueToTree(built().get(request.get("built").asText())));
        }
        JsonNode java = request.get("java");
        Object setting = JSON.treeToValue(java, Class.forName(java.get("@class").asText()));
        INDArray x = Oracle.array(request.get("x"));
        boolean training = request.path("training").asBoolean();
        int iteration = request.path("iteration").asInt();
        Nd4j.getRandom().setSeed(12345);

        if (setting instanceof IActivation) {
            return Map.of("y", Oracle.json(((IActivation) setting).getActivation(x, training)));
        }
        if (setting instanceof IWeightInit) {
            JsonNode fans = request.get("fans");
            return Map.of("y", Oracle.json(((IWeightInit) setting).init(fans.get(0).asDouble(),
                    fans.get(1).asDouble(), x.shape(), 'c', Nd4j.zeros(x.dataType(), x.length()))));
        }
        if (setting instanceof IDropout) {
            return Map.of("y", Oracle.json(
                    ((IDropout) setting).applyDropout(x, x.ulike(), iteration, 0, MEMORY)));
        }
        Layer layer = chain(InputType.feedForward(x.size(0)), new OutputLayer.Builder()
                .nOut(x.size(1)).biasInit(x.getDouble(0)).build()).getLayer(0);
        layer.getParam("W").assign(x);
        var noise = (IWeightNoise) setting;
        return Map.of(
                "y", Oracle.json(noise.getParameter(layer, "W", iteration, 0, training, MEMORY)),
                "bias", Oracle.json(noise.getParameter(layer, "b", iteration, 0, training, MEMORY)));
    }

    private static Map<String, Object> built() {
        Map<String, Object> all = new HashMap<>();
        for (Activation constant : Activation.values()) {
            all.put("Activation." + constant, constant.getActivationFunction());
        }
        all.put("precise_gelu", new ActivationGELU(true));
        all.put("elu", new ActivationELU(0.5));
        all.put("leaky", new ActivationLReLU(0.25));
        all.put("capped", new ActivationReLU(1.5, null, null));
        all.put("shifted", new ActivationReLU(null, 0.5, null));
        all.put("sloped", new ActivationReLU(null, null, 0.25));
        all.put("relu", new ActivationReLU(2.0, -0.5, 0.25));
        all.put("thresholded", new ActivationThresholdedReLU(0.5));
        all.put("randomized", new ActivationRReLU(0.25, 0.75));

        for (WeightInit constant : WeightInit.values()) {
            all.put("WeightInit." + constant,
                    constant.getWeightInitFunction(new NormalDistribution(1, 2)));
        }
        all.put("constant", new WeightInitConstant(0.25));
        all.put("identity", new WeightInitIdentity(0.5));
        all.put("normal_fan_in", new WeightInitVarScalingNormalFanIn(4.0));
        all.put("normal_fan_out", new WeightInitVarScalingNormalFanOut(4.0));
        all.put("normal_fan_avg", new WeightInitVarScalingNormalFanAvg(4.0));
        all.put("uniform_fan_in", new WeightInitVarScalingUniformFanIn(4.0));
        all.put("uniform_fan_out", new WeightInitVarScalingUniformFanOut(4.0));
        all.put("uniform_fan_avg", new WeightInitVarScalingUniformFanAvg(4.0));
        Map.of("gaussian", new GaussianDistribution(1, 2),
                "uniform", new UniformDistribution(-1, 3),
                "truncated", new TruncatedNormalDistribution(1, 2),
                "log_normal", new LogNormalDistribution(0.5, 0.25),
                "binomial", new BinomialDistribution(5, 0.25),
                "fixed", new ConstantDistribution(0.25),
                "orthogonal", new OrthogonalDistribution(2))
                .forEach((name, distribution) -> {
                    all.put(name, new WeightInitDistribution(distribution));
                    all.put("plus_" + name, new WeightNoise(distribution));
                });

        all.put("dropout", new Dropout(0.75));
        all.put("spatial", new SpatialDropout(0.75));
        all.put("alpha", new AlphaDropout(0.75));
        all.put("times_noise", new GaussianDropout(0.25));
        all.put("plus_noise", new GaussianNoise(0.25));
        all.put("dropout_scheduled", new Dropout(HALVING));
        all.put("spatial_scheduled", new SpatialDropout(HALVING));
        all.put("alpha_scheduled", new AlphaDropout(HALVING));
        all.put("times_noise_scheduled", new GaussianDropout(HALVING));
        all.put("plus_noise_scheduled", new GaussianNoise(HALVING));

        all.put("connect", new DropConnect(0.75));
        all.put("connect_scheduled", new DropConnect(HALVING));
        all.put("connect_biases", new DropConnect(0.75, true));
        all.put("times_normal", new WeightNoise(new NormalDistribution(1, 0.5), false));
        all.put("plus_normal_biases", new WeightNoise(new NormalDistribution(0, 0.5), true, true));
        return all;
    }

    /** A network with these settings in the places where DL4J's users put them. */
    static Model network(String name) {
        return chain(InputType.recurrent(3),
                new LSTM.Builder().nOut(4).activation(new ActivationLReLU(0.25))
                        .weightInit(new OrthogonalDistribution(2))
                        .dropOut(new GaussianNoise(HALVING)).build(),
                new DropoutLayer(new SpatialDropout(0.75)),
                new DenseLayer.Builder().nOut(4).activation(Activation.MISH)
                        .weightInit(WeightInit.IDENTITY).dropOut(new AlphaDropout(0.75)).build(),
                new DropoutLayer(new GaussianDropout(0.25)),
                new RnnOutputLayer.Builder().activation(Activation.SOFTMAX).nOut(3).build());
    }

    private static MultiLayerNetwork chain(
            InputType input, org.deeplearning4j.nn.conf.layers.Layer... layers) {
        var network = new MultiLayerNetwork(new NeuralNetConfiguration.Builder()
                .seed(7).dataType(DataType.DOUBLE).list(layers).setInputType(input).build());
        network.init();
        return network;
    }
}
