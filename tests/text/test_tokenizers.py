import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import samediff
from samediff import MultiLayerNetwork, nn, train
from samediff.errors import ConfigError, DataError, FormatError, UnsupportedError
from samediff.text import WordPieceTokenizer, WordTokenizer
from tests.hub import downloaded
from tests.text.corpus import sentences

BERT = "google-bert/bert-base-uncased"
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "play", "##ing", "cafe", "!", "好"]
HARD = [
    "Héllo, naïve Ångström café! İstanbul ǅ ß",
    "我爱自然语言处理。日本語のテキスト、한국어 문장",
    "tab\there\x00 zero\u200bwidth \ufffd 😀 [MASK] don't",
    "a" * 101 + " unaffable",
    "",
    ("A short one.", "And a second that goes on and on. " * 9),
    ("The first goes on and on. " * 9, "Short."),
    ("Both go on and on. " * 9, "Both of them really do go on. " * 9),
]


@pytest.mark.thorough
@pytest.mark.parametrize("length", [16, 17, 128])
def test_ids_are_those_of_berts_own_tokenizer(length):
    transformers = pytest.importorskip("transformers")
    downloaded(BERT, "vocab.txt")
    theirs = transformers.AutoTokenizer.from_pretrained(BERT)
    ours = WordPieceTokenizer.pretrained(BERT, max_length=length, segments=True)
    data = ours.transform(HARD)
    for row, text in enumerate(HARD):
        parts = [text] if isinstance(text, str) else text
        expected = theirs(*parts, truncation=True, max_length=length, padding="max_length")
        assert_array_equal(data.features[0][row], expected["input_ids"])
        assert_array_equal(data.features[1][row], expected["token_type_ids"])
        assert_array_equal(data.features_mask[0][row], expected["attention_mask"])


def test_pieces_by_hand():
    pytest.importorskip("tokenizers")
    tokenizer = WordPieceTokenizer(PIECES, max_length=8, segments=True)
    assert tokenizer.tokenize("Playing Café!好x") == ["play", "##ing", "cafe", "!", "好", "[UNK]"]
    data = pickle.loads(pickle.dumps(tokenizer)).transform([("playing", "cafe")])
    assert data.features[0].tolist() == [[2, 5, 6, 3, 7, 3, 0, 0]]
    assert data.features[1].tolist() == [[0, 0, 0, 0, 1, 1, 0, 0]]
    assert data.features_mask[0].tolist() == [[1, 1, 1, 1, 1, 1, 0, 0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", " \n"])
def test_a_vocabulary_as_editors_save_it(tmp_path, encoding, newline):
    (tmp_path / "vocab.txt").write_bytes((newline.join(PIECES) + "\n\n").encode(encoding))
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    assert WordPieceTokenizer.load(tmp_path) == WordPieceTokenizer(PIECES, lowercase=False)


def test_an_empty_line_would_shift_the_ids(tmp_path):
    (path := tmp_path / "vocab.txt").write_text("[PAD]\n\n[UNK]\n[CLS]\n[SEP]\n")
    with pytest.raises(FormatError, match="line 2: expected a token"):
        WordPieceTokenizer.load(path)


def keras_json(path, **changes):
    config = {
        "word_index": json.dumps({"<oov>": 1, "the": 2, "cat": 3, "sat": 4, "dog": 5}),
        "num_words": 5,
        "filters": "!.",
        "lower": True,
        "split": " ",
        "char_level": False,
        "oov_token": "<oov>",
    }
    path.write_text(json.dumps({"class_name": "Tokenizer", "config": config | changes}))
    return path


def test_keras_tokenizer_keeps_ids_below_num_words_and_pads_first(tmp_path):
    tokenizer = WordTokenizer.load(keras_json(tmp_path / "t.json"), max_length=4)
    data = tokenizer.transform(["The dog sat!", "cat cat the new cat"])
    assert data.features.tolist() == [[0, 2, 1, 4], [3, 2, 1, 3]]
    assert data.features_mask is None
    plain = WordTokenizer.load(keras_json(tmp_path / "t.json", oov_token=None, num_words=None))
    assert plain.encode("a dog.sat") == [5, 4]
    with pytest.raises(UnsupportedError, match=r"WordTokenizer\.load"):
        samediff.load(tmp_path / "t.json")
    with pytest.raises(FormatError, match="count from 1"):
        WordTokenizer.load(keras_json(tmp_path / "t.json", word_index='{"a": 2}'))


def test_keras_recorded_tokenizers_open(fixtures):
    for name in "tokenizer.json", "tokenizer_num_words_null.json":
        tokenizer = WordTokenizer.load(fixtures / "keras-preprocessing" / name)
        assert tokenizer.tokenize("One,\tTWO!") == ["one", "two"]


def test_fitting_keeps_the_commonest_words():
    texts = ["b a b", "c b a", "d"]
    assert WordTokenizer.fit(texts, max_words=3).vocabulary == ("", "[UNK]", "b", "a", "c")
    assert WordTokenizer.fit(texts, min_count=2, unknown=None).vocabulary == ("", "b", "a")
    assert WordTokenizer.fit(["abb"], characters=True).encode("Bad") == [2, 3, 1]
    short = WordTokenizer.fit(texts, fixed_length=False).transform(["b", ""])
    assert short.features.shape == (2, 16)
    assert short.features_mask.sum(1).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("texts", "message"),
    [(["a", None], "Text 1 must be a string"), ([("a", "b")], "Text 0"), (3, "list of texts")],
)
def test_what_is_no_text_is_named(texts, message):
    with pytest.raises(DataError, match=message):
        WordTokenizer(["", "a"]).transform(texts)


def classifier(rows):
    layers = [nn.EmbeddingSequence(rows, 8), nn.GlobalPool("avg"), nn.Output(2)]
    return MultiLayerNetwork(nn.SequenceInput(1), layers, updater=train.Adam(0.05), seed=0)


@pytest.mark.parametrize("suffix", [".samediff", ".zip"])
@pytest.mark.filterwarnings("ignore:.*preprocessing")
def test_a_saved_model_predicts_from_raw_text(tmp_path, suffix):
    texts, labels = sentences(40)
    tokenizer = WordTokenizer.fit(texts, max_length=16)
    net = classifier(len(tokenizer))
    net.preprocessing, net.class_names = tokenizer, ["FOOD", "SPORT"]
    net.fit(tokenizer.transform(texts, np.arange(40) % 2), epochs=20)
    net.save(path := tmp_path / f"topics{suffix}")
    loaded = samediff.load(path)
    assert loaded.preprocessing == tokenizer
    assert loaded.predict(["Soup, and BREAD!", "The team's goal"]).tolist() == labels[:2]
    assert loaded.predict("crème").tolist() == ["FOOD"]
    assert loaded.predict([]).shape == (0,)


def test_a_tokenizer_must_fit_its_network():
    with pytest.raises(ConfigError, match="has 2 rows, but the tokenizer has 3"):
        classifier(2).preprocessing = WordTokenizer(["", "a", "b"])
    with pytest.raises(ConfigError, match="ids and segments"):
        classifier(10).preprocessing = WordPieceTokenizer(PIECES, segments=True)


def test_the_sample_of_version_1_opens():
    net = samediff.load(Path(__file__).with_name("samples") / "version-1-words.samediff")
    assert net.preprocessing == WordTokenizer(["", "good", "bad"], max_length=4)
    data = net.preprocessing.transform("good good bad")
    assert_allclose(net.output(data), [[1 / (1 + np.exp(-1 / 3)), 1 / (1 + np.exp(1 / 3))]], 1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"model": {"vocab": {}}}', r"a token on each line.* starts with '\{"),
        ("\n".join([*PIECES, "play"]), "line 11: .*'play' is also on line 6"),
    ],
)
def test_a_wrong_vocabulary_is_named(tmp_path, content, message):
    (path := tmp_path / "vocab.txt").write_text(content, "utf-8")
    with pytest.raises(FormatError, match=message):
        WordPieceTokenizer.load(path)


def test_settings_beside_a_vocabulary_are_heeded_or_refused(tmp_path):
    (path := tmp_path / "vocab.txt").write_text("\n".join([*PIECES, "  ", ""]), "utf-8")
    stated = {"do_lower_case": False, "added_tokens_decoder": {"0": {"content": "[PAD]"}}}
    (beside := tmp_path / "tokenizer_config.json").write_text(json.dumps(stated))
    cased = WordPieceTokenizer(PIECES, lowercase=False)
    assert WordPieceTokenizer.load(path) == WordPieceTokenizer.pretrained(str(tmp_path)) == cased
    stated = {"truncation_side": "left", "added_tokens_decoder": {"10": {"content": "<e1>"}}}
    beside.write_text(json.dumps(stated))
    with pytest.raises(UnsupportedError, match=r"`truncation_side` 'left'; added .*<e1>"):
        WordPieceTokenizer.load(tmp_path)


def test_a_model_on_the_hub_may_have_no_settings(tmp_path, monkeypatch):
    hub = pytest.importorskip("huggingface_hub")
    errors = pytest.importorskip("huggingface_hub.errors")
    (path := tmp_path / "vocab.txt").write_text("\n".join(PIECES), "utf-8")

    def download(repository, name):
        if name != path.name:
            raise failure("Not there")
        return path

    monkeypatch.setattr(hub, "hf_hub_download", download)
    failure = errors.EntryNotFoundError
    assert WordPieceTokenizer.pretrained("some/bert") == WordPieceTokenizer(PIECES)
    failure = errors.LocalEntryNotFoundError  # Offline, the model may yet be a cased one.
    with pytest.raises(OSError, match="Cannot get tokenizer_config"):
        WordPieceTokenizer.pretrained("some/bert")


def test_keras_num_words_is_a_count(tmp_path):
    assert len(WordTokenizer.load(keras_json(tmp_path / "t.json", num_words=3.0))) == 3
    for wrong in -1, "3":
        with pytest.raises(FormatError, match="`num_words`, not"):
            WordTokenizer.load(keras_json(tmp_path / "t.json", num_words=wrong))


def test_characters_have_no_filters(tmp_path):
    with pytest.raises(ConfigError, match="keeps every character"):
        WordTokenizer.fit(["a!"], characters=True, filters="!")
    path = keras_json(tmp_path / "t.json", char_level=True, word_index={"<oov>": 1, "!": 2})
    assert WordTokenizer.load(path).encode("a!") == [1, 2]


def test_a_vocabulary_needs_a_word():
    with pytest.raises(DataError, match="Lower `min_count`"):
        WordTokenizer.fit(["a b"], min_count=2)
