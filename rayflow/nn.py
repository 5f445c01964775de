"""`tf.nn`."""

from rayflow import _lazy
from rayflow.ops.math import sigmoid as sigmoid
from rayflow.ops.math import tanh as tanh
from rayflow.ops.nn import *  # noqa: F403

__getattr__, __dir__ = _lazy.serve(
    __name__,
    "nn",
    {
        **_lazy.names_in("rayflow", "depth_to_space space_to_batch space_to_depth"),
        **_lazy.names_in("rayflow.math", "top_k"),
        **_lazy.names_in(
            "rayflow.ops.nn.ctc",
            "ctc_beam_search_decoder ctc_beam_search_decoder_v2 ctc_greedy_decoder ctc_loss ctc_loss_v2",
        ),
        **_lazy.names_in("rayflow.ops.nn.ctc", "collapse_repeated"),
        **_lazy.names_in("rayflow.ops.nn.fractional", "fractional_avg_pool fractional_max_pool"),
        **_lazy.names_in("rayflow.ops.losses.totals", "compute_average_loss"),
        **_lazy.submodules("rayflow.layers", "rnn_cell"),
        **_lazy.names_in(
            "rayflow.layers.rnn",
            "bidirectional_dynamic_rnn dynamic_rnn raw_rnn static_bidirectional_rnn static_rnn static_state_saving_rnn",
        ),
    },
)
