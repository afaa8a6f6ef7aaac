"""The dashboard's widgets: the only code that imports Streamlit."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")
