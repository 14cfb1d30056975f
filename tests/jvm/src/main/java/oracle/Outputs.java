package oracle;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.nn.api.Model;
import org.deeplearning4j.nn.conf.CNN2DFormat;
import org.deeplearning4j.nn.conf.NeuralNetConfiguration;
import org.deeplearning4j.nn.conf.inputs.InputType;
import org.deeplearning4j.nn.conf.layers.*;
import org.deeplearning4j.nn.conf.layers.Convolution3D.DataFormat;
import org.deeplearning4j.nn.conf.layers.objdetect.Yolo2OutputLayer;
import org.deeplearning4j.nn.conf.layers.recurrent.SimpleRnn;
import org.deeplearning4j.nn.conf.ocnn.OCNNOutputLayer;
import org.deeplearning4j.nn.graph.ComputationGraph;
import org.deeplearning4j.nn.layers.objdetect.DetectedObject;
import org.deeplearning4j.nn.layers.objdetect.YoloUtils;
import org.deeplearning4j.nn.multilayer.MultiLayerNetwork;
import org.nd4j.linalg.activations.Activation;
import org.nd4j.linalg.api.buffer.DataType;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.dataset.DataSet;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.linalg.learning.config.Adam;
import org.nd4j.linalg.lossfunctions.ILossFunction;
import org.nd4j.linalg.lossfunctions.LossFunctions.LossFunction;
import org.nd4j.linalg.lossfunctions.impl.*;
import org.nd4j.shade.jackson.databind.JsonNode;

/** DL4J's losses, output layers and box decoding. */
final class Outputs {
    static Map<String, Object> answer(JsonNode request) throws Exception {
        switch (request.get("what").asText()) {
            case "losses":
                return losses();
            case "score":
                return score(request);
            case "objects":
                return objects(request);
            default:
                return epochs(request);
        }
    }

    /** The JSON of the loss of each constant of the enum, and of losses with options. */
    private static Map<String, Object> losses() throws Exception {
        INDArray weights = Nd4j.createFromArray(new float[][] {{0.1f, 2, 3}});
        Map<String, Object> losses = new HashMap<>(Map.of(
                "weighted mcxent", new LossMCXENT(0.2, weights),
                "weighted xent", new LossBinaryXENT(0.3, weights),
                "weighted mape", new LossMAPE(weights),
                "fmeasure", new LossFMeasure(),
                "beta", new LossFMeasure(2),
                "multilabel", new LossMultiLabel(),
                "mixture", LossMixtureDensity.builder().gaussians(2).labelWidth(3).build()));
        for (LossFunction constant : LossFunction.values()) {
            losses.put(constant.name(), constant.getILossFunction());
        }
        for (var entry : losses.entrySet()) {
            entry.setValue(NeuralNetConfiguration.mapper().writeValueAsString(entry.getValue()));
        }
        return losses;
    }

    private static Map<String, Object> score(JsonNode request) throws Exception {
        ILossFunction loss = NeuralNetConfiguration.mapper()
                .readValue(request.get("loss").toString(), ILossFunction.class);
        var activation = Activation.fromString(request.get("activation").asText())
                .getActivationFunction();
        INDArray[] arrays = Oracle.arrays(request.get("arrays"));
        // Some losses make arrays of the default type.
        Nd4j.setDefaultDataTypes(DataType.DOUBLE, DataType.DOUBLE);
        try {
            return Map.of("score",
                    loss.computeScore(arrays[0], arrays[1], activation, arrays[2], false));
        } finally {
            Nd4j.setDefaultDataTypes(DataType.FLOAT, DataType.FLOAT);
        }
    }

    private static Map<String, Object> objects(JsonNode request) {
        List<double[]> rows = new ArrayList<>();
        for (DetectedObject found : YoloUtils.getPredictedObjects(
                Oracle.array(request.get("priors")), Oracle.array(request.get("output")),
                request.get("threshold").asDouble(), request.get("iou").asDouble())) {
            double[] low = found.getTopLeftXY();
            double[] high = found.getBottomRightXY();
            rows.add(new double[] {found.getExampleNumber(), low[0], low[1], high[0], high[1],
                    found.getConfidence(), found.getPredictedClass()});
        }
        return Map.of("objects", rows);
    }

    /** Trains a saved chain for some epochs on batches that have no labels. */
    private static Map<String, Object> epochs(JsonNode request) throws Exception {
        var net = MultiLayerNetwork.load(Oracle.file(request, "model"), true);
        List<Double> scores = new ArrayList<>();
        for (int epoch = 0; epoch < request.get("epochs").asInt(); epoch++) {
            for (INDArray batch : Oracle.arrays(request.get("batches"))) {
                net.fit(new DataSet(batch, batch));
                scores.add(net.score());
            }
            net.incrementEpochCount();
        }
        return Map.of("scores", scores, "params", Oracle.json(net.params()));
    }

    /** Dropout is set on the layers without parameters, and a penalty on the one-class layer. */
    static Model network(String name) {
        var graph = new NeuralNetConfiguration.Builder().seed(5).dataType(DataType.DOUBLE)
                .updater(new Adam(0.01)).l2(0.01).activation(Activation.IDENTITY)
                .graphBuilder().validateOutputLayerConfig(false);
        if (name.equals("heads")) {
            graph.addInputs("steps").setInputTypes(InputType.recurrent(3))
                    .layer("row", new GlobalPoolingLayer(PoolingType.AVG), "steps")
                    .layer("hidden", new DenseLayer.Builder().nOut(3).build(), "row")
                    .layer("centers", new CenterLossOutputLayer.Builder().nOut(2).alpha(0.5)
                            .lambda(0.2).gradientCheck(true).build(), "hidden")
                    .layer("unfit", new OutputLayer.Builder(LossFunction.MCXENT).nOut(3)
                            .activation(Activation.SIGMOID).build(), "hidden")
                    .layer("plain", new LossLayer.Builder(LossFunction.MSE).dropOut(0.5).build(),
                            "hidden")
                    .layer("normal", new OCNNOutputLayer.Builder().hiddenLayerSize(3).nu(0.3)
                            .initialRValue(0.4).activation(Activation.TANH).build(), "row")
                    .layer("scores", new SimpleRnn.Builder().nOut(2).build(), "steps")
                    .layer("tags", new RnnLossLayer.Builder(LossFunction.MCXENT).dropOut(0.5)
                            .activation(Activation.SOFTMAX).build(), "scores")
                    .setOutputs("centers", "unfit", "plain", "normal", "tags");
        } else {
            boolean last = name.equals("maps_channels_last");
            var images = last ? CNN2DFormat.NHWC : CNN2DFormat.NCHW;
            var volumes = last ? DataFormat.NDHWC : DataFormat.NCDHW;
            INDArray priors = Nd4j.createFromArray(new float[][] {{1.1f, 1.5f}, {2, 0.8f}});
            graph.addInputs("image", "volume")
                    .setInputTypes(InputType.convolutional(3, 4, 2, images),
                            InputType.convolutional3D(volumes, 2, 3, 4, 2))
                    .layer("grid", new ConvolutionLayer.Builder(1, 1).nOut(14).build(), "image")
                    .layer("pixels", new CnnLossLayer.Builder(LossFunction.XENT).dropOut(0.5)
                            .activation(Activation.SIGMOID).build(), "grid")
                    .layer("boxes", new Yolo2OutputLayer.Builder().boundingBoxPriors(priors)
                            .lossPositionScale(new LossMSE()).dropOut(0.5).build(), "grid")
                    .layer("tissues", new Convolution3D.Builder(1, 1, 1).dataFormat(volumes)
                            .nOut(3).build(), "volume")
                    .layer("voxels", new Cnn3DLossLayer.Builder(volumes).dropOut(0.5)
                            .lossFunction(LossFunction.MSE).build(), "tissues")
                    .setOutputs("pixels", "boxes", "voxels");
        }
        var net = new ComputationGraph(graph.build());
        net.init();
        return net;
    }
}
