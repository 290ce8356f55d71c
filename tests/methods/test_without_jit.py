"""Kernels are also plain Python, where indices are checked and a debugger works. Both must give one result."""

import os
import subprocess
import sys

import numpy as np

import shoal
from shoal.datasets.points import blobs
from shoal.datasets.sequences import level_shifts


def fit_every_method() -> dict[str, np.ndarray]:
    """Each method's and variant's labels and confidence, on inputs small enough for the interpreter."""
    rng = np.random.default_rng(0)
    points, _ = blobs(90, 2, 3)
    waves = np.sin(np.outer(np.repeat([0.5, 1.3], 6), np.arange(10)))
    curves = [wave[: 10 - index % 2] for index, wave in enumerate(waves + rng.normal(0, 0.05, waves.shape))]
    levels, _ = level_shifts([30, 40, 30], columns=2)
    levels[10, 0] += 50  # A spike.
    cycles = np.sin(np.repeat([0.4, 1.5], 90).cumsum()) + rng.normal(0, 0.05, 180)

    cases = {
        "shape": (shoal.ShapeClustering(2, view="form"), curves),
        "ordered-fcm by pattern": (shoal.OrderedFuzzyCMeans(2, features="pattern"), cycles),
    }
    for variant in ("refined", "patent"):
        cases |= {
            f"inner-product {variant}": (shoal.InnerProductClustering(2, variant=variant), curves),
            f"landmark {variant}": (shoal.LandmarkSpectralClustering(3, n_landmarks=20, variant=variant), points),
            f"propagation {variant}": (shoal.PropagationSpectralClustering(3, variant=variant), points),
            f"data-field {variant}": (shoal.DataFieldClustering(variant=variant), points),
            f"ordered-fcm {variant}": (shoal.OrderedFuzzyCMeans(3, variant=variant), levels),
        }
    results = {}
    for name, (estimator, data) in cases.items():
        estimator.fit(data)
        results[name] = np.array([estimator.labels_, estimator.confidence_])
    return results


def test_every_method_gives_the_compiled_result_with_the_jit_off(tmp_path):
    saved = tmp_path / "interpreted.npz"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, __file__, saved], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with np.load(saved) as interpreted:
        for name, (labels, confidence) in fit_every_method().items():
            np.testing.assert_array_equal(interpreted[name][0], labels, err_msg=name)
            np.testing.assert_allclose(interpreted[name][1], confidence, atol=1e-3, err_msg=name)


if __name__ == "__main__":
    np.savez(sys.argv[1], allow_pickle=False, **fit_every_method())
