package oracle;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.dataset.api.iterator.KFoldIterator;
import org.nd4j.linalg.dataset.api.preprocessor.VGG16ImagePreProcessor;
import org.nd4j.shade.jackson.databind.JsonNode;

/** What DL4J makes of a list of arrays, each the features and the labels of a data set. */
final class Batches {
    static Map<String, Object> answer(JsonNode request) {
        List<DataSet> given = new ArrayList<>();
        for (INDArray array : Oracle.arrays(request.get("arrays"))) {
            given.add(new DataSet(array, array.dup()));
        }
        DataSet data = DataSet.merge(given);
        List<Object> results = new ArrayList<>();
        switch (request.get("task").asText()) {
            case "vgg":
                new VGG16ImagePreProcessor().transform(data);
                results.add(Oracle.json(data.getFeatures()));
                break;
            case "folds":
                for (var folds = new KFoldIterator(3, data); folds.hasNext(); ) {
                    results.add(Oracle.json(folds.next().getFeatures()));
                    results.add(Oracle.json(folds.testFold().getFeatures()));
                }
                break;
            default:
                results.add(Oracle.json(data.getFeatures()));
                results.add(Oracle.json(data.getFeaturesMaskArray()));
                results.add(Oracle.json(data.getLabelsMaskArray()));
        }
        return Map.of("results", results);
    }
}
