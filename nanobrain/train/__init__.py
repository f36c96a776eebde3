"""`fit` and `predict`: where models, optimisers and data meet the two engines."""
