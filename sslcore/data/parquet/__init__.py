"""Images that are stored inside Parquet files, as Hugging Face publishes them."""
