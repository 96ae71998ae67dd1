// Package synthetic makes large clusters for benchmarks. The same arguments always give the same cluster.
package synthetic
