"""Maps the native files of OneFlow and PyTorch to the operators that they implement."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from benchmarks.child.names import operator_key
from benchmarks.config.fields import covers
from benchmarks.records.reach import ChangedFile

SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp", ".hip", ".mm", ".metal"}

# In these folders, a file is named after its operator unless the table below says otherwise.
_OPERATOR_FOLDERS = (
    "oneflow/user/kernels", "oneflow/user/ops", "oneflow/core/autograd/gradient_funcs",
    "aten/src/ATen/native",
)  # fmt: skip
# These implement the same operators for tensors or devices that a count does not tell apart.
_OTHER_BACKENDS = [
    f"aten/src/ATen/native/{name}"
    for name in ("ao_sparse", "metal", "mkl*", "nested", "quantized", "sparse", "vulkan", "xnnpack")
]
_ACTIVATIONS = (
    "relu gelu* silu elu selu celu mish leaky_relu hardswish hardsigmoid hardtanh softplus"
)
_ARITHMETIC = "add sub mul div pow maximum minimum broadcast*"
_MATMUL = "matmul mm bmm addmm batch_matmul broadcast_matmul"
_REDUCTIONS = "sum mean prod var std reduce*"
_UNARY = "exp log sqrt rsqrt sin cos tanh sigmoid abs neg negative erf reciprocal"
# By the start of a file's name.
_OPERATORS_BY_NAME = {
    "activation_": _ACTIVATIONS,
    "activation.": _ACTIVATIONS,
    "Activation.": f"{_ACTIVATIONS} threshold",
    "ActivationGelu": "gelu",
    "ActivationSilu": "silu",
    "ActivationThreshold": "threshold",
    "adaptive_pool": "adaptive_avg_pool",
    "AdaptiveAveragePooling": "adaptive_avg_pool",
    "AveragePool": "avg_pool",
    "BinaryOps": _ARITHMETIC,
    "Blas.": _MATMUL,
    "concat_": "cat concat",
    "conv_": "conv",
    "Conv.": "convolution",
    "Conv_": "convolution",
    "Convolution.": "convolution",
    "DilatedMaxPool": "max_pool*",
    "Foreach": "foreach*",
    "FusedAdam": "fused_adam*",
    "LinearAlgebra.": _MATMUL,
    "LossNLL": "nll_loss*",
    "math_binary": _ARITHMETIC,
    "math_unary": _UNARY,
    "matmul": _MATMUL,
    "model_update_kernel": "sgd momentum adam adagrad adadelta rmsprop lamb lars ftrl",
    "multi_tensor_model_update": "multi_tensor*",
    "nll": "nll nll_loss cross_entropy",
    "normalization": "normalization* batch_norm",
    "Normalization.": "batch_norm",
    "reduce_kernel": _REDUCTIONS,
    "ReduceOps": _REDUCTIONS,
    "scalar_math": "scalar*",
    "SoftMax": "softmax log_softmax",
    "TensorShape.": "cat view reshape transpose permute slice select split narrow expand",
    "UnaryOps": _UNARY,
    "attention.": "scaled_dot_product*",
}
_DEVICES = {
    "cuda": ("*.cu", "*.cuh", "*/cuda/*", "*/cudnn/*", "*_cudnn_*", "*.hip", "*/miopen/*"),
    "npu": ("*/npu/*", "*_npu_*"),
    "xpu": ("*/xpu/*",),
    "mps": ("*/mps/*", "*.metal"),
}


def describe_native(path: str, own_rules: Mapping[str, Sequence[str]]) -> ChangedFile:
    """A native file with its operators, by the project's own rules first."""
    file, name = ChangedFile(path=path, language="native"), PurePosixPath(path).name
    file.device = next((each for each, paths in _DEVICES.items() if covers(path, paths)), "")
    named = [each for paths, names in own_rules.items() if covers(path, [paths]) for each in names]
    if not named and covers(path, _OPERATOR_FOLDERS) and not covers(path, _OTHER_BACKENDS):
        rules = _OPERATORS_BY_NAME.items()
        named = [each for start, names in rules if name.startswith(start) for each in names.split()]
        named, file.is_guess = named or [name.partition(".")[0]], not named
    file.operators = list(dict.fromkeys(map(operator_key, named)))
    return file
