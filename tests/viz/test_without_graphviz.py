import errno
import subprocess

import pytest

import nanobrain as nb
from nanobrain.viz import picture


@pytest.fixture(params=["no Graphviz", "no child processes"], autouse=True)
def cause(request, monkeypatch):
    def refuse(*args, **options):
        raise OSError(errno.ENOTSUP, "emscripten does not support processes.")

    if request.param == "no Graphviz":
        monkeypatch.setattr(picture, "_CHILD", f"raise SystemExit({picture._ABSENT})")
        monkeypatch.setenv("PATH", "")
        return "install graphviz"
    monkeypatch.setattr(subprocess, "run", refuse)
    return "child process"


@pytest.mark.parametrize(("show", "name"), [(nb.draw, "graph.svg"), (nb.steps, "steps.html")])
def test_saving_gives_dot_and_one_warning(show, name, cause, tmp_path):
    with pytest.warns(picture.NoGraphviz, match=f"{cause}.*{name}.dot") as caught:
        show(nb.Value(1.0) * 2).save(tmp_path / name)
    assert [warning.filename for warning in caught] == [__file__]
    [written] = tmp_path.iterdir()
    assert written.name == f"{name}.dot"
    assert "digraph" in written.read_text("utf-8")


@pytest.mark.parametrize(("show", "method"), [(nb.draw, "_repr_mimebundle_"), (nb.steps, "_repr_html_")])
def test_a_notebook_gets_dot_and_one_warning(show, method, cause, capsys):
    with pytest.warns(picture.NoGraphviz, match=cause) as caught:
        assert not getattr(show(nb.Value(1.0) * 2), method)()
    assert len(caught) == 1
    assert "digraph" in capsys.readouterr().out
