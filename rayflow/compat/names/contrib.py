"""`tf.contrib`, the distributions and the tutorials."""

from rayflow._lazy import names_in, renamed_in, submodules
from rayflow.compat.names.entries import GRAPHS, LINEAR, SMART_COND, Table, each, markers

_DISTRIBUTIONS = "rayflow.compat.distributions"
_MNIST = "rayflow.compat.mnist"
_PREDICTIONS_FIRST = "rayflow.compat.contrib.predictions_first"

_PUBLIC: Table = {
    "distributions": [_DISTRIBUTIONS],
    "examples.tutorials.mnist.input_data": [_MNIST],
    "contrib.data": ["rayflow.data.experimental", "rayflow.data"],
    "contrib.distributions": [
        _DISTRIBUTIONS,
        renamed_in(_DISTRIBUTIONS, kl="kl_divergence"),
        names_in(f"{_DISTRIBUTIONS}.continuous", "Logistic"),
        names_in(
            f"{_DISTRIBUTIONS}.discrete",
            "ExpRelaxedOneHotCategorical OneHotCategorical Poisson RelaxedBernoulli RelaxedOneHotCategorical",
        ),
        names_in(
            f"{_DISTRIBUTIONS}.compound",
            "Independent Mixture MixtureSameFamily MultivariateNormalDiag MultivariateNormalFullCovariance "
            "MultivariateNormalTriL",
        ),
    ],
    "contrib.framework": [
        names_in("rayflow", "TensorSpec argsort assert_same_float_dtype assert_scalar is_tensor nest sort"),
        renamed_in("rayflow", reduce_sum_n="add_n"),
        names_in("rayflow.train", "assert_global_step create_global_step get_global_step get_or_create_global_step"),
        names_in(GRAPHS, "get_graph_from_inputs get_name_scope prepend_name_scope strip_name_scope"),
        markers("deprecated deprecated_arg_values deprecated_args"),
        SMART_COND,
    ],
    "contrib.layers": [submodules("rayflow.compat.contrib.layers", "utils")],
    "contrib.learn.datasets.base": [names_in(_MNIST, "Datasets maybe_download")],
    "contrib.learn.datasets.mnist": [_MNIST],
    "contrib.learn.io": [names_in("rayflow.learn.batches", "numpy_input_fn pandas_input_fn")],
    "contrib.learn.preprocessing": ["rayflow.compat.vocabulary"],
    "contrib.linalg": [
        renamed_in("rayflow:linalg", LinearOperatorTriL="LinearOperatorLowerTriangular"),
        "rayflow:linalg",
    ],
    "contrib.lookup": ["rayflow.ops.lookup", "rayflow.ops.mutable_tables"],
    "contrib.signal": ["rayflow:signal"],
    "contrib.losses": [
        names_in(
            _PREDICTIONS_FIRST,
            "absolute_difference compute_weighted_loss log_loss mean_squared_error sigmoid_cross_entropy "
            "softmax_cross_entropy sparse_softmax_cross_entropy",
        ),
        names_in("rayflow:losses", "add_loss get_losses get_regularization_losses get_total_loss"),
    ],
    "contrib.metrics": [
        names_in(
            _PREDICTIONS_FIRST,
            "accuracy aggregate_metric_map aggregate_metrics streaming_accuracy streaming_auc "
            "streaming_mean_absolute_error streaming_mean_iou streaming_mean_squared_error streaming_precision "
            "streaming_recall streaming_root_mean_squared_error",
        ),
        renamed_in("rayflow:metrics", streaming_mean="mean", streaming_mean_tensor="mean_tensor"),
        names_in("rayflow", "confusion_matrix"),
    ],
    "contrib.opt": [
        names_in("rayflow.compat.contrib.external_optimizers", "ExternalOptimizerInterface ScipyOptimizerInterface"),
        names_in(
            "rayflow.compat.contrib.optimizers",
            "AdamWOptimizer DecoupledWeightDecayExtension LazyAdamOptimizer MomentumWOptimizer NadamOptimizer "
            "extend_with_decoupled_weight_decay",
        ),
    ],
    "contrib.seq2seq": [names_in("rayflow.compat.contrib.sequence_losses", "sequence_loss")],
    "contrib.slim": [
        names_in("rayflow.train", "create_global_step get_global_step get_or_create_global_step"),
        names_in("rayflow:contrib.layers", "utils"),
        names_in("rayflow:contrib", "layers losses metrics"),
        submodules("rayflow.compat.contrib.framework", "variables"),
        submodules("rayflow.compat.contrib.slim", "model_analyzer"),
    ],
    "contrib.staging": [names_in("rayflow.compat.contrib.staging_area", "StagingArea")],
    "contrib.tensorboard.plugins": [names_in("rayflow.summary", "projector")],
    "contrib.training": [
        names_in("rayflow.compat.contrib.hparams", "HParams"),
        names_in("rayflow.train", "checkpoints_iterator"),
    ],
    "contrib.util": [
        names_in("rayflow", "make_ndarray make_tensor_proto"),
        renamed_in("rayflow", constant_value="get_static_value"),
    ],
}

# Programs also import the files that these were defined in.
PARTS: list[Table] = [
    _PUBLIC,
    each("contrib.framework.python", "ops ops.variables framework.checkpoint_utils", "rayflow:contrib.framework"),
    each(
        "contrib.layers.python",
        "layers layers.initializers layers.layers layers.optimizers layers.regularizers",
        "rayflow:contrib.layers",
    ),
    each("contrib.learn.preprocessing", "categorical_vocabulary text", "rayflow.compat.vocabulary"),
    each("contrib.slim", "encoders initializers normalization optimizers summaries", "rayflow:contrib.layers"),
    each("contrib", "rnn", LINEAR),
    each("contrib.rnn", "core_rnn_cell rnn_cell", "rayflow:contrib.rnn"),
    each("contrib.rnn.python.ops", "core_rnn core_rnn_cell core_rnn_cell_impl rnn rnn_cell", "rayflow:contrib.rnn"),
    {
        "contrib.layers.python.layers.utils": ["rayflow:contrib.layers.utils", "rayflow:python.layers.utils"],
        "contrib.learn.python.learn": ["rayflow:contrib.learn"],
        "contrib.learn.python.learn.estimators.estimator": ["rayflow:contrib.learn"],
        "contrib.learn.python.learn.estimators.model_fn": ["rayflow:contrib.learn"],
        "contrib.legacy_seq2seq.python.ops.seq2seq": ["rayflow:contrib.legacy_seq2seq"],
        "contrib.training.python.training.hparam": ["rayflow:contrib.training"],
    },
]
