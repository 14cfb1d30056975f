package oracle;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.dataset.api.preprocessor.NormalizerStandardize;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/**
 * Answers requests about model zips and ops with what DL4J computes. Each request is a line of JSON on
 * standard input, and each answer a line on standard output that starts with "ANSWER ".
 */
public final class Oracle {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws IOException {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null; ) {
            Map<String, Object> answer;
            try {
                JsonNode request = JSON.readTree(line);
                Nd4j.getRandom().setSeed(12345); // Else layers' draws depend on earlier tests.
                answer = answer(request);
            } catch (Exception | LinkageError error) {
                var trace = new StringWriter();
                error.printStackTrace(new PrintWriter(trace));
                answer = Map.of("error", trace.toString());
            }
            System.out.println("ANSWER " + JSON.writeValueAsString(answer));
        }
    }

    private static Map<String, Object> answer(JsonNode request) throws Exception {
        if (request.has("handler")) {
            return call(request.get("handler").asText(), "answer", JsonNode.class, request);
        }
        if (request.has("op")) {
            return new Ops().call(request.get("op").asText(), request.get("arguments"));
        }
        if (request.has("op_names")) {
            return new Ops().names();
        }
        return request.has("build") ? build(request) : run(request);
    }

    /** Saves a network that DL4J's own builders make. */
    private static Map<String, Object> build(JsonNode request) throws Exception {
        String builder = request.get("builder").asText();
        Model model = call(builder, "network", String.class, request.get("build").asText());
        ModelSerializer.writeModel(model, file(request, "model"), true);
        return Map.of();
    }

    /** Loads a zip and runs it. Given labels, it also scores it, trains it and saves it. */
    private static Map<String, Object> run(JsonNode request) throws IOException {
        Network network = Network.load(file(request, "model"), request.get("graph").asBoolean());
        INDArray[] features = arrays(request.get("features"));
        INDArray[] masks = arrays(request.get("features_masks"));
        NormalizerStandardize normalizer =
                ModelSerializer.restoreNormalizerFromFile(file(request, "model"));
        if (normalizer != null) {
            normalizer.transform(features[0]);
        }

        Map<String, Object> answer = new HashMap<>();
        List<Object> outputs = new ArrayList<>();
        for (INDArray output : network.output(features, masks)) {
            if (normalizer != null && normalizer.isFitLabel()) {
                normalizer.revertLabels(output);
            }
            outputs.add(json(output));
        }
        answer.put("outputs", outputs);
        if (request.get("labels").isNull()) {
            return answer;
        }

        var data = new MultiDataSet(
                features, arrays(request.get("labels")), masks, arrays(request.get("labels_masks")));
        if (request.get("steps").asInt() == 0) {
            answer.put("example_scores", json(network.scoreExamples(data.copy())));
        }
        answer.put("score", network.score(data.copy()));
        List<Double> scores = new ArrayList<>();
        for (int step = 0; step < request.get("steps").asInt(); step++) {
            network.fit(data.copy());
            scores.add(network.model.score());
        }
        answer.put("scores", scores);
        answer.put("params", json(network.model.params()));
        answer.put("updater_state", json(network.updaterState()));
        ModelSerializer.writeModel(network.model, file(request, "trained"), true);
        return answer;
    }

    /** Calls a static method of a class of this package. */
    @SuppressWarnings("unchecked")
    private static <A, R> R call(String owner, String method, Class<A> type, A argument)
            throws Exception {
        try {
            return (R) Class.forName("oracle." + owner).getDeclaredMethod(method, type)
                    .invoke(null, argument);
        } catch (InvocationTargetException error) {
            throw error.getCause() instanceof Exception ? (Exception) error.getCause() : error;
        }
    }

    static File file(JsonNode request, String key) {
        return new File(request.get(key).asText());
    }

    static INDArray[] arrays(JsonNode list) {
        if (list.isNull()) {
            return null;
        }
        INDArray[] arrays = new INDArray[list.size()];
        for (int i = 0; i < arrays.length; i++) {
            arrays[i] = list.get(i).isNull() ? null : array(list.get(i));
        }
        return arrays;
    }

    static INDArray array(JsonNode array) {
        return Nd4j.createFromArray(JSON.convertValue(array.get("data"), double[].class))
                .reshape('c', JSON.convertValue(array.get("shape"), long[].class))
                .castTo(DataType.valueOf(array.get("type").asText()));
    }

    static Map<String, Object> json(INDArray array) {
        if (array == null) {
            return Map.of("shape", List.of(0), "data", List.of());
        }
        return Map.of("shape", array.shape(), "data", array.isEmpty() ? new double[0]
                : array.castTo(DataType.DOUBLE).dup('c').data().asDouble());
    }
}
