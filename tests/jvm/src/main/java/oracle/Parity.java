package oracle;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.deeplearning4j.nn.api.Layer;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.api.Trainable;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.learning.regularization.L1Regularization;
import org.nd4j.linalg.learning.regularization.Regularization;
import org.nd4j.linalg.ops.transforms.Transforms;
import org.nd4j.shade.jackson.databind.JsonNode;

/**
 * DL4J's side of the differential test. Each stage answers with its numbers or with what it threw,
 * so that the others can still be compared.
 */
final class Parity {
    private final JsonNode request;
    private final Map<String, Object> answer = new HashMap<>();
    private Network network;

    private Parity(JsonNode request) {
        this.request = request;
    }

    static Map<String, Object> answer(JsonNode request) {
        DataType usual = request.get("doubles").asBoolean() ? DataType.DOUBLE : DataType.FLOAT;
        Nd4j.setDefaultDataTypes(usual, usual);
        try {
            return new Parity(request).run();
        } finally {
            Nd4j.setDefaultDataTypes(DataType.FLOAT, DataType.FLOAT);
        }
    }

    private Map<String, Object> run() {
        if (request.has("configuration") && !stage("build", this::build)) {
            return answer;
        }
        if (stage("load", this::load) && stage("outputs", this::outputs)) {
            stage("score", () -> network.score(data()));
            stage("gradient", this::gradient);
            stage("training", this::train);
        }
        return answer;
    }

    private boolean stage(String name, Callable<Object> work) {
        try {
            answer.put(name, work.call());
            return true;
        } catch (Exception error) {
            String places = Arrays.stream(error.getStackTrace())
                    .filter(frame -> frame.getClassName().startsWith("org.deeplearning4j"))
                    .map(frame -> frame.getFileName() + ":" + frame.getMethodName())
                    .limit(3).collect(Collectors.joining(" "));
            answer.put(name, Map.of("threw", places + " " + error));
            network = null;
            Nd4j.getMemoryManager().setCurrentWorkspace(null);
            Nd4j.getWorkspaceManager().destroyAllWorkspacesForCurrentThread();
            return false;
        }
    }

    /** Saves the network with no parameter, state or counter at a value that could hide a fault. */
    private Object build() throws Exception {
        Object configuration = Calls.evaluate(request.get("configuration"));
        int iteration = request.get("iteration").asInt();
        int epoch = request.get("epoch").asInt();
        Model model;
        if (configuration instanceof MultiLayerConfiguration) {
            var chain = (MultiLayerConfiguration) configuration;
            chain.setIterationCount(iteration);
            chain.setEpochCount(epoch);
            model = new MultiLayerNetwork(chain);
        } else {
            var graph = (ComputationGraphConfiguration) configuration;
            graph.setIterationCount(iteration);
            graph.setEpochCount(epoch);
            model = new ComputationGraph(graph);
        }
        model.init();
        var random = new Random(request.get("seed").asLong());
        shift(model.params(), random, -0.2, 0.2);
        shift(new Network(model).updaterState(), random, 0.05, 0.3);
        ModelSerializer.writeModel(model, Oracle.file(request, "model"), true);
        return true;
    }

    private static void shift(INDArray values, Random random, double low, double high) {
        if (values != null && !values.isEmpty()) {
            double[] draws = random.doubles(values.length(), low, high).toArray();
            values.addi(Nd4j.createFromArray(draws).castTo(values.dataType()).reshape(values.shape()));
        }
    }

    private Object load() throws Exception {
        network = Network.load(Oracle.file(request, "model"), request.get("graph").asBoolean());
        return Map.of("parameters", Oracle.json(network.model.params()));
    }

    private MultiDataSet data() {
        return new MultiDataSet(
                Oracle.arrays(request.get("features")),
                Oracle.arrays(request.get("labels")),
                Oracle.arrays(request.get("features_masks")),
                Oracle.arrays(request.get("labels_masks")));
    }

    private Object outputs() {
        MultiDataSet data = data();
        return Arrays.stream(network.output(data.getFeatures(), data.getFeaturesMaskArrays()))
                .map(Oracle::json).collect(Collectors.toList());
    }

    /** DL4J's gradient is summed over the examples, and leaves the penalties to the updater. */
    private Object gradient() throws Exception {
        load();
        MultiDataSet data = data();
        Layer[] layers;
        INDArray summed;
        if (network.model instanceof ComputationGraph) {
            var graph = (ComputationGraph) network.model;
            graph.initGradientsView();
            graph.setInputs(data.getFeatures());
            graph.setLabels(data.getLabels());
            graph.setLayerMaskArrays(data.getFeaturesMaskArrays(), data.getLabelsMaskArrays());
            graph.computeGradientAndScore();
            layers = graph.getLayers();
            summed = graph.getFlattenedGradients();
        } else {
            var chain = (MultiLayerNetwork) network.model;
            chain.initGradientsView();
            chain.setInput(data.getFeatures(0));
            chain.setLabels(data.getLabels(0));
            chain.setLayerMaskArrays(data.getFeaturesMaskArray(0), data.getLabelsMaskArray(0));
            chain.computeGradientAndScore();
            layers = chain.getLayers();
            summed = chain.getFlattenedGradients();
        }
        return Map.of("summed", Oracle.json(summed), "penalties", penaltyGradient(layers));
    }

    /** The derivative of the penalties that are in the score, in the order of the parameters. */
    private Object penaltyGradient(Layer[] layers) {
        Map<INDArray, INDArray> slopes = new IdentityHashMap<>();
        for (Layer layer : layers) {
            if (layer.numParams() > 0 && layer.calcRegularizationScore(true) != 0) {
                layer.paramTable().forEach((name, w) -> slopes.put(w, slope(layer, name, w)));
            }
        }
        INDArray params = network.model.params();
        INDArray kept = params.dup();
        params.assign(0);
        slopes.forEach(INDArray::assign);
        Object flat = Oracle.json(params);
        params.assign(kept);
        return flat;
    }

    private INDArray slope(Trainable layer, String name, INDArray w) {
        INDArray slope = w.like();
        List<Regularization> penalties = layer.getConfig().getRegularizationByParam(name);
        for (Regularization penalty : penalties == null ? List.<Regularization>of() : penalties) {
            double atOne = penalty.score(Nd4j.ones(w.dataType(), 1),
                    ((Layer) layer).getIterationCount(), ((Layer) layer).getEpochCount());
            slope.addi(penalty instanceof L1Regularization
                    ? Transforms.sign(w, true).mul(atOne) : w.mul(2 * atOne));
        }
        return slope;
    }

    private Object train() throws Exception {
        load();
        List<Double> scores = new ArrayList<>();
        for (int step = 0; step < request.get("steps").asInt(); step++) {
            network.fit(data());
            scores.add(network.model.score());
        }
        return Map.of(
                "scores", scores,
                "parameters", Oracle.json(network.model.params()),
                "updater state", Oracle.json(network.updaterState()));
    }
}
