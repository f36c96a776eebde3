"""Pictures of graphs and models, the backward pass as a page to step through, and plots."""
