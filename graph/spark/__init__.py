"""What every Spark job uses: the session, Parquet files as DataFrames, and Python functions over Arrow batches."""
