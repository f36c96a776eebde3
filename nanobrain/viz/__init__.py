"""Pictures of graphs and models, and the backward pass as a page to step through."""
