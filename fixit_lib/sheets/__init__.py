"""Tasks as CSV and .xlsx files. Reading them is in `importing`, which is not deployed."""
