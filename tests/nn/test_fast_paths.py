"""Each fast path against plain torch, at the sizes where it changes its course."""

import copy
import string
import subprocess
import sys
import types

import numba
import pytest
import torch
import torch_geometric.typing
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import GELU, Linear, ReLU, Sequential
from torch.utils._python_dispatch import TorchDispatchMode

from pyg_expressive.nn import (
    FGNNConv,
    GlobalContext,
    GraphReadout,
    LGNNConv,
    MPNNConv,
    NodeReadout,
    PairReadout,
    TupleLayout,
    TupleLift,
)
from pyg_expressive.nn._modules import Function
from pyg_expressive.nn.kernels.cpu import _fused_layer
from pyg_expressive.nn.ops import _dense_contraction, folklore_product
from tests.nn import definitions
from tests.nn.helpers import (
    FAMILIES,
    assert_same_values_and_gradients,
    call,
    random_batch,
    randomized,
    state,
)


def product_by_einsum(factors, layout, exponent):
    k = len(factors)
    i = string.ascii_uppercase[:k]
    formula = ",".join(f"b{i[:w]}j{i[w + 1 :]}c" for w in range(k)) + f"->b{i}c"
    dense = torch.einsum(formula, *(layout.to_dense(factor, k)[0] for factor in factors))
    return layout.from_dense(dense, k) / layout.sizes[layout.batch(k), None].to(dense) ** exponent


@pytest.mark.usefixtures("product_path", "threads")
@pytest.mark.parametrize(
    ("k", "sizes", "channels", "dtype"),
    [
        (2, [1, 2, 3, 4, 5, 5, 0, 9, 13], 1, torch.float64),
        (2, [7, 4, 7], 19, torch.float64),
        (2, [7, 4, 7], 19, torch.float32),
        (2, [7, 6], 5, torch.float32),
        (2, [70], 128, torch.float64),
        (2, [3, 66], 400, torch.float64),  # Several blocks of several bands.
        (2, [3, 230, 230], 2, torch.float64),
        (3, [1, 2, 5, 5, 9], 11, torch.float64),
        (4, [1, 3, 5], 9, torch.float64),
    ],
)
def test_the_product_equals_einsum(k, sizes, channels, dtype, monkeypatch):
    monkeypatch.setattr("pyg_expressive.nn.kernels.cpu._products.LARGEST_KERNEL_GRAPH", 224)
    layout = TupleLayout(sizes)
    factors = [state(layout, k, channels, dtype) for _ in range(k)]
    fast = folklore_product(factors, layout, "sqrt")
    assert_same_values_and_gradients(fast, product_by_einsum(factors, layout, 0.5), factors)


@pytest.mark.parametrize("act", [GELU(), Function(torch.sin)], ids=["gelu", "sine"])
@given(piece_rows=st.integers(1, 80), sizes=st.lists(st.integers(0, 5), min_size=1, max_size=8))
def test_pieces_do_not_change_the_result(act, piece_rows, sizes):
    layout = TupleLayout(sizes)
    factors = [Sequential(Linear(2, 4), act, Linear(4, 3), ReLU()) for _ in range(2)]
    update = Sequential(Linear(5, 4, bias=False), Linear(4, 3), ReLU())
    conv = randomized(FGNNConv(2, 3, factors=factors, update_nn=update, aggr="mean"))
    h = state(layout, 2, 2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_fused_layer, "PIECE_BYTES", piece_rows * 3 * 8)
        fast = conv(h, layout)
    assert "Fused" in fast.grad_fn.name()
    slow = definitions.fgnn_conv(conv, h, layout)
    assert_same_values_and_gradients(fast, slow, [h, *conv.parameters()])


@pytest.mark.parametrize("piece_rows", [1, 7, 1000])
@pytest.mark.parametrize("k", [2, 3])
def test_strips_of_a_sparse_layer_do_not_change_the_result(k, piece_rows, monkeypatch):
    batch = random_batch([6, 4])
    layout = TupleLift(k, radius=1)(None, batch.edge_index, None, batch.batch)[1]
    conv, h = randomized(FGNNConv(2, 3, k, aggr="sqrt")), state(layout, k, 2)
    monkeypatch.setattr(_fused_layer, "PIECE_BYTES", piece_rows * 3 * 8)
    fast = conv(h, layout)
    assert "Fused" in fast.grad_fn.name()
    with torch.no_grad():
        torch.testing.assert_close(conv(h, layout), fast)
    with monkeypatch.context() as patch:
        patch.setenv("PYG_EXPRESSIVE_BACKEND", "torch")
        plain = conv(h, layout)
    assert_same_values_and_gradients(fast, plain, [h, *conv.parameters()])


@pytest.mark.parametrize("frozen", ["nothing", "input", "factors", "update"])
def test_the_fused_layer_and_its_second_derivative_equal_the_plain_one(frozen):
    layout, shared = TupleLayout([3, 2]), Sequential(Linear(2, 3), GELU(), Linear(3, 3))
    fused = randomized(FGNNConv(2, 3, factors=[shared, shared], update_nn=Linear(5, 3)))
    fused.factors.requires_grad_(frozen != "factors")
    fused.update_nn.requires_grad_(frozen != "update")
    plain = copy.deepcopy(fused)
    plain.update_nn.register_forward_hook(lambda *_: None)
    h, results, names = state(layout, 2, 2).requires_grad_(frozen != "input"), [], []
    for conv in (fused, plain):
        inputs = [tensor for tensor in (h, *conv.parameters()) if tensor.requires_grad]
        out = conv(h, layout)
        names.append(out.grad_fn.name())
        loss = out.relu_().square().sum() if conv is fused else out.relu().square().sum()
        first = torch.autograd.grad(loss, inputs, create_graph=True)
        second = torch.autograd.grad(
            sum(g.square().sum() for g in first), inputs, retain_graph=True
        )
        results.append([first, second, torch.autograd.grad(loss, inputs)])
    assert ["Fused" in name for name in names] == [True, False]
    torch.testing.assert_close(*results)


def test_hooks_on_given_modules_see_one_call_with_all_rows(monkeypatch):
    monkeypatch.setattr(_fused_layer, "PIECE_BYTES", 1)
    conv, layout, seen = FGNNConv(2, 3), TupleLayout([2, 3]), []
    conv.update_nn[0].register_forward_pre_hook(lambda _, args: seen.append(args[0].shape))
    conv(torch.ones(13, 2), layout)
    assert seen == [(13, 5)]


class Recorder(TorchDispatchMode):
    """Counts torch's operations, and the elements of the largest tensor that they make."""

    operations = largest = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        out = function(*args, **(kwargs or {}))
        self.operations += 1
        if isinstance(out, torch.Tensor):
            self.largest = max(self.largest, out.untyped_storage().nbytes() // out.element_size())
        return out


@pytest.mark.usefixtures("product_path")
@pytest.mark.parametrize("k", [2, 3])
def test_no_tensor_has_a_node_axis_more_than_the_state(k, monkeypatch):
    monkeypatch.setattr(_dense_contraction, "PIECE_VALUES", 2 * 8 * 12**k)
    layout = TupleLayout([12])
    conv, h = FGNNConv(8, 8, k).double(), state(layout, k, 8)
    with Recorder() as recorder:
        conv(h, layout).sum().backward()
    assert h.numel() <= recorder.largest <= 2 * h.numel()


@pytest.mark.parametrize("layer", [FGNNConv, LGNNConv])
@pytest.mark.parametrize("k", [2, 3])
def test_off_the_cpu_operations_do_not_grow_with_the_number_of_graphs(layer, k):
    """The meta device takes the accelerator's path, and fails on any read of a tensor's values."""

    def operations(copies):
        layout = TupleLayout([3, 5] * copies).to("meta")
        conv = layer(4, 4, k, aggr="mean").to("meta")
        h = torch.empty(layout.num_rows(k), 4, device="meta", requires_grad=True)
        with Recorder() as recorder:
            GraphReadout(k)(conv(h, layout), layout).sum().backward()
        return recorder.operations

    assert operations(2) == operations(200)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("edge_dim", [None, 2])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_fused_messages_equal_propagate(edge_dim, flow, monkeypatch):
    batch = random_batch([30, 9])
    fused = randomized(MPNNConv(2, 19, edge_dim=edge_dim, flow=flow))
    hooked, calls = copy.deepcopy(fused), []
    hooked.register_message_forward_hook(lambda *_: calls.append(1))
    monkeypatch.setattr(fused, "message", None)
    inputs = [batch.x.requires_grad_(), batch.edge_attr.requires_grad_()][: 2 if edge_dim else 1]
    outs = [conv(inputs[0], batch.edge_index, *inputs[1:]) for conv in (fused, hooked)]
    assert calls == [1]
    assert_same_values_and_gradients(*outs, inputs)


def test_fused_messages_pass_nan_on():
    out = MPNNConv(1, 4)(torch.tensor([[torch.nan], [1], [1]]), torch.tensor([[0], [1]]))
    assert out.isnan().all(1).tolist() == [True, True, False]


def test_half_precision_sums_do_not_stall():
    out = GraphReadout(2, "mean")(torch.ones(600**2, 1, dtype=torch.bfloat16), TupleLayout([600]))
    assert (out.dtype, out.item()) == (torch.bfloat16, 1)


@pytest.fixture
def torch_scatter(monkeypatch):
    """A stand-in that fails when it is called."""
    stand_in = types.SimpleNamespace(scatter=lambda *args, **options: 1 / 0)
    monkeypatch.setitem(sys.modules, "torch_scatter", stand_in)
    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", True)


@pytest.mark.usefixtures("torch_scatter")
@pytest.mark.parametrize("aggr", ["sum", "mean", "max"])
def test_reductions_run_on_torch_scatter_only_where_it_can(aggr):
    layout, pairs = TupleLayout([2, 3]), torch.tensor([[0], [1]])
    h, graphs = state(layout, 3, 2), GraphReadout(3, aggr)
    for reduction in [
        lambda: graphs(h, layout),
        lambda: NodeReadout(3, aggr)(h, layout),
        lambda: PairReadout(3, aggr)(h, layout, pairs),
        lambda: GlobalContext(aggr)(h),
    ]:
        with pytest.raises(ZeroDivisionError):
            reduction()
    assert graphs(h.to("meta"), layout.to("meta")).shape == (2, 2)
    assert torch.func.grad(lambda h: graphs(h, layout).sum())(h).any()


def test_a_maximum_of_zero_keeps_its_whole_gradient():
    h = torch.tensor([[0.0], [-1.0]], requires_grad=True)
    GraphReadout(1, "max")(h, None).backward()
    assert h.grad.tolist() == [[1], [0]]


def functions_behind(tensor):
    found, todo = set(), [tensor.grad_fn]
    while todo:
        if (node := todo.pop()) is not None and node not in found:
            found.add(node)
            todo += [parent for parent, _ in node.next_functions]
    return {node.name() for node in found if node.name().startswith("_")}


@pytest.mark.parametrize("switch", ["backend", "numba"])
@pytest.mark.parametrize("family", ["MPNN", "2-LGNN", "2-FGNN", "2-FGNN@1"])
def test_the_kernels_can_be_switched_off(family, switch, monkeypatch, request):
    batch, model = random_batch(dtype=torch.float32), FAMILIES[family](2, 4, 2, edge_dim=2)
    fast = call(model, batch)
    assert functions_behind(fast) - {"_ContractionBackward"}
    if switch == "backend":
        monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", "torch")
        request.getfixturevalue("torch_scatter")
    else:
        monkeypatch.setattr(numba.config, "DISABLE_JIT", 1)
    for name in ("_dense_product", "_sparse_product", "_message_kernel", "_row_kernel"):
        monkeypatch.setitem(sys.modules, f"pyg_expressive.nn.kernels.cpu.{name}", None)
    plain = call(model, batch)
    assert switch == "numba" or functions_behind(plain) <= {"_ContractionBackward"}
    gradients = torch.autograd.grad(plain.sum(), list(model.parameters()))
    monkeypatch.undo()
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(fast.sum(), list(model.parameters())), gradients)


def test_an_unknown_backend_is_named(monkeypatch):
    monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", "cuda")
    with pytest.raises(ValueError, match="'PYG_EXPRESSIVE_BACKEND' must be one of 'auto', 'torch'"):
        FGNNConv(1, 1)(torch.ones(1, 1), TupleLayout([1]))


def test_threads_leave_the_process_as_it_was_and_run_in_forked_workers():
    program = """
import multiprocessing, torch
from pyg_expressive.nn import FGNNConv, TupleLayout
torch.set_num_threads(3)
conv, layout, h = FGNNConv(2, 16).double(), TupleLayout([30]), torch.randn(900, 2).double()
run = torch.no_grad()(lambda _: conv(h, layout))
expected = run(None)
assert torch.get_num_threads() == 3
multiprocessing.set_start_method('spawn')
loader = torch.utils.data.DataLoader(
    [0], num_workers=1, collate_fn=run, multiprocessing_context="fork", timeout=200
)
torch.testing.assert_close(next(iter(loader)), expected)
"""
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_subclass_with_its_own_update_is_not_fused_past():
    class Negated(FGNNConv):
        def _update(self, h, product, layout):
            return -super()._update(h, product, layout)

    conv, negated, layout, h = FGNNConv(2, 3), Negated(2, 3), TupleLayout([3]), torch.randn(9, 2)
    negated.load_state_dict(conv.state_dict())
    torch.testing.assert_close(negated(h, layout), -conv(h, layout))
