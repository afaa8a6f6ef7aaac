"""The dashboard's figures and widgets: the only code that imports Streamlit or Plotly."""
