"""What `embank.diffusers` is made of: a pipeline's files, its encoders, and its arithmetic."""
