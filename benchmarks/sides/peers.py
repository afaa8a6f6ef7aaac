"""The peers' side of each row, with their own packages and their best ordinary settings."""

import itertools
import os
import tempfile
from types import SimpleNamespace
from unittest import mock

import numpy as np
import torch
from torch.utils.data import DataLoader

from benchmarks.sides.serving import BACKBONE, LABELLED, PICKS, UNLABELLED, Work, serve

Arrays = dict[str, np.ndarray]
WORKERS = min(os.cpu_count() or 1, 14)


def semilearn(given: Arrays, precision: str = "fp32", device: str = "cpu", steps: str = "1") -> Work:
    """Its data sets, transforms, network, optimiser and `train_step`. Only its loop, which needs CUDA, is left out."""
    from semilearn import get_config, get_net_builder
    from semilearn.algorithms import get_algorithm
    from semilearn.core.algorithmbase import AlgorithmBase

    usb_cifar10 = {
        "algorithm": "fixmatch", "net": "wrn_28_2", "dataset": "cifar10", "num_classes": 10, "num_labels": 40,
        "batch_size": LABELLED, "uratio": UNLABELLED // LABELLED, "optim": "SGD", "lr": 0.03, "momentum": 0.9,
        "weight_decay": 5e-4, "layer_decay": 1.0, "img_size": 32, "crop_ratio": 0.875, "use_cat": True,
        "use_pretrain": False, "amp": False, "distributed": False, "data_dir": tempfile.mkdtemp(),
    }  # fmt: skip
    config, images = get_config(usb_cifar10), SimpleNamespace(data=given["images"], targets=given["truth"].tolist())
    with (
        mock.patch("torchvision.datasets.CIFAR10", return_value=images),
        mock.patch.object(AlgorithmBase, "set_data_loader"),
        mock.patch("semilearn.datasets.utils.base_dir", config.data_dir),
    ):
        algorithm = get_algorithm(config, get_net_builder("wrn_28_2", from_name=False), None, None)
    algorithm.model.to(device).train()

    def batches(part: str, size: int, workers: int) -> object:
        data = algorithm.dataset_dict[part]
        sampler = torch.utils.data.RandomSampler(data, replacement=True, num_samples=10**8)
        return iter(DataLoader(data, size, sampler=sampler, num_workers=workers, pin_memory=device != "cpu"))

    labelled, unlabelled = (
        batches("train_lb", LABELLED, max(1, WORKERS // 7)),
        batches("train_ulb", UNLABELLED, WORKERS),
    )

    def work() -> np.ndarray:
        for _ in range(int(steps)):
            batch = next(labelled) | next(unlabelled)
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
                loss = algorithm.train_step(*(batch[n].to(device) for n in ("x_lb", "y_lb", "x_ulb_w", "x_ulb_s")))[0][
                    "loss"
                ]
            loss.backward()
            algorithm.optimizer.step()
            algorithm.scheduler.step()
            algorithm.model.zero_grad()
        return loss.detach().float().cpu().numpy()

    return work


def torchvision(given: Arrays, form: str) -> Work:
    """v2 draws once per call, so per-image draws mean a call per image: on tensors, or on PIL images."""
    from PIL import Image
    from torchvision.transforms import v2

    to_tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    transform = v2.Compose([v2.RandAugment(2), *to_tensor, v2.RandomErasing(1, (0.01, 0.25), (1, 1), 0.5)])
    images = [
        Image.fromarray(each) if form == "pil" else torch.from_numpy(each).permute(2, 0, 1) for each in given["images"]
    ]
    starts = range(0, len(images), UNLABELLED)
    return lambda: [torch.stack([transform(each) for each in images[at : at + UNLABELLED]]) for at in starts][
        -1
    ].numpy()


def kornia(given: Arrays) -> Work:
    """Its RandAugment chooses operations once per call, so it too is called per image. Cutout is batched."""
    from kornia.augmentation import RandomErasing
    from kornia.augmentation.auto import RandAugment

    policy, cutout = RandAugment(2, 10), RandomErasing((0.01, 0.25), (1, 1), 0.5, p=1)
    batches = (torch.from_numpy(given["images"]).permute(0, 3, 1, 2) / 255).split(UNLABELLED)
    return torch.no_grad()(lambda: [cutout(torch.cat([policy(x[None]) for x in each])) for each in batches][-1].numpy())


def timm(given: Arrays, precision: str = "fp32") -> Work:
    import timm
    from torchvision import datasets

    def work() -> np.ndarray:
        model = timm.create_model(BACKBONE, pretrained=True, num_classes=0, img_size=224).eval()
        config = timm.data.resolve_model_data_config(model) | {"input_size": (3, 224, 224)}
        images = datasets.ImageFolder(str(given["folder"]), timm.data.create_transform(**config))
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            return torch.cat([model(batch).float() for batch, _ in DataLoader(images, 32, num_workers=WORKERS)]).numpy()

    return work


def umap(given: Arrays) -> Work:
    import umap

    moments = itertools.cycle([given["points"], given["earlier"]])
    return lambda: umap.UMAP(optimizer="adam").fit_transform(next(moments))


def sklearn(given: Arrays) -> Work:
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=100, n_jobs=-1)
    return lambda: model.fit(given["points"], given["labels"]).transduction_


def graphlearning(given: Arrays) -> Work:
    """Its lazy random walk is Zhou et al.'s label spreading."""
    from graphlearning import ssl, weightmatrix

    rows = np.flatnonzero(given["labels"] >= 0)
    return lambda: ssl.randomwalk(weightmatrix.knn(given["points"], 10)).fit_predict(rows, given["labels"][rows])


def skactiveml(given: Arrays, strategy: str) -> Work:
    from skactiveml import pool
    from skactiveml.classifier import SklearnClassifier
    from sklearn.linear_model import LogisticRegression

    points, labels = given["points"], given["labels"]
    model = SklearnClassifier(LogisticRegression(), classes=range(10), missing_label=-1).fit(points, labels)
    kind, making, asking = {
        "k-center": (pool.CoreSet, {}, {}),
        "badge": (pool.Badge, {}, {"clf": model, "fit_clf": False}),
        "typiclust": (pool.TypiClust, {}, {}),
        "probcover": (pool.ProbCover, {"n_classes": 10}, {}),
        "maxherding": (pool.MaxHerding, {}, {}),
    }[strategy]
    return lambda: kind(missing_label=-1, random_state=0, **making).query(points, labels, batch_size=PICKS, **asking)


WORKS = {w.__name__: w for w in (semilearn, torchvision, kornia, timm, umap, sklearn, graphlearning, skactiveml)}

if __name__ == "__main__":
    serve(WORKS)
