"""The classes that a method derives from."""
