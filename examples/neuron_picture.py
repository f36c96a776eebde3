"""Makes the README's picture and its chain rule. Writes neuron.svg."""

import nanobrain as nb

neuron = nb.Neuron(2, seed=0)
loss = nb.mse(neuron([2.0, -1.5]), 1.0).named("L")
loss.backward()
nb.draw(loss).save("neuron.svg")
print(nb.explain(loss, neuron.w[0]))
