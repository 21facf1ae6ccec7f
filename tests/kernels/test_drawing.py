"""The kernel that draws discrete actions in training, held to SciPy's softmax."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from marl.kernels.choosing import draw

ROWS = 2000


@settings(max_examples=30)
@given(
    sizes=st.lists(st.integers(1, 12), min_size=1, max_size=3),
    spread=st.sampled_from([0.0, 1.0, 30.0]),
    seed=st.integers(0, 2**30),
)
def test_evenly_spread_chances_give_each_legal_action_its_share(sizes, spread, seed):
    rng, ends = np.random.default_rng(seed), np.cumsum(sizes)
    logits, legal = spread * rng.normal(size=ends[-1]), rng.random(ends[-1]) < 0.6
    legal[ends - 1 - rng.integers(sizes)] = True
    # The ends are where rounding could slip onto an illegal action.
    chances = np.linspace(0, np.nextafter(1, 0), ROWS)[:, None].repeat(len(sizes), 1)
    actions, log_probs = np.empty(chances.shape, np.int64), np.empty(ROWS, np.float32)
    given = np.tile(logits.astype(np.float32), (ROWS, 1)), np.tile(legal, (ROWS, 1))
    draw(*given, np.array(sizes), chances, actions, log_probs)
    expected = np.ones(ROWS)
    for part, scores in enumerate(np.split(np.where(legal, logits, -np.inf), ends[:-1])):
        assert np.isfinite(scores[actions[:, part]]).all()
        shares = np.bincount(actions[:, part], minlength=len(scores)) / ROWS
        np.testing.assert_allclose(shares, softmax(scores), atol=2 / ROWS)
        expected *= softmax(scores)[actions[:, part]]
    np.testing.assert_allclose(np.exp(log_probs), expected, rtol=1e-4, atol=1e-30)
