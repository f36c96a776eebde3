import nanobrain as nb


def last_line(capsys, **options):
    nb.fit(nb.Neuron(1), [0, 1], [0, 1], epochs=20, progress=True, **options)
    printed = capsys.readouterr()
    return (printed.out + printed.err).split("\r")[-1]


def test_whole_epochs_have_no_decimals(capsys):
    line = last_line(capsys)
    assert line.startswith("100%")
    assert "epoch 20/20 " in line


def test_an_early_stop_says_so(capsys):
    assert last_line(capsys, on_epoch=lambda history: len(history.loss) == 2).startswith("Stopped at epoch 2/20 ")
