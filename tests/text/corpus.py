"""Sentences on two topics that share no word."""

import numpy as np

TOPICS = {
    "FOOD": ["bread", "cheese", "soup", "crème", "rice", "beans"],
    "SPORT": ["goal", "match", "team", "score", "coach", "球"],
}


def sentences(count, seed=0):
    """The sentences, and the topic of each."""
    random, labels = np.random.default_rng(seed), [*TOPICS] * (count // 2)
    return [" ".join(random.choice(TOPICS[label], 12)) for label in labels], labels
