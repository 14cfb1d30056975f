import numpy as np
import pytest
from numpy.testing import assert_allclose

from samediff import DataSet, nn, zoo
from samediff.errors import ConfigError

IN_DL4J = {
    "lenet": ("LeNet", 10),
    "simple_cnn": ("SimpleCNN", 10),
    "alexnet": ("AlexNet", 1000),
    "vgg16": ("VGG16", 1000),
    "vgg19": ("VGG19", 1000),
    "resnet50": ("ResNet50", 1000),
    "squeezenet": ("SqueezeNet", 1000),
    "darknet19": ("Darknet19", 1000),
    "tiny_yolo": ("TinyYOLO", 20),
    "yolo2": ("YOLO2", 80),
    "unet": ("UNet", None),
    "xception": ("Xception", 1000),
    "text_lstm": ("TextGenerationLSTM", None),
}


@pytest.mark.thorough
@pytest.mark.parametrize("name", IN_DL4J)
def test_each_layer_has_as_many_parameters_as_in_dl4j(dl4j, name):
    theirs, classes = IN_DL4J[name]
    setting = {"setter": "numClasses", "classes": classes} if classes else {}
    expected = dl4j.ask("Zoo", name=theirs, **setting)["counts"]
    net, counts = getattr(zoo, name)(weight_init="zero"), {}
    for key, value in net.param_table.items():
        layer = key.rpartition("_")[0]
        counts[layer] = counts.get(layer, 0) + value.size
    assert sorted(counts.values()) == sorted(filter(None, expected))


@pytest.mark.parametrize(
    "name", [x if x == "lenet" else pytest.param(x, marks=pytest.mark.exhaustive) for x in IN_DL4J]
)
def test_dl4j_runs_each(dl4j, tmp_path, name):
    side = 224 if name in ("alexnet", "resnet50") else 64
    small = {} if name == "text_lstm" else {"input": nn.ImageInput(side, side, 3)}
    net = getattr(zoo, name)(seed=0, **small)
    x = np.random.default_rng(0).random((2, 3, side, side) if small else (2, 47, 5))
    net.save(path := tmp_path / "net.zip", updater=False)
    assert_allclose(net.output(x), dl4j.run(path, net, DataSet(x)).outputs[0], 2e-3, 1e-4)


def test_bad_arguments():
    with pytest.raises(ConfigError, match="`classes`"):
        zoo.lenet(0)
    with pytest.raises(ConfigError, match="ImageInput"):
        zoo.squeezenet(input=(3, 64, 64))
    with pytest.raises(ConfigError, match="resnet18"):
        zoo.pretrained("resnet19")


def test_the_text_lstm_has_no_other_input():
    with pytest.raises(ConfigError, match="number of `characters`"):
        zoo.text_lstm(input=nn.SequenceInput(3))
