"""Training beside JAX and PyTorch. A ratio is the peer's warm time over that of a whole `nb.fit`, set-up included."""

import argparse

import isa

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", default="", metavar="SUBSTRING", help="just the rows that have this in their names")
parser.add_argument("--precision", choices=["float64", "float32"], help="by default, both")
parser.add_argument("--rounds", type=int, default=3, help="how often each side runs; its best time counts")
parser.add_argument("--words", metavar="FILE", help="for the GPT; by default, made-up words")
parser.add_argument("--alone", action="store_true", help="time nanobrain with no peers")

if __name__ == "__main__":
    options = isa.parse(parser)

    import tables  # which loads NumPy, and so must follow the choice of instructions

    if not options.alone:
        isa.report(options.isa)
    for precision in [options.precision] if options.precision else ["float64", "float32"]:
        tables.models(options, precision)
        tables.beside_pytorch(options, precision)
        tables.extras(options, precision)
