"""The public namespaces, and their spellings from before TF 1.0."""

from rayflow._lazy import names_in, renamed_in
from rayflow.compat.names.entries import Table

_ACCUMULATORS = "rayflow.queues.accumulators"
_DEVICES = "rayflow.compat.devices"
_GFILE = "rayflow.compat.gfile"
_SAMPLING, _TEXT = "rayflow.ops.sampling", "rayflow.ops.text"
_SPARSE_STRINGS = "deserialize_many_sparse serialize_many_sparse serialize_sparse"
_SAMPLERS = "all fixed_unigram learned_unigram log_uniform uniform"
_STATELESS = "categorical multinomial normal truncated_normal uniform"
_FOURIER = names_in(
    "rayflow.ops.linalg.fourier", [f"{kind}fft{axes}" for kind in ("", "i", "r", "ir") for axes in ("", "2d", "3d")]
)
_DTYPES = (
    "DType as_dtype as_string bfloat16 bool cast complex complex64 complex128 double float16 float32 float64 half "
    "int8 int16 int32 int64 resource saturate_cast string uint8 uint16 uint32 uint64 variant"
)
_OLD_SUMMARIES = names_in(
    "rayflow.compat.before_1_0.summaries", "audio_summary histogram_summary image_summary scalar_summary"
)
_BATCHED_BEFORE_1_0 = (
    "cholesky cholesky_solve matrix_band_part matrix_determinant matrix_diag matrix_diag_part matrix_inverse "
    "matrix_set_diag matrix_solve matrix_solve_ls matrix_transpose matrix_triangular_solve self_adjoint_eig "
    "self_adjoint_eigvals svd"
)

_CORE: Table = {
    "": [
        "rayflow.compat.modes",
        names_in("rayflow.compat.alias", "alias_tensorflow"),
        names_in("rayflow.compat.logging", "get_logger"),
        names_in("rayflow.compat.version", "COMPILER_VERSION GIT_VERSION GRAPH_DEF_VERSION"),
        names_in(_ACCUMULATORS, "ConditionalAccumulator ConditionalAccumulatorBase SparseConditionalAccumulator"),
        names_in("rayflow.ops.serializing", _SPARSE_STRINGS),
        names_in("rayflow.ops.gradients.recomputing", "recompute_grad"),
        names_in("rayflow.compat.rare_ops", "add_check_numerics_ops numpy_function vectorized_map"),
        names_in("rayflow.graph.specs", "SparseTensorSpec TensorSpec"),
        renamed_in("rayflow", no_gradient="NoGradient"),
    ],
    "app": [names_in("rayflow.compat.flags", "run"), names_in("rayflow", "flags")],
    "autograph": [names_in("rayflow.compat.modes", "set_verbosity")],
    "config": [names_in(_DEVICES, "list_physical_devices")],
    "config.experimental": [names_in(_DEVICES, "list_physical_devices set_memory_growth")],
    "debugging": [names_in("rayflow.ops.shape_checks", "assert_shapes")],
    "dtypes": [names_in("rayflow", _DTYPES)],
    "estimator.export": [names_in("rayflow.learn.tf1", "ClassificationOutput PredictOutput RegressionOutput")],
    "estimator.inputs": [names_in("rayflow.learn.batches", "numpy_input_fn pandas_input_fn")],
    "flags": ["rayflow.compat.flags", "absl.flags"],
    "gfile": [
        renamed_in(_GFILE, GFile="GFile", FastGFile="GFile", Open="GFile"),
        "rayflow.compat.old_gfile",
    ],
    "io": [
        names_in("rayflow.ops.parsing.examples", "parse_sequence_example"),
        names_in("rayflow", _SPARSE_STRINGS),
        names_in("rayflow.train", "write_graph"),
        names_in("rayflow", "decode_base64 decode_compressed encode_base64 parse_tensor serialize_tensor"),
    ],
    "io.gfile": [
        names_in(_GFILE, "GFile copy exists glob isdir join listdir makedirs mkdir remove rename rmtree stat walk")
    ],
    "linalg": [
        names_in("rayflow.compat.triangular", "LinearOperatorLowerTriangular"),
        names_in("rayflow.ops.linalg.solving", "lu_solve"),
        names_in("rayflow.ops.linalg.tridiagonal", "tridiagonal_matmul tridiagonal_solve"),
    ],
    "logging": ["rayflow.compat.logging"],
    "manip": [
        names_in("rayflow", "batch_to_space_nd gather_nd reshape reverse roll scatter_nd space_to_batch_nd tile")
    ],
    "math": [names_in("rayflow.nn", "zero_fraction")],
    "nest": ["rayflow.compat.nest"],
    "quantization": ["rayflow.ops.quantization"],
    "queue": [names_in("rayflow", "FIFOQueue PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue")],
    "random": [
        renamed_in(_SAMPLING, gamma="random_gamma", poisson="random_poisson"),
        names_in(_SAMPLING, [f"stateless_{name}" for name in _STATELESS.split()]),
        names_in("rayflow.nn", [f"{name}_candidate_sampler" for name in _SAMPLERS.split()]),
    ],
    "signal": ["rayflow.ops.signal", _FOURIER],
    "sparse": [
        names_in("rayflow.ops.sparse.sequences", "cross"),
        names_in(_ACCUMULATORS, "SparseConditionalAccumulator"),
    ],
    "spectral": [names_in("rayflow.ops.signal", "dct idct"), _FOURIER],
    "strings": [
        names_in(_TEXT, "bytes_split format lower regex_full_match regex_replace unicode_decode upper"),
        renamed_in(_TEXT, **{name: f"string_{name}" for name in ("strip", "to_hash_bucket", "to_hash_bucket_fast")}),
    ],
    "test": [
        names_in(_DEVICES, "gpu_device_name is_built_with_cuda is_gpu_available"),
        names_in("rayflow.compat.testing.fixtures", "create_local_cluster get_temp_dir"),
        names_in("rayflow.compat.testing.gradient_checks", "compute_gradient compute_gradient_error"),
        names_in("rayflow.compat.testing.benchmarks", "Benchmark"),
        names_in("rayflow.compat.testing.graph_defs", "assert_equal_graph_def"),
        "rayflow.compat.testing.cases",
    ],
    "train.queue_runner": [names_in("rayflow.train", "QueueRunner add_queue_runner start_queue_runners")],
    "version": ["rayflow.compat.version"],
}

_BEFORE_1_0: Table = {
    "": [
        renamed_in("rayflow", **{f"batch_{name}": name for name in _BATCHED_BEFORE_1_0.split()}),
        renamed_in("rayflow", complex_abs="abs", list_diff="setdiff1d", listdiff="setdiff1d"),
        renamed_in("rayflow.summary", merge_all_summaries="merge_all", merge_summary="merge"),
        _OLD_SUMMARIES,
    ],
    "contrib.deprecated": [names_in("rayflow", "merge_all_summaries merge_summary"), _OLD_SUMMARIES],
    "image": [renamed_in("rayflow.image", per_image_whitening="per_image_standardization")],
    "models.rnn": [names_in("rayflow:python.ops", "rnn rnn_cell seq2seq")],
    "nn": [
        renamed_in(
            "rayflow.nn",
            bidirectional_rnn="static_bidirectional_rnn",
            deconv2d="conv2d_transpose",
            rnn="static_rnn",
            state_saving_rnn="static_state_saving_rnn",
        )
    ],
    "nn.rnn_cell": [
        names_in("rayflow:contrib.rnn", "EmbeddingWrapper InputProjectionWrapper OutputProjectionWrapper _linear"),
        renamed_in("rayflow:contrib.rnn", linear="_linear"),
    ],
    "python": [names_in("rayflow:python.ops", "control_flow_ops")],
    "nn.seq2seq": ["rayflow.compat.before_1_0.seq2seq", "rayflow:contrib.legacy_seq2seq"],
    "train": [renamed_in("rayflow.summary", SummaryWriter="FileWriter", SummaryWriterCache="FileWriterCache")],
}


PARTS = [_CORE, _BEFORE_1_0]
