"""Where heavy work runs: in local processes or on a Dask cluster, behind one bounded queue."""
