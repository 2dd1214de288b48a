"""From inputs to batches: their order, the requests and the replies."""
