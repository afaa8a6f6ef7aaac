"""Labels in and out: spreadsheets, and the formats of annotation tools."""
