"""The curves and calibration that DL4J recorded for its trained networks."""

import base64
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff.evaluation import EvaluationCalibration, ROCMultiClass
from samediff.formats.dl4j.binary import Reader


@pytest.mark.parametrize("case", ["MLPMoon", "RnnCsvSequenceClassification1"])
def test_curves_and_calibration(fixtures, case):
    folder = fixtures / "replay" / case
    net = samediff.load(folder / "Model_RANDOM_INIT_UNTRAINED.zip")
    net.set_params(Reader((folder / "paramsPostTrain.bin").read_bytes()).array()[0])
    with np.load(folder / "inputs.npz") as inputs:
        labels, scores = inputs["eval_labels_0"], net.output(inputs["eval_features_0"])

    roc = ROCMultiClass().add(labels, scores)
    curves = json.loads((folder / "evaluation" / "1.ROCMultiClass.json").read_text())["underlying"]
    areas = [(roc.auc(label), roc.auprc(label)) for label in range(labels.shape[1])]
    assert_allclose(areas, [(curve["auc"], curve["auprc"]) for curve in curves], atol=1e-5)

    result = EvaluationCalibration().add(labels, scores)
    recorded = json.loads((folder / "evaluation" / "2.EvaluationCalibration.json").read_text())
    assert_array_equal(result.prediction_counts, recorded["predictionCountsEachClass"]["data"])
    assert_array_equal(result.residual_histogram(), recorded["residualPlotOverall"]["data"])
    assert_array_equal(result.probability_histogram(), recorded["probHistogramOverall"]["data"])
    bins = [
        Reader(base64.b64decode(recorded[f"rDiagBin{name}"]["array"])).array().T
        for name in ("SumPredictions", "PosCount", "TotalCount")
    ]
    for label, (sums, positives, counts) in enumerate(zip(*bins, strict=True)):
        used = counts > 0
        expected = [sums[used] / counts[used], positives[used] / counts[used], counts[used]]
        assert_allclose(result.reliability(label), expected, atol=1e-5)
