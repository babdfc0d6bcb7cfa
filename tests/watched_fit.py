"""`lgcap`, which also prints what it traces and reads, and saves an unfinished store far more often."""

import sys

import tensorflow as tf

from lgcap_tf.cli import main
from lgcap_tf.data import store_images
from lgcap_tf.train import sampling, trainer

objective, step, at = trainer.objective, trainer.Trainer.step, sampling.Sampler.at


def traced(*arguments):
    print(f"[XLA {tf.__internal__.get_enclosing_xla_context() is not None}]")
    return objective(*arguments)


def counted(self, batches):
    metrics = step(self, batches)
    print(f"[traces {self.take_round.experimental_get_tracing_count()}]")
    return metrics


def read(self, step, shares):
    print(f"[images {' '.join(f'{share.start}-{share.stop}' for share in shares)}]")
    return at(self, step, shares)


trainer.objective, trainer.Trainer.step, sampling.Sampler.at = traced, counted, read
store_images._FLUSH_SECONDS = store_images._COPY_SECONDS = 0.02
sys.exit(main())
