"""An expert's script for clean, complete, half-hourly readings: DuckDB reads, NumPy pivots and faiss clusters."""

import sys

import duckdb
import faiss
import numpy as np
import pyarrow as pa

SLOTS, CLUSTERS = 48, 5

file = duckdb.read_csv(sys.argv[1], header=True, columns={"meter": "VARCHAR", "time": "TIMESTAMP", "kwh": "FLOAT"})
rows = file.select("meter, epoch(time)::BIGINT // 1800 AS tick, kwh").to_arrow_table()
owners = np.asarray(rows["meter"].dictionary_encode().combine_chunks().indices, np.int64)
ticks = rows["tick"].to_numpy()
ticks = ticks - ticks.min() // SLOTS * SLOTS
series = np.zeros((owners.max() + 1, (ticks.max() // SLOTS + 1) * SLOTS), np.float32)
series[owners, ticks] = rows["kwh"].to_numpy()
days = series.reshape(-1, SLOTS)
days -= days.mean(axis=1)[:, None]
faiss.normalize_L2(days)
kmeans = faiss.Kmeans(SLOTS, CLUSTERS, nredo=5)
kmeans.train(days)
found = pa.table({"item": np.arange(len(days)), "cluster": kmeans.assign(days)[1]})
duckdb.connect("script.duckdb").execute("CREATE TABLE labels AS FROM found")
