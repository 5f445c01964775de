"""Train word embeddings on a text file: skip-gram with the NCE loss, and the tables split over parameter servers.

    python scripts/train_embeddings.py                        # on a small text that it makes
    python scripts/train_embeddings.py text8 --steps 200000 --checkpoint-dir runs/words --output vectors.txt

Each server holds some of a large table's rows, and only the rows that a batch uses travel. With --checkpoint-dir, a run
that is stopped goes on where it was when it is started again. The output has word2vec's text format.
"""

from __future__ import annotations

import argparse
import collections
import math
import re
import sys
import unicodedata
from typing import NamedTuple

import numpy as np

import rayflow as tf

REPORT_EVERY = 200
WORD = re.compile(r"\w+(?:['\N{RIGHT SINGLE QUOTATION MARK}]\w+)*")
# A word whose share of the text is above this is left out at random, as in Mikolov and others (2013).
COMMON_SHARE = 1e-3


class InputError(Exception):
    """Something that the user can put right."""


class Corpus(NamedTuple):
    """The vocabulary, most frequent word first, and the text as places in it."""

    words: list[str]
    ids: np.ndarray


def made_up_text() -> str:
    """Paragraphs that each keep to one of twenty topics, whose words are `topic3word7` and the like."""
    random = np.random.default_rng(0)
    topics = random.integers(20, size=5000)
    return "\n".join(" ".join(f"topic{topic}word{n}" for n in random.integers(60, size=40)) for topic in topics)


def read_text(path: str, encoding: str) -> str:
    """All of a file or a URL."""
    with tf.gfile.GFile(path, "rb") as file:
        content = file.read()
    try:
        text = content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Pass its --encoding, such as cp1252 or utf-16.") from None
    if "\0" in text:
        raise InputError(f"{path} is not text in {encoding}. Unpack it, or pass its --encoding, such as utf-16-le.")
    return text


def normalized(text: str) -> str:
    """In lower case, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", text).lower()


def corpus_of(text: str, most_words: int, min_count: int) -> Corpus:
    """The text in lower case, without its rare words and with fewer of its common ones."""
    text = normalized(text)
    counts = collections.Counter(match[0] for match in WORD.finditer(text))
    words = [word for word, count in counts.most_common(most_words) if count >= min_count]
    if len(words) < 2:
        raise InputError(
            f"The text has {len(words)} words that occur {min_count} times. Use more, or lower --min-count."
        )
    places = {word: place for place, word in enumerate(words)}
    ids = np.fromiter((places[match[0]] for match in WORD.finditer(text) if match[0] in places), np.int32)
    chances = np.sqrt(COMMON_SHARE * len(ids) / np.bincount(ids))
    kept = ids[np.random.default_rng(0).random(len(ids)) < chances[ids]]
    return Corpus(words, kept if len(kept) > len(words) else ids)


def pairs_at(step: int, ids: np.ndarray, count: int, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Some words, and a neighbour of each. They follow from the step, so a resumed run sees what it would have."""
    random = np.random.default_rng(step)
    centres = random.integers(len(ids), size=count)
    # Near neighbours are drawn more often than far ones.
    offsets = random.integers(1, random.integers(1, window + 1, count) + 1) * random.choice([-1, 1], count)
    return ids[centres], ids[(centres + offsets) % len(ids)]


class SkipGram:
    """The model, written for one device."""

    def __init__(self, size: int, dimensions: int, negatives: int) -> None:
        self.words = tf.placeholder(tf.int32, [None], name="words")
        self.neighbours = tf.placeholder(tf.int64, [None], name="neighbours")
        spread = tf.random_uniform_initializer(-0.5 / dimensions, 0.5 / dimensions)
        self.table = tf.get_variable("embeddings", [size, dimensions], initializer=spread)
        weights = tf.get_variable("nce_weights", [size, dimensions], initializer=tf.zeros_initializer())
        # At first, every word is as likely as any other.
        biases = tf.get_variable("nce_biases", [size], initializer=tf.constant_initializer(-np.log(size)))
        vectors = tf.nn.embedding_lookup(self.table, self.words, name="vectors")
        losses = tf.nn.nce_loss(weights, biases, self.neighbours[:, None], vectors, min(negatives, size // 2), size)
        self.loss = tf.reduce_mean(losses, name="loss")


def train(corpus: Corpus, options: argparse.Namespace) -> np.ndarray:
    """The table of embeddings."""
    tf.set_random_seed(0)
    model = SkipGram(len(corpus.words), options.dimensions, options.negatives)
    global_step = tf.train.create_global_step()
    step = tf.parallel.minimize(
        tf.train.AdagradOptimizer(options.learning_rate, initial_accumulator_value=1e-6),
        model.loss,
        batch=[model.words, model.neighbours],
        strategy=tf.parallel.ParameterServer(options.workers, options.servers),
        global_step=global_step,
    )
    with tf.train.MonitoredTrainingSession(checkpoint_dir=options.checkpoint_dir) as sess:
        losses = []
        for number in range(sess.run(global_step), options.steps):
            words, neighbours = pairs_at(number, corpus.ids, options.batch_size, options.window)
            losses.append(sess.run(step, {model.words: words, model.neighbours: neighbours}).loss)
            if (number + 1) % REPORT_EVERY == 0 or number + 1 == options.steps:
                print(f"step {number + 1}: loss {np.mean(losses[-REPORT_EVERY:]):.3f}", flush=True)
        return sess.run(model.table)


def print_neighbours(table: np.ndarray, words: list[str], asked: list[str]) -> None:
    """The five words whose vectors point most nearly the way of each asked word's."""
    directions = table / np.linalg.norm(table, axis=1, keepdims=True)
    for word in asked:
        nearest = np.argsort(-(directions @ directions[words.index(word)]))[1:6]
        print(f"near {word}: {' '.join(words[place] for place in nearest)}")


def write_vectors(path: str, table: np.ndarray, words: list[str]) -> None:
    """A line with the sizes, then one for each word and its vector."""
    with tf.gfile.GFile(path, "w") as file:
        file.write(f"{len(words)} {table.shape[1]}\n")
        for word, vector in zip(words, table, strict=True):
            file.write(f"{word} {' '.join(map(str, vector))}\n")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", nargs="?", help="a path or a URL")
    parser.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    parser.add_argument("--workers", type=positive, default=2, help="default: 2")
    parser.add_argument("--servers", type=positive, default=2, help="default: 2")
    parser.add_argument("--vocabulary", type=positive, default=50_000, help="the most words to keep (default: 50000)")
    parser.add_argument("--min-count", type=positive, default=5, help="how often a word must occur (default: 5)")
    parser.add_argument("--dimensions", type=positive, default=64, help="default: 64")
    parser.add_argument("--window", type=positive, default=4, help="the farthest neighbour (default: 4)")
    parser.add_argument("--negatives", type=positive, default=64, help="words of noise for each batch (default: 64)")
    parser.add_argument("--batch-size", type=positive, default=512, help="default: 512")
    parser.add_argument("--steps", type=positive, default=600, help="the total to reach (default: 600)")
    parser.add_argument("--learning-rate", type=float, default=0.2, help="default: 0.2")
    parser.add_argument("--checkpoint-dir", help="where to save and resume (default: nowhere)")
    parser.add_argument("--output", help="where to write the vectors")
    parser.add_argument("--near", nargs="+", metavar="WORD", help="words whose neighbours to print")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack some of the text's letters.
    try:
        text = read_text(options.text, options.encoding) if options.text else made_up_text()
        corpus = corpus_of(text, options.vocabulary, options.min_count)
        five_words = corpus.words[:: math.ceil(len(corpus.words) / 5)]
        asked = [normalized(word) for word in options.near or five_words]
        if unknown := [word for word in asked if word not in corpus.words]:
            raise InputError(f"--near names words that are not in the vocabulary: {' '.join(unknown)}.")
        if options.output:  # Find out now, and not after the training, if it cannot be written.
            tf.gfile.GFile(options.output, "a").write("")
        print(f"{len(corpus.words):,} different words, {len(corpus.ids):,} to train on", flush=True)
        table = train(corpus, options)
        print_neighbours(table, corpus.words, asked)
        if options.output:
            write_vectors(options.output, table, corpus.words)
    except (InputError, tf.OpError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
