"""Fitted models predict, save and load without scikit-learn."""

import subprocess
import sys
from pathlib import Path

import frozen
import numpy as np
import pytest

import rrfd

RELEASE = Path(frozen.__file__).with_name("saved") / "0.1.0" / "rgb"
CALLS = {
    "classifier": ("predict(queries)[0]", "labels"),
    "paper": ("predict(queries)", "labels"),
    "transformer": ("transform(queries)", "vectors"),
    "index": ("kneighbors(queries, 3)[1]", "indices"),
}


@pytest.mark.parametrize("kind", CALLS)
def test_a_round_trip_imports_no_scikit_learn(tmp_path, kind):
    call, name = CALLS[kind]
    code = f"""if True:
        import sys, numpy
        from rrfd._storage.registry import load_plain, save_plain
        sys.modules["sklearn"] = None  # importing it now fails
        folder, out = sys.argv[1:]
        queries = numpy.load(folder + "/answers.npz")["pixels"][12:]
        save_plain(load_plain(folder + "/{kind}.rrfd")[0], out + "/again.rrfd")
        numpy.save(out + "/answer.npy", load_plain(out + "/again.rrfd")[0].{call})"""
    subprocess.run([sys.executable, "-c", code, RELEASE, tmp_path], check=True)
    with np.load(RELEASE / "answers.npz") as stored:
        expected = stored[f"{kind} {name}"]
        wrapped = frozen.answers(
            "rgb", kind, rrfd.load(tmp_path / "again.rrfd"), stored["pixels"][12:]
        )
    for got in (np.load(tmp_path / "answer.npy"), wrapped[name]):
        assert got.ravel().tolist() == pytest.approx(expected.ravel().tolist(), abs=5e-4)


@pytest.mark.parametrize("kind", ["classifier", "paper"])
def test_the_command_line_predicts_without_the_slow_imports(tmp_path, kind):
    with np.load(RELEASE / "answers.npz") as stored:
        np.save(tmp_path / "query.npy", stored["pixels"][12])
    words = ["-m", "rrfd", "predict", RELEASE / f"{kind}.rrfd", tmp_path / "query.npy"]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *words], capture_output=True, text=True, check=True
    )
    assert {"numpy", "scipy", "sklearn", "joblib"} & set(run.stderr.split()) == {"numpy"}
