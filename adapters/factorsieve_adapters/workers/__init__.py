"""Local processes and Dask clusters as executors."""
