package oracle;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.deeplearning4j.nn.workspace.ArrayType;
import org.deeplearning4j.nn.workspace.LayerWorkspaceMgr;
import org.deeplearning4j.util.TimeSeriesUtils;
import org.nd4j.linalg.api.ndarray.INDArray;
import org.nd4j.shade.jackson.databind.JsonNode;

/** ND4J's tensors along dimensions, and DL4J's rearrangements of time series. */
final class ArrayHelpers {
    static Map<String, Object> answer(JsonNode request) {
        INDArray block = Oracle.array(request.get("block"));
        INDArray series = Oracle.array(request.get("series"));
        INDArray mask = Oracle.array(request.get("mask"));
        List<Object> tensors = new ArrayList<>();
        for (JsonNode list : request.get("axes")) {
            int[] axes = new int[list.size()];
            java.util.Arrays.setAll(axes, i -> list.get(i).asInt());
            List<Object> along = new ArrayList<>();
            for (long i = 0; i < block.tensorsAlongDimension(axes); i++) {
                along.add(Oracle.json(block.tensorAlongDimension(i, axes)));
            }
            tensors.add(along);
        }
        var memory = LayerWorkspaceMgr.noWorkspaces();
        var kind = ArrayType.ACTIVATIONS;
        return Map.of(
                "tensors", tensors,
                "rows", Oracle.json(TimeSeriesUtils.reshape3dTo2d(series)),
                "column", Oracle.json(TimeSeriesUtils.reshapeTimeSeriesMaskToVector(mask)),
                "last", Oracle.json(TimeSeriesUtils.pullLastTimeSteps(series, mask).getFirst()),
                "reversed", Oracle.json(TimeSeriesUtils.reverseTimeSeries(series, memory, kind)));
    }
}
