package oracle;

import static oracle.Oracle.file;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.tools.ToolProvider;
import org.deeplearning4j.nn.conf.ComputationGraphConfiguration;
import org.deeplearning4j.nn.conf.MultiLayerConfiguration;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.evaluation.IEvaluation;
import org.nd4j.evaluation.classification.Evaluation;
import org.nd4j.evaluation.classification.EvaluationBinary;
import org.nd4j.evaluation.classification.EvaluationCalibration;
import org.nd4j.evaluation.classification.ROC;
import org.nd4j.evaluation.classification.ROCBinary;
import org.nd4j.evaluation.classification.ROCMultiClass;
import org.nd4j.evaluation.regression.RegressionEvaluation;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.dataset.MultiDataSet;
import org.nd4j.linalg.dataset.api.preprocessor.*;
import org.nd4j.linalg.dataset.api.preprocessor.serializer.NormalizerSerializer;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;

/** DL4J's own reading and writing of its files. A request reads "from" and writes "to". */
final class Saved {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        // DL4J recognizes an absent mask in a file only once it has itself saved one.
        INDArray[] two = {Nd4j.ones(1, 1), Nd4j.ones(1, 1)};
        new MultiDataSet(two, null, new INDArray[] {two[0], null}, null).save(new ByteArrayOutputStream());
        switch (request.get("task").asText()) {
            case "upgrade":
                return upgrade(request.get("json").asText(), request.get("graph").asBoolean());
            case "array":
                return array(request);
            case "data":
                return data(request);
            case "normalizer":
                return normalizer(request);
            case "evaluations":
                return evaluations(request);
            case "source":
                return source(file(request, "source"));
            default:
                return objects(request);
        }
    }

    private static Map<String, Object> upgrade(String json, boolean graph) {
        return Map.of("json", graph
                ? ComputationGraphConfiguration.fromJson(json).toJson()
                : MultiLayerConfiguration.fromJson(json).toJson());
    }

    /** Reads an array, and saves it in column-major order or compressed. */
    private static Map<String, Object> array(JsonNode request) throws Exception {
        INDArray array = Nd4j.readBinary(file(request, "from"));
        boolean gzip = request.has("gzip");
        Nd4j.saveBinary(
                gzip ? Nd4j.getCompressor().compress(array, "GZIP") : array.dup('f'),
                file(request, "to"));
        return Map.of("values", Oracle.json(array), "type", array.dataType().name());
    }

    private static Map<String, Object> data(JsonNode request) throws Exception {
        var data = new MultiDataSet();
        if (request.get("multi").asBoolean()) {
            data.load(file(request, "from"));
            data.save(file(request, "to"));
            return parts(data);
        }
        var single = new DataSet();
        single.load(file(request, "from"));
        single.setLabelNames(new ArrayList<>(List.of("a", "b")));
        single.save(file(request, "to"));
        return parts(single.toMultiDataSet());
    }

    /** Applies our saved normalizer to the data, and fits and saves one of DL4J's. */
    @SuppressWarnings({"rawtypes", "unchecked"})
    private static Map<String, Object> normalizer(JsonNode request) throws Exception {
        Normalizer ours = request.has("model")
                ? ModelSerializer.restoreNormalizerFromFile(file(request, "model"))
                : NormalizerSerializer.getDefault().restore(file(request, "from"));
        Normalizer theirs = blank(request.get("kind").asText());
        Map<String, Object> answer = new HashMap<>(Map.of("class", ours.getClass().getSimpleName()));
        for (Normalizer normalizer : List.of(ours, theirs)) {
            var multi = new MultiDataSet();
            multi.load(file(request, "data"));
            Object data = normalizer instanceof MultiDataNormalization ? multi : new DataSet(
                    multi.getFeatures(0), multi.getLabels(0), multi.getFeaturesMaskArray(0), null);
            if (normalizer == theirs) {
                theirs.fit(data);
            }
            normalizer.transform(data);
            answer.put(normalizer == ours ? "ours" : "theirs", parts(multi));
            if (normalizer == ours && !(ours instanceof ImagePreProcessingScaler)) {
                ours.revert(data);
                answer.put("reverted", parts(multi));
            }
        }
        NormalizerSerializer.getDefault().write(theirs, file(request, "to"));
        return answer;
    }

    private static Normalizer<?> blank(String kind) {
        if (kind.equals("image")) {
            return new ImagePreProcessingScaler(-1, 2, 4);
        }
        if (kind.equals("hybrid")) {
            return new MultiNormalizerHybrid()
                    .standardizeAllInputs().minMaxScaleInput(0, -1, 2).standardizeOutput(1);
        }
        if (kind.startsWith("multi")) {
            AbstractMultiDataSetNormalizer<?> multi = kind.endsWith("min_max")
                    ? new MultiNormalizerMinMaxScaler(-1, 2) : new MultiNormalizerStandardize();
            multi.fitLabel(kind.endsWith("min_max"));
            return multi;
        }
        DataNormalization single = kind.equals("min_max")
                ? new NormalizerMinMaxScaler(-1, 2) : new NormalizerStandardize();
        single.fitLabel(true);
        return single;
    }

    /** Saves an evaluation of each class in the folder "to". */
    private static Map<String, Object> evaluations(JsonNode request) throws Exception {
        var all = new HashMap<String, IEvaluation<?>>();
        all.put("top", new Evaluation(List.of("a", "b", "c"), 2));
        all.put("costs", new Evaluation(Nd4j.createFromArray(new double[][] {{1, 2, 3}})));
        all.put("binary", new EvaluationBinary(Nd4j.createFromArray(new double[][] {{.2, .3, .4}})));
        all.put("calibration", new EvaluationCalibration(4, 5));
        all.put("regression", new RegressionEvaluation(List.of("a", "b", "c")));
        all.put("roc", new ROC());
        all.put("roc_binary", new ROCBinary(8));
        all.put("roc_classes", new ROCMultiClass());
        for (var entry : all.entrySet()) {
            INDArray labels = Oracle.array(request.get("labels"));
            INDArray scores = Oracle.array(request.get("scores"));
            boolean one = entry.getValue() instanceof ROC;
            File folder = file(request, "to");
            if (!(entry.getValue() instanceof ROCBinary || entry.getValue() instanceof ROCMultiClass)) {
                Files.writeString(
                        new File(folder, "empty_" + entry.getKey()).toPath(), entry.getValue().toJson());
            }
            entry.getValue().eval(
                    one ? labels.getColumn(0, true).dup() : labels,
                    one ? scores.getColumn(0, true).dup() : scores);
            Files.writeString(new File(folder, entry.getKey()).toPath(), entry.getValue().toJson());
        }
        return Map.of();
    }

    /** Returns the strings under "key" in a zip, and first adds "add" there if that is given. */
    private static Map<String, Object> objects(JsonNode request) {
        String key = request.get("key").asText();
        if (request.has("add")) {
            ModelSerializer.addObjectToFile(
                    file(request, "model"), key, new String[] {request.get("add").asText()});
        }
        String[] texts = ModelSerializer.getObjectFromFile(file(request, "model"), key);
        List<Object> codes = new ArrayList<>();
        for (String text : texts) {
            codes.add(text.codePoints().toArray());
        }
        return Map.of("code_points", codes);
    }

    /** Compiles a class named Lines, and returns the answer of its `run`. */
    private static Map<String, Object> source(File source) throws Exception {
        var log = new ByteArrayOutputStream();
        if (ToolProvider.getSystemJavaCompiler().run(null, log, log, "-proc:none", source.getPath()) != 0) {
            throw new IllegalArgumentException(log.toString());
        }
        try (var loader = new URLClassLoader(new URL[] {source.getParentFile().toURI().toURL()})) {
            return Map.of("results", list(
                    (INDArray[]) loader.loadClass("Lines").getMethod("run").invoke(null)));
        }
    }

    private static Map<String, Object> parts(org.nd4j.linalg.dataset.api.MultiDataSet data) {
        return Map.of(
                "features", list(data.getFeatures()),
                "labels", list(data.getLabels()),
                "features_mask", list(data.getFeaturesMaskArrays()),
                "labels_mask", list(data.getLabelsMaskArrays()));
    }

    private static List<Object> list(INDArray[] arrays) {
        List<Object> list = new ArrayList<>();
        for (INDArray array : arrays == null ? new INDArray[0] : arrays) {
            list.add(array == null ? null : Oracle.json(array));
        }
        return list;
    }
}
