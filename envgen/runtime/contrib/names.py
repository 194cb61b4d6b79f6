"""The one table of tf.contrib's names that --tf1 serves. envgen reads it too, so it imports no TensorFlow."""

from typing import Dict, List, Optional, Tuple

CONTRIB = "tensorflow.contrib"
V1 = "tensorflow.compat.v1"

_LAYERS = """
    OPTIMIZER_SUMMARIES apply_regularization avg_pool2d avg_pool3d batch_norm bias_add conv1d conv2d
    conv2d_in_plane conv2d_transpose conv3d conv3d_transpose convolution convolution1d convolution2d
    convolution2d_in_plane convolution2d_transpose convolution3d convolution3d_transpose dense_to_sparse dropout
    flatten fully_connected group_norm instance_norm l1_l2_regularizer l1_regularizer l2_regularizer layer_norm
    linear max_pool2d max_pool3d maxout one_hot_encoding optimize_loss relu relu6 repeat separable_conv2d
    separable_convolution2d softmax spatial_softmax stack sum_regularizer summarize_activation summarize_activations
    summarize_collection summarize_tensor summarize_tensors unit_norm variance_scaling_initializer xavier_initializer
    xavier_initializer_conv2d
"""
_VARIABLES = """
    add_arg_scope add_model_variable arg_scope assign_from_checkpoint assign_from_checkpoint_fn assign_from_values
    assign_from_values_fn create_global_step filter_variables get_global_step get_local_variables get_model_variables
    get_or_create_global_step get_trainable_variables get_unique_variable get_variables get_variables_by_name
    get_variables_by_suffix get_variables_to_restore has_arg_scope local_variable model_variable variable
"""
_CELLS = """
    BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell LSTMCell LSTMStateTuple MultiRNNCell RNNCell
    ResidualWrapper
"""

# For each part of tf.contrib: the modules that serve it, and their names. A module that starts with a dot is in this
# folder. `old=new` is a name that has changed.
MATCHES = {
    "cluster_resolver": {V1 + ".distribute.cluster_resolver": "TPUClusterResolver"},
    "crf": {
        ".crf": """crf_binary_score crf_decode crf_log_likelihood crf_log_norm crf_sequence_score crf_unary_score
            viterbi_decode""",
    },
    "cudnn_rnn": {".rnn": "CudnnCompatibleGRUCell CudnnCompatibleLSTMCell"},
    "data": {
        V1 + ".data.experimental": """AUTOTUNE Counter CsvDataset bucket_by_sequence_length choose_from_datasets
            dense_to_sparse_batch enumerate_dataset group_by_window ignore_errors make_csv_dataset map_and_batch
            parallel_interleave prefetch_to_device sample_from_datasets scan shuffle_and_repeat unbatch unique""",
        ".small": "batch_and_drop_remainder padded_batch_and_drop_remainder",
    },
    "distributions": {
        V1 + ".distributions": """Bernoulli Beta Categorical Dirichlet DirichletMultinomial Distribution Exponential
            Gamma Laplace Multinomial Normal StudentT Uniform kl_divergence""",
        "tensorflow.python.ops.distributions.util": "fill_triangular softplus_inverse",
        ".distributions": "MultivariateNormalDiag MultivariateNormalFullCovariance MultivariateNormalTriL percentile",
    },
    "eager": {
        V1: "GradientTape custom_gradient enable_eager_execution executing_eagerly py_func=py_function",
        V1 + ".train": "Checkpoint",
        "tensorflow.python.eager.backprop": """gradients_function implicit_gradients=implicit_grad
            implicit_value_and_gradients=implicit_val_and_grad value_and_gradients_function=val_and_grad_function""",
        "tensorflow.python.eager.context": "num_gpus",
        "tensorflow.python.ops.resource_variable_ops": "Variable=ResourceVariable",
        "tensorflow.python.data.ops.iterator_ops": "Iterator=OwnedIterator",
    },
    "framework": {
        "tf_slim": _VARIABLES,
        V1: "TensorSpec argsort is_tensor sort",
        ".small": "init_from_checkpoint list_variables load_checkpoint load_variable",
        "tensorflow.python.framework.ops": "get_name_scope",
        "tensorflow.python.framework.smart_cond": "smart_cond",
        "tensorflow.python.util": "nest",
        "tensorflow.python.util.deprecation": "deprecated",
    },
    "image": {
        ".image": """angles_to_projective_transforms compose_transforms flat_transforms_to_matrices
            matrices_to_flat_transforms rotate transform translate translations_to_projective_transforms""",
    },
    "keras": {V1 + ".keras": "activations backend initializers layers losses models preprocessing regularizers utils"},
    "layers": {"tf_slim": _LAYERS, "tf_slim.layers": "utils", ".small": "embed_sequence"},
    "learn": {".learn": "ModeKeys"},
    "learn.preprocessing": {".learn": "VocabularyProcessor"},
    "legacy_seq2seq": {".sequence_loss": "rnn_decoder sequence_loss=loss_of_steps sequence_loss_by_example"},
    "lookup": {
        "tensorflow.python.ops.lookup_ops": """KeyValueTensorInitializer MutableHashTable
            TextFileIndex TextFileInitializer index_table_from_file index_to_string_table_from_file""",
        ".small": "HashTable index_table_from_tensor index_to_string_table_from_tensor",
    },
    "losses": {
        "tf_slim.losses": """absolute_difference add_loss compute_weighted_loss cosine_distance get_losses
            get_regularization_losses get_total_loss hinge_loss log_loss mean_pairwise_squared_error mean_squared_error
            metric_learning sigmoid_cross_entropy softmax_cross_entropy sparse_softmax_cross_entropy""",
    },
    "metrics": {
        "tf_slim.metrics": """accuracy aggregate_metric_map aggregate_metrics f1_score streaming_accuracy streaming_auc
            streaming_concat streaming_covariance streaming_false_negatives streaming_false_positives streaming_mean
            streaming_mean_absolute_error streaming_mean_iou streaming_mean_squared_error streaming_mean_tensor
            streaming_pearson_correlation streaming_precision streaming_recall streaming_recall_at_k
            streaming_root_mean_squared_error streaming_sparse_precision_at_k streaming_sparse_recall_at_k
            streaming_true_negatives streaming_true_positives""",
    },
    "nccl": {"tensorflow.python.ops.nccl_ops": "all_sum"},
    "opt": {
        ".optimizers": """AdamWOptimizer LazyAdamOptimizer MomentumWOptimizer MovingAverageOptimizer NadamOptimizer
            extend_with_decoupled_weight_decay""",
        ".scipy_optimizer": "ScipyOptimizerInterface",
    },
    "rnn": {
        V1 + ".nn.rnn_cell": _CELLS,
        V1 + ".nn": "static_bidirectional_rnn static_rnn",
        ".rnn": """AttentionCellWrapper ConvLSTMCell GRUBlockCell GRUBlockCellV2 InputProjectionWrapper LSTMBlockCell
            LSTMBlockFusedCell LayerNormBasicLSTMCell NASCell OutputProjectionWrapper TimeReversedFusedRNN
            _linear=linear stack_bidirectional_dynamic_rnn stack_bidirectional_rnn""",
    },
    "seq2seq": {
        ".attention": "AttentionMechanism AttentionWrapper AttentionWrapperState BahdanauAttention LuongAttention",
        ".beam_search": """BeamSearchDecoder BeamSearchDecoderOutput BeamSearchDecoderState
            FinalBeamSearchDecoderOutput tile_batch""",
        ".decoder": "BasicDecoder BasicDecoderOutput Decoder dynamic_decode",
        ".helpers": """CustomHelper GreedyEmbeddingHelper Helper InferenceHelper SampleEmbeddingHelper
            ScheduledEmbeddingTrainingHelper TrainingHelper""",
        ".sequence_loss": "sequence_loss",
    },
    "signal": {
        V1 + ".signal": """frame hamming_window hann_window inverse_stft inverse_stft_window_fn
            linear_to_mel_weight_matrix mfccs_from_log_mel_spectrograms overlap_and_add stft""",
    },
    "slim": {
        "tf_slim": _LAYERS
        + _VARIABLES
        + """dataset dataset_data_provider evaluation learning model_analyzer parallel_reader prefetch_queue queues
            summaries tfexample_decoder""",
        "tf_slim.layers": "layers utils",
        ".small": "embed_sequence",
    },
    "slim.nets": {
        "tf_slim.nets": """alexnet inception inception_v1 inception_v2 inception_v3 overfeat resnet_utils resnet_v1
            resnet_v2 vgg""",
    },
    "tensorboard.plugins": {"tensorboard.plugins": "projector"},
    "tpu": {
        V1 + ".estimator.tpu": "InputPipelineConfig RunConfig TPUConfig TPUEstimator TPUEstimatorSpec",
        V1 + ".tpu": "CrossShardOptimizer bfloat16_scope cross_replica_sum",
    },
    "training": {
        "tf_slim.training": "clip_gradient_norms create_train_op multiply_gradients train",
        "tf_slim.train_eval": "StopAfterNEvalsHook checkpoints_iterator evaluate_once",
        ".hparams": "HParams",
    },
    "util": {V1: "constant_value=get_static_value make_ndarray make_tensor_proto"},
}
MATCHES["slim.losses"] = MATCHES["losses"]
MATCHES["slim.metrics"] = MATCHES["metrics"]

# Code also imports from a part's own folders and files, as in tensorflow.contrib.layers.python.layers.initializers.
# Under a part's `python`, each of these stands for the part itself.
FILES = {
    "crf": "ops crf",
    "cudnn_rnn": "ops cudnn_rnn_ops",
    "data": "ops batching grouping interleave_ops",
    "distributions": "ops",
    "eager": "tfe",
    "framework": "framework ops arg_scope checkpoint_utils variables",
    "image": "ops image_ops",
    "keras": "keras",
    "layers": "layers initializers normalization optimizers regularizers summaries",
    "learn": "learn",
    "legacy_seq2seq": "ops seq2seq",
    "losses": "losses loss_ops",
    "metrics": "ops metric_ops",
    "opt": "training external_optimizer weight_decay_optimizers",
    "rnn": "ops core_rnn_cell gru_ops lstm_ops rnn rnn_cell",
    "seq2seq": "ops attention_wrapper basic_decoder beam_search_decoder decoder helper loss",
    "slim": "slim data",
    "tpu": "tpu bfloat16 tpu_config tpu_estimator tpu_optimizer",
    "training": "training evaluation hparam",
}


def old_and_new(text: str) -> List[Tuple[str, str]]:
    return [(entry.partition("=")[0], entry.rpartition("=")[2]) for entry in text.split()]


def names_of(part: str) -> Dict[str, str]:
    """What serves each name of a part, as `MODULE:NAME`."""
    names = {}
    for module, text in MATCHES.get(part, {}).items():
        for old, new in old_and_new(text):
            names[old] = "{}:{}".format(module, new)
    return names


def find(dotted: str) -> Optional[str]:
    """What serves a name under tensorflow.contrib, or None if nothing does.

    That is `MODULE:NAME`, which also answers for what lies below the name, or else the part that the name stands for.
    tensorflow.contrib itself is the part "".
    """
    words = dotted[len(CONTRIB) :].split(".")[1:]
    part = ""
    files: List[str] = []
    for position, word in enumerate(words):
        inner = "{}.{}".format(part, word).lstrip(".")
        target = names_of(part).get(word)
        is_last = position == len(words) - 1
        if any((known + ".").startswith(inner + ".") for known in MATCHES):
            part, files = inner, []
        elif word == "python" and part in FILES and not files:
            files = FILES[part].split()
        elif word in files and not (target and is_last):  # arg_scope is a file and a function.
            continue
        else:
            return target
    return part
