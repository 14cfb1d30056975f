package oracle;

import java.io.File;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.nd4j.autodiff.samediff.SDIndex;
import org.nd4j.autodiff.samediff.SDVariable;
import org.nd4j.autodiff.samediff.SameDiff;
import org.nd4j.autodiff.samediff.TrainingConfig;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.indexing.conditions.Conditions;
import org.nd4j.linalg.learning.config.AMSGrad;
import org.nd4j.shade.jackson.databind.JsonNode;

/** Saves, loads, runs and trains SameDiff's FlatBuffers files. */
final class Flat {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        File file = Oracle.file(request, "model");
        if (request.has("call")) {
            return call(request, file);
        }
        SameDiff sd = request.has("graph") ? graph(request.get("graph").asText()) : SameDiff.load(file, true);
        Map<String, INDArray> feeds = new HashMap<>();
        request.path("feeds").fields().forEachRemaining(e -> feeds.put(e.getKey(), Oracle.array(e.getValue())));
        Map<String, Object> answer = new HashMap<>();
        if (request.has("outputs")) {
            answer.put("outputs", json(sd.output(feeds, names(request.get("outputs")))));
        }
        if (request.has("wrt")) {
            answer.put("gradients", json(sd.calculateGradients(feeds, names(request.get("wrt")))));
        }
        for (int step = 0; step < request.path("steps").asInt(); step++) {
            sd.fit(new MultiDataSet(arrays(request, "features"), arrays(request, "labels"),
                    arrays(request, "features_masks"), arrays(request, "labels_masks")));
        }
        if (request.has("save")) {
            sd.save(Oracle.file(request, "save"), true);
        }
        return answer;
    }

    /** Calls one op of a namespace, and saves the graph that this makes. */
    private static Map<String, Object> call(JsonNode request, File file) throws Exception {
        Ops ops = new Ops();
        Map<String, Object> answer = new HashMap<>(ops.call(request.get("call").asText(), request.get("arguments")));
        var field = Ops.class.getDeclaredField("sd");
        field.setAccessible(true);
        SameDiff sd = (SameDiff) field.get(ops);
        answer.put("names", sd.ops()[sd.ops().length - 1].outputVariablesNames());
        sd.save(file, false);
        return answer;
    }

    /** Graphs that DL4J's own methods build. Each takes "x" and gives "out". */
    private static SameDiff graph(String name) {
        SameDiff sd = SameDiff.create();
        SDVariable x = sd.placeHolder("x", DataType.DOUBLE, -1, 3);
        SDVariable w = sd.var("w", Nd4j.linspace(DataType.DOUBLE, -1.0, 0.25, 9).reshape('f', 3, 3));
        switch (name) {
            case "branch":
                sd.ifCond("out", "choice", s -> x.sum().gt(0), s -> s.math.tanh(x.mmul(w)), s -> x.mul(2));
                break;
            case "loop":
                SDVariable[] state = {sd.constant("start", Nd4j.scalar(0)), x};
                sd.whileLoop(new String[] {"turns", "out"}, "loop", state, (s, v) -> v[0].lt(3),
                        (s, v) -> new SDVariable[] {v[0].add(1), s.math.tanh(v[1].mmul(w))});
                break;
            case "tensor_array":
                var list = sd.tensorArray(DataType.DOUBLE);
                SDVariable first = list.write(list.getVar(), 0, x.mmul(w));
                SDVariable second = list.write(first, 1, x.mul(3));
                list.stack(second).rename("out");
                break;
            case "conditions":
                SDVariable kept = sd.replaceWhere(x, 7.0, Conditions.lessThan(0));
                SDVariable large = sd.matchCondition(x, Conditions.absGreaterThan(0.5)).castTo(DataType.DOUBLE);
                SDVariable count = sd.matchConditionCount(x, Conditions.greaterThan(0)).castTo(DataType.DOUBLE);
                kept.add(large).mul(count).get(SDIndex.interval(0, 2), SDIndex.point(1)).rename("out");
                break;
            case "trained":
                SDVariable y = sd.placeHolder("y", DataType.DOUBLE, -1, 3);
                sd.loss.meanSquaredError("loss", y, sd.math.tanh("out", x.mmul(w)), null);
                sd.setTrainingConfig(TrainingConfig.builder().updater(new AMSGrad(0.1)).l1(0.01).weightDecay(0.1, true)
                        .dataSetFeatureMapping("x").dataSetLabelMapping("y").build());
                break;
            default:
                throw new IllegalArgumentException(name);
        }
        return sd;
    }

    private static INDArray[] arrays(JsonNode request, String key) {
        return request.has(key) ? Oracle.arrays(request.get(key)) : null;
    }

    private static String[] names(JsonNode list) {
        List<String> names = new ArrayList<>();
        list.forEach(name -> names.add(name.asText()));
        return names.toArray(new String[0]);
    }

    private static Map<String, Object> json(Map<String, INDArray> arrays) {
        Map<String, Object> encoded = new HashMap<>();
        arrays.forEach((name, array) -> encoded.put(name, Oracle.json(array)));
        return encoded;
    }
}
