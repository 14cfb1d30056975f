"""Text: tokenizers, batches for BERT, word vectors and nearest neighbours."""

from samediff.data.text.wordpiece import WordPieceTokenizer
from samediff.data.text.words import WordTokenizer
from samediff.text._classifier import BertClassifier
from samediff.text._iterator import BertIterator
from samediff.text._kd_tree import KDTree
from samediff.text._paragraphs import ParagraphVectors
from samediff.text._tags import Span, TaggedText, parse_tags
from samediff.text._vectors import WordVectors

__all__ = [
    "BertClassifier",
    "BertIterator",
    "KDTree",
    "ParagraphVectors",
    "Span",
    "TaggedText",
    "WordPieceTokenizer",
    "WordTokenizer",
    "WordVectors",
    "parse_tags",
]
