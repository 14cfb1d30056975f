package oracle;

import java.util.HashMap;
import java.util.Map;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.JsonNode;

/** The outputs of a ComputationGraph whose parameters are too many to send back. */
final class LargeGraph {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        INDArray[] outputs = ModelSerializer.restoreComputationGraph(Oracle.file(request, "model"), false)
                .output(Oracle.array(request.get("features")));
        Map<String, Object> answer = new HashMap<>();
        for (int place = 0; place < outputs.length; place++) {
            answer.put(String.valueOf(place), Oracle.json(outputs[place]));
        }
        return answer;
    }
}
