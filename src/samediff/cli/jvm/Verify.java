import java.io.File;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/**
 * Runs or trains a model for `samediff convert --verify-jvm`. Its argument is a folder with
 * request.json and input0.bin, input1.bin and so on: the inputs, and then any labels. There it
 * leaves answer.json, a list of names, and their arrays.
 */
public final class Verify {
    public static void main(String[] arguments) throws Exception {
        File folder = new File(arguments[0]);
        ObjectMapper json = new ObjectMapper();
        JsonNode request = json.readTree(new File(folder, "request.json"));
        Map<String, INDArray> inputs = new LinkedHashMap<>();
        for (String name : texts(request.get("inputs"))) {
            inputs.put(name, input(folder, inputs.size()));
        }
        INDArray[] labels = new INDArray[request.path("labels").asInt()];
        for (int i = 0; i < labels.length; i++) {
            labels[i] = input(folder, inputs.size() + i);
        }
        Map<String, INDArray> results = request.has("steps") ? train(request, inputs, labels) : run(request, inputs);
        int number = 0;
        for (INDArray result : results.values()) {
            Nd4j.saveBinary(result.dup('c'), new File(folder, "output" + number++ + ".bin"));
        }
        json.writeValue(new File(folder, "answer.json"), results.keySet());
        System.exit(0);
    }

    /** The named results. A network gives its outputs in their order, or else every layer's. */
    private static Map<String, INDArray> run(JsonNode request, Map<String, INDArray> inputs) throws Exception {
        File model = new File(request.get("model").asText());
        List<String> names = texts(request.get("names"));
        INDArray[] features = inputs.values().toArray(new INDArray[0]);
        Map<String, INDArray> results = new LinkedHashMap<>();
        String kind = request.get("kind").asText();
        if (kind.equals("SameDiff")) {
            SameDiff sd = SameDiff.load(model, true);
            inputs.keySet().removeIf(name -> !sd.hasVariable(name));
            Map<String, INDArray> outputs = sd.output(inputs, names);
            names.forEach(name -> results.put(name, outputs.get(name)));
        } else if (kind.equals("MultiLayerNetwork")) {
            MultiLayerNetwork net = ModelSerializer.restoreMultiLayerNetwork(model, true);
            if (names.isEmpty()) {
                List<INDArray> layers = net.feedForward(features[0], false);
                for (int i = 1; i < layers.size(); i++) {
                    results.put(net.getLayerNames().get(i - 1), layers.get(i));
                }
            } else {
                results.put(names.get(0), net.output(features[0], false));
            }
        } else {
            ComputationGraph net = ModelSerializer.restoreComputationGraph(model, true);
            if (names.isEmpty()) {
                Map<String, INDArray> layers = net.feedForward(features, false);
                for (int index : net.topologicalSortOrder()) {
                    String name = net.getVertices()[index].getVertexName();
                    results.put(name, layers.get(name));
                }
            } else {
                for (INDArray output : net.output(false, features)) {
                    results.put(names.get(results.size()), output);
                }
            }
        }
        return results;
    }

    /** The scores before and after some steps on one batch, and then the parameters. */
    private static Map<String, INDArray> train(JsonNode request, Map<String, INDArray> inputs, INDArray[] labels)
            throws Exception {
        File model = new File(request.get("model").asText());
        MultiDataSet data = new MultiDataSet(inputs.values().toArray(new INDArray[0]), labels);
        // Several losses make arrays of the default type, and throw if the network has another.
        Nd4j.setDefaultDataTypes(labels[0].dataType(), labels[0].dataType());
        // Each call gets a copy, since a first layer may overwrite its input.
        Model net;
        DoubleSupplier score;
        Runnable step;
        if (request.get("kind").asText().equals("MultiLayerNetwork")) {
            MultiLayerNetwork chain = ModelSerializer.restoreMultiLayerNetwork(model, true);
            DataSet single = new DataSet(data.getFeatures(0), labels[0]);
            net = chain;
            score = () -> chain.score(single.copy(), false);
            step = () -> chain.fit(single.copy());
        } else {
            ComputationGraph graph = ModelSerializer.restoreComputationGraph(model, true);
            net = graph;
            score = () -> graph.score(data.copy(), false);
            step = () -> graph.fit(data.copy());
        }
        double before = score.getAsDouble();
        for (int i = 0; i < request.get("steps").asInt(); i++) {
            step.run();
        }
        Map<String, INDArray> results = new LinkedHashMap<>();
        results.put("scores", Nd4j.createFromArray(before, score.getAsDouble()));
        if (net.numParams() > 0) {
            results.put("params", net.params());
        }
        return results;
    }

    private static INDArray input(File folder, int number) throws Exception {
        return Nd4j.readBinary(new File(folder, "input" + number + ".bin"));
    }

    private static List<String> texts(JsonNode list) {
        List<String> texts = new ArrayList<>();
        list.forEach(item -> texts.add(item.asText()));
        return texts;
    }
}
