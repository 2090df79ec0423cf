"""The task that evaluates a case's expression, and saves the result as a model."""

from __future__ import annotations

import importlib
import os
import runpy
import shutil
import traceback
from typing import Any

np: Any = importlib.import_module("numpy")
paddle: Any = importlib.import_module("paddle")
FLUID = paddle.__version__.startswith("1.")
PIR = os.environ["FLAGS_enable_pir_api"] == "1"  # noqa: SIM112
base: Any = importlib.import_module("paddle.fluid" if FLUID else "paddle.base")
static: Any = base if FLUID else paddle.static
layers: Any = base.layers if FLUID else paddle
unique_name: Any = base.unique_name if FLUID else paddle.utils.unique_name
FOLDER, PREFIX = "saved", os.path.join("saved", "model")
# Paddle writes the Python stack into every operator, with the paths of this machine.
setattr(traceback, "extract_stack", lambda *_, **__: [])  # noqa: B010


def parameter(values: Any) -> Any:
    shape, dtype = list(values.shape), str(values.dtype)
    if FLUID:
        start = base.initializer.NumpyArrayInitializer(values)
        return layers.create_parameter(shape, dtype, default_initializer=start)
    start = paddle.nn.initializer.Assign(values)
    return static.create_parameter(shape, dtype, default_initializer=start)


def weight(*shape: int) -> Any:
    return parameter(np.random.RandomState(sum(shape)).randn(*shape).astype("float32"))


def op(kind: str, outputs: str = "Out", dtype: Any = None, **fields: Any) -> Any:
    """Append a ProgramDesc operator, and return its first output.

    An output is written NAME, NAME:DTYPE, or NAME*COUNT for a list.
    """
    helper = base.layer_helper.LayerHelper(kind)
    inputs = {
        name: value
        for name, value in fields.items()
        if any(isinstance(item, base.framework.Variable) for item in listed(value))
    }
    attrs = {name: value for name, value in fields.items() if name not in inputs}
    first = listed(list(inputs.values()))
    dtype = dtype or (first[0].dtype if first else "float32")
    made = {}
    for output in outputs.split():
        name, _, count = output.partition("*")
        name, _, own = name.partition(":")
        new = helper.create_variable_for_type_inference
        made[name] = [new(own or dtype) for _ in range(int(count))] if count else new(own or dtype)
    attrs = {name.rstrip("_"): value for name, value in attrs.items()}
    helper.append_op(type=kind, inputs=inputs, outputs=made, attrs=attrs)
    return next(iter(made.values()))


def with_offsets(tensor: Any, *offsets: int) -> Any:
    """The rows of `tensor` as sequences. The Predictor's inputs are fed without any."""
    result = op("lod_reset", X=tensor, target_lod=list(offsets))
    result.desc.set_lod_level(1)
    return result


def evaluated(layer: Any) -> Any:
    layer.eval()
    return layer


def vocabulary() -> dict[str, Any]:
    names = {"P": paddle, "np": np, "w": weight, "op": op, "lod": with_offsets, "inf": np.inf}
    if FLUID:
        return dict(names, L=layers, fluid=base)
    nn, vision = paddle.nn, paddle.vision
    names.update(F=nn.functional, nn=nn, V=vision.ops, M=vision.models, S=static.nn)
    return dict(names, ev=evaluated, C=paddle._C_ops)


def listed(result: Any) -> list[Any]:
    if isinstance(result, (list, tuple)):
        return [value for item in result for value in listed(item)]
    return [] if result is None else [result]


def array(fields: Any) -> Any:
    dtype, shape, data = fields["values"]
    return np.frombuffer(data, dtype).reshape(shape).copy()


def fetchable(result: Any) -> Any:
    dtype = str(result.dtype).lower()
    if "complex" in dtype:
        return paddle.as_real(result)
    if "bool" in dtype or "int16" in dtype:
        return layers.cast(result, "int32")
    return layers.cast(result, "float32") if "bf" in dtype else result


def unused_results(program: Any, used: Any) -> list[Any]:
    """What the operators produce beyond the results of the expression."""
    block = program.global_block()
    if not isinstance(program, base.framework.Program):
        values = [value for node in block.ops for value in node.results()[1:]]
        dense = [value for value in values if value.initialized() and value.is_dense_tensor_type()]
        return [v for v in dense if v.use_empty() and not any(map(v.is_same, used))]
    read = {name for node in block.ops for name in node.input_arg_names} | {v.name for v in used}
    ports = [(node, port) for node in block.ops for port in node.output_names if port != "XShape"]
    names = [name for node, port in ports for name in node.output(port)]
    return [block.var(name) for name in names if name not in read]


def save_static(job: Any, code: Any) -> int:
    """Returns the number of results that are left unused."""
    main, startup = static.Program(), static.Program()
    main.random_seed = startup.random_seed = 7
    with static.program_guard(main, startup), static.scope_guard(static.Scope()):
        names, feeds = vocabulary(), {}
        for name, fields in job["inputs"].items():
            values = array(fields)
            if fields["stored"]:
                tensor = parameter(values)
            else:
                tensor = feeds[name] = static.data(name, fields["declared"], str(values.dtype))
            names[name] = layers.cast(tensor, fields["cast"]) if fields["cast"] else tensor

        def build() -> Any:
            return listed(eval(code, names))

        cond = layers.cond if FLUID else static.nn.cond
        results = listed(cond(names["flag"] > 0, build, build)) if job["nested"] else build()
        if not results:
            raise ValueError("it has no result")
        unused = unused_results(main, results)
        if job["further"] is not None:
            results.append(unused[job["further"]])
        results = [fetchable(result) for result in results]
        if job["weighted"] or FLUID:
            results.append(layers.scale(weight(2), 2.0))
        executor = static.Executor(base.CPUPlace())
        if startup.global_block().ops:
            executor.run(startup)
        if FLUID:
            files = {"model_filename": "model.pdmodel", "params_filename": "model.pdiparams"}
            base.io.save_inference_model(FOLDER, list(feeds), results, executor, main, **files)
        else:
            static.save_inference_model(PREFIX, list(feeds.values()), results, executor)
    return len(unused)


def save_translated(job: Any, code: Any) -> int:
    """Operators without a Python function reach PIR through Paddle's own translator."""
    with paddle.pir_utils.OldIrGuard():
        unused = save_static(job, code)
        program = base.core.ProgramDesc(take(".pdmodel"))
    translated = paddle.pir.translate_to_pir(program)
    base.core.serialize_pir_program(translated, PREFIX + ".json", **pir_version())
    return unused


def pir_version() -> dict[str, int]:
    """Paddle 3.0 must be told the version of its own format."""
    return {"pir_version": 1} if paddle.__version__.startswith("3.0.") else {}


def save_network(job: Any, code: Any) -> int:
    """`net(layer, inputs...)` goes through paddle.jit.save, as users' networks do."""
    paddle.disable_static()
    paddle.seed(7)
    library = runpy.run_path(os.path.join(os.path.dirname(__file__), "networks.py"))

    def net(layer: Any, *names: str) -> None:
        given = [(name, array(job["inputs"][name])) for name in names]
        library["calibrate"](layer, [values for _, values in given])
        specs = [
            static.InputSpec(job["inputs"][name]["declared"], str(values.dtype), name)
            for name, values in given
        ]
        paddle.jit.save(layer, PREFIX, specs)

    eval(code, {**vocabulary(), **library, **{name: name for name in job["inputs"]}, "net": net})
    return 0


def take(suffix: str) -> bytes:
    if not os.path.exists(PREFIX + suffix):
        return b""
    with open(PREFIX + suffix, "rb") as file:
        return file.read()


def perform(job: Any) -> Any:
    """Yields the program, the weights and the number of unused results."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    if not FLUID:
        paddle.enable_static()
    code = compile(job["expression"], "case", "eval")
    save = save_network if "net" in code.co_names else save_static
    if PIR and {"op", "lod"} & set(code.co_names):
        save = save_translated
    with unique_name.guard():
        unused = save(job, code)
    yield take(".json" if PIR else ".pdmodel"), take(".pdiparams"), unused
