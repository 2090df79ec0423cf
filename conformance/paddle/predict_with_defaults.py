"""Runs each folder's model on its inputs.npz, into predicted.npz, on the Predictor as it comes.

    python predict_with_defaults.py FOLDER...

Each gets a process of its own, since some crash. One that fails leaves no predicted.npz.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
from paddle import inference

TIME_LIMIT_SECONDS = 300


def predict(folder):
    (program,) = (*folder.glob("model.json"), *folder.glob("model.pdmodel"))
    predictor = inference.create_predictor(
        inference.Config(str(program), str(folder / "model.pdiparams"))
    )
    given = np.load(folder / "inputs.npz")
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(given.get(name, given[given.files[0]]))
    predictor.run()
    outputs = map(predictor.get_output_handle, predictor.get_output_names())
    np.savez(folder / "predicted.npz", *[output.copy_to_cpu() for output in outputs])


for name in sys.argv[1:]:
    child = multiprocessing.get_context("fork").Process(target=predict, args=[Path(name)])
    child.start()
    child.join(TIME_LIMIT_SECONDS)
    child.kill()
