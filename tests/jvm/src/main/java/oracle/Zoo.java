package oracle;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.graph.LayerVertex;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.zoo.ModelMetaData;
import org.deeplearning4j.zoo.ZooModel;
import org.deeplearning4j.zoo.model.TextGenerationLSTM;
import org.nd4j.shade.jackson.databind.JsonNode;

/** The number of parameters in each layer of a zoo model, counted without allocating them. */
final class Zoo {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        Class<?> type = Class.forName("org.deeplearning4j.zoo.model." + request.get("name").asText());
        Object builder = type.getMethod("builder").invoke(null);
        if (request.has("setter")) {
            builder.getClass()
                    .getMethod(request.get("setter").asText(), int.class)
                    .invoke(builder, request.get("classes").asInt());
        }
        if (builder instanceof TextGenerationLSTM.TextGenerationLSTMBuilder) { // It has no default shape.
            ((TextGenerationLSTM.TextGenerationLSTMBuilder) builder).inputShape(new int[] {40, 47});
        }
        List<Long> counts = new ArrayList<>();
        for (NeuralNetConfiguration conf : layers((ZooModel<?>) builder.getClass().getMethod("build").invoke(builder))) {
            counts.add(conf.getLayer().initializer().numParams(conf));
        }
        return Map.of("counts", counts);
    }

    private static List<NeuralNetConfiguration> layers(ZooModel<?> model) throws Exception {
        Object conf;
        try {
            conf = model.getClass().getMethod("conf").invoke(model);
        } catch (NoSuchMethodException e) {
            var graph = (ComputationGraphConfiguration.GraphBuilder)
                    model.getClass().getMethod("graphBuilder").invoke(model);
            if (graph.getNetworkInputs().isEmpty()) {
                ModelMetaData about = model.metaData();
                int[] shape = about.getInputShape()[0];
                graph.addInputs("input").setInputTypes(InputType.convolutional(shape[2], shape[1], shape[0]));
            }
            conf = graph.build();
        }
        if (conf instanceof MultiLayerConfiguration) {
            return ((MultiLayerConfiguration) conf).getConfs();
        }
        List<NeuralNetConfiguration> found = new ArrayList<>();
        for (var vertex : ((ComputationGraphConfiguration) conf).getVertices().values()) {
            if (vertex instanceof LayerVertex) {
                found.add(((LayerVertex) vertex).getLayerConf());
            }
        }
        return found;
    }
}
