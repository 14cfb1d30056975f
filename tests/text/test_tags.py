import pytest

from samediff.errors import ConfigError, DataError
from samediff.text import WordTokenizer, parse_tags


def test_tokens_and_their_labels():
    parsed = parse_tags("<NEG>too slow</NEG> if 1 < 2, <POS> fine </POS>")
    assert parsed.tokens == ["too", "slow", "if", "1", "<", "2,", "fine"]
    assert parsed.labels == ["NEG", "NEG", None, None, None, None, "POS"]
    assert parse_tags("a<X>bc</X>", list).spans == [(1, 3, "X")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\n <X> b", "<X> at line 2, column 2 is never closed"),
        ("<X> b </Y>", "needs </X>, but the next tag is </Y> at line 1, column 7"),
        ("<X><Y> b </Y></X>", "the next tag is <Y>"),
        ("b </X>", "closes nothing"),
    ],
)
def test_a_wrong_tag_is_named_by_its_place(text, message):
    with pytest.raises(DataError, match=message):
        parse_tags(text)


def test_a_tokenizer_is_no_function():
    with pytest.raises(ConfigError, match="its `tokenize` method"):
        parse_tags("a", WordTokenizer([""]))
