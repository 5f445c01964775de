"""The modules under `tensorflow.python` and `tensorflow.core` that programs import.

Most are given all of the public namespace that their functions went into.
"""

from rayflow._lazy import names_in, renamed_in
from rayflow.compat.names.entries import GRAPHS, LINEAR, SMART_COND, UTIL, Table, each, markers

_CELLS = "rayflow.layers.cells"
_GRADIENTS = "rayflow.compat.internals.gradients"
_TRAINING = "rayflow.compat.internals.training"

PARTS: list[Table] = [
    # python.framework
    each("python.framework", "constant_op device importer indexed_slices ops random_seed sparse_tensor", "rayflow"),
    each("python.framework", "errors errors_impl", "rayflow.errors"),
    each("python.framework", "graph_util graph_util_impl", "rayflow:graph_util"),
    {
        "python.framework.dtypes": ["rayflow:dtypes"],
        "python.framework.function": [names_in("rayflow.compat.internals.defun", "Defun")],
        "python.framework.graph_io": [names_in("rayflow.train", "write_graph")],
        "python.framework.ops": [
            names_in(GRAPHS, "convert_n_to_tensor get_name_scope prepend_name_scope strip_name_scope"),
            renamed_in(GRAPHS, _get_graph_from_inputs="get_graph_from_inputs"),
            renamed_in(_GRADIENTS, _gradient_registry="gradient_registry"),
            renamed_in("rayflow", internal_convert_to_tensor="convert_to_tensor"),
        ],
        "python.framework.smart_cond": [SMART_COND],
        "python.framework.tensor_shape": [
            names_in("rayflow", "Dimension TensorShape dimension_at_index dimension_value"),
            names_in("rayflow.compat.internals.shapes", "as_shape matrix scalar unknown_shape vector"),
            renamed_in("rayflow", as_dimension="Dimension"),
        ],
        "python.framework.tensor_spec": [names_in("rayflow", "TensorSpec")],
        "python.framework.tensor_util": [
            names_in("rayflow", "is_tensor make_tensor_proto"),
            renamed_in("rayflow", MakeNdarray="make_ndarray", constant_value="get_static_value"),
        ],
        "python.framework.test_util": [renamed_in("rayflow.compat.testing.cases", TensorFlowTestCase="TestCase")],
    },
    # python.ops
    each(
        "python.ops",
        "array_ops check_ops clip_ops control_flow_ops custom_gradient data_flow_ops functional_ops gen_array_ops "
        "gen_state_ops gradients gradients_impl init_ops io_ops logging_ops map_fn numerics parsing_ops "
        "partitioned_variables random_ops script_ops sort_ops sparse_ops special_math_ops standard_ops state_ops "
        "string_ops template tensor_array_ops variable_scope variables",
        "rayflow",
    ),
    each("python.ops", "gen_math_ops math_ops", "rayflow", "rayflow.math"),
    each("python.ops", "gen_linalg_ops linalg_ops", "rayflow", "rayflow:linalg"),
    each("python.ops", "candidate_sampling_ops ctc_ops embedding_ops gen_nn_ops nn nn_impl nn_ops rnn", "rayflow.nn"),
    each("python.ops", "gen_image_ops image_ops image_ops_impl", "rayflow.image"),
    each("python.ops", "metrics metrics_impl", "rayflow:metrics"),
    each("python.ops.losses", "losses losses_impl", "rayflow:losses"),
    each(
        "python.ops",
        "rnn_cell rnn_cell_impl",
        names_in(_CELLS, "LayerRNNCell assert_like_rnncell"),
        renamed_in(_CELLS, _RNNCell="RNNCell", _zero_state_tensors="zeros_for"),
        LINEAR,
        "rayflow:nn.rnn_cell",
    ),
    each(
        "python.ops.distributions",
        "bernoulli beta categorical dirichlet distribution exponential gamma kullback_leibler laplace multinomial "
        "normal student_t uniform",
        "rayflow:distributions",
    ),
    {
        "python.ops.array_ops": [names_in("rayflow.compat.internals.shapes", "shape_internal")],
        "python.ops.control_flow_ops": [names_in("rayflow.ops.basic", "with_dependencies"), SMART_COND],
        "python.ops.data_flow_ops": [names_in("rayflow.compat.contrib.staging_area", "StagingArea")],
        "python.ops.gen_nn_ops": [
            names_in(_GRADIENTS, "max_pool_grad relu_grad"),
            renamed_in(_GRADIENTS, _max_pool_grad="max_pool_grad", _relu_grad="relu_grad"),
        ],
        "python.ops.init_ops": [
            names_in(
                "rayflow.ops.variables.initializers",
                "Constant GlorotNormal GlorotUniform Identity Initializer Ones Orthogonal RandomNormal RandomUniform "
                "TruncatedNormal UniformUnitScaling VarianceScaling Zeros",
            ),
            "rayflow.initializers",
        ],
        "python.ops.lookup_ops": ["rayflow:contrib.lookup"],
        "python.ops.resource_variable_ops": [renamed_in("rayflow", ResourceVariable="Variable")],
        "python.ops.resources": [names_in(GRAPHS, "initialize_resources local_resources shared_resources")],
        "python.ops.rnn": [
            renamed_in("rayflow.layers.rnn", _transpose_batch_time="transpose_batch_time"),
            names_in("rayflow:python.ops", "rnn_cell_impl"),
        ],
        "python.ops.seq2seq": ["rayflow:nn.seq2seq"],
        "python.ops.variable_scope": [renamed_in("rayflow", variable="Variable")],
        "python.ops.variables": [
            names_in("rayflow.ops.variables", "PartitionedVariable"),
            renamed_in("rayflow", RefVariable="Variable", VariableV1="Variable"),
        ],
    },
    # python.training
    each(
        "python.training",
        "adadelta adagrad adam basic_session_run_hooks checkpoint_management checkpoint_utils coordinator "
        "device_setter ftrl gradient_descent input learning_rate_decay momentum monitored_session moving_averages "
        "optimizer queue_runner queue_runner_impl rmsprop saver server_lib session_manager session_run_hook "
        "summary_io supervisor sync_replicas_optimizer training training_util",
        "rayflow.train",
    ),
    {
        "python.training.moving_averages": [names_in("rayflow.train.optimization.averages", "assign_moving_average")],
        "python.training.slot_creator": [names_in(_TRAINING, "create_slot create_zeros_slot")],
        "python.training.summary_io": [renamed_in("rayflow.summary", SummaryWriterCache="FileWriterCache")],
        "python.training.training_ops": [_TRAINING],
    },
    # The rest of python
    each("python.layers", "base convolutional core layers normalization pooling", "rayflow.layers"),
    each("python.data.ops", "dataset_ops iterator_ops readers", "rayflow.data"),
    each("python.estimator", "estimator estimator_lib model_fn run_config", "rayflow:estimator"),
    each("python.platform", "googletest test", "rayflow:test"),
    each("python.summary", "summary summary_iterator writer.writer writer.writer_cache", "rayflow.summary"),
    {
        "python": ["rayflow"],
        "python.client.device_lib": [names_in("rayflow.compat.devices", "list_local_devices")],
        "python.client.session": [names_in("rayflow", "InteractiveSession Session")],
        "python.client.timeline": ["rayflow.session.timeline"],
        "python.eager.context": [
            names_in("rayflow.compat.modes", "executing_eagerly in_graph_mode"),
            renamed_in("rayflow.compat.modes", in_eager_mode="executing_eagerly"),
        ],
        "python.layers.utils": [
            names_in(
                "rayflow.layers.utils",
                "constant_value convert_data_format normalize_data_format normalize_padding normalize_tuple smart_cond",
            )
        ],
        "python.lib.io.file_io": [
            names_in(
                "rayflow.compat.gfile", "atomic_write_string_to_file read_file_to_string stat write_string_to_file"
            ),
            renamed_in(
                "rayflow:gfile",
                FileIO="GFile",
                copy="Copy",
                create_dir="MkDir",
                delete_file="Remove",
                delete_recursively="DeleteRecursively",
                file_exists="Exists",
                get_matching_files="Glob",
                is_directory="IsDirectory",
                list_directory="ListDirectory",
                recursive_create_dir="MakeDirs",
                rename="Rename",
                walk="Walk",
            ),
        ],
        "python.lib.io.tf_record": ["rayflow.python_io"],
        "python.platform.app": ["rayflow:app"],
        "python.platform.flags": ["rayflow:flags"],
        "python.platform.gfile": ["rayflow:gfile"],
        "python.platform.logging": ["rayflow:logging"],
        "python.platform.tf_logging": ["rayflow:logging"],
        "python.pywrap_tensorflow": [
            names_in("rayflow.train", "NewCheckpointReader"),
            names_in("rayflow.compat.before_1_0.summaries", "EventsWriter"),
        ],
        "python.tools.inspect_checkpoint": [names_in(UTIL, "print_tensors_in_checkpoint_file")],
        "python.util.compat": ["rayflow.compat.text"],
        "python.util.deprecation": [
            markers("deprecated deprecated_alias deprecated_arg_values deprecated_args deprecated_endpoints"),
            renamed_in("rayflow.ops.build", deprecated_argument_lookup="renamed_argument"),
        ],
        "python.util.function_utils": [names_in(UTIL, "fn_args has_kwargs")],
        "python.util.nest": ["rayflow:nest"],
        "python.util.tf_export": [markers("tf_export")],
        "python.util.tf_inspect": [names_in("rayflow.compat.dropped_names", "getargspec"), "inspect"],
        # Programs import this whether or not they are asked to debug. rayflow lacks all that is in it.
        "python.debug": [],
    },
    # The protobuf messages
    {
        "core.example.example_pb2": [names_in("rayflow.train", "Example SequenceExample")],
        "core.example.feature_pb2": [
            names_in("rayflow.train", "BytesList Feature FeatureList FeatureLists Features FloatList Int64List")
        ],
        "core.framework.attr_value_pb2": [names_in("rayflow", "AttrValue NameAttrList")],
        "core.framework.graph_pb2": [names_in("rayflow", "GraphDef")],
        "core.framework.node_def_pb2": [names_in("rayflow", "NodeDef")],
        "core.framework.summary_pb2": [names_in("rayflow", "HistogramProto Summary SummaryMetadata")],
        "core.protobuf.config_pb2": [
            names_in("rayflow", "ConfigProto GPUOptions GraphOptions OptimizerOptions RunMetadata RunOptions")
        ],
        "core.protobuf.meta_graph_pb2": [names_in("rayflow", "MetaGraphDef")],
        "core.protobuf.rewriter_config_pb2": [
            names_in("tensorboard.compat.proto.rewriter_config_pb2", "RewriterConfig")
        ],
        "core.protobuf.saver_pb2": [names_in("rayflow.train", "SaverDef")],
        "core.util.event_pb2": [names_in("rayflow", "Event SessionLog")],
    },
]
