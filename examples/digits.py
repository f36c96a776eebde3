"""An MLP reads scikit-learn's bundled 8×8 digits. Needs the `sklearn` extra. Writes digits.json."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import nanobrain as nb

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, test_size=0.25, stratify=y, random_state=0)

model = nb.MLP(64, [32, 10], seed=0)
optimizer = nb.Adam(model.parameters(), lr=0.003)
history = nb.fit(model, X_train, y_train, loss=nb.cross_entropy, optimizer=optimizer, epochs=60, batch_size=32, seed=0)

accuracy = (nb.predict(model, X_test).argmax(axis=1) == y_test).mean()
print(history)
print(f"{accuracy:.1%} right on {len(y_test)} held-back digits")
nb.save(model, "digits.json")
