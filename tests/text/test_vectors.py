import gzip
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from samediff import MultiLayerNetwork, nn
from samediff.errors import ConfigError, DataError, FormatError, SameDiffError, UnsupportedError
from samediff.text import ParagraphVectors, WordTokenizer, WordVectors
from tests.text.corpus import TOPICS, sentences

gensim = pytest.importorskip("gensim.models")

CLEAN = "3 2\nup 0.5 1\nété -2 0.25\n7 3 4\n"
RECORDED = [
    "fast_text.vec",
    "fast_text.vec.gz",
    "fast_text.vec.zip",
    "google_news_30.bin.gz",
    "google_news_30.txt",
    "raw_sentence_word2vec.bin.gz",
    "raw_sentence_word2vec.txt",
    "raw_sentence_word2vec_alt.txt",
    "testing_word2vec_serialization.txt",
]


def assert_same(vectors, expected, tolerance=0):
    assert {*vectors} == {*expected}
    for word in vectors:
        assert_allclose(vectors[word], expected[word], rtol=tolerance)


def by_gensim(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        first, *rest = file
    options = {"binary": ".bin" in path.name, "no_header": len(first.split()) > 2}
    options["limit"] = None if options["binary"] or options["no_header"] else len(rest)
    found = gensim.KeyedVectors.load_word2vec_format(path, **options)
    return dict(zip(found.index_to_key, found.vectors, strict=True))


@pytest.mark.parametrize("name", RECORDED)
@pytest.mark.filterwarnings("ignore:The file declares 999,994", "ignore::ResourceWarning")
def test_recorded_files_read_as_in_gensim_and_neighbours_equal_brute_force(fixtures, name):
    folder = fixtures / "word-vectors"
    vectors, expected = (
        WordVectors.load(folder / name),
        by_gensim(folder / name.replace(".zip", "")),
    )
    assert_same(vectors, expected)
    unit = {word: x / np.linalg.norm(x.astype(float)) for word, x in expected.items()}
    for word in vectors.words[:10]:
        cosines = {other: unit[word] @ x for other, x in unit.items() if other != word}
        found = vectors.nearest(word, 5)
        best = sorted(cosines.values(), reverse=True)[:5]
        assert_allclose([cosine for _, cosine in found], best, atol=1e-6)
        assert_allclose([cosines[other] for other, _ in found], best, atol=1e-6)


def test_analogies_and_similarity_are_gensims():
    words, matrix = [f"w{n}" for n in range(50)], np.random.default_rng(0).normal(size=(50, 6))
    ours, theirs = WordVectors(words, matrix), gensim.KeyedVectors(6)
    theirs.add_vectors(words, matrix)
    expected = theirs.most_similar(positive=["w1", "w2"], negative=["w0"], topn=4)
    assert ours.analogy("w0", "w1", "w2", 4) == [(w, pytest.approx(x, 1e-5)) for w, x in expected]
    assert ours.similarity("w3", "w4") == pytest.approx(theirs.similarity("w3", "w4"), 1e-5)
    with pytest.raises(KeyError, match="Did you mean 'w1'"):
        ours.nearest("W1")


@pytest.mark.parametrize("name", ["a.txt", "a.vec.gz", "a.bin", "a.bin.gz"])
def test_gensim_reads_what_is_written(tmp_path, name):
    vectors = WordVectors(["up", "été", "7"], np.random.default_rng(0).normal(size=(3, 5)))
    vectors.save(tmp_path / name)
    assert_same(vectors, by_gensim(tmp_path / name))


@pytest.mark.filterwarnings("ignore:The file has words")
@given(
    st.lists(st.text(max_size=6), min_size=1, max_size=3, unique=True),
    st.integers(1, 5),
    st.sampled_from(["a.txt", "a.bin", "a.zip"]),
)
def test_any_words_come_back(tmp_path, words, width, name):
    vectors = WordVectors(words, np.random.default_rng(width).normal(size=(len(words), width)))
    vectors.save(tmp_path / name)
    assert_same(WordVectors.load(tmp_path / name), vectors)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", " \r\n\r\n").encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.removeprefix("3 2\n").rstrip().encode(),
    ],
    ids=["bom", "utf-16", "windows", "tabs", "glove"],
)
def test_ordinary_text_files(tmp_path, content):
    (path := tmp_path / "vectors").write_bytes(content)
    assert_same(WordVectors.load(path), {"up": [0.5, 1], "été": [-2, 0.25], "7": [3, 4]})
    assert WordVectors.load(path, max_words=2).words == ("up", "été")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has none"),
        (b"a 1 2 3\nb 1 2\n", "line 2: expected a word and 3 numbers"),
        (b"a 1 2 3\nb 1 x 3\n", "line 2"),
        (b"a 1 nan\n", "'a' holds NaN"),
        (b"999999999999 2\na \0\0\0\0\0\0\0\0", "ends in word 2"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    (path := tmp_path / "vectors").write_bytes(content)
    with pytest.raises(FormatError, match=message):
        WordVectors.load(path)


def test_a_text_file_that_ends_early_opens_with_a_warning(tmp_path):
    (path := tmp_path / "vectors").write_text("3 2\na 1 2\nb 3 4\n")
    with pytest.warns(UserWarning, match="declares 3 words, but has 2"):
        assert WordVectors.load(path).words == ("a", "b")


@pytest.mark.filterwarnings("ignore:The file (repeats|declares|has words)")
@pytest.mark.parametrize("name", ["a.txt", "a.bin", "a.bin.gz", "a.zip"])
def test_damage_gives_our_own_errors(tmp_path, name):
    random, refused = np.random.default_rng(0), 0
    WordVectors(["a", "b", "c"], random.normal(size=(3, 4))).save(path := tmp_path / name)
    whole = path.read_bytes()
    for _ in range(200):
        changed = bytearray(whole[: random.choice([len(whole), random.integers(1, len(whole))])])
        changed[random.integers(len(changed))] = random.integers(256)
        path.write_bytes(changed)
        try:
            WordVectors.load(path)
        except SameDiffError:
            refused += 1
    assert refused > 50


def test_vectors_as_an_embeddings_weights():
    vectors = WordVectors(["up", "left"], [[0, 1], [-1, 0]])
    tokenizer = WordTokenizer(["", "left", "new", "up"], max_length=3)
    layer = nn.EmbeddingSequence(len(tokenizer), 2, frozen=True)
    net = MultiLayerNetwork(nn.SequenceInput(1), [layer, nn.RnnLossLayer(loss="mse")])
    net.param_table["0_W"] = vectors.weights_for(tokenizer)
    assert_array_equal(
        net.output(tokenizer.transform("up new left"))[0].T, [[0, 1], [0, 0], [-1, 0]]
    )


@pytest.mark.parametrize("algorithm", ["skipgram", "cbow"])
def test_word2vec_puts_a_topics_words_together(algorithm):
    texts = iter(sentences(2000)[0])
    vectors = WordVectors.fit(texts, algorithm=algorithm, dimensions=8, epochs=10)
    for first, *others in TOPICS.values():
        assert {word for word, _ in vectors.nearest(first, 5)} == {*others}


@pytest.mark.parametrize("algorithm", ["dbow", "dm"])
def test_paragraph_vectors_label_new_texts(tmp_path, algorithm):
    model = ParagraphVectors.fit(*sentences(1000), algorithm=algorithm, dimensions=8, epochs=10)
    texts, labels = sentences(10, seed=1)
    model.save(path := tmp_path / "paragraphs.zip")
    loaded = ParagraphVectors.load(path)
    assert loaded.predict(texts).tolist() == labels
    assert_array_equal(loaded.infer(texts[0]), model.infer(texts[0]))
    with pytest.raises(DataError, match="knows no word"):
        model.infer("something else")


def test_bad_settings_are_named():
    with pytest.raises(ConfigError, match="dimensions"):
        WordVectors.fit(["a b"], dimensions=0)
    with pytest.raises(ConfigError, match="size"):
        WordVectors.fit(["a b"], size=8)
    with pytest.raises(DataError, match="Lower `min_count`"):
        WordVectors.fit(["a b"])


def test_another_encoding_is_reported(tmp_path):
    (path := tmp_path / "vectors").write_text(CLEAN, "cp1252")
    with pytest.warns(UserWarning, match="not UTF-8, 1 in all"):
        assert_array_equal(WordVectors.load(path)["up"], [0.5, 1])


def test_models_of_other_programs_are_told_from_damage(tmp_path):
    gensim.KeyedVectors(2).save(str(path := tmp_path / "vectors"))
    with pytest.raises(UnsupportedError, match="save_word2vec_format"):
        WordVectors.load(path)
    path.write_bytes(np.array([793712314, 12, 100], "<i4").tobytes())  # Magic number, version, size
    with pytest.raises(UnsupportedError, match=r"fastText.*\.vec"):
        WordVectors.load(path)


@pytest.mark.parametrize("words", [None, {"a", "b"}, [0, 1]])
def test_words_are_strings_in_order(words):
    with pytest.raises(DataError, match="list of strings"):
        WordVectors(words, [[0], [1]])


def test_an_embedding_needs_a_word_with_a_vector():
    with pytest.raises(DataError, match="lowercase"):
        WordVectors(["UP"], [[1]]).weights_for(WordTokenizer.fit(["UP"]))


@pytest.mark.parametrize("model", [WordVectors, ParagraphVectors])
@pytest.mark.parametrize(
    ("texts", "message"),
    [({"a": "b"}, "got a dict"), (["a", None], "Text 1 must"), (["a", iter("b")], "Text 1 must")],
)
def test_what_is_no_corpus_is_named(model, texts, message):
    with pytest.raises(DataError, match=message):
        model.fit(texts, min_count=1)


def test_a_small_learning_rate_does_not_rise():
    texts = [text.split() for text in sentences(300)[0]]
    start = gensim.Word2Vec(vector_size=4, seed=0)
    start.build_vocab(texts)
    vectors = WordVectors.fit(texts, dimensions=4, learning_rate=1e-12)
    assert_same(vectors, dict(zip(start.wv.index_to_key, start.wv.vectors, strict=True)), 1e-7)


@pytest.mark.thorough
class TestWithDl4j:
    @pytest.mark.parametrize(
        ("name", "whole"), [("a.txt", False), ("a.bin", False), ("a.zip", False), ("a.zip", True)]
    )
    def test_it_reads_ours(self, dl4j, tmp_path, name, whole):
        vectors = WordVectors.fit(sentences(20)[0], dimensions=8, min_count=1)
        vectors.save(path := tmp_path / name)
        assert_same(vectors, dl4j.ask("Words", path=str(path), whole=whole)["vectors"], 1e-6)

    def test_it_reads_our_paragraphs(self, dl4j, tmp_path):
        model = ParagraphVectors.fit(*sentences(20), dimensions=8, min_count=1)
        model.save(path := tmp_path / "a.zip")
        theirs = dl4j.ask("Words", path=str(path), paragraphs=True)["vectors"]
        assert_same(model.labels, {label: theirs[label] for label in TOPICS}, 1e-6)

    def test_we_read_its_words(self, dl4j, tmp_path):
        path = tmp_path / "a.zip"
        theirs = dl4j.ask("Words", path=str(path), sentences=sentences(20)[0])["vectors"]
        assert zipfile.is_zipfile(path)
        assert_same(WordVectors.load(path), theirs, 1e-6)

    def test_we_infer_with_its_paragraphs(self, dl4j, tmp_path):
        path, (texts, labels) = tmp_path / "a.zip", sentences(100)
        theirs = dl4j.ask("Words", path=str(path), sentences=texts, paragraphs=True)["vectors"]
        model = ParagraphVectors.load(path)
        assert_same(model.labels, {f"DOC_{n}": theirs[f"DOC_{n}"] for n in range(100)}, 1e-6)
        nearest = model.predict(sentences(10, seed=1)[0])
        assert [labels[int(name.removeprefix("DOC_"))] for name in nearest] == labels[:10]
