from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import SameDiff, train
from samediff.errors import ConfigError, DataError, FormatError
from samediff.text import BertClassifier, BertIterator, WordPieceTokenizer
from tests.fragments import fragment
from tests.hub import downloaded
from tests.text.corpus import sentences

pytest.importorskip("tokenizers")

WORDS = ["bread", "cheese", "soup", "creme", "rice", "beans", "goal", "match", "team", "score"]
TOKENIZER = WordPieceTokenizer(
    ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS], max_length=24
)


def test_labels_become_one_hot_rows():
    batches = BertIterator(TOKENIZER, ["soup", "goal", "rice"], ["b", "a", "b"], batch_size=2)
    assert batches.class_names == ["a", "b"]
    assert [batch.labels.tolist() for batch in batches] == [[[0, 1], [1, 0]], [[0, 1]]]


def test_whole_floats_are_labels():
    assert BertIterator(TOKENIZER, ["soup", "goal"], np.array([1, 0], "f4")).class_names == [0, 1]


def test_masking_follows_berts_shares_and_changes_by_epoch():
    texts = [" ".join(WORDS * 2)] * 1000
    batches = BertIterator(TOKENIZER, texts, mask_rate=0.15, batch_size=1000)
    (first,), (second,), truth = batches, batches, TOKENIZER.transform(texts).features
    chosen = first.labels_mask == 1
    assert_array_equal(first.labels, truth)
    assert_array_equal(first.features[~chosen], truth[~chosen])
    assert_array_equal(chosen.sum(1), 3)
    assert (truth[chosen] > 4).all()
    assert np.mean(first.features[chosen] == 4) == pytest.approx(0.8, abs=0.03)
    assert np.mean(first.features[chosen] == truth[chosen]) == pytest.approx(0.11, abs=0.03)
    assert (second.labels_mask != first.labels_mask).any()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": [0, 1], "mask_rate": 0.1}, ConfigError, "Pass one"),
        ({"labels": [0, 1, 1]}, DataError, "2 texts and 3 labels"),
        ({"labels": ["a", None]}, DataError, "entry 1 is None"),
        ({"labels": ["a", "c"], "class_names": ["a", "b"]}, DataError, "Text 1 has the label 'c'"),
        ({"labels": [0.0, np.nan]}, DataError, "entry 1 is nan"),
        ({"labels": "ab"}, DataError, "is the str 'ab'"),
        ({"labels": {0: "a", 1: "b"}}, DataError, "is the dict"),
        ({"mask_rate": 15}, ConfigError, "mask_rate"),
    ],
)
def test_bad_tasks_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        BertIterator(TOKENIZER, ["soup", "goal"], **arguments)


def tiny_encoder():
    sd = SameDiff(seed=0)
    ids = sd.placeholder("input_ids", (None, None), "int32")
    sd.placeholder("attention_mask", (None, None), "int32")
    sd.var("table", shape=(len(TOKENIZER), 4))[ids].rename("last_hidden_state")
    return sd


def test_a_classifier_learns_saves_and_resumes(tmp_path):
    texts, labels = sentences(32)
    model = BertClassifier(tiny_encoder(), TOKENIZER, ["FOOD", "SPORT"], updater=train.Adam(0.05))
    model.fit(texts, labels, epochs=20)
    assert model.evaluate(*sentences(20, seed=1)).accuracy == 1
    model.save(path := tmp_path / "topics.samediff")
    loaded = BertClassifier.load(path)
    for each in model, loaded:
        each.fit(texts, labels)
    assert_array_equal(loaded.output(texts), model.output(texts))
    assert loaded.predict("Soup!").tolist() == ["FOOD"]
    assert isinstance(samediff.load(path), SameDiff)
    tiny_encoder().save(path)
    with pytest.raises(FormatError, match="holds no BertClassifier"):
        BertClassifier.load(path)


def test_a_classifier_checks_its_parts():
    model = BertClassifier(tiny_encoder(), TOKENIZER, ["a", "b"])
    assert model.predict([]).shape == (0,)
    with pytest.raises(ConfigError, match="already has"):
        BertClassifier(model.graph, TOKENIZER, ["a", "b"])
    with pytest.raises(ConfigError, match="`updater` of BertClassifier"):
        BertClassifier(tiny_encoder(), TOKENIZER, ["a", "b"], updater="adam")


def test_the_sample_of_version_1_opens():
    model = BertClassifier.load(Path(__file__).with_name("samples") / "version-1-bert.samediff")
    assert (model.class_names, model.tokenizer) == (["no", "yes"], TOKENIZER)
    assert_allclose(model.output(["soup"]), [[0.25, 0.75]], 1e-6)


@pytest.mark.exhaustive
def test_a_pair_classifier_fine_tunes_from_minilm():
    pytest.importorskip("onnx")
    name, random = "Xenova/all-MiniLM-L6-v2", np.random.default_rng(0)
    encoder = samediff.load(downloaded(name, "onnx/model.onnx"))
    animals = "dog cat horse cow sheep goat lion tiger wolf bear rabbit mouse"
    vehicles = "car bus train truck van tram taxi bicycle ship boat plane ferry"
    kinds = animals.split(), vehicles.split()

    def pairs(count, part):
        """Whether both speak of one kind of thing. Neither sentence tells that by itself."""
        drawn = random.integers(2, size=(count, 2))
        words = [[random.choice(kinds[k][part]) for k in row] for row in drawn]
        labels = np.where(drawn[:, 0] == drawn[:, 1], "same", "other")
        return [(f"I saw a {a}.", f"There is a {b}.") for a, b in words], labels

    tokenizer = WordPieceTokenizer.pretrained(name, max_length=16)
    model = BertClassifier(encoder, tokenizer, ["other", "same"], updater=train.Adam(1e-4))
    model.fit(*pairs(512, slice(8)), epochs=3, batch_size=16)
    assert model.evaluate(*pairs(200, slice(8, None))).accuracy > 0.9  # On words that it never saw.


@pytest.mark.thorough
def test_the_manuals_classifier(tmp_path, monkeypatch):
    pytest.importorskip("onnx")
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "all-MiniLM-L6-v2" / "onnx").mkdir(parents=True)
    for name in "vocab.txt", "onnx/model.onnx":
        (folder.parent / name).symlink_to(downloaded("Xenova/all-MiniLM-L6-v2", name))
    pairs = [("A good film", "A fine film"), ("A good film", "A bad film")]
    exec(fragment("text.md"), {"samediff": samediff, "text": samediff.text, "pairs": pairs})
    assert BertClassifier.load("pairs.samediff").predict(pairs).tolist() == ["agree", "differ"]
