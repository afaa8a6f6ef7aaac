"""What is kept on disk: labels, runs, uploads and caches."""
