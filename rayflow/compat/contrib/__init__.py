"""`tf.contrib`."""

from rayflow import _lazy

__getattr__, __dir__ = _lazy.serve(
    __name__,
    "contrib",
    {
        **_lazy.submodules(__name__, "framework layers legacy_seq2seq rnn slim"),
        "learn": "rayflow.learn.contrib",
    },
)
