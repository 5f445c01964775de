"""`tf.contrib.legacy_seq2seq`, which was `tf.nn.seq2seq`. Sequences are lists with a tensor for each step."""

from rayflow.compat.contrib.legacy_seq2seq.decoders import *
from rayflow.compat.contrib.legacy_seq2seq.losses import *
from rayflow.compat.contrib.legacy_seq2seq.models import *

# Private in TF1, yet widely used.
from rayflow.compat.contrib.legacy_seq2seq.decoders import greedy_embedder as _extract_argmax_and_embed  # noqa: F401  # isort: skip
