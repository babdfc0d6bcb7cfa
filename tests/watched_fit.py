"""`lgcap`, which also prints each tracing of the forward pass and how many images a step reads."""

import sys

import tensorflow as tf

from lgcap_tf.cli import main
from lgcap_tf.train import sampling, trainer

objective, at = trainer.objective, sampling.Sampler.at


def traced(*arguments):
    print(f"[traced, XLA {tf.__internal__.get_enclosing_xla_context() is not None}]")
    return objective(*arguments)


def read(self, step, shares):
    print(f"[read images {[(share.start, share.stop) for share in shares]}]")
    return at(self, step, shares)


trainer.objective, sampling.Sampler.at = traced, read
sys.exit(main())
