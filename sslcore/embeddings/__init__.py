"""What turns an image into a vector, and the store of those vectors."""
