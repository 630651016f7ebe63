import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import jaccard_score, roc_auc_score

from thermolib import metrics

LABELS = np.zeros((30, 30), int)
LABELS[4:8, 4:8], LABELS[20:26, 18:24] = 1, 2


def test_scores_of_a_picture_worked_by_hand():
    image = np.where(np.indices(LABELS.shape).sum(axis=0) % 2, 0.0, 0.2)  # mean 0.1, deviation 0.1
    image[LABELS == 1], image[LABELS == 2] = 1.0, 0.3
    contrast, snr_db = metrics.score(image[None], LABELS)
    np.testing.assert_allclose(contrast[0], [0.9 / 1.1, 0.2 / 0.4], atol=0.01)
    np.testing.assert_allclose(snr_db[0], 20 * np.log10([9, 2]), atol=0.05)


@given(st.integers(0, 99), st.sampled_from([-1e3, -1, 0.01, 40]), st.floats(-300, 300), st.booleans())
def test_scores_ignore_offset_gain_and_sign(seed, gain, offset, local):
    images = np.random.default_rng(seed).normal(size=(2, 30, 30)) + LABELS
    np.testing.assert_allclose(
        metrics.score(gain * images + offset, LABELS, local), metrics.score(images, LABELS, local), atol=1e-6
    )


@given(st.integers(0, 99))
def test_auc_and_iou_match_scikit_learn(seed):
    image = np.round(np.random.default_rng(seed).normal(size=LABELS.shape) + LABELS)
    truth = LABELS.ravel() > 0
    assert metrics.auc(image, LABELS) == pytest.approx(roc_auc_score(truth, image.ravel()))
    assert metrics.iou(image > 0, LABELS > 0) == pytest.approx(jaccard_score(truth, image.ravel() > 0))


def test_both_picks_find_the_image_with_the_defects():
    images = np.random.default_rng(0).normal(size=(5, 30, 30))
    images[1] += np.arange(30)
    images[3] -= 6 * (LABELS > 0)
    assert metrics.pick_with_truth(images, LABELS) == metrics.pick_without_truth(images) == 3


@given(st.integers(0, 99))
def test_a_defect_s_auc_is_scikit_learn_s_and_no_monotone_map_changes_it(seed):
    labels = np.zeros((30, 30), int)
    labels[4:9, 4:9], labels[20:24, 18:25] = 1, 2
    image = np.random.default_rng(seed).normal(size=labels.shape) + (labels == 1) - 2 * (labels == 2)
    ours = metrics.defect_auc(np.stack([image, -np.exp(3 * image)]), labels)
    for number, sign in ((1, 1), (2, -1)):
        used = metrics.sound_region(labels) | (labels == number)
        np.testing.assert_allclose(ours[:, number - 1], roc_auc_score(labels[used] > 0, sign * image[used]))
