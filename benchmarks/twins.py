"""Time the kernels beside their XLA twins, forward and backward, on shapes of many kinds."""

import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

SECONDS = 0.06


def cases():
    """By name, a function and the shapes of its arguments."""
    import jax.numpy as jnp

    from samediff import ops

    for batch, height, width, inputs, outputs, kernel, stride, dilation in [
        (1, 224, 224, 3, 64, 7, 2, 1),
        (1, 56, 56, 64, 256, 1, 1, 1),
        (1, 7, 7, 512, 512, 3, 1, 1),
        (8, 14, 14, 256, 256, 3, 1, 1),
        (8, 14, 14, 1024, 256, 1, 1, 1),
        (32, 2, 2, 512, 512, 3, 1, 1),
        (32, 1, 1, 960, 240, 1, 1, 1),
        (4, 33, 33, 37, 53, 3, 1, 4),
        (4, 64, 64, 16, 4, 3, 1, 1),
        (4, 64, 64, 3, 3, 5, 1, 1),
        (8, 28, 28, 32, 64, 5, 1, 1),
        (1, 10, 10, 384, 384, 5, 1, 1),
        (2, 9, 9, 17, 17, 5, 1, 1),
        (4, 64, 64, 3, 192, 16, 16, 1),
        (16, 1, 500, 64, 64, (1, 9), 1, 1),
        (2, 5, 5, 2, 3, 2, 1, 1),
    ]:
        window = {"stride": stride, "dilation": dilation, "padding": "same", "channels_last": True}
        x, taps = (batch, height, width, inputs), np.broadcast_to(kernel, 2).tolist()
        name = f"{x}, {taps[0]}x{taps[1]}, stride {stride}, dilation {dilation}"
        conv = partial(ops.cnn.conv2d, **window)
        yield f"convolution {name}, to {outputs}", conv, [x, (*taps, inputs, outputs)]
        if inputs in (37, 64, 512) or outputs == 3:
            depthwise = partial(ops.cnn.depthwise_conv2d, **window)
            yield f"depthwise {name}", depthwise, [x, (*taps, inputs, 1)]
    for x in (1, 112, 112, 64), (32, 28, 28, 1), (8, 9, 9, 130):
        for pool in ops.cnn.max_pool2d, ops.cnn.avg_pool2d:
            yield f"{pool.__name__} {x}", partial(pool, kernel=3, stride=2, channels_last=True), [x]
    for x in (32, 128), (4096, 5), (16, 2048), (8, 56, 56, 64):
        norm = partial(ops.nn.batch_norm_training, axis=-1)
        yield f"batch norm {x}", norm, [x, x[-1:], x[-1:]]
    for batch, steps, units in (1, 100, 8), (1, 50, 256), (7, 30, 50), (256, 10, 64), (16, 8, 1024):
        shapes = (batch, steps, 16), (16, 4 * units), (units, 4 * units), (4 * units,)
        yield f"LSTM {batch, steps, units}", partial(ops.rnn.lstm, channels_last=True), shapes
    for x in (128, 32), (2048, 256), (4, 8192):
        yield f"layer norm {x}", ops.nn.layer_norm, [x, x[-1:], x[-1:]]
    for batch, heads, queries, keys, size in [
        (1, 1, 2048, 2048, 64),
        (16, 4, 128, 128, 64),
        (64, 8, 16, 16, 16),
        (4, 2, 8, 512, 32),
        (32, 2, 33, 33, 4),
    ]:
        attend = partial(ops.nn.dot_product_attention, channels_last=True)
        shapes = [(batch, heads, steps, size) for steps in (queries, keys, keys)]
        yield f"attention {batch, heads, queries, keys, size}", attend, shapes
    for rows, size, count in (1000, 16, 5000), (5000, 300, 2000):
        yield f"lookup of {count} in {rows, size}", _lookup, [(rows, size), (count,)]
    for rows, depth, columns in [
        (1, 4096, 1000),
        (4, 2048, 2048),
        (16, 16, 16),
        (100, 100, 100),
        (20000, 32, 5),
        (8, 20000, 8),
        (1000, 2, 1000),
        (1024, 1024, 1024),
    ]:
        yield f"product {rows, depth, columns}", jnp.matmul, [(rows, depth), (depth, columns)]
    yield "product, 512 of (16, 32, 16)", jnp.matmul, [(512, 16, 32), (512, 32, 16)]


def _lookup(table, draws):
    return table.take((abs(draws) * 1e7).astype("int32") % len(table), axis=0)


def measure(setting, words):
    """The least milliseconds of each case whose name has one of `words`."""
    os.environ["SAMEDIFF_KERNELS"] = setting
    import jax

    from samediff import kernels

    def both_ways(function, *arguments):
        results, pull_back = jax.vjp(function, *arguments)
        return results, pull_back(results)

    kernels.start()
    rng, found = np.random.default_rng(0), {}
    for name, function, shapes in cases():
        if any(word in name for word in words):
            arguments = jax.device_put([rng.standard_normal(x, np.float32) / 9 for x in shapes])
            run, times = kernels.jit(partial(both_ways, function)), []
            while len(times) < 3 or sum(times[1:]) < SECONDS:
                start = time.perf_counter()
                jax.block_until_ready(run(*arguments))
                times.append(time.perf_counter() - start)
            found[name] = 1000 * min(times)
    return found


def main(words):
    results = []
    for setting in os.environ.get("SAMEDIFF_KERNELS", ""), "off":
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            results.append(process.submit(measure, setting, words).result())
    ours, twins = results
    print("| Case | Kernel, ms | XLA, ms | Ratio |\n|-|-:|-:|-:|")
    for name, ms in ours.items():
        print(f"| {name} | {ms:.3g} | {twins[name]:.3g} | {ms / twins[name]:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
