"""The classes that a method derives from, and all else that it needs to declare itself."""

from sslcore.methods.base.gradient import (
    Batch, GradientMethod, GradientParams, Losses, SemiSupervisedParams, memory_param, ramp_param, temperature_param,
    threshold_param, unlabelled_param, weight_param,
)  # fmt: skip
from sslcore.methods.base.method import Card, Method, Task, Watched
from sslcore.methods.base.transductive import TransductiveMethod, one_hot
from sslcore.params import FINETUNE, FROZEN, MODES, SCRATCH, BaseParams, param
