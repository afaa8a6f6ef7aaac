"""The dashboard's widgets: the only code that imports Streamlit."""
