import java.io.File;
import java.util.*;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.nd4j.evaluation.EvaluationAveraging;
import org.nd4j.evaluation.IEvaluation;
import org.nd4j.evaluation.classification.*;
import org.nd4j.evaluation.regression.RegressionEvaluation;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.linalg.factory.Nd4j;
import org.nd4j.shade.jackson.databind.JsonNode;
import org.nd4j.shade.jackson.databind.ObjectMapper;

/** Reads the float32 matrices of test_dl4j.py from args[0], and writes DL4J's metrics to args[1]. */
public class Metrics {
    static final ObjectMapper JSON = new ObjectMapper();
    static final Map<String, Object> OUT = new TreeMap<>();
    static JsonNode given;

    public static void main(String[] args) throws Exception {
        given = JSON.readTree(new File(args[0]));
        classification();
        binary();
        regression();
        curves();
        calibration();
        JSON.writeValue(new File(args[1]), OUT);
    }

    static INDArray array(String name) {
        return Nd4j.create(JSON.convertValue(given.get(name), float[][].class));
    }

    static <T extends IEvaluation<?>> T fed(T result, String data, boolean masked) {
        result.eval(array(data + "_labels"), array(data), masked ? array("mask") : null);
        return result;
    }

    static void each(String name, int count, IntFunction<Object> metric) {
        OUT.put(name, IntStream.range(0, count).mapToObj(metric).toArray());
    }

    static void classification() {
        Evaluation e = fed(new Evaluation(List.of("a", "b", "c", "d", "e"), 2), "classes", false);
        OUT.put("top_n", e.topNAccuracy());
        for (EvaluationAveraging a : EvaluationAveraging.values()) {
            OUT.put(a.name().toLowerCase(), List.of(e.precision(a), e.recall(a), e.f1(a),
                    e.fBeta(2, a), e.gMeasure(a), e.falsePositiveRate(a), e.falseNegativeRate(a)));
        }
        OUT.put("false_alarms", e.falseAlarmRate());
        OUT.put("matthews", List.of(
                e.matthewsCorrelation(0), e.matthewsCorrelation(EvaluationAveraging.Micro)));
        Evaluation costs = fed(new Evaluation(array("costs")), "classes", false);
        each("costs", 5, i -> costs.truePositives().get(i) + costs.falsePositives().get(i));
        Evaluation two = fed(new Evaluation(0.3, 0), "tenths", false);
        OUT.put("threshold", List.of(two.accuracy(), two.precision(), two.recall(), two.f1()));
    }

    static void binary() {
        EvaluationBinary e = fed(new EvaluationBinary(array("thresholds")), "outputs", true);
        each("binary", 3, i -> List.of(
                e.truePositives(i), e.falsePositives(i), e.falseNegatives(i), e.trueNegatives(i)));
        OUT.put("binary_means", List.of(e.averageAccuracy(), e.averageRecall(), e.averageF1(),
                e.averageFalseAlarmRate()));
    }

    static void regression() {
        RegressionEvaluation e = fed(new RegressionEvaluation(), "outputs", true);
        OUT.put("regression", Arrays.stream(RegressionEvaluation.Metric.values())
                .map(e::scoreForMetric).toArray());
    }

    static void curves() {
        for (int steps : new int[] {0, 10}) {
            ROCBinary b = fed(new ROCBinary(steps), "outputs", true);
            each("roc_binary_" + steps, 3, i -> List.of(b.calculateAUC(i), b.calculateAUCPR(i)));
            ROCMultiClass m = fed(new ROCMultiClass(steps), "classes", false);
            each("roc_classes_" + steps, 4, i -> List.of(m.calculateAUC(i), m.calculateAUCPR(i)));
        }
        ROC edges = fed(new ROC(10), "tenths", false);
        OUT.put("edges", List.of(edges.getRocCurve().getFpr(), edges.getRocCurve().getTpr(),
                edges.getPrecisionRecallCurve().getPrecision()));
    }

    static void calibration() {
        EvaluationCalibration e = fed(new EvaluationCalibration(10, 7), "classes", false);
        each("reliability", 5, i -> List.of(e.getReliabilityDiagram(i).getMeanPredictedValueX(),
                e.getReliabilityDiagram(i).getFractionPositivesY()));
        each("own_histograms", 5, i -> List.of(
                e.getProbabilityHistogram(i).getBinCounts(), e.getResidualPlot(i).getBinCounts()));
        OUT.put("histograms", List.of(e.getProbabilityHistogramAllClasses().getBinCounts(),
                e.getResidualPlotAllClasses().getBinCounts()));
        OUT.put("counts", List.of(e.getLabelCountsEachClass(), e.getPredictionCountsEachClass()));
    }
}
