"""Neighbour graphs, map layouts and decision surfaces."""
