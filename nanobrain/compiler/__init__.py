"""From the graph of one call to a short program of array steps. Nothing here knows about a machine.

graph.py       copies the graph, without repeats, and with softmax and its like spelled out
sums.py        finds the sums, dot products and matrix products in it
grouping.py    puts like nodes into groups
lowering.py    gives each group a step (steps.py, products.py) in a program (program.py)
derivatives.py adds the steps of the backward pass
fusion.py      merges runs of element-by-element steps
listing.py     prints the result
"""
