"""From files to batches: records, a reader for each format, the HDF5 store and batching."""
