import torch
from torch import Tensor, nn

from sslcore.methods.base import Batch, Card, Losses, Task, param
from sslcore.methods.components.denoising import Combinator, Denoising, DenoisingParams, standardise


class Ladder(Denoising):
    card = Card(
        title="Ladder network",
        idea="Add noise at every layer, and train a decoder to restore each clean layer from the noisy one and the"
        " layer above. What helps to denoise also helps to classify.",
        assumption="Cluster: the structure that explains the images also separates the classes.",
        loss=r"\mathrm{CE}(y, \tilde p(x)) + \sum_l \lambda_l\,\lVert z_l - \hat z_l\rVert^2",
        paper="Rasmus et al. 2015, Semi-Supervised Learning with Ladder Networks",
        choose_when="Images are small and simple, and augmentation is not an option.",
    )

    class Params(DenoisingParams):
        input_weight: float = param(10.0, (0, 1e5), "Weight of denoising the input. The paper's MLP uses 1,000.")
        first_weight: float = param(1.0, (0, 1e5), "Weight of denoising the first layer. The paper's MLP uses 10.")
        weight: float = param(1.0, (0, 1e5), "Weight of denoising each layer above. The paper uses 0.1.")

    def __init__(self, task: Task, params: Params) -> None:
        super().__init__(task, params)
        shapes = [level.z.shape for level in self.to(task.pool.device).encode(task.pool.sample(2), 1)[0]]
        self.combinators = nn.ModuleList(Combinator(shape[1]) for shape in shapes)
        self.decoders = nn.ModuleList(mirror(layer.linear) for layer in self.layers)

    def loss(self, batch: Batch) -> Losses:
        labelled, clean, noisy, above = self.passes(batch)
        errors: list[Tensor] = []
        for depth in reversed(range(len(clean))):
            estimate = self.combinators[depth](noisy[depth].z, above)
            errors.insert(0, self.error(estimate, clean[depth]))
            if depth:
                decoder, shape = self.decoders[depth - 1], clean[depth - 1].z.shape
                below = decoder(estimate).view(shape) if isinstance(decoder, nn.Linear) else decoder(estimate, shape)
                above = standardise(below)
        self.shown["Denoising error by layer"] = {str(depth): error.detach() for depth, error in enumerate(errors)}
        weights = [self.params.input_weight, self.params.first_weight, *[self.params.weight] * (len(errors) - 2)]
        return {
            "labelled": labelled,
            "unlabelled": torch.stack([w * e for w, e in zip(weights, errors, strict=True)]).sum(),
        }


def mirror(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    if isinstance(layer, nn.Linear):
        return nn.Linear(layer.out_features, layer.in_features, bias=False)
    size = layer.kernel_size[0]
    return nn.ConvTranspose2d(layer.out_channels, layer.in_channels, size, layer.stride[0], size // 2, bias=False)
