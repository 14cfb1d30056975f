package oracle;

import java.io.File;
import java.io.IOException;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.deeplearning4j.util.ModelSerializer;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.dataset.api.MultiDataSet;

/** One face for DL4J's two kinds of network. */
final class Network {
    final Model model;

    Network(Model model) {
        this.model = model;
    }

    static Network load(File zip, boolean graph) throws IOException {
        return new Network(graph
                ? ModelSerializer.restoreComputationGraph(zip, true)
                : ModelSerializer.restoreMultiLayerNetwork(zip, true));
    }

    INDArray[] output(INDArray[] features, INDArray[] masks) {
        if (model instanceof ComputationGraph) {
            return ((ComputationGraph) model).output(false, features, masks);
        }
        var chain = (MultiLayerNetwork) model;
        INDArray output = chain.output(features[0], false, first(masks), null);
        chain.clearLayerMaskArrays();
        return new INDArray[] {output};
    }

    double score(MultiDataSet data) {
        return model instanceof ComputationGraph
                ? ((ComputationGraph) model).score(data, false)
                : ((MultiLayerNetwork) model).score(single(data), false);
    }

    INDArray scoreExamples(MultiDataSet data) {
        return model instanceof ComputationGraph
                ? ((ComputationGraph) model).scoreExamples(data, false)
                : ((MultiLayerNetwork) model).scoreExamples(single(data), false);
    }

    void fit(MultiDataSet data) {
        if (model instanceof ComputationGraph) {
            ((ComputationGraph) model).fit(data);
        } else {
            ((MultiLayerNetwork) model).fit(single(data));
        }
    }

    INDArray updaterState() {
        return model instanceof ComputationGraph
                ? ((ComputationGraph) model).getUpdater().getStateViewArray()
                : ((MultiLayerNetwork) model).getUpdater().getStateViewArray();
    }

    private static DataSet single(MultiDataSet data) {
        return new DataSet(
                data.getFeatures(0),
                data.getLabels(0),
                first(data.getFeaturesMaskArrays()),
                first(data.getLabelsMaskArrays()));
    }

    private static INDArray first(INDArray[] arrays) {
        return arrays == null ? null : arrays[0];
    }
}
