import pytest

from engines.agreement import probe_frames
from engines.model_folder import GRAPH_NAME, graph_name, write_model
from training.quantising.graph import Attempt, quantise


@pytest.fixture(scope="session")
def int8_model(model, tmp_path_factory):
    """The bundled model with an INT8 graph for TensorRT. Its accuracy is not checked."""
    graph = model.read(GRAPH_NAME)
    small = quantise(graph, list(probe_frames((608, 352))[:, None]), "tensorrt", Attempt("MINMAX"))
    files = {GRAPH_NAME: graph, graph_name("tensorrt", "int8"): small}
    return write_model(tmp_path_factory.mktemp("int8"), model.spec, files)
