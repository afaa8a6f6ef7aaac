"""From settings to a trained model. Nothing here needs Streamlit, FAISS or UMAP."""
