"""Export or run models in the Paddle of this interpreter: python worker.py JOBS.json

A job ends by writing its `done` file. Jobs share one forked child, which is replaced when it dies.
"""

import json
import os
import re
import signal
import sys
import warnings

os.environ.update(OMP_NUM_THREADS="1", GLOG_minloglevel="2")
warnings.simplefilter("ignore")

import numpy as np  # noqa: E402
import paddle  # noqa: E402
from tensors import TENSORS, declared_shape, with_non_finite  # noqa: E402

FLUID = paddle.__version__.startswith("1.")
if FLUID:
    from paddle import fluid
else:
    from paddle import inference, static

    paddle.enable_static()
JOBS_PER_CHILD = 150


def weight(*shape):
    values = np.random.RandomState(sum(shape)).randn(*shape).astype("float32")
    if FLUID:
        start = fluid.initializer.NumpyArrayInitializer(values)
        return fluid.layers.create_parameter(list(shape), "float32", default_initializer=start)
    start = paddle.nn.initializer.Assign(values)
    return static.create_parameter(list(shape), "float32", default_initializer=start)


def op(kind, outputs="Out", dtype=None, **fields):
    """Append a ProgramDesc operator that has no Python function. Capitalised fields are inputs."""
    framework = fluid if FLUID else paddle.base
    helper = framework.layer_helper.LayerHelper(kind)
    inputs = {name: value for name, value in fields.items() if name[0].isupper()}
    attrs = {name: value for name, value in fields.items() if name not in inputs}
    dtype = dtype or next(iter(inputs.values())).dtype
    made = {name: helper.create_variable_for_type_inference(dtype) for name in outputs.split()}
    helper.append_op(type=kind, inputs=inputs, outputs=made, attrs=attrs)
    return made[outputs.split()[0]]


def evaluated(layer):
    layer.eval()
    return layer


def vocabulary():
    shared = {"P": paddle, "np": np, "w": weight, "op": op, "inf": np.inf}
    if FLUID:
        return dict(shared, L=fluid.layers, fluid=fluid)
    nn, vision = paddle.nn, paddle.vision
    return dict(shared, F=nn.functional, nn=nn, V=vision.ops, M=vision.models, ev=evaluated)


def listed(result):
    if isinstance(result, (list, tuple)):  # noqa: UP038, RUF100
        return [value for item in result for value in listed(item)]
    return [] if result is None else [result]


def export(job):
    api = fluid if FLUID else static
    layers = fluid.layers if FLUID else paddle
    code = compile(job["expression"], "case", "eval")
    names = [name for name in code.co_names if name in TENSORS] + ["flag"] * job["nested"]
    main, startup = api.Program(), api.Program()
    main.random_seed = startup.random_seed = 7
    unique_names = fluid.unique_name if FLUID else paddle.utils.unique_name
    with api.program_guard(main, startup), api.scope_guard(api.Scope()), unique_names.guard():
        feeds = {n: api.data(n, declared_shape(n), str(TENSORS[n].dtype)) for n in names}

        def build():
            return listed(eval(code, dict(vocabulary(), **feeds)))

        if job["nested"]:
            cond = fluid.layers.cond if FLUID else static.nn.cond
            results = listed(cond(feeds["flag"] > 0, build, build))
        else:
            results = build()
        # The Predictor wants a weights file, and not every release can fetch booleans.
        results = [
            layers.cast(r, "int32") if "bool" in str(r.dtype).lower() else r for r in results
        ]
        results.append(layers.scale(weight(2), 2.0))
        executor = api.Executor((fluid if FLUID else paddle).CPUPlace())
        executor.run(startup)
        if FLUID:
            files = {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}
            fluid.io.save_inference_model(job["folder"], names, results, executor, main, **files)
        else:
            prefix = os.path.join(job["folder"], "model")
            static.save_inference_model(prefix, list(feeds.values()), results, executor)


def predictor_of(folder, onednn):
    program = os.path.join(folder, "model.json")
    if not os.path.exists(program):
        program = os.path.join(folder, "model.pdmodel")
    config = (fluid.core.AnalysisConfig if FLUID else inference.Config)(
        program, os.path.join(folder, "model.pdiparams")
    )
    config.disable_gpu()
    config.disable_glog_info()
    if FLUID:
        config.switch_use_feed_fetch_ops(False)
        return fluid.core.create_paddle_predictor(config)
    if not onednn:
        config.disable_mkldnn()
    return inference.create_predictor(config)


def predict(predictor, values_of):
    feed = predictor.get_input_tensor if FLUID else predictor.get_input_handle
    fetch = predictor.get_output_tensor if FLUID else predictor.get_output_handle
    for name in predictor.get_input_names():
        feed(name).copy_from_cpu(values_of(name))
    (predictor.zero_copy_run if FLUID else predictor.run)()
    return [np.array(fetch(name).copy_to_cpu()) for name in predictor.get_output_names()]


def run(job):
    predictor = predictor_of(job["folder"], job.get("onednn"))
    np.savez(job["done"] + ".finite.npz", *predict(predictor, TENSORS.get))
    np.savez(job["done"] + ".non-finite.npz", *predict(predictor, with_non_finite))


def finish(job, problem):
    with open(job["done"], "w", encoding="utf-8") as file:
        file.write(problem)


def attempt(job):
    # Some kernels loop for ever. CPU time, unlike the clock, does not depend on the machine's load.
    signal.setitimer(signal.ITIMER_VIRTUAL, job["seconds"])
    try:
        (export if "expression" in job else run)(job)
    except Exception as error:
        text = str(error).split("Error Message Summary:")[-1]
        text = re.split(r"\n\s*(?=\w+Error: )", text)[-1].strip("-\n")
        finish(job, type(error).__name__ + ": " + " ".join(text.split())[:600])
    else:
        finish(job, "")


def work(jobs):
    while jobs:
        batch = jobs[:JOBS_PER_CHILD]
        child = os.fork()
        if not child:
            try:
                for job in batch:
                    attempt(job)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        # A job is blamed only if it died first in its child, not of another job's damage.
        if not os.path.exists(batch[0]["done"]):
            finish(batch[0], f"crash: signal {status & 127}")
        jobs = [job for job in jobs if not os.path.exists(job["done"])]


if __name__ == "__main__":
    with open(sys.argv[1], encoding="utf-8") as listing:
        work(json.load(listing))
