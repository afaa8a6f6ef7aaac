"""What each keyword means, said once for the Python API's docstrings and the command line's help."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import ParamSpec, TypeVar

from sslcore.data.realism_options import RealismOptions
from sslcore.errors import UserError, place_in_plugin, plain_words
from sslcore.progress import bars

P = ParamSpec("P")
R = TypeVar("R")

HELP = {
    "data": "A built-in name, a path, X or (X, y), a DataFrame with the columns path and label, a torchvision or "
    "Hugging Face data set, or a project from `open_data`. In y, -1 means no label.",
    "images": "A folder, an archive, an .npz, one file, or data in memory as `open_data` takes it.",
    "run": "A run, or its id.",
    "method": "A name from `sslcore list`, or your own as FILE.py, FILE.py:Name or (in Python) a class. Default: auto.",
    "strategy": "A name from `sslcore list`, or your own as FILE.py, FILE.py:Name or (in Python) a class. "
    "Default: auto.",
    "params": 'Parameters of the method, such as {"threshold": 0.8}.',
    "budget": "Reveal this many labels and hide the rest. Default: use all.",
    "budgets": "Numbers of labels.",
    "seed": "Decides the revealed labels, the first weights and all other draws. Default: 0.",
    "seeds": "How many seeds to run, counted from 0.",
    "mode": "Train a small network (scratch), a head on a backbone's features (frozen), or the backbone too "
    "(finetune). Default: follows the data.",
    "backbone": "Any timm model. Default: DINOv2-small.",
    "weights": "A .safetensors file for the backbone, in place of a download.",
    "resolution": "The side of the square that the model sees, in pixels. Default: follows the mode.",
    "device": "cpu, cuda or mps. Default: the GPU if there is one.",
    "steps": "Gradient steps. Default: follows the mode.",
    "network": "In scratch mode: cnn, cnn-pooled, mlp or wrn-28-2.",
    "flip": "Mirror images at random. Default: only when fine-tuning.",
    "strength": "The strength of the strong augmentation, from 0 to 1. Default: 0.5.",
    "pretrain": "A task from `sslcore list` that first trains an encoder with no labels.",
    "pretrain_steps": "Gradient steps of the pretraining.",
    "source": "A second, labelled data set of the same classes to learn from, by name or path.",
    "use_held_out": "Also train on the test labels, which leaves none to score with.",
    "metric": "The distance of k-center: euclidean (the default) or cosine.",
    "ray": "The address of a Ray cluster to spread the work over. `local` starts one here.",
    "label_file": "Labels that came with the data, in place of folder names.",
    "class_level": "Which level of folders holds the classes, from 1, or `name` for the file names. It is stored.",
    "path_column": "The column that names the images. It is stored.",
    "label_column": "The column that holds the labels. It is stored.",
    "literal": "Infer nothing: first-level folders are classes, and masks are images. It is stored.",
    "workspace": "Where labels, runs and caches live. Default: $SSLCORE_HOME, or your user data folder.",
    "progress": "A function of the activity, the units done and the total. Default: a bar, if the call takes long. "
    "`sslcore.silent` shows nothing.",
} | {each.name: each.metadata["help"] for each in fields(RealismOptions)}


def describe_parameters(documented: Callable, **own: str) -> None:
    """Put a Parameters section before the docstring's examples. `own` comes before `HELP`."""
    lines = ["Parameters", "----------"]
    for name in inspect.signature(documented).parameters:
        lines += [
            name,
            textwrap.fill(own.get(name) or HELP[name], 100, initial_indent="    ", subsequent_indent="    "),
        ]
    summary, prompt, example = inspect.cleandoc(documented.__doc__ or "").partition(">>>")
    documented.__doc__ = "\n".join([summary, *lines, "", "Examples", "--------", prompt + example])


@contextmanager
def public_call() -> Iterator[None]:
    """It leaves no progress bar behind, and a plug-in's failure is the user's to fix."""
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or not place_in_plugin(error):
            raise
        raise UserError(plain_words(error)) from error
    finally:
        bars.close()


def public(**own: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """For a function of the API: it documents the parameters, and makes each call a `public_call`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*arguments: P.args, **keywords: P.kwargs) -> R:
            with public_call():
                return function(*arguments, **keywords)

        describe_parameters(call, **own)
        return call

    return decorate
