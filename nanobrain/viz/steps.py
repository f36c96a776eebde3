"""`steps`: the forward and the backward pass as a web page, one step at a time."""

from typing import NamedTuple

from ..core.graph import forward_args
from ..core.value import Value
from ..explanation import notation
from ..explanation.record import Edge, Record, number
from ..explanation.route import Route, is_number
from ..explanation.slopes import slope_formula
from ..files import PathLike, write_atomically
from . import style
from .graph import title
from .page import filled, page_in_notebook
from .picture import Picture, dot_if_no_graphviz

MOST_NODES, MOST_EDGES = 150, 300


class Frame(NamedTuple):
    """One step: its caption, what it lights, and the value or the gradient that it sets."""

    phase: str
    caption: str
    node: Value | None = None
    number: float = 0.0
    edges: tuple[int, ...] = ()


def steps(y: Value) -> "Steps":
    """A self-contained page that steps through y's forward and backward pass. `.grad` is left alone."""
    return Steps(y)


class Steps:
    """`.save("x.html")` writes the page, and a notebook displays it. `.frames` lists its steps."""

    def __init__(self, y: Value) -> None:
        self._record = record = Record(y, "steps")
        n_edges = sum(len(node.inputs) for node in record.inner)
        if len(record.nodes) > MOST_NODES or n_edges > MOST_EDGES:
            raise ValueError(
                f"steps takes up to {MOST_NODES} nodes and {MOST_EDGES} edges, and this graph has "
                f"{len(record.nodes):,} and {n_edges:,}. Use a smaller model and one sample, or draw and explain."
            )
        record.require_one_value_each()
        self._edges = [edge for node in record.inner for edge in record.edges(node)]
        for v in record.nodes:
            record.name(v)
        self.frames = self._forward() + self._backward()

    def save(self, path: PathLike) -> None:
        """Write the page as one HTML file."""
        with dot_if_no_graphviz(path):
            write_atomically(path, self._page().encode())

    def _repr_html_(self) -> str | None:
        with dot_if_no_graphviz():
            captions = "\n".join(frame.caption for frame in self.frames)
            return page_in_notebook(self._page(), notation.printable(captions))
        return None

    def __repr__(self) -> str:
        return f'<{len(self.frames)} steps: display them in a notebook, or call .save("steps.html")>'

    def _forward(self) -> list[Frame]:
        record = self._record
        frames = [Frame("forward", "The leaves hold their numbers. Each step computes one node from its inputs.")]
        for node in record.inner:
            in_names = notation.write_with(node.op, node.inputs, self._term).text
            in_numbers = notation.write_with(node.op, forward_args(node), notation.figure).text
            caption = " = ".join(
                [record.name(node), *dict.fromkeys([in_names, in_numbers, number(record.values[node])])]
            )
            lit = tuple(i for i, edge in enumerate(self._edges) if edge.node is node)
            frames.append(Frame("forward", caption, node, record.values[node], lit))
        return frames

    def _term(self, v: Value) -> notation.Term:
        return notation.figure(self._record.values[v]) if is_number(v) else notation.name(self._record.name(v))

    def _backward(self) -> list[Frame]:
        record, y = self._record, self._record.root
        frames = [Frame("backward", f"{record.name(y)}.grad = 1, since anything changes with itself at rate 1", y, 1.0)]
        index = {(edge.node, edge.position): i for i, edge in enumerate(self._edges)}
        route, so_far = Route(record, y), dict[Value, float]()
        for edge, upstream, total in record.backward():
            if not is_number(edge.source):
                old, so_far[edge.source] = so_far.get(edge.source, 0.0), total
                factors = " × ".join(notation.figure(x).within(notation.PRODUCT).text for x in (upstream, edge.slope))
                caption = (
                    f"{record.name(edge.source)}.grad = old + upstream × local = {number(old)} + {factors} = "
                    f"{number(total)}\n{self._local(route, edge)}"
                )
                frames.append(Frame("backward", caption, edge.source, total, (index[edge.node, edge.position],)))
        return frames

    def _local(self, route: Route, edge: Edge) -> str:
        """The local derivative as a symbol, a formula and a number."""
        symbol = notation.derivative(self._term(edge.node), self._term(edge.source), len(edge.node.inputs) > 1).text
        if sum(v is edge.source for v in edge.node.inputs) > 1:
            symbol += f" through input {edge.position + 1}"
        formula = slope_formula(route, edge, self._term, self._term)
        return " = ".join(["local", *dict.fromkeys([symbol, *([formula.text] if formula else []), number(edge.slope)])])

    def _page(self) -> str:
        record = self._record
        ids = {v: f"n{i}" for i, v in enumerate(record.nodes)}
        graph = style.new_graph("LR", [])
        for v in record.nodes:
            heading, kind = title(v, record.name(v))
            value = number(record.values[v])
            rows = [("value", value), ("grad", "none yet")]
            label = style.box(value, [], kind) if is_number(v) else style.box(heading, rows, kind, width=80)
            graph.node(
                ids[v], label, id=ids[v], **{"class": "number" if is_number(v) else "inner" if v.inputs else "leaf"}
            )
        for i, edge in enumerate(self._edges):
            label = "" if is_number(edge.source) else f" {number(edge.slope)} "
            graph.edge(ids[edge.source], ids[edge.node], label, id=f"e{i}", fontsize="13")
        frames = [
            {
                "phase": phase,
                "caption": notation.printable(caption),
                "node": None if node is None else ids[node],
                "text": number(x),
                "colour": style.colour(x),
                "edges": [f"e{i}" for i in edges],
                "ends": [ids[v] for i in edges for v in (self._edges[i].source, self._edges[i].node)],
            }
            for phase, caption, node, x, edges in self.frames
        ]
        return filled("steps.html", frames, Picture(graph.source)._svg())
