package source

import (
	"context"
	"runtime"
	"sync/atomic"
)

type mode int

const (
	asDump mode = iota
	asManifests
)

// batch is a run of chunks that is worth a hand-over to a worker.
type batch struct {
	chunks  []chunk
	bytes   int
	results []result
	done    chan struct{}
}

const batchBytes = 64 << 10

// load decodes all that split emits, on every core.
func load(m mode, namespace string, split func(emitter) error) (*collector, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	workers := min(runtime.GOMAXPROCS(0), 8) // one splitter feeds no more
	work, inOrder := make(chan *batch, 4*workers), make(chan *batch, 4*workers)
	var aliasBytes atomic.Int64
	for range workers {
		go func() {
			d := newDecoder(m, namespace, &aliasBytes)
			for b := range work {
				for i := 0; i < len(b.chunks) && ctx.Err() == nil; i++ {
					b.results = append(b.results, d.decodeChunk(&b.chunks[i]))
				}
				close(b.done)
			}
		}()
	}

	var splitErr error
	go func() {
		defer close(inOrder)
		defer close(work)
		splitErr = inBatches(split, func(b *batch) error {
			select {
			case inOrder <- b:
				work <- b
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()

	c := newCollector(newDecoder(m, namespace, &aliasBytes))
	for b := range inOrder {
		<-b.done
		for i := range b.results {
			if err := c.collect(&b.chunks[i], &b.results[i]); err != nil {
				return nil, err
			}
		}
	}
	return c, splitErr
}

func inBatches(split func(emitter) error, send func(*batch) error) error {
	next := &batch{done: make(chan struct{})}
	err := split(func(c chunk) error {
		next.chunks = append(next.chunks, c)
		if next.bytes += len(c.text) + len(c.prelude); next.bytes < batchBytes {
			return nil
		}
		full := next
		next = &batch{done: make(chan struct{})}
		return send(full)
	})
	// Even after an error: a fault in these chunks comes earlier in the file.
	if sendErr := send(next); err == nil {
		return sendErr
	}
	return err
}
