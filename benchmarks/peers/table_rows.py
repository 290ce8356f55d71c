"""An expert's script for a clean float32 table: Polars reads, and faiss clusters the standard scores."""

import sys

import duckdb
import faiss
import numpy as np
import polars

CLUSTERS = 6

table = polars.read_parquet(sys.argv[1]).to_numpy(order="c", writable=True)
some = table[::100].copy()
table -= some.mean(axis=0)
table /= some.std(axis=0)
kmeans = faiss.Kmeans(table.shape[1], CLUSTERS, nredo=5)
kmeans.train(table)
squares, labels = kmeans.assign(table)
found = polars.DataFrame({"item": np.arange(len(table)), "cluster": labels, "distance": squares})
duckdb.connect("script.duckdb").execute("CREATE TABLE labels AS FROM found")
