"""`tf.contrib.rnn`."""

from rayflow.compat.contrib.rnn.cells import *
from rayflow.compat.contrib.rnn.sequences import *
from rayflow.compat.contrib.rnn.wrappers import *
from rayflow.layers.cells import LayerRNNCell as LayerRNNCell
from rayflow.layers.rnn import static_bidirectional_rnn as static_bidirectional_rnn
from rayflow.layers.rnn import static_rnn as static_rnn
from rayflow.layers.rnn import static_state_saving_rnn as static_state_saving_rnn
from rayflow.layers.rnn import transpose_batch_time as transpose_batch_time
from rayflow.layers.rnn_cell import *
