"""Using a saved run: loading its model, exporting it, explaining it and replaying its maps."""
