"""Repaint a picture in another's style: `python examples/style_transfer.py CONTENT STYLE`.

The method is that of Gatys, Ecker and Bethge. It needs `pip install 'samediff[zoo]'`.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy.linalg import sqrtm
from scipy.ndimage import gaussian_filter

from samediff import ops, zoo
from samediff.data import ImageLoader, images

CONTENT_LAYER = "layer2"
STYLE_LAYERS = ("act1", "layer1", "layer2", "layer3")
BLURS = (0.5, 1.5, 4, 12)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("content", type=Path)
parser.add_argument("style", type=Path)
parser.add_argument("--size", type=int, default=384, help="the longer side, in pixels")
parser.add_argument("--strength", type=float, default=6.0, help="the weight of the style")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--every", type=int, default=50, help="steps between two pictures")
parser.add_argument("--out", type=Path, default=Path("styled"))
arguments = parser.parse_args()

net = zoo.pretrained("resnet18").transfer(freeze="output")
mean, std = (x.reshape(3, 1, 1) for x in (net.normalizer.mean, net.normalizer.std))


def load(path):
    """A batch of one picture, as the network takes it."""
    with Image.open(path) as image:
        width, height = ImageOps.contain(ImageOps.exif_transpose(image), [arguments.size] * 2).size
    return (ImageLoader(height, width).load_all([path]) - mean) / std


def gram(maps):
    """How strongly each pair of channels fires together, wherever that is in the picture."""
    products = ops.base.einsum(maps, maps, equation="bihw,bjhw->ij")
    return products / (maps.length(2) * maps.length(3))


def distance(found, wanted):
    return ((found - wanted) ** 2).mean() / np.mean(wanted**2)


def palette(picture):
    """The matrix that gives white noise the spread of this picture's colours."""
    return sqrtm(np.cov(picture.reshape(3, -1)) + 1e-3 * np.eye(3))


def mixed(matrix, picture):
    return np.einsum("ij,bjhw->bihw", matrix, picture)


# The network hardly minds false colours, so the picture starts, and stays, among the style's.
content, style = load(arguments.content), load(arguments.style)
colours, middles = palette(style), [x.mean((2, 3), keepdims=True) for x in (content, style)]
content = mixed(colours @ np.linalg.inv(palette(content)), content - middles[0]) + middles[1]

sd = net.to_samediff()
grams = [gram(sd[name]) for name in STYLE_LAYERS]
style_loss = sum(distance(x, x.eval({"input": style})) for x in grams)
content_loss = distance(sd[CONTENT_LAYER], sd[CONTENT_LAYER].eval({"input": content}))
x = sd["input"]
roughness = abs(x[..., 1:] - x[..., :-1]).mean() + abs(x[..., 1:, :] - x[..., :-1, :]).mean()
loss = (content_loss + arguments.strength * style_loss + 0.5 * roughness).rename("total")
slope = sd.differentiate(loss, x).rename("slope")

# Adam, with a step for each degree of blur: by single pixels, colours would take long to move.
arguments.out.mkdir(parents=True, exist_ok=True)
picture, first, second = content, 0, 0
for step in range(arguments.steps + 1):
    found = sd.output({"input": picture}, "total", "slope")
    if step % arguments.every == 0:
        images.to_image(picture[0] * std + mean).save(path := arguments.out / f"{step:04}.png")
        print(f"Step {step}: loss {found['total']:.4f}, {path}")
    tinted = mixed(colours @ colours, found["slope"])
    slopes = np.stack([gaussian_filter(tinted, blur, axes=(2, 3)) for blur in BLURS])
    first = 0.9 * first + 0.1 * slopes
    second = 0.99 * second + 0.01 * (slopes**2).mean((1, 2, 3, 4), keepdims=True)
    rate = 0.03 * (1 - step / (arguments.steps + 1))
    picture = picture - rate * (first / np.sqrt(second)).sum(0)
    picture = np.clip(picture, -mean / std, (255 - mean) / std)
