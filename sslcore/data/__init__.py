"""Reading images, arrays and built-in sets; test splits and label budgets."""
