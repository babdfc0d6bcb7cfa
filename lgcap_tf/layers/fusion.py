"""Section 3.3: low-rank bilinear fusion of the image with each word."""

from typing import Any

from keras import ops

from lgcap_tf.layers.common import Block, Linear, Tensor, serializable


@serializable
class BilinearFusion(Block):
    """The two factors of the word capsules x_n = v ⊙ w_n, which are never multiplied out.

    Takes an image map [m, height, width, ...] and word vectors [b, n, ...], and projects both to `width`.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.project_image = Linear(width)
        self.project_words = Linear(width)

    def call(self, image: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        return self.project_image(image), self.project_words(words)


def max_pool_word_capsules(image: Tensor, words: Tensor, owner: Tensor) -> Tensor:
    """The maximum over cells of v ⊙ w_n, [b, n, c]. It lies at v's maximum or its minimum, by w's sign."""
    highest, lowest = (
        ops.take(pool(image, axis=(1, 2)), owner, axis=0)[:, None] for pool in (ops.max, ops.min)
    )
    return words * ops.where(words > 0, highest, lowest)


@serializable
class AttentiveFusion(Block):
    """Low-rank bilinear fusion with attention, as in the paper's ref. 3: x_n = (Σ_s a_ns v_s) ⊙ w_n + u_n.

    Each word looks for its cell by matching its query with the cells' unit keys [b, s, ...], and takes in
    that cell's value [b, s, width]. u_n is what a word that names nothing in the image has to say.
    Returns the word capsules [b, n, width], the attention a [b, n, s] and the queries [b, n, key_width].
    """

    SHARPNESS = 4.0  # scales the queries, whose matches with unit keys would start too close to tell apart
    THRESHOLD = 4.0  # a word attends to no cell unless its match beats this
    GATE_GAIN = 3.0  # neither a shape nor a question alone predicts an answer, so their product starts strong

    def __init__(self, width: int, key_width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.query, self.gate, self.own = Linear(key_width), Linear(width), Linear(width)

    def call(self, keys: Tensor, values: Tensor, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        queries = self.SHARPNESS * self.query(words)
        matches = ops.matmul(queries, ops.swapaxes(keys, 1, 2))
        attention = ops.softmax(ops.pad(matches - self.THRESHOLD, [(0, 0), (0, 0), (0, 1)]))[..., :-1]
        capsules = ops.matmul(attention, values) * (1 + self.GATE_GAIN * self.gate(words)) + self.own(words)
        return capsules, attention, queries
