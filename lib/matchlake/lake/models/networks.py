"""Keras, imported quietly, and the training loop that every network shares."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from matchlake.lake.silence import silenced

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
with silenced():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices()

__all__ = ["adamw", "fit", "keras", "named_weights", "tf"]
log = logging.getLogger(__name__)


def adamw(steps: int, learning_rate: float, weight_decay: float) -> Any:
    """Warms up, then anneals to zero at the last step."""
    warmup = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, max(steps - warmup, 1), warmup_target=learning_rate, warmup_steps=warmup
    )
    return keras.optimizers.AdamW(schedule, weight_decay=weight_decay)


def fit(model: Any, optimizer: Any, loss: Callable[[Any, Any], Any], batches: Iterator[Any], steps: int) -> None:
    """Take a fixed number of steps on (inputs, targets) batches of one shape.

    `Model.fit` would feed them through tf.data, whose generator op retunes malloc and makes numpy several times slower.
    """
    optimizer.build(model.trainable_variables)

    @tf.function(jit_compile=steps > 100)  # Compiling takes as long as it saves in a hundred steps.
    def step(inputs: Any, targets: Any) -> None:
        with tf.GradientTape() as tape:
            value = keras.ops.mean(loss(targets, model(inputs)))
        gradients = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(value, model.trainable_variables)]
        optimizer.apply(gradients, model.trainable_variables)

    with silenced():  # XLA announces itself.
        step(*next(batches))
    with ThreadPoolExecutor(1) as feeder:
        upcoming = feeder.submit(next, batches)
        for done in range(2, steps + 1):
            batch, upcoming = upcoming.result(), feeder.submit(next, batches)
            step(*batch)
            if done % max(steps // 4, 200) == 0:
                log.info("  step %d of %d", done, steps)


def named_weights(model: Any, shapes: dict[str, tuple[tuple[int, ...], float]]) -> dict[str, Any]:
    """Add a weight for each name, of that shape and drawn with that spread. The stored arrays keep the names."""
    return {
        name: model.add_weight(shape=shape, name=name, initializer=keras.initializers.RandomNormal(stddev=spread))
        for name, (shape, spread) in shapes.items()
    }
