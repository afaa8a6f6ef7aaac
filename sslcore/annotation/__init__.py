"""The model behind the Annotate page, and the queue of images that it offers."""
