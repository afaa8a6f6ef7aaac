"""Plotly figures as plain data, for the dashboard and the report alike."""
