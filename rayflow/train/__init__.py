"""`tf.train`."""

from rayflow.ckpt import *
from rayflow.graph.cluster import *
from rayflow.queues.training import *
from rayflow.train.optimization import *
