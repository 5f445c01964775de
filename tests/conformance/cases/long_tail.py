"""Lookup tables, text, CTC, signals and the rarer random ops."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
from kit import case, raises, rand
from probe import batch, fails_when_run, floats, ints, op, values

# Tables


@case
def tables_from_tensors(tf, session):
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.array([0, 1], np.int64))
    table, vocabulary = tf.lookup.StaticHashTable(words, -1), tf.lookup.StaticVocabularyTable(words, 5)
    keys = tf.constant([["b", "other"], ["", "a"]])
    sparse = table.lookup(tf.string_split(["a c", "b"]))
    with session() as sess:
        refused = raises(tf.errors.FailedPreconditionError, table.lookup(keys).eval)
        sess.run(tf.tables_initializer())
        return refused, sess.run([table.lookup(keys), vocabulary.lookup(keys), table.size(), vocabulary.size(), sparse])


@case
def tables_from_files_work_in_datasets(tf, session):
    with tempfile.TemporaryDirectory() as folder:
        path, index = Path(folder, "words"), tf.lookup.TextFileIndex
        path.write_bytes(b"the,7\r\ncat,3\nsat,5")
        counts = tf.lookup.TextFileInitializer(str(path), tf.string, 0, tf.int64, 1, vocab_size=2, delimiter=",")
        lines = tf.lookup.TextFileInitializer(str(path), tf.int64, index.LINE_NUMBER, tf.string, index.WHOLE_LINE)
        counts, lines = tf.lookup.StaticHashTable(counts, 0), tf.lookup.StaticHashTable(lines, "?")
        dataset = tf.data.Dataset.from_tensor_slices(["cat", "sat", "the"]).map(counts.lookup).batch(3)
        iterator = dataset.make_initializable_iterator()
        with session() as sess:
            sess.run([tf.tables_initializer(), iterator.initializer])
            return sess.run([iterator.get_next(), lines.lookup(tf.constant([2, 0, 9], tf.int64))])


# Text

TEXTS = np.array([b" Two  words\t", "Ça va, 42!".encode(), b""], object)
SIZES = (0, 1, 3, 4, 7, 8, 16, 17, 32, 33, 64, 65, 128, 200)
values(
    "hash_buckets",
    lambda tf, x: [f(x, 2**62) for f in (tf.string_to_hash_bucket_fast, tf.string_to_hash_bucket)],
    np.array([bytes(range(255, 255 - size, -1)) for size in SIZES], object),
)
values(
    "cleaning_and_matching",
    lambda tf, x: [
        tf.strings.strip(x),
        tf.strings.lower(x),
        tf.strings.upper(x, "utf-8"),
        tf.regex_replace(x, r"(\w)(\w+)", r"\2\1<\0>"),
        tf.regex_replace(x, "[[:punct:] ]", "", replace_global=False),
        tf.strings.regex_full_match(x, r".a.*\d+!"),
    ],
    TEXTS,
)
values(
    "encodings",
    lambda tf, x: [
        tf.encode_base64(x, pad=True),
        tf.decode_base64(tf.encode_base64(x)),
        tf.decode_compressed(gzip.compress(b"text"), "GZIP"),
    ],
    TEXTS,
)
values(
    "formatting",
    lambda tf, x: tf.strings.format("{} and {}: {} {}", [x, x[0, 0, 0], ["a", "b"], [0.5, 1e-3]], summarize=1),
    np.arange(18).reshape(3, 2, 3),
)

# CTC

LOGITS, LENGTHS = rand(6, 3, 4, low=-2, high=2), ints([6, 4, 5])


def labels(tf):
    return tf.SparseTensor([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1], [2, 0]], [1, 1, 2, 2, 0, 1], [3, 3])


for name, options in {
    "plain": {},
    "collapsing_its_labels": {"preprocess_collapse_repeated": True},
    "without_merging": {"ctc_merge_repeated": False},
}.items():
    op(f"ctc_loss_{name}", lambda tf, x, n, o=options: tf.nn.ctc_loss(labels(tf), x, n, **o), LOGITS, LENGTHS)
op(
    "ctc_loss_skips_short_inputs",
    lambda tf, x: tf.nn.ctc_loss(labels(tf), x, [2, 4, 0], ignore_longer_outputs_than_inputs=True, time_major=False),
    LOGITS.swapaxes(0, 1),
)
fails_when_run("ctc_loss_needs_time", lambda tf, x, n: tf.nn.ctc_loss(labels(tf), x, n), LOGITS, ints([2, 4, 5]))
op("ctc_loss_of_an_impossible_labelling", lambda tf, x: tf.nn.ctc_loss(labels(tf), x, [3, 4, 5]), LOGITS)
values(
    "ctc_loss_of_dense_labels",
    lambda tf, x, n: tf.nn.ctc_loss_v2(ints([[1, 1, 2], [3, 2, 0], [2, 0, 0]]), x, ints([3, 2, 1]), n),
    LOGITS,
    LENGTHS,
)
values(
    "ctc_decoders",
    lambda tf, x, n: [
        tf.nn.ctc_greedy_decoder(x, n),
        tf.nn.ctc_greedy_decoder(x, n, merge_repeated=False),
        tf.nn.ctc_beam_search_decoder(x, n, 1000, 2),
        tf.nn.ctc_beam_search_decoder(x, n, 1000, 3, merge_repeated=False),
    ],
    LOGITS,
    LENGTHS,
)

# Signals

SIGNALS = batch(rand(2, 11, seed=1))
op(
    "frames",
    lambda tf, x: [
        tf.signal.frame(x, 4, 3),
        tf.signal.frame(x[:, :2], 3, 1, pad_end=True, pad_value=9, axis=0),
        tf.signal.overlap_and_add(tf.signal.frame(x, 3, 4), 2),
    ],
    SIGNALS,
)
values(
    "windows",
    lambda tf: [
        f(n, p)
        for f in (tf.signal.hann_window, tf.signal.hamming_window)
        for n, p in ((4, True), (5, True), (4, False), (1, True))
    ],
)


def there_and_back(tf, x):
    spectra = tf.signal.stft(x, 6, 2)
    back = tf.signal.inverse_stft(spectra, 6, 2, window_fn=tf.signal.inverse_stft_window_fn(2))
    bands = tf.tensordot(tf.abs(spectra), tf.signal.linear_to_mel_weight_matrix(3, 5), 1)
    return [spectra[0], back, tf.signal.mfccs_from_log_mel_spectrograms(tf.log(bands))]


values("spectra", there_and_back, SIGNALS)
values(
    "cosine_transforms",
    lambda tf, x: [
        tf.signal.dct(x, 1),
        *[
            f(x, kind, norm=norm)
            for f in (tf.signal.dct, tf.signal.idct)
            for kind in (2, 4)
            for norm in (None, "ortho")
        ],
        tf.signal.dct(x, n=6),
        tf.signal.fftshift(x),
        tf.signal.ifftshift(x, 0),
    ],
    rand(5),
)

# Networks

op(
    "max_pool_with_argmax",
    lambda tf, x: [
        *tf.nn.max_pool_with_argmax(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME"),
        tf.nn.max_pool_with_argmax(tf.round(x), [1, 2, 3, 1], [1, 1, 1, 1], "VALID", include_batch_in_index=True)[1],
    ],
    batch(rand(2, 3, 3, 2)),
)
op(
    "glimpses",
    lambda tf, x, at: [
        tf.image.extract_glimpse(x, [2, 3], at),
        tf.image.extract_glimpse(x, [2, 2], at * 4 + 3, centered=False, normalized=False),
    ],
    rand(2, 6, 7, 1),
    floats([[0.3, -0.2], [-0.4, 0.4]]),
    gradients=False,
)
op(
    "fake_quantization",
    lambda tf, x, low, high: [
        tf.fake_quant_with_min_max_args(x, -0.3, 0.9, 3),
        tf.fake_quant_with_min_max_vars(x, low[0], high[0], 4, narrow_range=True),
        tf.fake_quant_with_min_max_vars_per_channel(x, low, high, 2),
    ],
    rand(5, 2, low=-1.5, high=1.5),
    floats([-0.7, 0.1]),
    floats([0.8, 1.0]),
)

# Random values


@case(rtol=0.06, atol=0.03)
def gamma_and_poisson_have_their_moments(tf, session):
    alpha = tf.constant([0.5, 4.0])
    gamma, poisson = tf.random_gamma([30000], alpha, 2.0, seed=1), tf.random_poisson([0.0, 0.7, 30.0], [30000], seed=1)
    with session() as sess:
        return sess.run([tf.nn.moments(gamma, [0]), tf.nn.moments(poisson, [0]), tf.gradients(gamma / 30000, alpha)])


@case
def stateless_values_follow_from_the_seed(tf, session):
    seed = tf.placeholder(tf.int32, [2])
    drawn = [
        tf.random.stateless_normal([20], seed),
        tf.random.stateless_truncated_normal([20], seed),
        tf.random.stateless_uniform([20], seed, 2, 3),
        tf.random.stateless_uniform([20], seed, 0, 9, tf.int32),
        tf.random.stateless_categorical([[0.0, 0.0]], 20, seed),
    ]
    with session() as sess:
        first, again, other = (sess.run(drawn, {seed: pair}) for pair in ([1, -2], [1, -2], [1, 3]))
    return [(str(a.dtype), a.shape, np.array_equal(a, b), np.array_equal(a, c)) for a, b, c in zip(first, again, other)]


# Datasets


def drained(tf, session, dataset):
    element, seen = dataset.make_one_shot_iterator().get_next(), []
    with session() as sess:
        while not raises(tf.errors.OutOfRangeError, lambda: seen.append(sess.run(element))):
            pass
    return seen


def sentences(tf):
    lengths = tf.data.Dataset.from_tensor_slices([3, 1, 5, 2, 0, 4, 1, 3, 2])
    return lengths.map(lambda n: {"words": tf.as_string(tf.range(n)), "count": n})


@case
def group_by_window(tf, session):
    def reduce(key, window):
        return tf.data.Dataset.zip((tf.data.Dataset.from_tensors(key), window.padded_batch(9)))

    grouping = tf.data.experimental.group_by_window(lambda row: tf.to_int64(1 - row["count"] % 3), reduce, 2)
    return drained(tf, session, sentences(tf).apply(grouping))


@case
def bucket_by_sequence_length(tf, session):
    def bucketed(boundaries, **options):
        bucket = tf.data.experimental.bucket_by_sequence_length
        return sentences(tf).apply(bucket(lambda row: row["count"], boundaries, [2, 3, 2], **options))

    datasets = bucketed([2, 4], drop_remainder=True), bucketed([3, 7], pad_to_bucket_boundary=True)
    return [drained(tf, session, dataset) for dataset in datasets]


@case
def ignore_errors(tf, session):
    numbers = tf.data.Dataset.from_tensor_slices(["1", "x", "y", "4"]).map(tf.string_to_number)
    counted = tf.data.Dataset.zip(
        (tf.data.experimental.Counter(5, -2), numbers.apply(tf.data.experimental.ignore_errors()))
    )
    return drained(tf, session, counted)


op("gradient_passed_through", lambda tf, x: tf.grad_pass_through(tf.round)(x * 3), rand(3))
values(
    "serialized_tensors",
    lambda tf, x: [tf.serialize_tensor(x), tf.parse_tensor(tf.serialize_tensor(TEXTS), tf.string)],
    rand(2, 2),
)
