"""The GPU tests and figures, in one command. It needs only PyTorch, torchvision, timm, scikit-learn and pytest."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision.transforms import v2

from benchmarks.common import DATA, DOCS
from benchmarks.sides import ours, peers
from benchmarks.sides.serving import LABELLED, UNLABELLED, Work
from sslcore.config import TrainConfig, resolve
from sslcore.data import dataset
from sslcore.data.folders import read_folder
from sslcore.data.splits import apply_budget
from sslcore.devices import choose_device, describe_device, has_bfloat16
from sslcore.embeddings.small_networks import wide_resnet
from sslcore.models.tensor_store import pixels
from sslcore.training.inference import infer
from sslcore.training.learner import TrainTestData
from sslcore.training.trainer import Trainer

MOST_SECONDS = 180


class Views(Dataset):
    def __init__(self, images: np.ndarray, labels: np.ndarray, with_strong: bool) -> None:
        weak = [v2.RandomCrop(32, padding=4, padding_mode="reflect"), v2.RandomHorizontalFlip()]
        to_tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
        strong = [*weak, v2.RandAugment(3, 15), *to_tensor, v2.RandomErasing(1, (0.01, 0.25), (1, 1), 0.5)]
        self.images, self.labels = images, labels
        self.transforms = [v2.Compose(each) for each in (weak + to_tensor, strong)][: 1 + with_strong]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, row: int) -> tuple:
        return self.labels[row], *(transform(Image.fromarray(self.images[row])) for transform in self.transforms)


def plain_step(given: dict[str, np.ndarray], precision: str, device: str, steps: str) -> Work:
    """semilearn's step in plain PyTorch: PIL views from loader workers, one joint pass, mixed precision, SGD."""
    network = torch.nn.Sequential(wide_resnet((3, 32, 32))[0], torch.nn.Linear(128, 10)).to(device)
    optimiser = torch.optim.SGD(network.parameters(), 0.03, 0.9, weight_decay=5e-4, nesterov=True)

    def batches(size: int, with_strong: bool, workers: int) -> Iterator:
        views = Views(given["images"], given["truth"], with_strong)
        sampler = RandomSampler(views, replacement=True, num_samples=10**8)
        return iter(DataLoader(views, size, sampler=sampler, num_workers=workers, pin_memory=device == "cuda"))

    labelled, unlabelled = (
        batches(LABELLED, False, max(1, peers.WORKERS // 7)),
        batches(UNLABELLED, True, peers.WORKERS),
    )

    def work() -> np.ndarray:
        for _ in range(int(steps)):
            (targets, images), (_, *views) = next(labelled), next(unlabelled)
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
                logits = network(torch.cat([each.to(device, non_blocking=True) for each in (images, *views)]))
                own, weak, strong = logits.split([LABELLED, UNLABELLED, UNLABELLED])
                confidence, guesses = weak.detach().softmax(1).max(1)
                loss = (F.cross_entropy(strong, guesses, reduction="none") * (confidence >= 0.95)).mean()
                loss = loss + F.cross_entropy(own, targets.to(device))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return loss.detach().float().cpu().numpy()

    return work


def train_step(data: dataset.Dataset, device: torch.device, scratch: Path, small: bool) -> str:
    truth, steps = data.labels[data.pool], 1 if small else 100
    given = {"images": pixels(data, 32, 3, scratch)[data.pool], "truth": truth, "labels": apply_budget(truth, 40, 0)}
    peer = peers.semilearn if find_spec("semilearn") else plain_step
    precision = "bf16" if has_bfloat16(device) else "fp32"
    works = ours.train_step(given, device.type, str(steps)), peer(given, precision, device.type, str(steps))
    seconds: tuple[list[float], ...] = ([], [])
    for _ in range(2 if small else 4):
        for work, taken in zip(works, seconds, strict=True):
            started = time.perf_counter()
            work()  # it reads its loss back, which waits for the device
            taken.append((time.perf_counter() - started) / steps)
    own, other = (statistics.median(each[1:]) for each in seconds)
    return f"train-step: {own:.4f} s, {peer.__name__} in {precision} {other:.4f} s; ratio {other / own:.1f}, target 3"


def fine_tuning(data: dataset.Dataset, device: torch.device, scratch: Path, small: bool, weights: str | None) -> str:
    size = {"steps": 3, "resolution": 28} if small else {"steps": 3000, "resolution": 112}
    params = {"batch_size": 8, "unlabelled_batch": 8} if small else {"batch_size": 16, "unlabelled_batch": 64}
    settings = TrainConfig("freematch", mode="finetune", weights=weights, device=str(device), params=params, **size)
    config = resolve(settings, data)
    tensors = TrainTestData.prepare(data, config, scratch)
    trainer = Trainer(config, tensors.pool, apply_budget(data.labels[data.pool], 40, 0), len(data.classes))
    while not trainer.is_finished and trainer.seconds < MOST_SECONDS:
        trainer.train(5)
    own, baseline = (
        (infer(each.predictor(), tensors.test).predictions == tensors.test_truth).mean()
        for each in (trainer.method, trainer.baseline)
    )
    return (
        f"EuroSAT, 40 labels, freematch on pretrained DINOv2: {own:.1%}, labels only {baseline:.1%}, after "
        f"{trainer.method.done} steps in {trainer.seconds:.0f} s; target 95% in {MOST_SECONDS} s"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eurosat", type=Path, default=DATA / "eurosat", help="A folder with train/ and test/.")
    parser.add_argument("--weights", help="DINOv2-small as .safetensors, for a machine with no network.")
    parser.add_argument("--small", action="store_true", help="Only check that it all runs, which a CPU can do.")
    options, device = parser.parse_args(), choose_device()
    print(f"On the {describe_device(device)}, torch {torch.__version__}", flush=True)
    files = ["tests/test_methods.py", "tests/test_pretexts.py"]
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "-m", "gpu", *files], cwd=DOCS.parent)
    with tempfile.TemporaryDirectory() as folder:
        data = read_folder(options.eurosat, Path(folder))
        print(train_step(data, device, Path(folder), options.small), flush=True)
        print(fine_tuning(data, device, Path(folder), options.small, options.weights))
    return tests.returncode


if __name__ == "__main__":
    sys.exit(main())
