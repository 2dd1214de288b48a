"""Random edits to a model's folder, and what the libraries and embank then make of it.

Keys come from the libraries and never from embank's own tables, so that a key which embank has
overlooked is drawn like any other.
"""
