"""The signatures of TensorFlow's ops: see signatures.py. tests/interchange/record_signatures.py made it."""

# ruff: noqa: E501
TABLE = r"""
Abort | | error_msg:string="" exit_without_error:bool=false
Abs T | y:T | T:type
AccumulateNV2 N*T | sum:T | N:int T:type shape:shape
Acos T | y:T | T:type
Acosh T | y:T | T:type
Add T T | z:T | T:type
AddManySparseToTensorsMap int64 T int64 | sparse_handles:int64 | T:type container:string="" shared_name:string=""
AddN N*T | sum:T | N:int T:type
AddSparseToTensorsMap int64 T int64 | sparse_handle:int64 | T:type container:string="" shared_name:string=""
AddV2 T T | z:T | T:type
AdjustContrast T float32 float32 float32 | output:float32 | T:type
AdjustContrastv2 T float32 | output:T | T:type="float32"
AdjustHue T float32 | output:T | T:type="float32"
AdjustSaturation T float32 | output:T | T:type="float32"
All bool Tidx | output:bool | keep_dims:bool=false Tidx:type="int32"
AllCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool seed:int=0 seed2:int=0
AllToAll T int32 | output:T | T:type concat_dimension:int split_dimension:int split_count:int
Angle T | output:Tout | T:type="complex64" Tout:type="float32"
Any bool Tidx | output:bool | keep_dims:bool=false Tidx:type="int32"
ApplyAdaMax T T T T T T T T T | out:T | T:type use_locking:bool=false
ApplyAdadelta T T T T T T T | out:T | T:type use_locking:bool=false
ApplyAdagrad T T T T | out:T | T:type use_locking:bool=false update_slots:bool=true
ApplyAdagradDA T T T T T T T int64 | out:T | T:type use_locking:bool=false
ApplyAdagradV2 T T T T T | out:T | T:type use_locking:bool=false update_slots:bool=true
ApplyAdam T T T T T T T T T T | out:T | T:type use_locking:bool=false use_nesterov:bool=false
ApplyAddSign T T T T T T T | out:T | T:type use_locking:bool=false
ApplyCenteredRMSProp T T T T T T T T T | out:T | T:type use_locking:bool=false
ApplyFtrl T T T T T T T T | out:T | T:type use_locking:bool=false multiply_linear_by_lr:bool=false
ApplyFtrlV2 T T T T T T T T T | out:T | T:type use_locking:bool=false multiply_linear_by_lr:bool=false
ApplyGradientDescent T T T | out:T | T:type use_locking:bool=false
ApplyMomentum T T T T T | out:T | T:type use_locking:bool=false use_nesterov:bool=false
ApplyPowerSign T T T T T T T | out:T | T:type use_locking:bool=false
ApplyProximalAdagrad T T T T T T | out:T | T:type use_locking:bool=false
ApplyProximalGradientDescent T T T T T | out:T | T:type use_locking:bool=false
ApplyRMSProp T T T T T T T T | out:T | T:type use_locking:bool=false
ApproxTopK T | values:T indices:int32 | k:int reduction_dimension:int=-1 recall_target:float=0.95 is_max_k:bool=true reduction_input_size_override:int=-1 aggregate_to_topk:bool=true T:type
ApproximateEqual T T | z:bool | T:type tolerance:float=1e-05
ArgMax T Tidx | output:output_type | T:type Tidx:type="int32" output_type:type="int64"
ArgMin T Tidx | output:output_type | T:type Tidx:type="int32" output_type:type="int64"
AsString T | output:string | T:type precision:int=-1 scientific:bool=false shortest:bool=false width:int=-1 fill:string=""
Asin T | y:T | T:type
Asinh T | y:T | T:type
Assert bool T | | T:[type] summarize:int=3
AssertCardinalityDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape]
AssertNextDataset variant string | handle:variant | output_types:[type] output_shapes:[shape]
AssertPrevDataset variant string | handle:variant | output_types:[type] output_shapes:[shape]
Assign T T | output_ref:T | T:type validate_shape:bool=true use_locking:bool=true
AssignAdd T T | output_ref:T | T:type use_locking:bool=false
AssignAddVariableOp resource dtype | | dtype:type
AssignSub T T | output_ref:T | T:type use_locking:bool=false
AssignSubVariableOp resource dtype | | dtype:type
AssignVariableOp resource dtype | | dtype:type validate_shape:bool=false
Atan T | y:T | T:type
Atan2 T T | z:T | T:type
Atanh T | y:T | T:type
AudioMicrofrontend int16 | filterbanks:out_type | sample_rate:int=16000 window_size:int=25 window_step:int=10 num_channels:int=32 upper_band_limit:float=7500.0 lower_band_limit:float=125.0 smoothing_bits:int=10 even_smoothing:float=0.025 odd_smoothing:float=0.06 min_signal_remaining:float=0.05 enable_pcan:bool=false pcan_strength:float=0.95 pcan_offset:float=80.0 gain_bits:int=21 enable_log:bool=true scale_shift:int=6 left_context:int=0 right_context:int=0 frame_stride:int=1 zero_padding:bool=false out_scale:int=1 out_type:type="uint16"
AudioSpectrogram float32 | spectrogram:float32 | window_size:int stride:int magnitude_squared:bool=false
AudioSummary string float32 | summary:string | sample_rate:float max_outputs:int=3
AudioSummaryV2 string float32 float32 | summary:string | max_outputs:int=3
AutoShardDataset variant int64 int64 | handle:variant | auto_shard_policy:int=0 output_types:[type] output_shapes:[shape] num_replicas:int=0
AvgPool T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NHWC" T:type
AvgPool3D T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NDHWC" T:type
AvgPool3DGrad int32 T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NDHWC" T:type
AvgPoolGrad int32 T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NHWC" T:type
BandedTriangularSolve T T | output:T | lower:bool=true adjoint:bool=false T:type
Batch T | batched_tensors:T batch_index:int64 id:int64 | num_batch_threads:int max_batch_size:int max_enqueued_batches:int=10 batch_timeout_micros:int allowed_batch_sizes:[int]=[] grad_timeout_micros:int container:string="" shared_name:string="" batching_queue:string="" T:[type]
BatchDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
BatchDatasetV2 variant int64 bool | handle:variant | parallel_copy:bool=false output_types:[type] output_shapes:[shape] metadata:string=""
BatchFunction Tin Tcaptured | out_tensors:Tout | f:func num_batch_threads:int max_batch_size:int batch_timeout_micros:int max_enqueued_batches:int=10 allowed_batch_sizes:[int]=[] container:string="" shared_name:string="" batching_queue:string="" low_priority_max_batch_size:int=0 low_priority_batch_timeout_micros:int=0 low_priority_allowed_batch_sizes:[int]=[] low_priority_max_enqueued_batches:int=0 mixed_priority_policy:string="low_priority_padding_with_max_batch_size" batch_padding_policy:string="PAD_UP" Tin:[type] Tcaptured:[type] Tout:[type] enable_large_batch_splitting:bool=false enable_priority_aware_batch_scheduler:bool=false enable_priority_aware_batch_scheduler_resplit:bool=false per_criticality_batch_timeout_micros:[int]=[] enable_batching_task_lazy_cancellation:bool=false num_warmup_batch_threads:int=0
BatchMatMul T T | output:T | T:type adj_x:bool=false adj_y:bool=false grad_x:bool=false grad_y:bool=false
BatchMatMulV2 T T | output:T | T:type adj_x:bool=false adj_y:bool=false grad_x:bool=false grad_y:bool=false
BatchMatMulV3 Ta Tb | output:Tout | Ta:type Tb:type Tout:type adj_x:bool=false adj_y:bool=false grad_x:bool=false grad_y:bool=false
BatchNormWithGlobalNormalization T T T T T | result:T | T:type variance_epsilon:float scale_after_normalization:bool
BatchNormWithGlobalNormalizationGrad T T T T T | dx:T dm:T dv:T db:T dg:T | T:type variance_epsilon:float scale_after_normalization:bool
BatchToSpace T Tidx | output:T | T:type block_size:int Tidx:type="int32"
BatchToSpaceND T Tblock_shape Tcrops | output:T | T:type Tblock_shape:type="int32" Tcrops:type="int32"
BesselI0 T | y:T | T:type
BesselI0e T | y:T | T:type
BesselI1 T | y:T | T:type
BesselI1e T | y:T | T:type
BesselJ0 T | y:T | T:type
BesselJ1 T | y:T | T:type
BesselK0 T | y:T | T:type
BesselK0e T | y:T | T:type
BesselK1 T | y:T | T:type
BesselK1e T | y:T | T:type
BesselY0 T | y:T | T:type
BesselY1 T | y:T | T:type
Betainc T T T | z:T | T:type
BiasAdd T T | output:T | T:type data_format:string="NHWC"
BiasAddGrad T | output:T | T:type data_format:string="NHWC"
BiasAddV1 T T | output:T | T:type
Bincount int32 int32 T | bins:T | T:type
Bitcast T | output:type | T:type type:type
BitwiseAnd T T | z:T | T:type
BitwiseOr T T | z:T | T:type
BitwiseXor T T | z:T | T:type
BlockLSTM int64 T T T T T T T T | i:T cs:T f:T o:T ci:T co:T h:T | forget_bias:float=1.0 cell_clip:float=3.0 use_peephole:bool=false T:type
BlockLSTMGrad int64 T T T T T T T T T T T T T T T T T | x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T wci_grad:T wcf_grad:T wco_grad:T b_grad:T | use_peephole:bool T:type
BlockLSTMGradV2 int64 T T T T T T T T T T T T T T T T T | x_grad:T cs_prev_grad:T h_prev_grad:T w_grad:T wci_grad:T wcf_grad:T wco_grad:T b_grad:T | use_peephole:bool T:type
BlockLSTMV2 int64 T T T T T T T T | i:T cs:T f:T o:T ci:T co:T h:T | cell_clip:float=0.0 use_peephole:bool=false T:type
BroadcastArgs T T | r0:T | T:type="int32"
BroadcastGradientArgs T T | r0:T r1:T | T:type="int32"
BroadcastTo T Tidx | output:T | T:type Tidx:type="int32"
Bucketize T | output:int32 | T:type boundaries:[float]
BytesProducedStatsDataset variant string | handle:variant | output_types:[type] output_shapes:[shape]
CSVDataset string string int64 bool string bool string int64 output_types | handle:variant | output_types:[type] output_shapes:[shape]
CSVDatasetV2 string string int64 bool string bool string int64 output_types int64 | handle:variant | output_types:[type] output_shapes:[shape]
CTCBeamSearchDecoder T int32 | decoded_indices:top_paths*int64 decoded_values:top_paths*int64 decoded_shape:top_paths*int64 log_probability:T | beam_width:int top_paths:int merge_repeated:bool=true T:type="float32"
CTCGreedyDecoder T int32 | decoded_indices:int64 decoded_values:int64 decoded_shape:int64 log_probability:T | merge_repeated:bool=false blank_index:int=-1 T:type="float32"
CTCLoss T int64 int32 int32 | loss:T gradient:T | preprocess_collapse_repeated:bool=false ctc_merge_repeated:bool=true ignore_longer_outputs_than_inputs:bool=false T:type="float32"
CTCLossV2 float32 int64 int32 int32 | loss:float32 gradient:float32 | preprocess_collapse_repeated:bool=false ctc_merge_repeated:bool=true ignore_longer_outputs_than_inputs:bool=false
CacheDataset variant string | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
CacheDatasetV2 variant string resource | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
CalibrationStatisticsSaver Tin | | Tin:[type] ids:[string] calibration_methods:[int] output_file_path:string
Case int32 Tin | output:Tout | Tin:[type] Tout:[type] branches:[func] output_shapes:[shape]=[]
Cast SrcT | y:DstT | SrcT:type DstT:type Truncate:bool=false
Ceil T | y:T | T:type
CheckNumerics T | output:T | T:type message:string
CheckNumericsV2 T | output:T | T:type message:string
CheckPinned T | output:T | T:type
Cholesky T | output:T | T:type
CholeskyGrad T T | output:T | T:type
ChooseFastestBranchDataset variant int64 int64 Targuments | handle:variant | Targuments:[type] num_elements_per_branch:int branches:[func] other_arguments_lengths:[int] output_types:[type] output_shapes:[shape]
ChooseFastestDataset N*variant | handle:variant | N:int num_experiments:int output_types:[type] output_shapes:[shape]
ClipByValue T T T | output:T | T:type
CloseSummaryWriter resource | |
CombinedNonMaxSuppression float32 float32 int32 int32 float32 float32 | nmsed_boxes:float32 nmsed_scores:float32 nmsed_classes:float32 valid_detections:int32 | pad_per_class:bool=false clip_boxes:bool=true
Complex T T | out:Tout | T:type="float32" Tout:type="complex64"
ComplexAbs T | y:Tout | T:type="complex64" Tout:type="float32"
CompositeTensorVariantFromComponents Tcomponents | encoded:variant | metadata:string Tcomponents:[type]
CompositeTensorVariantToComponents variant | components:Tcomponents | metadata:string Tcomponents:[type]
CompressElement input_types | compressed:variant | input_types:[type]
ComputeAccidentalHits int64 int64 | indices:int32 ids:int64 weights:float32 | num_true:int seed:int=0 seed2:int=0
ComputeBatchSize variant | batch_size:int64 |
ComputeDedupDataSize | num_elements:int32 | config:string
ComputeDedupDataSizeV2 | num_elements:int32 | config:string embedding_partitions:string hbm_buffers_config:string tpu_topology:string
ComputeDedupDataTupleMask | output_shape:int32 | config:string
ComputeDedupDataTupleMaskV2 | output_shape:int32 | config:string embedding_partitions:string hbm_buffers_config:string tpu_topology:string
Concat int32 N*T | output:T | N:int T:type
ConcatOffset int32 N*shape_type | offset:N*shape_type | N:int shape_type:type="int32"
ConcatV2 N*T Tidx | output:T | N:int T:type Tidx:type="int32"
ConcatenateDataset variant variant | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
Conj T | output:T | T:type="complex64"
ConjugateTranspose T Tperm | y:T | T:type Tperm:type="int32"
Const | output:dtype | value:tensor dtype:type
ConstructionFails | |
ConsumeMutexLock variant | |
ControlTrigger | |
Conv T T | output:T | T:type strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="CHANNELS_LAST" dilations:[int]=[] batch_dims:int=1 groups:int=1
Conv2D T T | output:T | T:type strides:[int] use_cudnn_on_gpu:bool=true padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Conv2DBackpropFilter T int32 T | output:T | T:type strides:[int] use_cudnn_on_gpu:bool=true padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Conv2DBackpropFilterV2 T T T | output:T | T:type strides:[int] use_cudnn_on_gpu:bool=true padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Conv2DBackpropInput int32 T T | output:T | T:type strides:[int] use_cudnn_on_gpu:bool=true padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Conv2DBackpropInputV2 T T T | output:T | T:type strides:[int] use_cudnn_on_gpu:bool=true padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Conv3D T T | output:T | T:type strides:[int] padding:string data_format:string="NDHWC" dilations:[int]=[1,1,1,1,1]
Conv3DBackpropFilter T T T | output:T | T:type strides:[int] padding:string dilations:[int]=[1,1,1,1,1]
Conv3DBackpropFilterV2 T int32 T | output:T | T:type strides:[int] padding:string data_format:string="NDHWC" dilations:[int]=[1,1,1,1,1]
Conv3DBackpropInput T T T | output:T | T:type strides:[int] padding:string dilations:[int]=[1,1,1,1,1]
Conv3DBackpropInputV2 Tshape T T | output:T | T:type strides:[int] padding:string data_format:string="NDHWC" dilations:[int]=[1,1,1,1,1] Tshape:type="int32"
ConvertToCooTensor int32 int32 float32 | row_ids:int32 col_ids:int32 gains:float32 | sample_count:int combiner:string
Copy T | output:T | T:type tensor_name:string="" debug_ops_spec:[string]=[]
CopyHost T | output:T | T:type tensor_name:string="" debug_ops_spec:[string]=[]
CopyToMesh T | output:T | mesh:string T:type
CopyToMeshGrad T T | output:T | T:type
Cos T | y:T | T:type
Cosh T | y:T | T:type
CountUpTo T | output:T | limit:int T:type
CreateSummaryDbWriter resource string string string string | |
CreateSummaryFileWriter resource string int32 int32 string | |
CropAndResize T float32 int32 int32 | crops:float32 | T:type method:string="bilinear" extrapolation_value:float=0.0
CropAndResizeGradBoxes float32 T float32 int32 | output:float32 | T:type method:string="bilinear"
CropAndResizeGradImage float32 float32 int32 int32 | output:T | T:type method:string="bilinear"
Cross T T | product:T | T:type
CrossReplicaSum T int32 | output:T | T:type
CudnnRNN T T T T | output:T output_h:T output_c:T reserve_space:T | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 is_training:bool=true
CudnnRNNBackprop T T T T T T T T T T T | input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0
CudnnRNNBackpropV2 T T T T T T T T T T T int8 | input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0
CudnnRNNBackpropV3 T T T T int32 T T T T T T T int8 | input_backprop:T input_h_backprop:T input_c_backprop:T params_backprop:T | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 num_proj:int=0 time_major:bool=true
CudnnRNNCanonicalToParams int32 int32 int32 num_params*T num_params*T | params:T | T:type num_params:int rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0
CudnnRNNCanonicalToParamsV2 int32 int32 int32 num_params_weights*T num_params_biases*T | params:T | T:type num_params_weights:int num_params_biases:int rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 num_proj:int=0
CudnnRNNParamsSize int32 int32 int32 | params_size:S | T:type S:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 num_proj:int=0
CudnnRNNParamsToCanonical int32 int32 int32 T | weights:num_params*T biases:num_params*T | T:type num_params:int rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0
CudnnRNNParamsToCanonicalV2 int32 int32 int32 T | weights:num_params_weights*T biases:num_params_biases*T | T:type num_params_weights:int num_params_biases:int rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 num_proj:int=0
CudnnRNNV2 T T T T | output:T output_h:T output_c:T reserve_space:T host_reserved:int8 | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 is_training:bool=true
CudnnRNNV3 T T T T int32 | output:T output_h:T output_c:T reserve_space:T host_reserved:int8 | T:type rnn_mode:string="lstm" input_mode:string="linear_input" direction:string="unidirectional" dropout:float=0.0 seed:int=0 seed2:int=0 num_proj:int=0 is_training:bool=true time_major:bool=true
Cumprod T Tidx | out:T | exclusive:bool=false reverse:bool=false T:type Tidx:type="int32"
Cumsum T Tidx | out:T | exclusive:bool=false reverse:bool=false T:type Tidx:type="int32"
CumulativeLogsumexp T Tidx | out:T | exclusive:bool=false reverse:bool=false T:type Tidx:type="int32"
CustomAggregator float32 | output:float32 min:float32 max:float32 histogram:int64 | id:string calibration_method:int=0 num_bins:int=0 min_percentile:float=0.0 max_percentile:float=0.0
DTensorAllGather T | output:T | T:type input_layout:string output_layout:string
DTensorAllReduce T int32 | output:T | T:type reduce_op:string device_type:string
DTensorAllScatter T | output:T | T:type input_layout:string output_layout:string
DTensorAllToAll T | output:T | T:type input_layout:string output_layout:string
DTensorReduceScatter T int32 int32 | output:T | T:type reduce_op:string device_type:string
DTensorRestoreV2 string string string | tensors:dtypes | input_shapes:[shape] input_layouts:[string] dtypes:[type]
DataFormatDimMap T | y:T | T:type="int32" src_format:string="NHWC" dst_format:string="NCHW"
DataFormatVecPermute T | y:T | T:type="int32" src_format:string="NHWC" dst_format:string="NCHW"
DatasetCardinality variant | cardinality:int64 | cardinality_options:string=""
DatasetFingerprint variant | fingerprint:uint64 |
DatasetFromGraph string | handle:variant |
DatasetToGraph variant | graph:string | stateful_whitelist:[string]=[] allow_stateful:bool=false strip_device_assignment:bool=false
DatasetToGraphV2 variant | graph:string | external_state_policy:int=0 strip_device_assignment:bool=false
DatasetToSingleElement variant | components:output_types | output_types:[type] output_shapes:[shape] metadata:string=""
DatasetToTFRecord variant string string | |
Dawsn T | y:T | T:type
DecodeAndCropJpeg string int32 | image:uint8 | channels:int=0 ratio:int=1 fancy_upscaling:bool=true try_recover_truncated:bool=false acceptable_fraction:float=1.0 dct_method:string=""
DecodeBase64 string | output:string |
DecodeBmp string | image:uint8 | channels:int=0
DecodeCSV string OUT_TYPE | output:OUT_TYPE | OUT_TYPE:[type] field_delim:string="," use_quote_delim:bool=true na_value:string="" select_cols:[int]=[]
DecodeCompressed string | output:string | compression_type:string=""
DecodeGif string | image:uint8 |
DecodeImage string | image:dtype | channels:int=0 dtype:type="uint8" expand_animations:bool=true
DecodeJSONExample string | binary_examples:string |
DecodeJpeg string | image:uint8 | channels:int=0 ratio:int=1 fancy_upscaling:bool=true try_recover_truncated:bool=false acceptable_fraction:float=1.0 dct_method:string=""
DecodeJxl string | image:dtype | channels:int=0 dtype:type="uint8"
DecodePaddedRaw string int32 | output:out_type | out_type:type little_endian:bool=true
DecodePng string | image:dtype | channels:int=0 dtype:type="uint8"
DecodeProtoV2 string | sizes:int32 values:output_types | message_type:string field_names:[string] output_types:[type] descriptor_source:string="local://" message_format:string="binary" sanitize:bool=false
DecodeRaw string | output:out_type | out_type:type little_endian:bool=true
DecodeWav string | audio:float32 sample_rate:int32 | desired_channels:int=-1 desired_samples:int=-1
DecodeWebP string | image:dtype | channels:int=0 dtype:type="uint8"
DeepCopy T | y:T | T:type
DeleteIterator resource variant | |
DeleteMemoryCache resource variant | |
DeleteRandomSeedGenerator resource variant | |
DeleteRpcFutureResource resource variant | |
DeleteSeedGenerator resource variant | |
DeleteSessionTensor string | |
DenseBincount Tidx Tidx T | output:T | Tidx:type T:type binary_output:bool=false
DenseCountSparseOutput T output_type | output_indices:int64 output_values:output_type output_dense_shape:int64 | T:type minlength:int=-1 maxlength:int=-1 binary_output:bool output_type:type
DenseToDenseSetOperation T T | result_indices:int64 result_values:T result_shape:int64 | set_operation:string validate_indices:bool=true T:type
DenseToSparseBatchDataset variant int64 int64 | handle:variant | output_types:[type] output_shapes:[shape]
DenseToSparseSetOperation T int64 T int64 | result_indices:int64 result_values:T result_shape:int64 | set_operation:string validate_indices:bool=true T:type
DepthToSpace T | output:T | T:type block_size:int data_format:string="NHWC"
DepthwiseConv2dNative T T | output:T | T:type strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
DepthwiseConv2dNativeBackpropFilter T int32 T | output:T | T:type strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
DepthwiseConv2dNativeBackpropInput int32 T T | output:T | T:type strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="NHWC" dilations:[int]=[1,1,1,1]
Dequantize T float32 float32 | output:dtype | T:type mode:string="MIN_COMBINED" narrow_range:bool=false axis:int=-1 dtype:type="float32"
DeserializeIterator resource variant | |
DeserializeManySparse string | sparse_indices:int64 sparse_values:dtype sparse_shape:int64 | dtype:type
DeserializeSparse Tserialized | sparse_indices:int64 sparse_values:dtype sparse_shape:int64 | dtype:type Tserialized:type="string"
DestroyResourceOp resource | | ignore_lookup_error:bool=true
DestroyTemporaryVariable T | value:T | T:type var_name:string
DeviceIndex | index:int32 | device_names:[string]
Diag T | output:T | T:type
DiagPart T | diagonal:T | T:type
Digamma T | y:T | T:type
Dilation2D T T | output:T | T:type strides:[int] rates:[int] padding:string
Dilation2DBackpropFilter T T T | filter_backprop:T | T:type strides:[int] rates:[int] padding:string
Dilation2DBackpropInput T T T | in_backprop:T | T:type strides:[int] rates:[int] padding:string
DirectedInterleaveDataset variant N*variant | handle:variant | output_types:[type] output_shapes:[shape] N:int stop_on_empty_dataset:bool=false
DisableCopyOnRead resource | |
DistributedSave variant string string | | metadata:string=""
Div T T | z:T | T:type
DivNoNan T T | z:T | T:type
DrawBoundingBoxes T float32 | output:T | T:type="float32"
DrawBoundingBoxesV2 T float32 float32 | output:T | T:type="float32"
DummyIterationCounter | handle:resource |
DummyMemoryCache | handle:resource |
DummySeedGenerator | handle:resource |
DumpTensor T | | log_dir_path:string file_name:string T:type enabled:bool func_name:string node_name:string
DynamicPartition T int32 | outputs:num_partitions*T | num_partitions:int T:type
DynamicStitch N*int32 N*T | merged:T | N:int T:type
EagerPyFunc Tin | output:Tout | token:string is_async:bool=false Tin:[type] Tout:[type]
EditDistance int64 T int64 int64 T int64 | output:float32 | normalize:bool=true T:type
Eig T | e:Tout v:Tout | compute_v:bool=true T:type Tout:type
Einsum N*T | output:T | equation:string N:int T:type
Elu T | activations:T | T:type
EluGrad T T | backprops:T | T:type
Empty int32 | output:dtype | dtype:type init:bool=false
EmptyTensorList shape_type int32 | handle:variant | element_dtype:type shape_type:type
EncodeBase64 string | output:string | pad:bool=false
EncodeJpeg uint8 | contents:string | format:string="" quality:int=95 progressive:bool=false optimize_size:bool=false chroma_downsampling:bool=true density_unit:string="in" x_density:int=300 y_density:int=300 xmp_metadata:string=""
EncodeJpegVariableQuality uint8 int32 | contents:string |
EncodePng T | contents:string | compression:int=-1 T:type="uint8"
EncodeProto int32 Tinput_types | bytes:string | field_names:[string] message_type:string descriptor_source:string="local://" Tinput_types:[type]
EncodeWav float32 int32 | contents:string |
EnsureShape T | output:T | shape:shape T:type
Enter T | output:T | T:type frame_name:string is_constant:bool=false parallel_iterations:int=10
Equal T T | z:bool | T:type incompatible_shape_error:bool=true
Erf T | y:T | T:type
Erfc T | y:T | T:type
Erfinv T | y:T | T:type
EuclideanNorm T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
Exit T | output:T | T:type
Exp T | y:T | T:type
ExpandDims T Tdim | output:T | T:type Tdim:type="int32"
Expint T | y:T | T:type
Expm1 T | y:T | T:type
ExtractGlimpse float32 int32 float32 | glimpse:float32 | centered:bool=true normalized:bool=true uniform_noise:bool=true noise:string="uniform"
ExtractGlimpseV2 float32 int32 float32 | glimpse:float32 | centered:bool=true normalized:bool=true uniform_noise:bool=true noise:string="uniform"
ExtractImagePatches T | patches:T | ksizes:[int] strides:[int] rates:[int] T:type padding:string
ExtractJpegShape string | image_shape:output_type | output_type:type="int32"
ExtractVolumePatches T | patches:T | ksizes:[int] strides:[int] T:type padding:string
FFT Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
FFT2D Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
FFT3D Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
FFTND Tcomplex int32 int32 | output:Tcomplex | Tcomplex:type="complex64"
FIFOQueue | handle:string | component_types:[type] shapes:[shape]=[] capacity:int=-1 container:string="" shared_name:string=""
FIFOQueueV2 | handle:resource | component_types:[type] shapes:[shape]=[] capacity:int=-1 container:string="" shared_name:string=""
Fact | fact:string |
FakeParam | output:dtype | dtype:type shape:shape
FakeQuantWithMinMaxArgs float32 | outputs:float32 | min:float=-6.0 max:float=6.0 num_bits:int=8 narrow_range:bool=false
FakeQuantWithMinMaxArgsGradient float32 float32 | backprops:float32 | min:float=-6.0 max:float=6.0 num_bits:int=8 narrow_range:bool=false
FakeQuantWithMinMaxVars float32 float32 float32 | outputs:float32 | num_bits:int=8 narrow_range:bool=false
FakeQuantWithMinMaxVarsGradient float32 float32 float32 float32 | backprops_wrt_input:float32 backprop_wrt_min:float32 backprop_wrt_max:float32 | num_bits:int=8 narrow_range:bool=false
FakeQuantWithMinMaxVarsPerChannel float32 float32 float32 | outputs:float32 | num_bits:int=8 narrow_range:bool=false
FakeQuantWithMinMaxVarsPerChannelGradient float32 float32 float32 float32 | backprops_wrt_input:float32 backprop_wrt_min:float32 backprop_wrt_max:float32 | num_bits:int=8 narrow_range:bool=false
FakeQueue resource | handle:string |
FileSystemSetConfiguration string string string | |
Fill index_type T | output:T | T:type index_type:type="int32"
FilterByLastComponentDataset variant | output:variant | output_types:[type] output_shapes:[shape]
FilterDataset variant Targuments | handle:variant | predicate:func Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
FinalizeDataset variant | handle:variant | has_captured_ref:bool=false output_types:[type] output_shapes:[shape]
Fingerprint T string | fingerprint:uint8 | T:type
FixedLengthRecordDataset string int64 int64 int64 int64 | handle:variant | metadata:string=""
FixedLengthRecordDatasetV2 string int64 int64 int64 int64 string | handle:variant | metadata:string=""
FixedLengthRecordReader | reader_handle:string | header_bytes:int=0 record_bytes:int footer_bytes:int=0 hop_bytes:int=0 container:string="" shared_name:string=""
FixedLengthRecordReaderV2 | reader_handle:resource | header_bytes:int=0 record_bytes:int footer_bytes:int=0 hop_bytes:int=0 container:string="" shared_name:string="" encoding:string=""
FixedUnigramCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool range_max:int vocab_file:string="" distortion:float=1.0 num_reserved_ids:int=0 num_shards:int=1 shard:int=0 unigrams:[float]=[] seed:int=0 seed2:int=0
FlatMapDataset variant Targuments | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
Floor T | y:T | T:type
FloorDiv T T | z:T | T:type
FloorMod T T | z:T | T:type
FlushSummaryWriter resource | |
For int32 int32 int32 T | output:T | T:[type] body:func
FractionalAvgPool T | output:T row_pooling_sequence:int64 col_pooling_sequence:int64 | pooling_ratio:[float] pseudo_random:bool=false overlapping:bool=false deterministic:bool=false seed:int=0 seed2:int=0 T:type
FractionalAvgPoolGrad int64 T int64 int64 | output:T | overlapping:bool=false T:type
FractionalMaxPool T | output:T row_pooling_sequence:int64 col_pooling_sequence:int64 | pooling_ratio:[float] pseudo_random:bool=false overlapping:bool=false deterministic:bool=false seed:int=0 seed2:int=0 T:type
FractionalMaxPoolGrad T T T int64 int64 | output:T | overlapping:bool=false T:type
FresnelCos T | y:T | T:type
FresnelSin T | y:T | T:type
FusedBatchNorm T T T T T | y:T batch_mean:T batch_variance:T reserve_space_1:T reserve_space_2:T | T:type epsilon:float=0.0001 exponential_avg_factor:float=1.0 data_format:string="NHWC" is_training:bool=true
FusedBatchNormGrad T T T T T | x_backprop:T scale_backprop:T offset_backprop:T reserve_space_3:T reserve_space_4:T | T:type epsilon:float=0.0001 data_format:string="NHWC" is_training:bool=true
FusedBatchNormGradV2 T T float32 U U | x_backprop:T scale_backprop:U offset_backprop:U reserve_space_3:U reserve_space_4:U | T:type U:type epsilon:float=0.0001 data_format:string="NHWC" is_training:bool=true
FusedBatchNormGradV3 T T float32 U U U | x_backprop:T scale_backprop:U offset_backprop:U reserve_space_4:U reserve_space_5:U | T:type U:type epsilon:float=0.0001 data_format:string="NHWC" is_training:bool=true
FusedBatchNormV2 T U U U U | y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U | T:type U:type epsilon:float=0.0001 exponential_avg_factor:float=1.0 data_format:string="NHWC" is_training:bool=true
FusedBatchNormV3 T U U U U | y:T batch_mean:U batch_variance:U reserve_space_1:U reserve_space_2:U reserve_space_3:U | T:type U:type epsilon:float=0.0001 exponential_avg_factor:float=1.0 data_format:string="NHWC" is_training:bool=true
FusedPadConv2D T int32 T | output:T | T:type mode:string strides:[int] padding:string
FusedResizeAndPadConv2D T int32 int32 T | output:T | T:type resize_align_corners:bool=false mode:string strides:[int] padding:string
GRUBlockCell T T T T T T | r:T u:T c:T h:T | T:type
GRUBlockCellGrad T T T T T T T T T T | d_x:T d_h_prev:T d_c_bar:T d_r_bar_u_bar:T | T:type
Gather Tparams Tindices | output:Tparams | validate_indices:bool=true Tparams:type Tindices:type
GatherNd Tparams Tindices | output:Tparams | Tparams:type Tindices:type bad_indices_policy:string=""
GatherV2 Tparams Tindices Taxis | output:Tparams | batch_dims:int=0 Tparams:type Tindices:type Taxis:type
GenerateBoundingBoxProposals float32 float32 float32 float32 float32 int32 float32 | rois:float32 roi_probabilities:float32 | post_nms_topn:int=300
GenerateVocabRemapping string string | remapping:int64 num_present:int32 | new_vocab_offset:int num_new_vocab:int old_vocab_size:int=-1
GeneratorDataset Tinit_func_args Tnext_func_args Tfinalize_func_args | handle:variant | init_func:func next_func:func finalize_func:func Tinit_func_args:[type] Tnext_func_args:[type] Tfinalize_func_args:[type] output_types:[type] output_shapes:[shape] metadata:string=""
GetElementAtIndex variant int64 | components:output_types | output_types:[type] output_shapes:[shape]
GetMinibatchSplitsWithPhysicalReplica string int32 int32 float32 | sorted_row_ids:int32 sorted_col_ids:int32 sorted_gains:float32 splits:int64 id_counts:int32 max_ids:int32 max_uniques:int32 | sample_count:int num_replica:int table_vocab_size:int feature_width:int num_sc_per_chip:int table_name:string mini_batch_splits:string
GetMinibatchesInCsrWithPhysicalReplica string int32 int32 float32 int64 int32 | row_pointers:int32 sorted_sample_ids:int32 sorted_token_ids:int32 sorted_gains:float32 row_pointers_unpadded_size:int32 ids_unpadded_size:int32 num_minibatches_per_physical_sparse_core:int32 | sample_count:int num_replica:int max_minibatches_per_sc:int max_ids_per_chip_per_sample:int table_vocab_size:int feature_width:int num_sc_per_chip:int table_name:string mini_batch_in_csr:string
GetOptions variant | serialized_options:string |
GetSessionHandle T | handle:string | T:type
GetSessionHandleV2 T | handle:resource | T:type
GetSessionTensor string | value:dtype | dtype:type
GetTpuTaskId | tpu_task_id:int32 |
GlobalIterId | iter_id:int64 |
GlobalShuffleDataset variant int64 int64 resource | handle:variant | reshuffle_each_iteration:bool=true output_types:[type] output_shapes:[shape] metadata:string=""
Greater T T | z:bool | T:type
GreaterEqual T T | z:bool | T:type
GroupByReducerDataset variant Tkey_func_other_arguments Tinit_func_other_arguments Treduce_func_other_arguments Tfinalize_func_other_arguments | handle:variant | key_func:func init_func:func reduce_func:func finalize_func:func Tkey_func_other_arguments:[type] Tinit_func_other_arguments:[type] Treduce_func_other_arguments:[type] Tfinalize_func_other_arguments:[type] output_types:[type] output_shapes:[shape]
GroupByWindowDataset variant Tkey_func_other_arguments Treduce_func_other_arguments Twindow_size_func_other_arguments | handle:variant | key_func:func reduce_func:func window_size_func:func Tkey_func_other_arguments:[type] Treduce_func_other_arguments:[type] Twindow_size_func_other_arguments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
GuaranteeConst T | output:T | T:type
HSVToRGB T | output:T | T:type="float32"
HashTable | table_handle:string | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type
HashTableV2 | table_handle:resource | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type
HistogramFixedWidth T T int32 | out:dtype | T:type dtype:type="int32"
HistogramSummary string T | summary:string | T:type="float32"
HostConst | output:dtype | value:tensor dtype:type
IFFT Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
IFFT2D Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
IFFT3D Tcomplex | output:Tcomplex | Tcomplex:type="complex64"
IFFTND Tcomplex int32 int32 | output:Tcomplex | Tcomplex:type="complex64"
IRFFT Tcomplex int32 | output:Treal | Treal:type="float32" Tcomplex:type="complex64"
IRFFT2D Tcomplex int32 | output:Treal | Treal:type="float32" Tcomplex:type="complex64"
IRFFT3D Tcomplex int32 | output:Treal | Treal:type="float32" Tcomplex:type="complex64"
IRFFTND Tcomplex int32 int32 | output:Treal | Treal:type="float32" Tcomplex:type="complex64"
Identity T | output:T | T:type
IdentityN T | output:T | T:[type]
IdentityReader | reader_handle:string | container:string="" shared_name:string=""
IdentityReaderV2 | reader_handle:resource | container:string="" shared_name:string=""
If Tcond Tin | output:Tout | Tcond:type Tin:[type] Tout:[type] then_branch:func else_branch:func output_shapes:[shape]=[]
Igamma T T | z:T | T:type
IgammaGradA T T | z:T | T:type
Igammac T T | z:T | T:type
IgnoreErrorsDataset variant | handle:variant | output_types:[type] output_shapes:[shape] log_warning:bool=false
Imag T | output:Tout | T:type="complex64" Tout:type="float32"
ImageProjectiveTransformV2 dtype float32 int32 | transformed_images:dtype | dtype:type interpolation:string fill_mode:string="CONSTANT"
ImageProjectiveTransformV3 dtype float32 int32 float32 | transformed_images:dtype | dtype:type interpolation:string fill_mode:string="CONSTANT"
ImageSummary string T | summary:string | max_images:int=3 T:type="float32" bad_color:tensor
ImmutableConst | tensor:dtype | dtype:type shape:shape memory_region_name:string
ImportEvent resource string | |
InTopK float32 T | precision:bool | k:int T:type="int32"
InTopKV2 float32 T T | precision:bool | T:type="int32"
IndexFlatMapDataset variant Tmap_func_args Tindex_map_func_args int64 | handle:variant | map_func:func index_map_func:func Tmap_func_args:[type] Tindex_map_func_args:[type] output_types:[type] output_shapes:[shape] metadata:string=""
InitializeTable string Tkey Tval | | Tkey:type Tval:type
InitializeTableFromDataset resource variant | |
InitializeTableFromTextFile string string | | key_index:int value_index:int vocab_size:int=-1 delimiter:string="\t" offset:int=0
InitializeTableFromTextFileV2 resource string | | key_index:int value_index:int vocab_size:int=-1 delimiter:string="\t" offset:int=0
InitializeTableV2 resource Tkey Tval | | Tkey:type Tval:type
InplaceAdd T int32 T | y:T | T:type
InplaceSub T int32 T | y:T | T:type
InplaceUpdate T int32 T | y:T | T:type
InterleaveDataset variant Targuments int64 int64 | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
Inv T | y:T | T:type
InvGrad T T | z:T | T:type
Invert T | y:T | T:type
InvertPermutation T | y:T | T:type="int32"
IsFinite T | y:bool | T:type
IsInf T | y:bool | T:type
IsNan T | y:bool | T:type
IsVariableInitialized dtype | is_initialized:bool | dtype:type
IsotonicRegression T | output:output_dtype segments:int32 | T:type output_dtype:type="float32"
Iterator | handle:resource | shared_name:string container:string output_types:[type] output_shapes:[shape]
IteratorFromStringHandle string | resource_handle:resource | output_types:[type]=[] output_shapes:[shape]=[]
IteratorFromStringHandleV2 string | resource_handle:resource | output_types:[type]=[] output_shapes:[shape]=[]
IteratorGetDevice resource | device:string |
IteratorGetModelProto resource | model_proto:string |
IteratorGetNext resource | components:output_types | output_types:[type] output_shapes:[shape]
IteratorGetNextAsOptional resource | optional:variant | output_types:[type] output_shapes:[shape]
IteratorGetNextSync resource | components:output_types | output_types:[type] output_shapes:[shape]
IteratorToStringHandle resource | string_handle:string |
IteratorV2 | handle:resource | shared_name:string container:string output_types:[type] output_shapes:[shape]
KMC2ChainInitialization float32 int64 | index:int64 |
KmeansPlusPlusInitialization float32 int64 int64 int64 | samples:float32 |
KthOrderStatistic float32 | output:float32 | k:int
L2Loss T | output:T | T:type
LMDBDataset string | handle:variant | output_types:[type] output_shapes:[shape]
LMDBReader | reader_handle:string | container:string="" shared_name:string=""
LRN T | output:T | depth_radius:int=5 bias:float=1.0 alpha:float=1.0 beta:float=0.5 T:type="float32"
LRNGrad T T T | output:T | depth_radius:int=5 bias:float=1.0 alpha:float=1.0 beta:float=0.5 T:type="float32"
LSTMBlockCell T T T T T T T T | i:T cs:T f:T o:T ci:T co:T h:T | forget_bias:float=1.0 cell_clip:float=3.0 use_peephole:bool=false T:type
LSTMBlockCellGrad T T T T T T T T T T T T T T T T | cs_prev_grad:T dicfo:T wci_grad:T wcf_grad:T wco_grad:T | use_peephole:bool T:type
LatencyStatsDataset variant string | handle:variant | output_types:[type] output_shapes:[shape]
LeakyRelu T | activations:T | alpha:float=0.2 T:type="float32"
LeakyReluGrad T T | backprops:T | alpha:float=0.2 T:type="float32"
LearnedUnigramCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool range_max:int seed:int=0 seed2:int=0
LeftShift T T | z:T | T:type
LegacyParallelInterleaveDatasetV2 variant Targuments int64 int64 int64 int64 | handle:variant | f:func deterministic:string="default" Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
Less T T | z:bool | T:type
LessEqual T T | z:bool | T:type
Lgamma T | y:T | T:type
LinSpace T T Tidx | output:T | T:type Tidx:type="int32"
ListDataset Tinput_types | handle:variant | Tinput_types:[type] output_types:[type] output_shapes:[shape] metadata:string=""
ListDiff T T | out:T idx:out_idx | T:type out_idx:type="int32"
LoadAndRemapMatrix string string int64 int64 float32 | output_matrix:float32 | num_rows:int num_cols:int max_rows_in_memory:int=-1
LoadDataset string Treader_func_args | handle:variant | output_types:[type] output_shapes:[shape] compression:string="" reader_func:func Treader_func_args:[type]
Log T | y:T | T:type
Log1p T | y:T | T:type
LogMatrixDeterminant T | sign:T log_abs_determinant:T | T:type
LogSoftmax T | logsoftmax:T | T:type
LogUniformCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool range_max:int seed:int=0 seed2:int=0
LogicalAnd bool bool | z:bool |
LogicalNot bool | y:bool |
LogicalOr bool bool | z:bool |
LookupTableExport string | keys:Tkeys values:Tvalues | Tkeys:type Tvalues:type
LookupTableExportV2 resource | keys:Tkeys values:Tvalues | Tkeys:type Tvalues:type
LookupTableFind string Tin Tout | values:Tout | Tin:type Tout:type
LookupTableFindV2 resource Tin Tout | values:Tout | Tin:type Tout:type
LookupTableImport string Tin Tout | | Tin:type Tout:type
LookupTableImportV2 resource Tin Tout | | Tin:type Tout:type
LookupTableInsert string Tin Tout | | Tin:type Tout:type
LookupTableInsertV2 resource Tin Tout | | Tin:type Tout:type
LookupTableRemoveV2 resource Tin | | Tin:type
LookupTableSize string | size:int64 |
LookupTableSizeV2 resource | size:int64 |
LoopCond bool | output:bool |
LowerBound T T | output:out_type | T:type out_type:type="int32"
Lu T | lu:T p:output_idx_type | T:type output_idx_type:type="int32"
MakeIterator variant resource | |
MakeUnique float32 | output:float32 |
MapAndBatchDataset variant Targuments int64 int64 bool | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] preserve_cardinality:bool=false metadata:string=""
MapDataset variant Targuments | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] use_inter_op_parallelism:bool=true preserve_cardinality:bool=false force_synchronous:bool=false metadata:string=""
MapDefun Targuments Tcaptured | output:output_types | Targuments:[type] Tcaptured:[type]=[] output_types:[type] output_shapes:[shape] f:func max_intra_op_parallelism:int=1
MatMul T T | product:T | transpose_a:bool=false transpose_b:bool=false T:type grad_a:bool=false grad_b:bool=false
MatchingFiles string | filenames:string |
MatchingFilesDataset string | handle:variant |
MatrixBandPart T Tindex Tindex | band:T | T:type Tindex:type="int64"
MatrixDeterminant T | output:T | T:type
MatrixDiag T | output:T | T:type
MatrixDiagPart T | diagonal:T | T:type
MatrixDiagPartV2 T int32 T | diagonal:T | T:type
MatrixDiagPartV3 T int32 T | diagonal:T | T:type align:string="RIGHT_LEFT"
MatrixDiagV2 T int32 int32 int32 T | output:T | T:type
MatrixDiagV3 T int32 int32 int32 T | output:T | T:type align:string="RIGHT_LEFT"
MatrixExponential T | output:T | T:type
MatrixInverse T | output:T | adjoint:bool=false T:type
MatrixLogarithm T | output:T | T:type
MatrixSetDiag T T | output:T | T:type
MatrixSetDiagV2 T T int32 | output:T | T:type
MatrixSetDiagV3 T T int32 | output:T | T:type align:string="RIGHT_LEFT"
MatrixSolve T T | output:T | adjoint:bool=false T:type
MatrixSolveLs T T float64 | output:T | T:type fast:bool=true
MatrixSquareRoot T | output:T | T:type
MatrixTriangularSolve T T | output:T | lower:bool=true adjoint:bool=false T:type
Max T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
MaxIntraOpParallelismDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape]
MaxPool T | output:T | T:type="float32" ksize:[int] strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="NHWC"
MaxPool3D T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NDHWC" T:type
MaxPool3DGrad TInput TInput T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NDHWC" T:type="float32" TInput:type="float32"
MaxPool3DGradGrad T T T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NDHWC" T:type
MaxPoolGrad T T T | output:T | ksize:[int] strides:[int] padding:string explicit_paddings:[int]=[] data_format:string="NHWC" T:type="float32"
MaxPoolGradGrad T T T | output:T | ksize:[int] strides:[int] padding:string data_format:string="NHWC" T:type
MaxPoolGradGradV2 T T T int32 int32 | output:T | padding:string data_format:string="NHWC" T:type
MaxPoolGradGradWithArgmax T T Targmax | output:T | ksize:[int] strides:[int] padding:string include_batch_in_index:bool=false Targmax:type T:type
MaxPoolGradV2 T T T int32 int32 | output:T | padding:string data_format:string="NHWC" T:type="float32"
MaxPoolGradWithArgmax T T Targmax | output:T | ksize:[int] strides:[int] padding:string include_batch_in_index:bool=false Targmax:type T:type
MaxPoolV2 T int32 int32 | output:T | T:type="float32" padding:string data_format:string="NHWC"
MaxPoolWithArgmax T | output:T argmax:Targmax | ksize:[int] strides:[int] Targmax:type="int64" padding:string include_batch_in_index:bool=false T:type
Maximum T T | z:T | T:type
Mean T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
Merge N*T | output:T value_index:int32 | T:type N:int
MergeDedupData integer_type float_type | output:variant | tuple_mask:string integer_type:type float_type:type config:string=""
MergeSummary N*string | summary:string | N:int
MergeV2Checkpoints string string | | delete_old_dirs:bool=true allow_missing_files:bool=false
Mfcc float32 int32 | output:float32 | upper_frequency_limit:float=4000.0 lower_frequency_limit:float=20.0 filterbank_channel_count:int=40 dct_coefficient_count:int=13
Min T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
Minimum T T | z:T | T:type
MirrorPad T Tpaddings | output:T | T:type Tpaddings:type="int32" mode:string
MirrorPadGrad T Tpaddings | output:T | T:type Tpaddings:type="int32" mode:string
MlirPassthroughOp Tinputs | outputs:Toutputs | mlir_module:string Tinputs:[type] Toutputs:[type]
Mod T T | z:T | T:type
ModelDataset variant | handle:variant | algorithm:int=0 cpu_budget:int=0 ram_budget:int=0 output_types:[type] output_shapes:[shape]
Mul T T | z:T | T:type
MulNoNan T T | z:T | T:type
Multinomial T int32 | output:output_dtype | seed:int=0 seed2:int=0 T:type output_dtype:type="int64"
MutableDenseHashTable key_dtype | table_handle:string | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type value_shape:shape=[] initial_num_buckets:int=131072 max_load_factor:float=0.8
MutableDenseHashTableV2 key_dtype key_dtype | table_handle:resource | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type value_shape:shape=[] initial_num_buckets:int=131072 max_load_factor:float=0.8
MutableHashTable | table_handle:string | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type
MutableHashTableOfTensors | table_handle:string | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type value_shape:shape=[]
MutableHashTableOfTensorsV2 | table_handle:resource | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type value_shape:shape=[]
MutableHashTableV2 | table_handle:resource | container:string="" shared_name:string="" use_node_name_sharing:bool=false key_dtype:type value_dtype:type
MutexLock resource | mutex_lock:variant |
MutexV2 | resource:resource | container:string="" shared_name:string=""
Ndtri T | y:T | T:type
NearestNeighbors float32 float32 int64 | nearest_center_indices:int64 nearest_center_distances:float32 |
Neg T | y:T | T:type
NegTrain float32 float32 int32 int32 float32 | | vocab_count:[int] num_negative_samples:int
NextAfter T T | output:T | T:type="float32"
NextIteration T | output:T | T:type
NoOp | |
NonDeterministicInts shape_dtype | output:dtype | dtype:type="int64" shape_dtype:type="int64"
NonMaxSuppression float32 float32 int32 | selected_indices:int32 | iou_threshold:float=0.5
NonMaxSuppressionV2 T T int32 T_threshold | selected_indices:int32 | T:type="float32" T_threshold:type="float32"
NonMaxSuppressionV3 T T int32 T_threshold T_threshold | selected_indices:int32 | T:type="float32" T_threshold:type="float32"
NonMaxSuppressionV4 T T int32 T_threshold T_threshold | selected_indices:int32 valid_outputs:int32 | T:type="float32" T_threshold:type="float32" pad_to_max_output_size:bool=false
NonMaxSuppressionV5 T T int32 T T T | selected_indices:int32 selected_scores:T valid_outputs:int32 | T:type="float32" pad_to_max_output_size:bool=false
NonMaxSuppressionWithOverlaps float32 float32 int32 float32 float32 | selected_indices:int32 |
NonSerializableDataset variant | handle:variant | output_types:[type] output_shapes:[shape]
None | |
NotEqual T T | z:bool | T:type incompatible_shape_error:bool=true
NthElement T int32 | values:T | reverse:bool=false T:type
OneHot TI int32 T T | output:T | axis:int=-1 T:type TI:type="int64"
OneShotIterator | handle:resource | dataset_factory:func output_types:[type] output_shapes:[shape] container:string="" shared_name:string=""
OnesLike T | y:T | T:type
OptimizeDataset variant string | handle:variant | output_types:[type] output_shapes:[shape] optimization_configs:[string]=[]
OptimizeDatasetV2 variant string string string | handle:variant | output_types:[type] output_shapes:[shape] optimization_configs:[string]=[]
OptionalFromValue Toutput_types | optional:variant | Toutput_types:[type]
OptionalGetValue variant | components:output_types | output_types:[type] output_shapes:[shape]
OptionalHasValue variant | has_value:bool |
OptionalNone | optional:variant |
OptionsDataset variant | handle:variant | serialized_options:string output_types:[type] output_shapes:[shape] metadata:string=""
Pack N*T | output:T | N:int T:type axis:int=0
Pad T Tpaddings | output:T | T:type Tpaddings:type="int32"
PadV2 T Tpaddings T | output:T | T:type Tpaddings:type="int32"
PaddedBatchDataset variant int64 N*int64 Toutput_types | handle:variant | Toutput_types:[type] output_shapes:[shape] N:int metadata:string=""
PaddedBatchDatasetV2 variant int64 N*int64 Toutput_types bool | handle:variant | parallel_copy:bool=false Toutput_types:[type] output_shapes:[shape] N:int metadata:string=""
PaddingFIFOQueue | handle:string | component_types:[type] shapes:[shape]=[] capacity:int=-1 container:string="" shared_name:string=""
PaddingFIFOQueueV2 | handle:resource | component_types:[type] shapes:[shape]=[] capacity:int=-1 container:string="" shared_name:string=""
ParallelBatchDataset variant int64 int64 bool | handle:variant | parallel_copy:bool=false output_types:[type] output_shapes:[shape] deterministic:string="default" metadata:string=""
ParallelConcat N*T | output:T | N:int T:type shape:shape
ParallelDynamicStitch N*int32 N*T | merged:T | N:int T:type
ParallelFilterDataset variant Targuments int64 | handle:variant | predicate:func deterministic:string="default" Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
ParallelInterleaveDataset variant Targuments int64 int64 bool int64 int64 | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
ParallelInterleaveDatasetV2 variant Targuments int64 int64 int64 | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] sloppy:bool=false metadata:string=""
ParallelInterleaveDatasetV3 variant Targuments int64 int64 int64 | handle:variant | f:func deterministic:string="default" Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
ParallelInterleaveDatasetV4 variant Targuments int64 int64 int64 int64 int64 | handle:variant | f:func deterministic:string="default" Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
ParallelMapDataset variant Targuments int32 | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] use_inter_op_parallelism:bool=true sloppy:bool=false preserve_cardinality:bool=false metadata:string=""
ParallelMapDatasetV2 variant Targuments int64 | handle:variant | f:func Targuments:[type] output_types:[type] output_shapes:[shape] use_inter_op_parallelism:bool=true deterministic:string="default" preserve_cardinality:bool=false use_unbounded_threadpool:bool=false metadata:string=""
ParameterizedTruncatedNormal T dtype dtype dtype dtype | output:dtype | seed:int=0 seed2:int=0 dtype:type T:type
ParseExample string string Nsparse*string Ndense*string Tdense | sparse_indices:Nsparse*int64 sparse_values:sparse_types sparse_shapes:Nsparse*int64 dense_values:Tdense | Nsparse:int Ndense:int sparse_types:[type] Tdense:[type] dense_shapes:[shape]
ParseExampleDataset variant int64 Tdense | handle:variant | sparse_keys:[string] dense_keys:[string] sparse_types:[type] Tdense:[type] dense_shapes:[shape] output_types:[type] output_shapes:[shape] sloppy:bool=false ragged_keys:[string]=[] ragged_value_types:[type]=[] ragged_split_types:[type]=[]
ParseExampleDatasetV2 variant int64 Tdense | handle:variant | sparse_keys:[string] dense_keys:[string] sparse_types:[type] Tdense:[type] dense_shapes:[shape] output_types:[type] output_shapes:[shape] deterministic:string="default" ragged_keys:[string]=[] ragged_value_types:[type]=[] ragged_split_types:[type]=[]
ParseExampleV2 string string string string string Tdense | sparse_indices:num_sparse*int64 sparse_values:sparse_types sparse_shapes:num_sparse*int64 dense_values:Tdense ragged_values:ragged_value_types ragged_row_splits:ragged_split_types | Tdense:[type] num_sparse:int sparse_types:[type] ragged_value_types:[type] ragged_split_types:[type] dense_shapes:[shape]
ParseSequenceExample string string Tcontext_dense | context_sparse_indices:Ncontext_sparse*int64 context_sparse_values:context_sparse_types context_sparse_shapes:Ncontext_sparse*int64 context_dense_values:Tcontext_dense feature_list_sparse_indices:Nfeature_list_sparse*int64 feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:Nfeature_list_sparse*int64 feature_list_dense_values:feature_list_dense_types feature_list_dense_lengths:Nfeature_list_dense*int64 | feature_list_dense_missing_assumed_empty:[string] context_sparse_keys:[string] context_dense_keys:[string] feature_list_sparse_keys:[string] feature_list_dense_keys:[string] Ncontext_sparse:int=0 Ncontext_dense:int=0 Nfeature_list_sparse:int=0 Nfeature_list_dense:int=0 context_sparse_types:[type]=[] Tcontext_dense:[type]=[] feature_list_dense_types:[type]=[] context_dense_shapes:[shape]=[] feature_list_sparse_types:[type]=[] feature_list_dense_shapes:[shape]=[]
ParseSequenceExampleV2 string string string string string string string string bool Tcontext_dense | context_sparse_indices:Ncontext_sparse*int64 context_sparse_values:context_sparse_types context_sparse_shapes:Ncontext_sparse*int64 context_dense_values:Tcontext_dense context_ragged_values:context_ragged_value_types context_ragged_row_splits:context_ragged_split_types feature_list_sparse_indices:Nfeature_list_sparse*int64 feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:Nfeature_list_sparse*int64 feature_list_dense_values:feature_list_dense_types feature_list_dense_lengths:Nfeature_list_dense*int64 feature_list_ragged_values:feature_list_ragged_value_types feature_list_ragged_outer_splits:feature_list_ragged_split_types feature_list_ragged_inner_splits:feature_list_ragged_split_types | Ncontext_sparse:int=0 Tcontext_dense:[type]=[] context_sparse_types:[type]=[] context_ragged_value_types:[type]=[] context_ragged_split_types:[type]=[] context_dense_shapes:[shape]=[] Nfeature_list_sparse:int=0 Nfeature_list_dense:int=0 feature_list_dense_types:[type]=[] feature_list_sparse_types:[type]=[] feature_list_ragged_value_types:[type]=[] feature_list_ragged_split_types:[type]=[] feature_list_dense_shapes:[shape]=[]
ParseSingleExample string Tdense | sparse_indices:num_sparse*int64 sparse_values:sparse_types sparse_shapes:num_sparse*int64 dense_values:Tdense | num_sparse:int sparse_keys:[string] dense_keys:[string] sparse_types:[type] Tdense:[type] dense_shapes:[shape]
ParseSingleSequenceExample string string Ncontext_sparse*string Ncontext_dense*string Nfeature_list_sparse*string Nfeature_list_dense*string Tcontext_dense string | context_sparse_indices:Ncontext_sparse*int64 context_sparse_values:context_sparse_types context_sparse_shapes:Ncontext_sparse*int64 context_dense_values:Tcontext_dense feature_list_sparse_indices:Nfeature_list_sparse*int64 feature_list_sparse_values:feature_list_sparse_types feature_list_sparse_shapes:Nfeature_list_sparse*int64 feature_list_dense_values:feature_list_dense_types | Ncontext_sparse:int=0 Ncontext_dense:int=0 Nfeature_list_sparse:int=0 Nfeature_list_dense:int=0 context_sparse_types:[type]=[] Tcontext_dense:[type]=[] feature_list_dense_types:[type]=[] context_dense_shapes:[shape]=[] feature_list_sparse_types:[type]=[] feature_list_dense_shapes:[shape]=[]
ParseTensor string | output:out_type | out_type:type
PartitionedCall Tin | output:Tout | Tin:[type] Tout:[type] f:func config:string="" config_proto:string="" executor_type:string=""
Placeholder | output:dtype | dtype:type shape:shape=null
PlaceholderV2 | output:dtype | dtype:type shape:shape
PlaceholderWithDefault dtype | output:dtype | dtype:type shape:shape
Polygamma T T | z:T | T:type
PopulationCount T | y:uint8 | T:type
Pow T T | z:T | T:type
PrefetchDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] slack_period:int=0 legacy_autotune:bool=true buffer_size_min:int=0 metadata:string=""
Prelinearize dtype | output:variant | dtype:type shape:shape=[] layout:[int]=[]
PrelinearizeTuple dtypes | output:variant | dtypes:[type] shapes:[shape] layouts:[int]=[]
PreventGradient T | output:T | T:type message:string=""
Print T U | output:T | T:type U:[type] message:string="" first_n:int=-1 summarize:int=3
PrintV2 string | | output_stream:string="stderr" end:string="\n"
PriorityQueue | handle:string | component_types:[type]=[] shapes:[shape] capacity:int=-1 container:string="" shared_name:string=""
PriorityQueueV2 | handle:resource | component_types:[type]=[] shapes:[shape] capacity:int=-1 container:string="" shared_name:string=""
PrivateThreadPoolDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape]
Prod T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
PyFunc Tin | output:Tout | token:string Tin:[type] Tout:[type]
PyFuncStateless Tin | output:Tout | token:string Tin:[type] Tout:[type]
Qr T | q:T r:T | full_matrices:bool=false T:type
QuantizeAndDequantize T | output:T | signed_input:bool=true num_bits:int=8 range_given:bool=false input_min:float=0.0 input_max:float=0.0 T:type
QuantizeAndDequantizeV2 T T T | output:T | signed_input:bool=true num_bits:int=8 range_given:bool=false T:type round_mode:string="HALF_TO_EVEN" narrow_range:bool=false axis:int=-1
QuantizeAndDequantizeV3 T T T int32 | output:T | signed_input:bool=true range_given:bool=true T:type narrow_range:bool=false axis:int=-1
QuantizeAndDequantizeV4 T T T | output:T | signed_input:bool=true num_bits:int=8 range_given:bool=false T:type round_mode:string="HALF_TO_EVEN" narrow_range:bool=false axis:int=-1
QuantizeAndDequantizeV4Grad T T T T | input_backprop:T input_min_backprop:T input_max_backprop:T | T:type axis:int=-1
QuantizeDownAndShrinkRange Tinput float32 float32 | output:out_type output_min:float32 output_max:float32 | Tinput:type out_type:type
QuantizeV2 float32 float32 float32 | output:T output_min:float32 output_max:float32 | T:type mode:string="MIN_COMBINED" round_mode:string="HALF_AWAY_FROM_ZERO" narrow_range:bool=false axis:int=-1 ensure_minimum_range:float=0.01
QueueClose string | | cancel_pending_enqueues:bool=false
QueueCloseV2 resource | | cancel_pending_enqueues:bool=false
QueueDequeue string | components:component_types | component_types:[type] timeout_ms:int=-1
QueueDequeueMany string int32 | components:component_types | component_types:[type] timeout_ms:int=-1
QueueDequeueManyV2 resource int32 | components:component_types | component_types:[type] timeout_ms:int=-1
QueueDequeueUpTo string int32 | components:component_types | component_types:[type] timeout_ms:int=-1
QueueDequeueUpToV2 resource int32 | components:component_types | component_types:[type] timeout_ms:int=-1
QueueDequeueV2 resource | components:component_types | component_types:[type] timeout_ms:int=-1
QueueEnqueue string Tcomponents | | Tcomponents:[type] timeout_ms:int=-1
QueueEnqueueMany string Tcomponents | | Tcomponents:[type] timeout_ms:int=-1
QueueEnqueueManyV2 resource Tcomponents | | Tcomponents:[type] timeout_ms:int=-1
QueueEnqueueV2 resource Tcomponents | | Tcomponents:[type] timeout_ms:int=-1
QueueIsClosed string | is_closed:bool |
QueueIsClosedV2 resource | is_closed:bool |
QueueSize string | size:int32 |
QueueSizeV2 resource | size:int32 |
RFFT Treal int32 | output:Tcomplex | Treal:type="float32" Tcomplex:type="complex64"
RFFT2D Treal int32 | output:Tcomplex | Treal:type="float32" Tcomplex:type="complex64"
RFFT3D Treal int32 | output:Tcomplex | Treal:type="float32" Tcomplex:type="complex64"
RFFTND Treal int32 int32 | output:Tcomplex | Treal:type="float32" Tcomplex:type="complex64"
RGBToHSV T | output:T | T:type="float32"
RandomCrop T int64 | output:T | T:type seed:int=0 seed2:int=0
RandomDataset int64 int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
RandomDatasetV2 int64 int64 resource | handle:variant | rerandomize_each_iteration:bool=false output_types:[type] output_shapes:[shape] metadata:string=""
RandomGamma S T | output:T | seed:int=0 seed2:int=0 S:type T:type
RandomGammaGrad T T | output:T | T:type
RandomIndexShuffle dtype Tseed dtype | output:dtype | rounds:int=4 dtype:type Tseed:type
RandomPoisson S dtype | output:dtype | seed:int=0 seed2:int=0 S:type dtype:type
RandomPoissonV2 S R | output:dtype | seed:int=0 seed2:int=0 S:type R:type="float64" dtype:type="int64"
RandomShuffle T | output:T | seed:int=0 seed2:int=0 T:type
RandomShuffleQueue | handle:string | component_types:[type] shapes:[shape]=[] capacity:int=-1 min_after_dequeue:int=0 seed:int=0 seed2:int=0 container:string="" shared_name:string=""
RandomShuffleQueueV2 | handle:resource | component_types:[type] shapes:[shape]=[] capacity:int=-1 min_after_dequeue:int=0 seed:int=0 seed2:int=0 container:string="" shared_name:string=""
RandomStandardNormal T | output:dtype | seed:int=0 seed2:int=0 dtype:type T:type
RandomUniform T | output:dtype | seed:int=0 seed2:int=0 dtype:type T:type
RandomUniformInt T Tout Tout | output:Tout | seed:int=0 seed2:int=0 Tout:type T:type
Range Tidx Tidx Tidx | output:Tidx | Tidx:type="int32"
RangeDataset int64 int64 int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string="" replicate_on_split:bool=false
Rank T | output:int32 | T:type
ReadFile string | contents:string |
ReadVariableOp resource | value:dtype | dtype:type
ReaderNumRecordsProduced string | records_produced:int64 |
ReaderNumRecordsProducedV2 resource | records_produced:int64 |
ReaderNumWorkUnitsCompleted string | units_completed:int64 |
ReaderNumWorkUnitsCompletedV2 resource | units_completed:int64 |
ReaderRead string string | key:string value:string |
ReaderReadUpTo string string int64 | keys:string values:string |
ReaderReadUpToV2 resource resource int64 | keys:string values:string |
ReaderReadV2 resource resource | key:string value:string |
ReaderReset string | |
ReaderResetV2 resource | |
ReaderRestoreState string string | |
ReaderRestoreStateV2 resource string | |
ReaderSerializeState string | state:string |
ReaderSerializeStateV2 resource | state:string |
Real T | output:Tout | T:type="complex64" Tout:type="float32"
RealDiv T T | z:T | T:type
RebatchDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] use_fallback:bool=true
RebatchDatasetV2 variant int64 bool | handle:variant | output_types:[type] output_shapes:[shape]
Reciprocal T | y:T | T:type
ReciprocalGrad T T | z:T | T:type
RecordInput | records:string | file_pattern:string file_random_seed:int=301 file_shuffle_shift_ratio:float=0.0 file_buffer_size:int=10000 file_parallelism:int=16 batch_size:int=32 compression_type:string=""
Recv | tensor:tensor_type | tensor_type:type tensor_name:string send_device:string send_device_incarnation:int recv_device:string client_terminated:bool=false
ReduceDataset variant Tstate Targuments | components:output_types | f:func Tstate:[type] Targuments:[type] output_types:[type] output_shapes:[shape] use_inter_op_parallelism:bool=true metadata:string=""
ReduceJoin string int32 | output:string | keep_dims:bool=false separator:string=""
RefEnter T | output:T | T:type frame_name:string is_constant:bool=false parallel_iterations:int=10
RefExit T | output:T | T:type
RefIdentity T | output:T | T:type
RefMerge N*T | output:T value_index:int32 | T:type N:int
RefNextIteration T | output:T | T:type
RefSelect int32 N*T | output:T | T:type N:int
RefSwitch T bool | output_false:T output_true:T | T:type
RegexFullMatch string string | output:bool |
RegexReplace string string string | output:string | replace_global:bool=true
RegisterDataset variant string string | dataset_id:int64 | external_state_policy:int element_spec:string="" metadata:string=""
RegisterDatasetV2 variant string string | dataset_id:string | external_state_policy:int element_spec:string="" requested_dataset_id:string="" metadata:string=""
Relayout T | output:T | layout:string T:type
RelayoutLike T U | output:T | T:type U:type
Relu T | activations:T | T:type
Relu6 T | activations:T | T:type
Relu6Grad T T | backprops:T | T:type
ReluGrad T T | backprops:T | T:type
RemoteCall string Tin | output:Tout | Tin:[type] Tout:[type] f:func
RepeatDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
RequantizationRange Tinput float32 float32 | output_min:float32 output_max:float32 | Tinput:type
RequantizationRangePerChannel T float32 float32 | output_min:float32 output_max:float32 | T:type="qint32" clip_value_max:float
Requantize Tinput float32 float32 float32 float32 | output:out_type output_min:float32 output_max:float32 | Tinput:type out_type:type
RequantizePerChannel T float32 float32 float32 float32 | output:out_type output_min:float32 output_max:float32 | T:type="qint32" out_type:type="quint8"
Reshape T Tshape | output:T | T:type Tshape:type="int32"
ResizeArea T int32 | resized_images:float32 | T:type align_corners:bool=false
ResizeBicubic T int32 | resized_images:float32 | T:type align_corners:bool=false half_pixel_centers:bool=false
ResizeBicubicGrad float32 T | output:T | T:type align_corners:bool=false half_pixel_centers:bool=false
ResizeBilinear T int32 | resized_images:float32 | T:type align_corners:bool=false half_pixel_centers:bool=false
ResizeBilinearGrad float32 T | output:T | T:type align_corners:bool=false half_pixel_centers:bool=false
ResizeNearestNeighbor T int32 | resized_images:T | T:type align_corners:bool=false half_pixel_centers:bool=false
ResizeNearestNeighborGrad T int32 | output:T | T:type align_corners:bool=false half_pixel_centers:bool=false
ResourceApplyAdaMax resource resource resource T T T T T T | | T:type use_locking:bool=false
ResourceApplyAdadelta resource resource resource T T T T | | T:type use_locking:bool=false
ResourceApplyAdagrad resource resource T T | | T:type use_locking:bool=false update_slots:bool=true
ResourceApplyAdagradDA resource resource resource T T T T int64 | | T:type use_locking:bool=false
ResourceApplyAdagradV2 resource resource T T T | | T:type use_locking:bool=false update_slots:bool=true
ResourceApplyAdam resource resource resource T T T T T T T | | T:type use_locking:bool=false use_nesterov:bool=false
ResourceApplyAdamWithAmsgrad resource resource resource resource T T T T T T T | | T:type use_locking:bool=false
ResourceApplyAddSign resource resource T T T T T | | T:type use_locking:bool=false
ResourceApplyCenteredRMSProp resource resource resource resource T T T T T | | T:type use_locking:bool=false
ResourceApplyFtrl resource resource resource T T T T T | | T:type use_locking:bool=false multiply_linear_by_lr:bool=false
ResourceApplyFtrlV2 resource resource resource T T T T T T | | T:type use_locking:bool=false multiply_linear_by_lr:bool=false
ResourceApplyGradientDescent resource T T | | T:type use_locking:bool=false
ResourceApplyKerasMomentum resource resource T T T | | T:type use_locking:bool=false use_nesterov:bool=false
ResourceApplyMomentum resource resource T T T | | T:type use_locking:bool=false use_nesterov:bool=false
ResourceApplyPowerSign resource resource T T T T T | | T:type use_locking:bool=false
ResourceApplyProximalAdagrad resource resource T T T T | | T:type use_locking:bool=false
ResourceApplyProximalGradientDescent resource T T T T | | T:type use_locking:bool=false
ResourceApplyRMSProp resource resource resource T T T T T | | T:type use_locking:bool=false
ResourceCountUpTo resource | output:T | limit:int T:type
ResourceGather resource Tindices | output:dtype | batch_dims:int=0 validate_indices:bool=true dtype:type Tindices:type
ResourceGatherNd resource Tindices | output:dtype | dtype:type Tindices:type
ResourceScatterAdd resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterDiv resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterMax resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterMin resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterMul resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterNdAdd resource Tindices T | | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ResourceScatterNdMax resource Tindices T | | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ResourceScatterNdMin resource Tindices T | | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ResourceScatterNdSub resource Tindices T | | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ResourceScatterNdUpdate resource Tindices T | | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ResourceScatterSub resource Tindices dtype | | dtype:type Tindices:type
ResourceScatterUpdate resource Tindices dtype | | dtype:type Tindices:type
ResourceSparseApplyAdadelta resource resource resource T T T T Tindices | | T:type Tindices:type use_locking:bool=false
ResourceSparseApplyAdagrad resource resource T T Tindices | | T:type Tindices:type use_locking:bool=false update_slots:bool=true
ResourceSparseApplyAdagradDA resource resource resource T Tindices T T T int64 | | T:type Tindices:type use_locking:bool=false
ResourceSparseApplyAdagradV2 resource resource T T T Tindices | | T:type Tindices:type use_locking:bool=false update_slots:bool=true
ResourceSparseApplyCenteredRMSProp resource resource resource resource T T T T T Tindices | | T:type Tindices:type use_locking:bool=false
ResourceSparseApplyFtrl resource resource resource T Tindices T T T T | | T:type Tindices:type use_locking:bool=false multiply_linear_by_lr:bool=false
ResourceSparseApplyFtrlV2 resource resource resource T Tindices T T T T T | | T:type Tindices:type use_locking:bool=false multiply_linear_by_lr:bool=false
ResourceSparseApplyKerasMomentum resource resource T T Tindices T | | T:type Tindices:type use_locking:bool=false use_nesterov:bool=false
ResourceSparseApplyMomentum resource resource T T Tindices T | | T:type Tindices:type use_locking:bool=false use_nesterov:bool=false
ResourceSparseApplyProximalAdagrad resource resource T T T T Tindices | | T:type Tindices:type use_locking:bool=false
ResourceSparseApplyProximalGradientDescent resource T T T T Tindices | | T:type Tindices:type use_locking:bool=false
ResourceSparseApplyRMSProp resource resource resource T T T T T Tindices | | T:type Tindices:type use_locking:bool=false
ResourceStridedSliceAssign resource Index Index Index T | | T:type Index:type begin_mask:int=0 end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0
Restore string string | tensor:dt | dt:type preferred_shard:int=-1
RestoreSlice string string string | tensor:dt | dt:type preferred_shard:int=-1
RestoreV2 string string string | tensors:dtypes | dtypes:[type]
Reverse T bool | output:T | T:type
ReverseSequence T Tlen | output:T | seq_dim:int batch_dim:int=0 T:type Tlen:type="int64"
ReverseV2 T Tidx | output:T | Tidx:type="int32" T:type
RewriteDataset variant string | handle:variant | output_types:[type] output_shapes:[shape]
RightShift T T | z:T | T:type
Rint T | y:T | T:type
RngReadAndSkip resource int32 uint64 | value:int64 |
RngSkip resource int64 int64 | |
Roll T Tshift Taxis | output:T | T:type Tshift:type Taxis:type
Round T | y:T | T:type
RpcCall resource string Tin int64 | future:resource deleter:variant | Tin:[type]
RpcCheckStatus resource | error_code:int64 error:string |
RpcClient string int64 | client:resource method_specs:string | shared_name:string="" list_registered_methods:bool=false
RpcGetValue resource | output:Tout | Tout:[type]
RpcServer string | server:resource |
RpcServerRegister resource string Tin | | Tin:[type]=[] f:func input_specs:string="" output_specs:string
RpcServerStart resource | |
Rsqrt T | y:T | T:type
RsqrtGrad T T | z:T | T:type
SampleDistortedBoundingBox T float32 | begin:T size:T bboxes:float32 | T:type seed:int=0 seed2:int=0 min_object_covered:float=0.1 aspect_ratio_range:[float]=[0.75,1.33] area_range:[float]=[0.05,1.0] max_attempts:int=100 use_image_if_no_bounding_boxes:bool=false
SampleDistortedBoundingBoxV2 T float32 float32 | begin:T size:T bboxes:float32 | T:type seed:int=0 seed2:int=0 aspect_ratio_range:[float]=[0.75,1.33] area_range:[float]=[0.05,1.0] max_attempts:int=100 use_image_if_no_bounding_boxes:bool=false
SamplingDataset variant float32 int64 int64 | handle:variant | output_types:[type] output_shapes:[shape]
Save string string T | | T:[type]
SaveDataset variant string Tshard_func_args | | compression:string="" shard_func:func use_shard_func:bool=true Tshard_func_args:[type]
SaveDatasetV2 variant string Tshard_func_args | handle:variant | compression:string="" shard_func:func use_shard_func:bool=true Tshard_func_args:[type] output_types:[type] output_shapes:[shape]
SaveSlices string string string T | | T:[type]
SaveV2 string string string dtypes | | dtypes:[type]
ScalarSummary string T | summary:string | T:type
ScaleAndTranslate T int32 float32 float32 | resized_images:float32 | T:type kernel_type:string="lanczos3" antialias:bool=true
ScaleAndTranslateGrad T T float32 float32 | output:T | T:type kernel_type:string="lanczos3" antialias:bool=true
ScanDataset variant Tstate Targuments | handle:variant | f:func Tstate:[type] Targuments:[type] output_types:[type] output_shapes:[shape] preserve_cardinality:bool=false use_default_device:bool=true metadata:string=""
ScatterAdd T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterDiv T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterMax T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterMin T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterMul T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterNd Tindices T Tindices | output:T | T:type Tindices:type bad_indices_policy:string=""
ScatterNdAdd T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false bad_indices_policy:string=""
ScatterNdMax T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false bad_indices_policy:string=""
ScatterNdMin T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false bad_indices_policy:string=""
ScatterNdNonAliasingAdd T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
ScatterNdSub T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false bad_indices_policy:string=""
ScatterNdUpdate T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=true bad_indices_policy:string=""
ScatterSub T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=false
ScatterUpdate T Tindices T | output_ref:T | T:type Tindices:type use_locking:bool=true
SegmentMax T Tindices | output:T | T:type Tindices:type
SegmentMaxV2 T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
SegmentMean T Tindices | output:T | T:type Tindices:type
SegmentMin T Tindices | output:T | T:type Tindices:type
SegmentMinV2 T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
SegmentProd T Tindices | output:T | T:type Tindices:type
SegmentProdV2 T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
SegmentSum T Tindices | output:T | T:type Tindices:type
SegmentSumV2 T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
Select bool T T | output:T | T:type
SelectV2 bool T T | output:T | T:type
SelfAdjointEig T | output:T | T:type
SelfAdjointEigV2 T | e:T v:T | compute_v:bool=true T:type
Selu T | activations:T | T:type
SeluGrad T T | backprops:T | T:type
Send T | | T:type tensor_name:string send_device:string send_device_incarnation:int recv_device:string client_terminated:bool=false
SerializeIterator resource | serialized:variant | external_state_policy:int=0
SerializeManySparse int64 T int64 | serialized_sparse:out_type | T:type out_type:type="string"
SerializeSparse int64 T int64 | serialized_sparse:out_type | T:type out_type:type="string"
SerializeTensor T | serialized:string | T:type
SetSize int64 T int64 | size:int32 | validate_indices:bool=true T:type
SetStatsAggregatorDataset variant resource string string | handle:variant | output_types:[type] output_shapes:[shape]
Shape T | output:out_type | T:type out_type:type="int32"
ShapeN N*T | output:N*out_type | N:int T:type out_type:type="int32"
ShardDataset variant int64 int64 | handle:variant | require_non_empty:bool=false output_types:[type] output_shapes:[shape] metadata:string=""
ShardedFilename string int32 int32 | filename:string |
ShardedFilespec string int32 | filename:string |
ShuffleAndRepeatDataset variant int64 int64 int64 int64 | handle:variant | output_types:[type] output_shapes:[shape] reshuffle_each_iteration:bool=true metadata:string=""
ShuffleAndRepeatDatasetV2 variant int64 int64 int64 int64 resource | handle:variant | reshuffle_each_iteration:bool=true output_types:[type] output_shapes:[shape] metadata:string=""
ShuffleDataset variant int64 int64 int64 | handle:variant | reshuffle_each_iteration:bool=true output_types:[type] output_shapes:[shape] metadata:string=""
ShuffleDatasetV2 variant int64 resource | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
ShuffleDatasetV3 variant int64 int64 int64 resource | handle:variant | reshuffle_each_iteration:bool=true output_types:[type] output_shapes:[shape] metadata:string=""
Sigmoid T | y:T | T:type
SigmoidGrad T T | z:T | T:type
Sign T | y:T | T:type
Sin T | y:T | T:type
Sinh T | y:T | T:type
Size T | output:out_type | T:type out_type:type="int32"
SkipDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
Skipgram | vocab_word:string vocab_freq:int32 words_per_epoch:int64 current_epoch:int32 total_words_processed:int64 examples:int32 labels:int32 | filename:string batch_size:int window_size:int=5 min_count:int=5 subsample:float=0.001
SleepDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape]
Slice T Index Index | output:T | T:type Index:type
SlidingWindowDataset variant int64 int64 int64 | handle:variant | drop_remainder:bool=true output_types:[type] output_shapes:[shape]
Snapshot T | output:T | T:type
SobolSample int32 int32 int32 | samples:dtype | dtype:type="float32"
Softmax T | softmax:T | T:type
SoftmaxCrossEntropyWithLogits T T | loss:T backprop:T | T:type
Softplus T | activations:T | T:type
SoftplusGrad T T | backprops:T | T:type
Softsign T | activations:T | T:type
SoftsignGrad T T | backprops:T | T:type
SpaceToBatch T Tpaddings | output:T | T:type Tpaddings:type="int32" block_size:int
SpaceToBatchND T Tblock_shape Tpaddings | output:T | T:type Tblock_shape:type="int32" Tpaddings:type="int32"
SpaceToDepth T | output:T | T:type block_size:int data_format:string="NHWC"
SparseAdd int64 T int64 int64 T int64 Treal | sum_indices:int64 sum_values:T sum_shape:int64 | T:type Treal:type
SparseAddGrad T int64 int64 int64 | a_val_grad:T b_val_grad:T | T:type
SparseApplyAdadelta T T T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false
SparseApplyAdagrad T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false update_slots:bool=true
SparseApplyAdagradDA T T T T Tindices T T T int64 | out:T | T:type Tindices:type use_locking:bool=false
SparseApplyAdagradV2 T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false update_slots:bool=true
SparseApplyCenteredRMSProp T T T T T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false
SparseApplyFtrl T T T T Tindices T T T T | out:T | T:type Tindices:type use_locking:bool=false multiply_linear_by_lr:bool=false
SparseApplyFtrlV2 T T T T Tindices T T T T T | out:T | T:type Tindices:type use_locking:bool=false multiply_linear_by_lr:bool=false
SparseApplyMomentum T T T T Tindices T | out:T | T:type Tindices:type use_locking:bool=false use_nesterov:bool=false
SparseApplyProximalAdagrad T T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false
SparseApplyProximalGradientDescent T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false
SparseApplyRMSProp T T T T T T T T Tindices | out:T | T:type Tindices:type use_locking:bool=false
SparseBincount int64 Tidx int64 Tidx T | output:T | Tidx:type T:type binary_output:bool=false
SparseConcat N*int64 N*T N*int64 | output_indices:int64 output_values:T output_shape:int64 | concat_dim:int N:int T:type
SparseCountSparseOutput int64 T int64 output_type | output_indices:int64 output_values:output_type output_dense_shape:int64 | T:type minlength:int=-1 maxlength:int=-1 binary_output:bool output_type:type
SparseCross N*int64 sparse_types N*int64 dense_types | output_indices:int64 output_values:out_type output_shape:int64 | N:int hashed_output:bool num_buckets:int hash_key:int sparse_types:[type] dense_types:[type] out_type:type internal_type:type
SparseCrossHashed N*int64 sparse_types N*int64 dense_types int64 bool int64 | output_indices:int64 output_values:int64 output_shape:int64 | N:int sparse_types:[type] dense_types:[type]
SparseCrossV2 N*int64 sparse_types N*int64 dense_types string | output_indices:int64 output_values:string output_shape:int64 | N:int sparse_types:[type] dense_types:[type]
SparseDenseCwiseAdd int64 T int64 T | output:T | T:type
SparseDenseCwiseDiv int64 T int64 T | output:T | T:type
SparseDenseCwiseMul int64 T int64 T | output:T | T:type
SparseFillEmptyRows int64 T int64 T | output_indices:int64 output_values:T empty_row_indicator:bool reverse_index_map:int64 | T:type
SparseFillEmptyRowsGrad int64 T | d_values:T d_default_value:T | T:type
SparseMatMul Ta Tb | product:float32 | transpose_a:bool=false transpose_b:bool=false a_is_sparse:bool=false b_is_sparse:bool=false Ta:type="float32" Tb:type="float32"
SparseReduceMax int64 T int64 int32 | output:T | keep_dims:bool=false T:type
SparseReduceMaxSparse int64 T int64 int32 | output_indices:int64 output_values:T output_shape:int64 | keep_dims:bool=false T:type
SparseReduceSum int64 T int64 int32 | output:T | keep_dims:bool=false T:type
SparseReduceSumSparse int64 T int64 int32 | output_indices:int64 output_values:T output_shape:int64 | keep_dims:bool=false T:type
SparseReorder int64 T int64 | output_indices:int64 output_values:T | T:type
SparseReshape int64 int64 int64 | output_indices:int64 output_shape:int64 |
SparseSegmentMean T Tidx Tsegmentids | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSegmentMeanGrad T Tidx Tsegmentids int32 | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentMeanGradV2 T Tidx Tsegmentids int32 | output:T sorted_unique_indices:Tidx | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentMeanWithNumSegments T Tidx Tsegmentids Tnumsegments | output:T | T:type Tidx:type="int32" Tnumsegments:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSegmentSqrtN T Tidx Tsegmentids | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSegmentSqrtNGrad T Tidx Tsegmentids int32 | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentSqrtNGradV2 T Tidx Tsegmentids int32 | output:T sorted_unique_indices:Tidx | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentSqrtNWithNumSegments T Tidx Tsegmentids Tnumsegments | output:T | T:type Tidx:type="int32" Tnumsegments:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSegmentSum T Tidx Tsegmentids | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSegmentSumGrad T Tidx Tsegmentids int32 | output:T | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentSumGradV2 T Tidx Tsegmentids int32 | output:T sorted_unique_indices:Tidx | T:type Tidx:type="int32" Tsegmentids:type="int32"
SparseSegmentSumWithNumSegments T Tidx Tsegmentids Tnumsegments | output:T | T:type Tidx:type="int32" Tnumsegments:type="int32" Tsegmentids:type="int32" sparse_gradient:bool=false
SparseSlice int64 T int64 int64 int64 | output_indices:int64 output_values:T output_shape:int64 | T:type
SparseSliceGrad T int64 int64 int64 | val_grad:T | T:type
SparseSoftmax int64 T int64 | output:T | T:type
SparseSoftmaxCrossEntropyWithLogits T Tlabels | loss:T backprop:T | T:type Tlabels:type="int64"
SparseSparseMaximum int64 T int64 int64 T int64 | output_indices:int64 output_values:T | T:type
SparseSparseMinimum int64 T int64 int64 T int64 | output_indices:int64 output_values:T | T:type
SparseSplit int64 int64 T int64 | output_indices:num_split*int64 output_values:num_split*T output_shape:num_split*int64 | num_split:int T:type
SparseTensorDenseAdd Tindices T Tindices T | output:T | T:type Tindices:type
SparseTensorDenseMatMul Tindices T int64 T | product:T | T:type Tindices:type="int64" adjoint_a:bool=false adjoint_b:bool=false
SparseTensorSliceDataset int64 Tvalues int64 | handle:variant | Tvalues:type
SparseToDense Tindices Tindices T T | dense:T | validate_indices:bool=true T:type Tindices:type
SparseToSparseSetOperation int64 T int64 int64 T int64 | result_indices:int64 result_values:T result_shape:int64 | set_operation:string validate_indices:bool=true T:type
Spence T | y:T | T:type
Split int32 T | output:num_split*T | num_split:int T:type
SplitDedupData variant | integer_tensor:integer_type float_tensor:float_type | integer_type:type float_type:type tuple_mask:string config:string=""
SplitV T Tlen int32 | output:num_split*T | num_split:int T:type Tlen:type="int64"
SqlDataset string string string | handle:variant | output_types:[type] output_shapes:[shape]
Sqrt T | y:T | T:type
SqrtGrad T T | z:T | T:type
Square T | y:T | T:type
SquaredDifference T T | z:T | T:type
Squeeze T | output:T | T:type squeeze_dims:[int]=[]
Stack | handle:string | elem_type:type stack_name:string=""
StackClose string | |
StackCloseV2 resource | |
StackPop string | elem:elem_type | elem_type:type
StackPopV2 resource | elem:elem_type | elem_type:type
StackPush string T | output:T | T:type swap_memory:bool=false
StackPushV2 resource T | output:T | T:type swap_memory:bool=false
StackV2 int32 | handle:resource | elem_type:type stack_name:string=""
Stage dtypes | | capacity:int=0 memory_limit:int=0 dtypes:[type] container:string="" shared_name:string=""
StageClear | | capacity:int=0 memory_limit:int=0 dtypes:[type] container:string="" shared_name:string=""
StagePeek int32 | values:dtypes | capacity:int=0 memory_limit:int=0 dtypes:[type] container:string="" shared_name:string=""
StageSize | size:int32 | capacity:int=0 memory_limit:int=0 dtypes:[type] container:string="" shared_name:string=""
StatefulPartitionedCall Tin | output:Tout | Tin:[type] Tout:[type] f:func config:string="" config_proto:string="" executor_type:string=""
StatefulRandomBinomial resource int64 S T T | output:dtype | S:type T:type="float64" dtype:type="int64"
StatefulStandardNormal resource shape_dtype | output:dtype | dtype:type="float32" shape_dtype:type="int64"
StatefulStandardNormalV2 resource int64 shape_dtype | output:dtype | dtype:type="float32" shape_dtype:type="int64"
StatefulTruncatedNormal resource int64 shape_dtype | output:dtype | dtype:type="float32" shape_dtype:type="int64"
StatefulUniform resource int64 shape_dtype | output:dtype | dtype:type="float32" shape_dtype:type="int64"
StatefulUniformFullInt resource int64 shape_dtype | output:dtype | dtype:type="uint64" shape_dtype:type="int64"
StatefulUniformInt resource int64 shape_dtype dtype dtype | output:dtype | dtype:type="int64" shape_dtype:type="int64"
StatelessCase int32 Tin | output:Tout | Tin:[type] Tout:[type] branches:[func] output_shapes:[shape]=[]
StatelessIf Tcond Tin | output:Tout | Tcond:type Tin:[type] Tout:[type] then_branch:func else_branch:func output_shapes:[shape]=[]
StatelessMultinomial T int32 Tseed | output:output_dtype | T:type Tseed:type="int64" output_dtype:type="int64"
StatelessParameterizedTruncatedNormal S Tseed dtype dtype dtype dtype | output:dtype | S:type Tseed:type="int64" dtype:type
StatelessRandomBinomial S Tseed T T | output:dtype | S:type Tseed:type="int64" T:type="float64" dtype:type="int64"
StatelessRandomGetAlg | alg:int32 |
StatelessRandomGetKeyCounter Tseed | key:uint64 counter:uint64 | Tseed:type="int64"
StatelessRandomGetKeyCounterAlg Tseed | key:uint64 counter:uint64 alg:int32 | Tseed:type="int64"
StatelessRandomNormal T Tseed | output:dtype | dtype:type="float32" T:type="int32" Tseed:type="int64"
StatelessRandomPoisson T Tseed Rtype | output:dtype | Rtype:type dtype:type T:type Tseed:type="int64"
StatelessRandomUniform T Tseed | output:dtype | dtype:type="float32" T:type="int32" Tseed:type="int64"
StatelessRandomUniformFullInt T Tseed | output:dtype | dtype:type="uint64" T:type="int32" Tseed:type="int64"
StatelessRandomUniformInt T Tseed dtype dtype | output:dtype | dtype:type T:type Tseed:type="int64"
StatelessSampleDistortedBoundingBox T float32 float32 Tseed | begin:T size:T bboxes:float32 | T:type Tseed:type aspect_ratio_range:[float]=[0.75,1.33] area_range:[float]=[0.05,1.0] max_attempts:int=100 use_image_if_no_bounding_boxes:bool=false
StatelessShuffle T uint64 uint64 int32 | output:T | T:type
StatelessTruncatedNormal T Tseed | output:dtype | dtype:type="float32" T:type="int32" Tseed:type="int64"
StatelessWhile T | output:T | T:[type] cond:func body:func output_shapes:[shape]=[] parallel_iterations:int=10
StaticRegexFullMatch string | output:bool | pattern:string
StaticRegexReplace string | output:string | pattern:string rewrite:string replace_global:bool=true
StatsAggregatorHandle | handle:resource | container:string="" shared_name:string=""
StatsAggregatorHandleV2 | handle:resource | container:string="" shared_name:string=""
StatsAggregatorSetSummaryWriter resource resource | |
StatsAggregatorSummary resource | summary:string |
StochasticCastToInt Tin uint64 uint64 int32 | output:Tout | Tin:type Tout:type
StopGradient T | output:T | T:type
StoreMinibatchStatisticsInFdo string int32 int32 | | sample_count:int num_replica:int feature_width:int num_sc_per_chip:int table_name:string mini_batch_splits:string
StridedSlice T Index Index Index | output:T | T:type Index:type begin_mask:int=0 end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0
StridedSliceAssign T Index Index Index T | output_ref:T | T:type Index:type begin_mask:int=0 end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0
StridedSliceGrad Index Index Index Index T | output:T | T:type Index:type begin_mask:int=0 end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0
StringFormat T | output:string | T:[type] template:string="%s" placeholder:string="%s" summarize:int=3
StringJoin N*string | output:string | N:int separator:string=""
StringLength string | output:int32 | unit:string="BYTE"
StringLower string | output:string | encoding:string=""
StringNGrams string Tsplits | ngrams:string ngrams_splits:Tsplits | separator:string ngram_widths:[int] left_pad:string right_pad:string pad_width:int preserve_short_sequences:bool Tsplits:type="int64"
StringSplit string string | indices:int64 values:string shape:int64 | skip_empty:bool=true
StringSplitV2 string string | indices:int64 values:string shape:int64 | maxsplit:int=-1
StringStrip string | output:string |
StringToHashBucket string | output:int64 | num_buckets:int
StringToHashBucketFast string | output:int64 | num_buckets:int
StringToHashBucketStrong string | output:int64 | num_buckets:int key:[int]
StringToNumber string | output:out_type | out_type:type="float32"
StringUpper string | output:string | encoding:string=""
Sub T T | z:T | T:type
Substr string T T | output:string | T:type unit:string="BYTE"
Sum T Tidx | output:T | keep_dims:bool=false T:type Tidx:type="int32"
SummaryWriter | writer:resource | shared_name:string="" container:string=""
Svd T | s:T u:T v:T | compute_uv:bool=true full_matrices:bool=false T:type
Switch T bool | output_false:T output_true:T | T:type
SymbolicGradient Tin | output:Tout | Tin:[type] Tout:[type] f:func
SyncDevice | |
TFRecordDataset string string int64 | handle:variant | metadata:string=""
TFRecordDatasetV2 string string int64 int64 | handle:variant | metadata:string=""
TFRecordReader | reader_handle:string | container:string="" shared_name:string="" compression_type:string=""
TFRecordReaderV2 | reader_handle:resource | container:string="" shared_name:string="" compression_type:string=""
TakeDataset variant int64 | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
TakeManySparseFromTensorsMap int64 | sparse_indices:int64 sparse_values:dtype sparse_shape:int64 | dtype:type container:string="" shared_name:string=""
TakeWhileDataset variant Targuments | handle:variant | predicate:func Targuments:[type] output_types:[type] output_shapes:[shape] metadata:string=""
Tan T | y:T | T:type
Tanh T | y:T | T:type
TanhGrad T T | z:T | T:type
TemporaryVariable | ref:dtype | shape:shape dtype:type var_name:string=""
TensorArray int32 | handle:string | dtype:type dynamic_size:bool=false clear_after_read:bool=true tensor_array_name:string="" element_shape:shape=null
TensorArrayClose string | |
TensorArrayCloseV2 string | |
TensorArrayCloseV3 resource | |
TensorArrayConcat string float32 | value:dtype lengths:int64 | dtype:type element_shape_except0:shape=null
TensorArrayConcatV2 string float32 | value:dtype lengths:int64 | dtype:type element_shape_except0:shape=null
TensorArrayConcatV3 resource float32 | value:dtype lengths:int64 | dtype:type element_shape_except0:shape=null
TensorArrayGather string int32 float32 | value:dtype | dtype:type element_shape:shape=null
TensorArrayGatherV2 string int32 float32 | value:dtype | dtype:type element_shape:shape=null
TensorArrayGatherV3 resource int32 float32 | value:dtype | dtype:type element_shape:shape=null
TensorArrayGrad string float32 | grad_handle:string | source:string
TensorArrayGradV2 string float32 | grad_handle:string | source:string
TensorArrayGradV3 resource float32 | grad_handle:resource flow_out:float32 | source:string
TensorArrayGradWithShape resource float32 int32 | grad_handle:resource flow_out:float32 | source:string
TensorArrayPack string float32 | value:dtype | dtype:type element_shape:shape=null
TensorArrayRead string int32 float32 | value:dtype | dtype:type
TensorArrayReadV2 string int32 float32 | value:dtype | dtype:type
TensorArrayReadV3 resource int32 float32 | value:dtype | dtype:type
TensorArrayScatter string int32 T float32 | flow_out:float32 | T:type
TensorArrayScatterV2 string int32 T float32 | flow_out:float32 | T:type
TensorArrayScatterV3 resource int32 T float32 | flow_out:float32 | T:type
TensorArraySize string float32 | size:int32 |
TensorArraySizeV2 string float32 | size:int32 |
TensorArraySizeV3 resource float32 | size:int32 |
TensorArraySplit string T int64 float32 | flow_out:float32 | T:type
TensorArraySplitV2 string T int64 float32 | flow_out:float32 | T:type
TensorArraySplitV3 resource T int64 float32 | flow_out:float32 | T:type
TensorArrayUnpack string T float32 | flow_out:float32 | T:type
TensorArrayV2 int32 | handle:string | dtype:type element_shape:shape=null dynamic_size:bool=false clear_after_read:bool=true tensor_array_name:string=""
TensorArrayV3 int32 | handle:resource flow:float32 | dtype:type element_shape:shape=null dynamic_size:bool=false clear_after_read:bool=true identical_element_shapes:bool=false tensor_array_name:string=""
TensorArrayWrite string int32 T float32 | flow_out:float32 | T:type
TensorArrayWriteV2 string int32 T float32 | flow_out:float32 | T:type
TensorArrayWriteV3 resource int32 T float32 | flow_out:float32 | T:type
TensorDataset Toutput_types | handle:variant | Toutput_types:[type] output_shapes:[shape] metadata:string=""
TensorListConcat variant | tensor:element_dtype lengths:int64 | element_dtype:type element_shape:shape=null
TensorListConcatLists variant variant | output:variant | element_dtype:type
TensorListConcatV2 variant shape_type int64 | tensor:element_dtype lengths:int64 | element_dtype:type shape_type:type
TensorListElementShape variant | element_shape:shape_type | shape_type:type
TensorListFromTensor element_dtype shape_type | output_handle:variant | element_dtype:type shape_type:type
TensorListGather variant int32 int32 | values:element_dtype | element_dtype:type
TensorListGetItem variant int32 Tshape | item:element_dtype | element_dtype:type Tshape:type="int32"
TensorListLength variant | length:int32 |
TensorListPopBack variant int32 | output_handle:variant tensor:element_dtype | element_dtype:type
TensorListPushBack variant element_dtype | output_handle:variant | element_dtype:type
TensorListPushBackBatch variant element_dtype | output_handles:variant | element_dtype:type
TensorListReserve shape_type int32 | handle:variant | element_dtype:type shape_type:type
TensorListResize variant int32 | output_handle:variant |
TensorListScatter element_dtype int32 shape_type | output_handle:variant | element_dtype:type shape_type:type
TensorListScatterIntoExistingList variant element_dtype int32 | output_handle:variant | element_dtype:type
TensorListScatterV2 element_dtype int32 shape_type int32 | output_handle:variant | element_dtype:type shape_type:type
TensorListSetItem variant int32 element_dtype | output_handle:variant | element_dtype:type resize_if_index_out_of_bounds:bool=false
TensorListSplit element_dtype shape_type int64 | output_handle:variant | element_dtype:type shape_type:type
TensorListStack variant int32 | tensor:element_dtype | element_dtype:type num_elements:int=-1
TensorScatterAdd T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
TensorScatterMax T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
TensorScatterMin T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
TensorScatterSub T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
TensorScatterUpdate T Tindices T | output:T | T:type Tindices:type bad_indices_policy:string=""
TensorSliceDataset Toutput_types | handle:variant | Toutput_types:[type] output_shapes:[shape] is_files:bool=false metadata:string="" replicate_on_split:bool=false
TensorStridedSliceUpdate T Index Index Index T | output:T | T:type Index:type begin_mask:int=0 end_mask:int=0 ellipsis_mask:int=0 new_axis_mask:int=0 shrink_axis_mask:int=0
TensorSummary T | summary:string | T:type description:string="" labels:[string]=[] display_name:string=""
TensorSummaryV2 string T string | summary:string | T:type
TextLineDataset string string int64 | handle:variant | metadata:string=""
TextLineReader | reader_handle:string | skip_header_lines:int=0 container:string="" shared_name:string=""
TextLineReaderV2 | reader_handle:resource | skip_header_lines:int=0 container:string="" shared_name:string=""
ThreadPoolDataset variant resource | handle:variant | output_types:[type] output_shapes:[shape]
ThreadPoolHandle | handle:resource | num_threads:int max_intra_op_parallelism:int=1 display_name:string container:string="" shared_name:string=""
ThreadUnsafeUnigramCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool range_max:int seed:int=0 seed2:int=0
Tile T Tmultiples | output:T | T:type Tmultiples:type="int32"
TileGrad T int32 | output:T | T:type
Timestamp | ts:float64 |
ToBool T | output:bool | T:type
TopK T | values:T indices:int32 | k:int sorted:bool=true T:type
TopKUnique float32 | topk:float32 topk_indices:int32 | k:int
TopKV2 T Tk | values:T indices:index_type | sorted:bool=true T:type Tk:type="int32" index_type:type="int32"
TopKWithUnique float32 | topk:float32 topk_indices:int32 | k:int
Transpose T Tperm | y:T | T:type Tperm:type="int32"
TridiagonalMatMul T T T T | output:T | T:type
TridiagonalSolve T T | output:T | partial_pivoting:bool=true perturb_singular:bool=false T:type
TruncateDiv T T | z:T | T:type
TruncateMod T T | z:T | T:type
TruncatedNormal T | output:dtype | seed:int=0 seed2:int=0 dtype:type T:type
Unbatch T int64 int64 | unbatched_tensor:T | timeout_micros:int container:string="" shared_name:string="" T:type
UnbatchDataset variant | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
UnbatchGrad T int64 T int64 | batched_grad:T | container:string="" shared_name:string="" T:type
UncompressElement variant | components:output_types | output_types:[type] output_shapes:[shape]
UnicodeDecode string | row_splits:Tsplits char_values:int32 | input_encoding:string errors:string="replace" replacement_char:int=65533 replace_control_characters:bool=false Tsplits:type="int64"
UnicodeDecodeWithOffsets string | row_splits:Tsplits char_values:int32 char_to_byte_starts:int64 | input_encoding:string errors:string="replace" replacement_char:int=65533 replace_control_characters:bool=false Tsplits:type="int64"
UnicodeEncode int32 Tsplits | output:string | errors:string="replace" output_encoding:string replacement_char:int=65533 Tsplits:type="int64"
UnicodeScript int32 | output:int32 |
UnicodeTranscode string | output:string | input_encoding:string output_encoding:string errors:string="replace" replacement_char:int=65533 replace_control_characters:bool=false
UniformCandidateSampler int64 | sampled_candidates:int64 true_expected_count:float32 sampled_expected_count:float32 | num_true:int num_sampled:int unique:bool range_max:int seed:int=0 seed2:int=0
Unique T | y:T idx:out_idx | T:type out_idx:type="int32"
UniqueDataset variant | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
UniqueV2 T Taxis | y:T idx:out_idx | T:type Taxis:type="int64" out_idx:type="int32"
UniqueWithCounts T | y:T idx:out_idx count:out_idx | T:type out_idx:type="int32"
UniqueWithCountsV2 T Taxis | y:T idx:out_idx count:out_idx | T:type Taxis:type="int64" out_idx:type="int32"
Unpack T | output:num*T | num:int T:type axis:int=0
UnravelIndex Tidx Tidx | output:Tidx | Tidx:type="int32"
UnsortedSegmentJoin string Tindices Tnumsegments | output:string | separator:string="" Tindices:type Tnumsegments:type="int32"
UnsortedSegmentMax T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
UnsortedSegmentMin T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
UnsortedSegmentProd T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
UnsortedSegmentSum T Tindices Tnumsegments | output:T | T:type Tindices:type Tnumsegments:type="int32"
Unstage | values:dtypes | capacity:int=0 memory_limit:int=0 dtypes:[type] container:string="" shared_name:string=""
UnwrapDatasetVariant variant | output_handle:variant |
UpdateTaskIdAndGlobalCoreArray task_count*int32 | | task_count:int
UpperBound T T | output:out_type | T:type out_type:type="int32"
VarHandleOp | resource:resource | container:string="" shared_name:string="" debug_name:string="" dtype:type shape:shape allowed_devices:[string]=[]
VarIsInitializedOp resource | is_initialized:bool |
Variable | ref:dtype | shape:shape dtype:type container:string="" shared_name:string=""
VariableShape resource | output:out_type | out_type:type="int32"
VariableV2 | ref:dtype | shape:shape dtype:type container:string="" shared_name:string=""
WeightedFlatMapDataset N*variant M*float64 | handle:variant | N:int M:int output_types:[type] output_shapes:[shape] metadata:string=""
Where T | index:int64 | T:type="bool"
While T | output:T | T:[type] cond:func body:func output_shapes:[shape]=[] parallel_iterations:int=10
WholeFileReader | reader_handle:string | container:string="" shared_name:string=""
WholeFileReaderV2 | reader_handle:resource | container:string="" shared_name:string=""
WindowDataset variant int64 int64 int64 bool | handle:variant | output_types:[type] output_shapes:[shape] metadata:string=""
WindowOp Tinputs | handle:variant | output_types:[type] output_shapes:[shape] Tinputs:[type]
WorkerHeartbeat string | response:string |
WrapDatasetVariant variant | output_handle:variant |
WriteAudioSummary resource int64 string float32 float32 | | max_outputs:int=3
WriteFile string string | |
WriteGraphSummary resource int64 string | |
WriteHistogramSummary resource int64 string T | | T:type="float32"
WriteImageSummary resource int64 string T uint8 | | max_images:int=3 T:type="float32"
WriteRawProtoSummary resource int64 string | |
WriteScalarSummary resource int64 string T | | T:type
WriteSummary resource int64 T string string | | T:type
Xdivy T T | z:T | T:type
Xlog1py T T | z:T | T:type
Xlogy T T | z:T | T:type
ZerosLike T | y:T | T:type
Zeta T T | z:T | T:type
ZipDataset N*variant | handle:variant | output_types:[type] output_shapes:[shape] N:int metadata:string=""
"""
